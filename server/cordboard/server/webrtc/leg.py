"""A browser's call, as its dialog sees it."""

import asyncio
from typing import Any

from cordboard.dialogs.leg import Leg, Outcome
from cordboard.server.media.leg import MediaLeg
from cordboard.server.media.session import MediaSession
from cordboard.server.records.child import Child
from cordboard.server.records.facts import Party
from cordboard.server.web.exchange import Exchange

TRANSFER_RING_S = 30


class BrowserLeg(MediaLeg):
    def __init__(self, exchange: Exchange, gateway: Child, media: MediaSession, dialled: str) -> None:
        super().__init__(media, "browser", dialled, {})
        self._exchange = exchange
        self.gateway = gateway
        self.answer: dict[str, Any] | None = None
        self.refusal: str | None = None
        self.answered = asyncio.Event()  # These two are also set when the leg ends.
        self.connected = asyncio.Event()

    def handle(self, kind: str, value: Any) -> None:
        """Take a report from the gateway."""
        match kind:
            case "answer":
                self.answer = value
                self.answered.set()
            case "refused":
                self.refusal = value
                self.drop("the offer was refused")
            case "connected":
                self.connected.set()
            case "key":
                self.media.press(value)
            case "closed":
                self.drop("the browser hung up", Party.CALLER)
            case "failed":
                self.drop("the connection to the browser was lost")

    async def dial(self, destination: str, ring_s: float) -> Leg | Outcome:
        await self.pause(0)
        other = await self._exchange.dial(self, destination, ring_s)
        if isinstance(other, MediaLeg):
            self.adopt(other)
        await self.pause(0)
        return other

    async def transfer(self, destination: str) -> Outcome:
        """A browser cannot be sent elsewhere, so we call the destination and stay between the two."""
        other = await self.dial(destination, TRANSFER_RING_S)
        if isinstance(other, Outcome):
            return other
        await self.bridge(other)
        await self.hang_up()
        return Outcome.ANSWERED

    def disconnect(self) -> None:
        self.gateway.send([self.id, "close", None])
        self.answered.set()
        self.connected.set()
