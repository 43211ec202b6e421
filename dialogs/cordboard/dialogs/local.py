"""Calls in this process: the real engine on a simulated clock, with no sockets."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from typing import Protocol

from cordboard.dialogs.leg import HungUp, Leg, Outcome
from cordboard.engine.audio import FRAME_MS, Samples
from cordboard.engine.engine import Engine
from cordboard.engine.line import Arrival
from cordboard.engine.messages import Command, PromptStopped, Reply


class FarEnd(Protocol):
    """Whoever is on the other end of a leg. It may also call `leg.channel.press` and `leg.end`."""

    def exchange(self, leg: LocalLeg, played: Samples | None) -> Arrival:
        """Take the frame that the server has sent, and return the next one that it receives."""


Reach = Callable[[str], FarEnd | Outcome]  # Who answers a destination, or why nobody does.


class LocalExchange:
    """Time passes only while a dialog waits on a leg, so look-ups and rendering take none of it."""

    def __init__(self, reach: Reach) -> None:
        self.reach = reach
        self.engine = Engine()
        self.legs: list[LocalLeg] = []
        self.now_ms = 0
        self._stirred = asyncio.Event()

    def stir(self, _: object = None) -> None:
        """Have `run_until` look again. Add this as a done-callback to the dialog's task."""
        self._stirred.set()

    async def run_until(self, done: Callable[[], object]) -> None:
        while not done():
            if any(leg.waiting for leg in self.legs):
                self._tick()
                await asyncio.sleep(0)
            else:
                self._stirred.clear()
                await self._stirred.wait()

    def _tick(self) -> None:
        self.now_ms += FRAME_MS
        for leg in list(self.legs):
            leg.receive()
        events = dict(self.engine.step())
        for leg in self.legs:
            event = events.get(leg.channel)
            leg.advance(None if isinstance(event, PromptStopped) else event)


class LocalLeg:
    def __init__(
        self,
        exchange: LocalExchange,
        far_end: FarEnd,
        caller: str,
        dialled: str,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.id = secrets.token_hex(8)
        self.caller, self.dialled = caller, dialled
        self.headers: Mapping[str, str] = {name.lower(): value for name, value in (headers or {}).items()}
        self.far_end = far_end
        self.channel = exchange.engine.open()
        self.command: Command | None = None  # The one in progress.
        self.bridged: LocalLeg | None = None
        self.transferred_to: str | None = None
        self.second_legs: list[LocalLeg] = []
        self.received: Samples | None = None
        self.gone = False
        self._exchange = exchange
        self._reply: Reply | None = None
        self._waits: dict[asyncio.Future[None], Callable[[], bool]] = {}
        exchange.legs.append(self)

    @property
    def waiting(self) -> bool:
        return any(not wait.done() for wait in self._waits)

    def receive(self) -> None:
        played = self.bridged.received if self.bridged else self.channel.output
        arrival = self.far_end.exchange(self, played)
        self.received = arrival.frame
        if arrival.slip:
            self.channel.slip(arrival.slip)
        self.channel.push(arrival.frame, arrival.lost)

    def advance(self, reply: Reply | None) -> None:
        if reply:
            self._reply, self.command = reply, None
        for wait, is_over in self._waits.items():
            if not wait.done() and (self.gone or is_over()):
                wait.set_result(None)

    def end(self) -> None:
        """Either end has hung up."""
        if not self.gone:
            self.gone, self.command = True, None
            self._exchange.legs.remove(self)
            self._exchange.engine.close(self.channel)
            self.advance(None)
            self._exchange.stir()
            for leg in self.second_legs:
                leg.end()

    async def run(self, command: Command) -> Reply:
        self._require_party()
        self._reply, self.command = None, command
        self.channel.command(command)
        try:
            await self._wait(lambda: self._reply is not None)
        finally:
            if self.command is command:  # Cancelled.
                self.command = None
                self.channel.cancel()
        if self._reply is None:
            raise HungUp
        return self._reply

    async def pause(self, seconds: float) -> None:
        until_ms = self._exchange.now_ms + 1000 * seconds
        if seconds > 0 and not self.gone:
            await self._wait(lambda: self._exchange.now_ms >= until_ms)
        self._require_party()

    async def transfer(self, destination: str) -> Outcome:
        self._require_party()
        reached = self._exchange.reach(destination)
        outcome = reached if isinstance(reached, Outcome) else Outcome.ANSWERED
        if outcome in (Outcome.ANSWERED, Outcome.HANDED_OFF):
            self.transferred_to = destination
            self.end()
        return outcome

    async def dial(self, destination: str, ring_s: float) -> Leg | Outcome:
        self._require_party()
        reached = self._exchange.reach(destination)
        await self.pause(ring_s if reached is Outcome.NO_ANSWER else 0)
        if isinstance(reached, Outcome):
            return reached
        self.second_legs.append(LocalLeg(self._exchange, reached, self.caller, destination))
        self._exchange.stir()
        return self.second_legs[-1]

    async def bridge(self, other: Leg) -> float:
        assert isinstance(other, LocalLeg)
        self._require_party()
        began_ms = self._exchange.now_ms
        self.bridged, other.bridged = other, self
        try:
            await self._wait(lambda: other.gone)
        finally:
            self.bridged = other.bridged = None
        return (self._exchange.now_ms - began_ms) / 1000

    async def hang_up(self) -> None:
        self.end()

    def _require_party(self) -> None:
        if self.gone:
            raise HungUp

    async def _wait(self, is_over: Callable[[], bool]) -> None:
        wait = asyncio.get_running_loop().create_future()
        self._waits[wait] = is_over
        self._exchange.stir()
        try:
            await wait
        finally:
            del self._waits[wait]
