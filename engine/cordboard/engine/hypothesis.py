"""One reading of an utterance, with the acoustic evidence for it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hypothesis:
    words: tuple[str, ...]
