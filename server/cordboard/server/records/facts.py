"""What the control process tells the records about a leg."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Fact = tuple[str, dict[str, Any]]  # A kind and a row, as they travel to the writer in JSON.


class Party(enum.StrEnum):
    """Who ended a call."""

    CALLER = "caller"  # The far end, also of a call that we placed.
    DIALOG = "dialog"
    OPERATOR = "operator"  # Through the console or the API.
    SERVER = "server"  # A timeout, a limit, a fault or a shutdown.


@dataclass(frozen=True)
class Started:
    id: str
    transport: str  # "sip" or "webrtc".
    dialog: str
    caller: str
    dialled: str
    outbound: bool = False
    parent: str | None = None  # The leg whose dialog dialled this one.


@dataclass(frozen=True)
class SipMessage:
    at_ms: int  # From the call's first message.
    sent: bool
    text: str  # Without keys, SRTP keys or credentials.


@dataclass(frozen=True)
class Ended:
    by: Party
    reason: str  # A few words, such as "BYE" or "media timeout".
    # Shown and exported as they come; "loss_percent" and "jitter_ms" also get columns and metrics.
    media: Mapping[str, float | str] = field(default_factory=dict)
    sip: Sequence[SipMessage] = ()
