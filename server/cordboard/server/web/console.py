"""The one object that the control process starts for HTTP, records, metrics and browser calls."""

import asyncio
import contextlib
import socket
from collections.abc import Iterator

import uvicorn
from fastapi import FastAPI, Response

from cordboard.dialogs.trace import Trace
from cordboard.engine.audio import Samples
from cordboard.engine.errors import CordboardError
from cordboard.server.records.facts import Ended, Started
from cordboard.server.records.settings import RecordsSettings
from cordboard.server.web.exchange import Exchange
from cordboard.server.web.settings import HttpSettings


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Signals are the control process's.


class Console:
    """Call every method on the event loop; none blocks. `pool` is the media pool, for browser calls."""

    def __init__(
        self, http: HttpSettings, records: RecordsSettings, exchange: Exchange, pool: object
    ) -> None:
        self._http = http
        self._exchange = exchange
        self.wants_audio = records.audio  # Tap each leg and pass its audio to `audio`.
        self.port = http.port  # The real one once started.

    @property
    def url(self) -> str:
        return f"http://{self._http.host}:{self.port}"

    async def start(self) -> None:
        try:
            listener = socket.create_server((self._http.host, self._http.port))
        except OSError as error:
            raise CordboardError(f"cannot serve HTTP on port {self._http.port}: {error.strerror}") from error
        self.port = listener.getsockname()[1]
        app = FastAPI()
        app.get("/ready")(lambda: Response(status_code=200 if self._exchange.is_ready() else 503))
        self._server = _Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off"))
        self._serving = asyncio.create_task(self._server.serve([listener]))

    async def stop(self) -> None:
        """Call this after the last `ended`. It writes what is left."""
        self._server.should_exit = True
        await self._serving

    def started(self, call: Started) -> None:
        """Call this as the leg's media starts, before its first trace event."""

    def observe(self, leg_id: str, trace: Trace) -> None:
        """The `Observer` to give to dialogs."""

    def audio(self, leg_id: str, heard: Samples, played: Samples) -> None:
        """Add the next stretch of a leg's audio, secrets blanked: equally long, unbroken from its start."""

    def ended(self, leg_id: str, how: Ended) -> None:
        """Call this once for each `started`, after the leg's last audio."""
