"""The part of a `Leg` that SIP and WebRTC calls share."""

import abc
import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable, Mapping

from cordboard.dialogs.leg import HungUp, Leg, Outcome
from cordboard.engine.messages import Command, Reply
from cordboard.server.media.session import MediaSession
from cordboard.server.records.facts import Party

TAIL_S = 0.25  # Lets the far end's jitter buffer play the last words before the call is cut.


class MediaLeg(abc.ABC):
    """A subclass supplies `disconnect`, and calls `end` when its signalling says that the party has gone."""

    def __init__(self, media: MediaSession, caller: str, dialled: str, headers: Mapping[str, str]) -> None:
        self.id = secrets.token_hex(8)
        self.caller = caller
        self.dialled = dialled
        self.headers = headers
        self.media = media  # `await media.close()` gives the call's statistics.
        self.gone = asyncio.Event()
        self.end_reason = ""
        self.ended_by = Party.SERVER
        self.second_legs: list[MediaLeg] = []
        self.on_second_leg: Callable[[MediaLeg], object] | None = None
        self._spoke_until = 0.0
        media.on_failure = self.drop

    @abc.abstractmethod
    def disconnect(self) -> None:
        """Tell the party that the call is over, without waiting for its answer. Called at most once."""

    def adopt(self, leg: MediaLeg) -> None:
        """Take on a leg that `dial` has reached. It ends with this one."""
        self.second_legs.append(leg)
        if self.on_second_leg:
            self.on_second_leg(leg)
        if self.gone.is_set():
            leg.drop("the first leg ended")

    def end(self, reason: str, by: Party = Party.CALLER) -> None:
        """Free the media and wake whatever waits on this leg. The first reason stands."""
        if not self.gone.is_set():
            self.end_reason, self.ended_by = reason, by
            self.gone.set()
            self.media.stop()
            for leg in self.second_legs:
                leg.drop("the first leg ended")

    def drop(self, reason: str, by: Party = Party.SERVER) -> None:
        """Hang up at once."""
        if not self.gone.is_set():
            self.end(reason, by)
            self.disconnect()

    async def run(self, command: Command) -> Reply:
        reply = await self.media.run(command)
        self._spoke_until = time.monotonic()
        return reply

    async def pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.gone.wait(), seconds)
        if self.gone.is_set():
            raise HungUp

    async def transfer(self, destination: str) -> Outcome:
        await self.pause(0)
        return Outcome.FAILED

    async def dial(self, destination: str, ring_s: float) -> Leg | Outcome:
        await self.pause(0)
        return Outcome.FAILED

    async def bridge(self, other: Leg) -> float:
        if not isinstance(other, MediaLeg):
            raise TypeError("only a leg that came from `dial` can be bridged")
        await self.pause(0)
        began = time.monotonic()
        ends = [asyncio.create_task(leg.gone.wait()) for leg in (self, other)]
        try:
            self.media.bridge(other.media)
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.media.bridge(None)
            for end in ends:
                end.cancel()
        return time.monotonic() - began

    async def hang_up(self) -> None:
        try:
            with contextlib.suppress(HungUp):
                await self.pause(self._spoke_until + TAIL_S - time.monotonic())
        finally:
            self.drop("finished", Party.DIALOG)
