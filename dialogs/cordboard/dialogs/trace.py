"""What a dialog did, as told to logs, records and live displays. A secret never gets into these."""

from collections.abc import Callable
from dataclasses import dataclass

from cordboard.engine.messages import Heard
from cordboard.engine.result import Result


@dataclass(frozen=True)
class Prompting:
    """A prompt has begun."""

    text: str
    listening: bool


@dataclass(frozen=True)
class Turn:
    """A finished `listen`. When `secret`, `result` and `heard` keep only status, confidence and times."""

    prompt: str
    grammar: str  # Its repr.
    result: Result[object]
    heard: Heard
    secret: bool


@dataclass(frozen=True)
class Note:
    """Anything else: a transfer and its outcome, a billing record, a fault."""

    kind: str
    detail: dict[str, object]


Trace = Prompting | Turn | Note
Observer = Callable[[str, Trace], None]  # Takes the leg's id. It must not block.
