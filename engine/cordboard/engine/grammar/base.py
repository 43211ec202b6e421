"""What every grammar provides."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

from cordboard.engine.grammar.graph import WordGraph


class Grammar[T](ABC):
    """Answers by voice and by keypad, and their typed values.

    Only the graphs travel to a media worker. Values are worked out beside the dialog, from the N-best list,
    so a graph may accept more than `interpret` does: that is how checksums apply.
    """

    @property
    @abstractmethod
    def identity(self) -> Hashable:
        """Equal for grammars whose `voice_graph` is the same, and cheap; compiled graphs are cached by it."""

    @abstractmethod
    def voice_graph(self) -> WordGraph:
        """Build the spoken form. It has no arcs when the grammar is for the keypad alone."""

    @abstractmethod
    def key_graph(self) -> WordGraph:
        """Build the keypad form, without the finish key. It has no arcs when there is none."""

    @abstractmethod
    def interpret(self, words: Sequence[str]) -> T | None:
        """Return the value of a path through `voice_graph`, or None where it breaks a constraint."""

    @abstractmethod
    def interpret_keys(self, keys: str) -> T | None:
        """Return the value of `keys`, or None where they are not an answer."""

    def prior(self, words: Sequence[str]) -> float:
        """Return log odds to add to a path's score, for knowledge that does not fit in the graph."""
        return 0.0

    def read_back(self, value: object) -> str:
        """Return the text that speaks a value of this grammar to the caller."""
        return str(value)
