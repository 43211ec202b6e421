"""A user's own pronunciations."""

import dataclasses
import hashlib
import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.grammar.text import readings, to_words
from cordboard.engine.lexicon import parse_phones, pronounce
from cordboard.engine.phones import Pronunciation

_MAX_RESPELLED = 4  # Pronunciations taken from one respelling.


class Pronounced[T](Grammar[T]):
    """A grammar with some words said as given: in ARPAbet between slashes, or spelled as they sound.

    `Pronounced(streets, {"Houston": ["/HH AW S T AH N/", "Houston"], "Nguyen": "win"})`. The ways given
    replace the lexicon's; list the word itself to keep those too.
    """

    def __init__(self, grammar: Grammar[T], pronunciations: Mapping[str, str | Iterable[str]]) -> None:
        self.grammar = grammar
        self._ways: dict[str, list[str]] = {}
        for written, given in pronunciations.items():
            ways = [given] if isinstance(given, str) else list(given)
            self._ways.setdefault(checked_word(written, ways), []).extend(ways)

    def __repr__(self) -> str:
        return f"Pronounced({self.grammar!r})"

    @cached_property
    def identity(self) -> Hashable:
        return "Pronounced", self.grammar.identity, hashlib.sha256(repr(self._ways).encode()).hexdigest()

    def voice_graph(self) -> WordGraph:
        graph = self.grammar.voice_graph()
        own = {word: [phones for way in ways for phones in _phones(way)] for word, ways in self._ways.items()}
        return dataclasses.replace(graph, pronunciations=graph.pronunciations | own)

    def key_graph(self) -> WordGraph:
        return self.grammar.key_graph()

    def interpret(self, words: Sequence[str]) -> T | None:
        return self.grammar.interpret(words)

    def interpret_keys(self, keys: str) -> T | None:
        return self.grammar.interpret_keys(keys)

    def prior(self, words: Sequence[str]) -> float:
        return self.grammar.prior(words)

    def read_back(self, value: object) -> str:
        return self.grammar.read_back(value)


def checked_word(written: str, ways: Sequence[str]) -> str:
    """Return the graph word that `ways` are for, or raise `CordboardError` for what is wrong with them."""
    word = next((words[0] for words in readings(written) if len(words) == 1), None)
    if word is None:
        raise CordboardError(f"a pronunciation is for one word, and {written!r} is not one")
    if not ways or not all(_phones(way) if way.startswith("/") else to_words(way) for way in ways):
        raise CordboardError(f"a pronunciation of {written!r} is empty")
    return word


def _phones(way: str) -> list[Pronunciation]:
    if way.startswith("/"):
        phones = parse_phones(way.strip("/"))
        return [phones] if phones else []
    parts = itertools.product(*map(pronounce, to_words(way.lower())))
    return [sum(part, ()) for part in itertools.islice(parts, _MAX_RESPELLED)]
