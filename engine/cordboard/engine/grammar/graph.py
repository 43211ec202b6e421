"""The one form that every grammar takes for recognition: a weighted graph of words, or of keys."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cordboard.engine.phones import Pronunciation

START, END = 0, 1
OTHER_SPEECH = "..."  # As an arc's word: any speech, or none. It is left out of what is heard.


class Arc(NamedTuple):
    source: int
    target: int
    word: str | None  # None is crossed without a word.
    weight: float  # A log probability, at most 0. Leave it 0 for an ordinary choice.


@dataclass
class WordGraph:
    """Every path from `START` to `END` is an answer. Cycles are allowed.

    A word is lower-case letters and apostrophes, or a letter's name with a full stop (`b.`). In a keypad
    graph it is one of `0123456789*#ABCD`. Other speech before and after an answer, and "um" inside it,
    need no arcs: the search allows for them.
    """

    arcs: list[Arc] = field(default_factory=list)
    states: int = 2
    pronunciations: dict[str, list[Pronunciation]] = field(default_factory=dict)  # Replace the lexicon's.

    def add_state(self) -> int:
        self.states += 1
        return self.states - 1

    def add_path(self, source: int, target: int, words: Sequence[str], weight: float = 0.0) -> None:
        for word in words[:-1]:
            middle = self.add_state()
            self.arcs.append(Arc(source, middle, word, weight))
            source, weight = middle, 0.0
        self.arcs.append(Arc(source, target, words[-1] if words else None, weight))

    @classmethod
    def of_phrases(cls, phrases: Iterable[Sequence[str]]) -> WordGraph:
        graph = cls()
        for words in phrases:
            graph.add_path(START, END, words)
        return graph
