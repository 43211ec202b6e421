"""The HTTP server, as one task among the control process's others."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp

from cordboard.engine.errors import CordboardError
from cordboard.server.web.settings import HttpSettings


class Listener(uvicorn.Server):
    def __init__(self, app: ASGIApp, settings: HttpSettings) -> None:
        """Bind the port."""
        config = uvicorn.Config(
            app,
            ssl_certfile=settings.certificate,
            ssl_keyfile=settings.key,
            log_config=None,
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        try:
            config.load()
        except OSError as error:
            raise CordboardError(f"cannot serve HTTPS with {settings.certificate}: {error}") from error
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            self._socket = socket.create_server((settings.host, settings.port), family=family)
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise CordboardError(
                f"cannot serve HTTP on {settings.host} port {settings.port}: {why}"
            ) from error
        # asyncio sets this only where it made the socket; without it, small answers wait 40 ms for an ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self._serving = asyncio.create_task(self.serve([self._socket]))

    async def stop(self) -> None:
        self.should_exit = True
        await self._serving

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Signals are the control process's to handle.
