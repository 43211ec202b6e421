"""What the control process and a media worker tell each other."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import numpy.typing as npt

from cordboard.engine.messages import Command, Event
from cordboard.server.media.settings import Latching

Address = tuple[str, int]  # A numeric host, and a port.
LawName = Literal["PCMU", "PCMA"]

# SDES suite: the bytes of its master key and salt together.
SRTP_SUITES = {"AES_CM_128_HMAC_SHA1_80": 30, "AES_CM_128_HMAC_SHA1_32": 30}


@dataclass(frozen=True)
class SrtpKeys:
    suite: str  # One of `SRTP_SUITES`.
    ours: bytes = field(repr=False)
    theirs: bytes = field(repr=False)


@dataclass(frozen=True)
class Stream:
    """What an offer and its answer agreed on."""

    remote: Address | None  # None for `c=0.0.0.0`.
    law: LawName = "PCMU"  # What we send.
    payload_type: int = 0
    receive: Mapping[int, LawName] = field(default_factory=dict)  # Besides the above, 0 and 8.
    event_type: int | None = 101  # The peer's number for telephone-event; we hear keys under any.
    packet_ms: int = 20  # What we send, 10 to 60; we hear any.
    sending: bool = True
    held: bool = False  # Prompts and timers pause, and what arrives is not heard.
    srtp: SrtpKeys | None = None
    rtcp: Address | None = None  # By default the port above `remote`; equal to it for rtcp-mux.
    latching: Latching = Latching.SIGNALLING
    signalling_host: str | None = None


@dataclass(frozen=True)
class MediaStats:
    received: int = 0  # Packets, as are the next four.
    lost: int = 0
    late: int = 0
    refused: int = 0  # Malformed, from a stranger, or failing SRTP's checks.
    sent: int = 0
    jitter_ms: float = 0.0  # RFC 3550's estimate, at the end of the call.
    round_trip_ms: float | None = None  # These two come from the peer's RTCP reports.
    lost_by_peer: int | None = None

    @property
    def loss(self) -> float:
        return self.lost / (self.received + self.lost) if self.lost else 0.0


class MarkKind(enum.StrEnum):
    COMMAND = "command"  # The value is 1 for the session's first `run`, 2 for its second, and so on.
    CANCEL = "cancel"
    KEY = "key"  # The value is the key.
    HOLD = "hold"  # The value is 1 or 0.
    SLIP = "slip"  # The value is in samples.


@dataclass(frozen=True)
class Mark:
    """Something that the channel was told just before frame `frame` was pushed."""

    frame: int
    kind: MarkKind
    value: int | str = 0


@dataclass(frozen=True)
class Tapped:
    """The next stretch of a call. Frames count from `open`, as the times in `Heard` do."""

    first_frame: int
    heard: npt.NDArray[np.int16]  # From the caller, before the echo canceller.
    played: npt.NDArray[np.int16]
    lost: npt.NDArray[np.bool_]  # For each frame.
    marks: tuple[Mark, ...]


# From control to a worker, each with the number of its session.


@dataclass(frozen=True)
class Open:
    host: str


@dataclass(frozen=True)
class Run:
    serial: int
    command: Command  # A `Listen` comes without its network and keys:
    network: int | None = None  # these are the tokens under which they were kept.
    keys: int | None = None


@dataclass(frozen=True)
class Cancel:
    pass


@dataclass(frozen=True)
class Press:
    key: str


@dataclass(frozen=True)
class Bridge:
    other: int | None  # None parts the two again.


@dataclass(frozen=True)
class StartTap:
    pass


@dataclass(frozen=True)
class Close:
    pass


@dataclass(frozen=True)
class Keep:
    """Hold a large object for later commands, under a token in place of the session; None lets it go."""

    value: object


Request = Open | Stream | Run | Cancel | Press | Bridge | StartTap | Close | Keep


# From a worker to control, likewise.


@dataclass(frozen=True)
class Opened:
    port: int


@dataclass(frozen=True)
class Happened:
    serial: int
    event: Event


@dataclass(frozen=True)
class Failed:
    """The session is of no more use."""

    reason: str


@dataclass(frozen=True)
class Load:
    """A worker's last second; the first one says that it is ready."""

    busy: float = 0.0  # The share of the time that its work took.
    late: float = 0.0  # The share of its ticks whose packets left over 20 ms after their time.
    calls: int = 0
    young: int = 0  # Of those, the ones that have hardly begun.


Report = Opened | Happened | Tapped | Failed | MediaStats | Load
