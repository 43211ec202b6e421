"""What a turn gives the dialog."""

import enum
import json
from dataclasses import dataclass


class Status(enum.StrEnum):
    MATCH = "match"
    NOMATCH = "nomatch"
    NOINPUT = "noinput"


@dataclass(frozen=True)
class Bands:
    """A `fit` below `reject` is no match; a `confidence` from `accept` up needs no confirmation."""

    reject: float = 0.3
    accept: float = 0.9


@dataclass(frozen=True)
class Word:
    text: str
    confidence: float


@dataclass(frozen=True)
class Candidate[T]:
    value: T
    text: str
    confidence: float  # The chance that `value` is what the caller meant.
    words: tuple[Word, ...] = ()
    fit: float = 1.0  # The same, but a string of three or more words may be up to half wrong.


@dataclass(frozen=True)
class Result[T]:
    status: Status
    value: T | None = None
    text: str = ""
    confidence: float = 0.0
    nbest: tuple[Candidate[T], ...] = ()  # Distinct values, best first; also after a rejection.
    accepted: bool = False  # In the accept band.
    by_keypad: bool = False
    barged_in: bool = False
    played_ms: int = 0


def value_text(value: object) -> str:
    """Return a grammar's value as labels and records hold it: `15213`, `true`, `{"size": "large"}`."""
    if isinstance(value, int | float | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
