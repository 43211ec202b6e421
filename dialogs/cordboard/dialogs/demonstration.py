"""A stand-in for everyone whom a dialog calls, so that it can be tried with no trunk."""

from collections.abc import Mapping

from cordboard.dialogs.leg import HungUp, Leg, Outcome
from cordboard.dialogs.voice import Voice
from cordboard.engine.audio import silence
from cordboard.engine.messages import Command, Heard, Play, Record, Recorded, Reply

_INTRODUCTION = "This is the demonstration party. No trunk is set up, so nobody has really been called."


class DemonstrationLeg:
    """A real call whose `dial` and `transfer` reach the demonstration party."""

    def __init__(self, leg: Leg, voice: Voice) -> None:
        self.id, self.caller, self.dialled, self.headers = leg.id, leg.caller, leg.dialled, leg.headers
        self._leg = leg
        self._voice = voice

    async def run(self, command: Command) -> Reply:
        return await self._leg.run(command)

    async def pause(self, seconds: float) -> None:
        await self._leg.pause(seconds)

    async def transfer(self, destination: str) -> Outcome:
        await self.announce(f"{_INTRODUCTION} A real transfer would take you to a person. Goodbye.")
        await self.hang_up()
        return Outcome.ANSWERED

    async def dial(self, destination: str, ring_s: float) -> Leg | Outcome:
        await self.announce(_INTRODUCTION)
        return DemonstrationParty(self, destination)

    async def bridge(self, other: Leg) -> float:
        played_ms = await self.announce("You are now connected to the demonstration party. Goodbye.")
        await other.hang_up()
        return played_ms / 1000

    async def hang_up(self) -> None:
        await self._leg.hang_up()

    async def announce(self, text: str) -> int:
        reply = await self.run(Play(await self._voice.render(text)))
        return getattr(reply, "played_ms", 0)


class DemonstrationParty:
    """The caller overhears what it is told. It answers each question by pressing 1, which means yes."""

    def __init__(self, first: DemonstrationLeg, destination: str) -> None:
        self.id, self.caller, self.dialled = first.id, first.caller, destination
        self.headers: Mapping[str, str] = {}
        self._first = first
        self._gone = False

    async def run(self, command: Command) -> Reply:
        await self.pause(0)
        if isinstance(command, Play):
            return await self._first.run(command)
        await self._first.run(Play(command.prompt, secret=getattr(command, "secret", False)))
        if isinstance(command, Record):
            return Recorded(silence(0))
        await self._first.announce("The demonstration party presses 1.")
        return Heard(keys="1")

    async def pause(self, seconds: float) -> None:
        if self._gone:
            raise HungUp
        await self._first.pause(seconds)

    async def transfer(self, destination: str) -> Outcome:
        return Outcome.FAILED

    async def dial(self, destination: str, ring_s: float) -> Leg | Outcome:
        return Outcome.FAILED

    async def bridge(self, other: Leg) -> float:
        return await self._first.bridge(self)

    async def hang_up(self) -> None:
        self._gone = True
