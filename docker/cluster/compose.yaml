# Two nodes behind Kamailio, with records in PostgreSQL, all on one host's loopback address:
#   POSTGRES_PASSWORD=... docker compose -f docker/cluster/compose.yaml up
# On several machines, run one service on each, and change the addresses as docs/operations.md says.
name: cordboard-cluster

x-node: &node
  extends: { file: ../compose.yaml, service: cordboard }
  environment:
    CORDBOARD_RECORDS_URL: postgresql://cordboard@127.0.0.1:5433/cordboard
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
  depends_on:
    postgres: { condition: service_healthy }

services:
  node-a:
    <<: *node
    command: [serve, --settings, /etc/cordboard.toml, --sip-port, "5071", --http-port, "8081"]

  node-b:
    <<: *node
    command: [serve, --settings, /etc/cordboard.toml, --sip-port, "5072", --http-port, "8082"]

  kamailio:
    build:
      dockerfile_inline: |
        FROM debian:bookworm-slim
        RUN apt-get update && apt-get install -y --no-install-recommends kamailio && rm -r /var/lib/apt/lists
        USER kamailio
        ENTRYPOINT ["kamailio", "-DD", "-E", "-Y", "/tmp"]
    network_mode: host
    volumes:
      - ./kamailio.cfg:/etc/kamailio/kamailio.cfg:ro
      - ./nodes.list:/etc/kamailio/nodes.list:ro
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: cordboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    ports: ["127.0.0.1:5433:5432"]
    volumes: ["records:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=cordboard]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  data:
  cache:
  records:
