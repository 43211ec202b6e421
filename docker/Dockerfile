# Build from the repository's root: docker build -f docker/Dockerfile -t cordboard .
FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/cordboard && /opt/cordboard/bin/pip install --no-cache-dir /source

FROM python:3.14-slim
COPY --from=build /opt/cordboard /opt/cordboard
ENV PATH=/opt/cordboard/bin:$PATH \
    CORDBOARD_CACHE=/var/cache/cordboard \
    HF_HOME=/var/cache/cordboard/hub
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin cordboard \
    && install -d -o cordboard /var/cache/cordboard /var/lib/cordboard
USER 10001
# Fetch the voice, render the prompts and compile the kernels. The sample database that this makes is not kept.
WORKDIR /var/lib/cordboard
RUN cordboard serve --prepare && rm -f cordboard-services.db*
ENTRYPOINT ["cordboard"]
CMD ["serve"]
