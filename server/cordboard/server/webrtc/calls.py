"""The control process's side of browser calls."""

import asyncio
import contextlib
import logging
from collections.abc import Coroutine

from cordboard.engine.errors import CordboardError
from cordboard.server.media.messages import Stream
from cordboard.server.media.pool import MediaPool, Overloaded
from cordboard.server.records.child import Child
from cordboard.server.web.exchange import Exchange
from cordboard.server.web.settings import HttpSettings
from cordboard.server.webrtc.leg import BrowserLeg

log = logging.getLogger(__name__)

MOST_CALLS = 100  # The gateway is one process, and the pool does not know its load.
CONNECT_S = 30


class BrowserCalls:
    def __init__(self, settings: HttpSettings, pool: MediaPool, exchange: Exchange) -> None:
        self.ice_servers = settings.ice_configuration()
        self._host = settings.host
        self._pool = pool
        self._exchange = exchange
        self._legs: dict[str, BrowserLeg] = {}
        self._gateway: Child | None = None
        self._starting = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    async def gateway(self) -> Child:
        """Start it on first use, so that a server which takes no browser calls never loads aiortc."""
        async with self._starting:
            if not self._gateway:
                self._gateway = await Child.start("cordboard.server.webrtc.gateway")
                self._in_background(self._listen(self._gateway))
            return self._gateway

    async def stop(self) -> None:
        for leg in self._legs.values():
            leg.drop("the server stopped")
        if self._gateway:
            await self._gateway.stop()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def answer(self, offer: str, dialog: str) -> tuple[str, str]:
        """Return the new call's id and our SDP. The dialog starts once the browser has connected."""
        if len(self._legs) >= MOST_CALLS:
            raise Overloaded(f"there are {MOST_CALLS} browser calls already")
        gateway = await self.gateway()
        leg = BrowserLeg(self._exchange, gateway, await self._pool.open(), dialog)
        self._legs[leg.id] = leg
        order = {"host": self._host, "ice_servers": self.ice_servers}
        gateway.send([leg.id, "open", order | {"sdp": offer, "port": leg.media.port}])
        self._in_background(self._serve(leg))
        await leg.answered.wait()
        if leg.refusal:
            raise CordboardError(f"cannot answer this offer: {leg.refusal}")
        if not leg.answer:
            raise Overloaded(leg.end_reason)
        return leg.id, leg.answer["sdp"]

    async def _serve(self, leg: BrowserLeg) -> None:
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(leg.connected.wait(), CONNECT_S)
            if leg.answer and leg.connected.is_set() and not leg.gone.is_set():
                relay = ("127.0.0.1", leg.answer["port"])
                leg.media.configure(Stream(remote=relay, rtcp=relay, event_type=None))
                await self._exchange.answer_browser(leg, leg.dialled)
            elif leg.answer:
                log.warning(
                    "a browser call never connected: is UDP blocked, or a STUN or TURN server needed?"
                )
        finally:
            leg.drop("the browser did not connect")
            del self._legs[leg.id]
            await leg.media.close()

    async def _listen(self, gateway: Child) -> None:
        async for call_id, kind, value in gateway.messages():
            if leg := self._legs.get(call_id):
                leg.handle(kind, value)
        self._gateway = None
        for leg in self._legs.values():
            if leg.gateway is gateway:
                leg.drop("the WebRTC gateway died")

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
