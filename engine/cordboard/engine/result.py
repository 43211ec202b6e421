"""What a turn gives the dialog."""

import enum
from dataclasses import dataclass
from typing import Generic, TypeVar

T_co = TypeVar("T_co", covariant=True)


class Status(enum.StrEnum):
    MATCH = "match"
    NOMATCH = "nomatch"
    NOINPUT = "noinput"


@dataclass(frozen=True)
class Bands:
    """Confidence from `accept` up needs no confirmation; below `reject` there is no match."""

    reject: float = 0.4
    accept: float = 0.9


@dataclass(frozen=True)
class Word:
    text: str
    confidence: float


@dataclass(frozen=True)
class Candidate(Generic[T_co]):
    value: T_co
    text: str
    confidence: float  # The chance that `value` is what the caller meant.
    words: tuple[Word, ...] = ()


@dataclass(frozen=True)
class Result(Generic[T_co]):
    status: Status
    value: T_co | None = None
    text: str = ""
    confidence: float = 0.0
    nbest: tuple[Candidate[T_co], ...] = ()  # Distinct values, best first; also after a rejection.
    accepted: bool = False  # In the accept band.
    by_keypad: bool = False
    barged_in: bool = False
    played_ms: int = 0
