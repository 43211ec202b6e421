"""What a dialog needs from a connection. SIP, WebRTC and the simulated caller each provide it."""

import enum
from collections.abc import Mapping
from typing import Protocol

from cordboard.engine.messages import Command, Reply


class HungUp(Exception):
    """The other party has gone."""


class Outcome(enum.StrEnum):
    """How an attempt to reach someone ended."""

    ANSWERED = "answered"
    HANDED_OFF = "handed-off"  # The transfer was taken on, and the caller left before it was confirmed.
    BUSY = "busy"
    NO_ANSWER = "no-answer"
    REFUSED = "refused"
    NOT_ALLOWED = "not-allowed"  # The destination is not on the allow-list.
    FAILED = "failed"


class Leg(Protocol):
    """An answered call. Its coroutines, except `hang_up`, raise `HungUp` once the party has gone."""

    id: str  # Ours, unique, and safe in file names and URLs.
    caller: str
    dialled: str
    headers: Mapping[str, str]  # By lower-case name.

    async def run(self, command: Command) -> Reply:
        """Carry out one command; a new one replaces one that was cancelled."""

    async def pause(self, seconds: float) -> None:
        """Wait on the call's own clock, which runs fast in a simulation."""

    async def transfer(self, destination: str) -> Outcome: ...

    async def dial(self, destination: str, ring_s: float) -> Leg | Outcome:
        """Place a second call. It is hung up when this one ends."""

    async def bridge(self, other: Leg) -> float:
        """Join two parties until either hangs up, and return the seconds that they were joined."""

    async def hang_up(self) -> None: ...
