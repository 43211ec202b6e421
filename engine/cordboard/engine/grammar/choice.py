"""One entry out of a list."""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, overload

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.graph import END, START, WordGraph
from cordboard.engine.grammar.text import LESSER_READING, readings, to_words

MAX_PHRASES = 200_000
MAX_PHRASE_CHARACTERS = 300

_SAYABLE = re.compile("[A-Za-z0-9]")
_ONLY_WORDS = re.compile("[A-Za-z ]+")
_KEYS = re.compile("[0-9*#A-D]+")


class BadPhrase(CordboardError):
    def __init__(self, phrase: str, cause: str) -> None:
        super().__init__(phrase, cause)
        self.phrase, self.cause = phrase, cause

    def __str__(self) -> str:
        return f"{self.phrase[:60]!r} {self.cause}"


class Choice[T](Grammar[T]):
    """Phrases, each its own value; or a mapping from each value to the phrases that mean it.

    In a mapping only the listed phrases are heard, and the first is read back. `weights` says how often a
    value is asked for, against 1 for those left out. `keys` maps key presses, such as "1", to values.
    """

    @overload
    def __init__(
        self,
        options: Mapping[T, str | Iterable[str]],
        *,
        weights: Mapping[T, float] | None = None,
        keys: Mapping[str, T] | None = None,
    ) -> None: ...

    @overload
    def __init__(
        self: Choice[str],
        options: Iterable[str],
        *,
        weights: Mapping[str, float] | None = None,
        keys: Mapping[str, str] | None = None,
    ) -> None: ...

    def __init__(
        self,
        options: Iterable[Any],
        *,
        weights: Mapping[Any, float] | None = None,
        keys: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(options, str):
            raise CordboardError(f"Choice takes a list of phrases, such as [{options!r}], not one string")
        self._values: dict[str, T] = {}
        self._names: dict[Any, str] = {}
        self._weights, self._keys = dict(weights or {}), dict(keys or {})
        if isinstance(options, Mapping):
            self._add_synonyms(options)
            self._check_weights_and_keys(options.keys())
        else:
            self._values = {phrase: phrase for phrase in options}
            self._check_weights_and_keys(self._values.keys())
        self._check_phrases()

    def _add_synonyms(self, options: Mapping[T, str | Iterable[str]]) -> None:
        owners: dict[str, T] = {}
        for value, phrases in options.items():
            if value is None:
                raise CordboardError("None cannot be the value of a choice: it stands for no match")
            for phrase in [phrases] if isinstance(phrases, str) else phrases:
                owner = owners.setdefault(_as_said(str(phrase)[:MAX_PHRASE_CHARACTERS]), value)
                if owner != value:
                    raise BadPhrase(phrase, f"means both {owner!r} and {value!r}")
                self._values[phrase] = value
                self._names.setdefault(value, phrase)

    def _check_weights_and_keys(self, values: Iterable[object]) -> None:
        for value in [*self._weights, *self._keys.values()]:
            if value not in values:
                raise CordboardError(f"{value!r} has a weight or a key but is not one of the choices")
        for value, weight in self._weights.items():
            self.check_weight(value, weight)
        for pressed in self._keys:
            self.check_keys(pressed)

    @staticmethod
    def check_weight(value: object, weight: float) -> None:
        if not 0 < weight < math.inf:
            raise CordboardError(f"the weight of {value!r} must be above 0")

    @staticmethod
    def check_keys(pressed: object) -> None:
        if not isinstance(pressed, str) or not _KEYS.fullmatch(pressed):
            raise CordboardError(f"{pressed!r} is not a string of the keys 0-9, *, # and A-D")

    def _check_phrases(self) -> None:
        if not self._values and not self._keys:
            raise CordboardError("there is nothing to choose from")
        if len(self._values) > MAX_PHRASES:
            raise CordboardError(f"a list may have at most {MAX_PHRASES:,} phrases")
        for phrase in self._values:
            if not isinstance(phrase, str):
                raise BadPhrase(repr(phrase), "is not text; map it to the phrases that mean it")
            if len(phrase) > MAX_PHRASE_CHARACTERS:
                raise BadPhrase(phrase, f"is longer than {MAX_PHRASE_CHARACTERS} characters")
            if not _SAYABLE.search(phrase) and not readings(phrase):
                raise BadPhrase(phrase, "has no word to say")

    def __repr__(self) -> str:
        """Name no phrase: this is recorded with each turn, and a list may be one caller's secrets."""
        return f"Choice({len(self._values)} phrases, {self.identity[1][:6]})"

    @property
    def phrases(self) -> Mapping[str, T]:
        """Each phrase as written, with its value."""
        return self._values

    @cached_property
    def _weight_of(self) -> dict[str, float]:
        if not self._weights:
            return {}
        given = {phrase: self._weights.get(value, 1.0) for phrase, value in self._values.items()}
        top = max(given.values(), default=1.0)
        return {phrase: math.log(weight / top) for phrase, weight in given.items()}

    @cached_property
    def _spoken(self) -> dict[tuple[str, ...], tuple[str, float]]:
        """Map each way to say a phrase to that phrase and a weight."""
        spoken: dict[tuple[str, ...], tuple[str, float]] = {}
        for phrase in self._values:
            weight = self._weight_of.get(phrase, 0.0)
            for rank, words in enumerate(readings(phrase)):
                entry = phrase, weight + LESSER_READING if rank else weight
                if spoken.setdefault(words, entry)[1] < entry[1]:
                    spoken[words] = entry
        return spoken

    @cached_property
    def identity(self) -> tuple[str, str]:
        content = "\0".join([*self._values, repr(list(self._weight_of.values()))])
        return "Choice", hashlib.sha256(content.encode()).hexdigest()

    def voice_graph(self) -> WordGraph:
        graph = WordGraph()
        for words, (_, weight) in self._spoken.items():
            graph.add_path(START, END, words, weight)
        return graph

    def key_graph(self) -> WordGraph:
        return WordGraph.of_phrases(self._keys)

    def interpret(self, words: Sequence[str]) -> T | None:
        entry = self._spoken.get(tuple(words))
        return self._values[entry[0]] if entry else None

    def interpret_keys(self, keys: str) -> T | None:
        return self._keys.get(keys)

    def read_back(self, value: object) -> str:
        return self._names.get(value) or str(value)


def _as_said(phrase: str) -> str:
    """Return the same for phrases, such as "José" and "JOSE", that no caller could tell apart."""
    words = phrase.lower().split() if _ONLY_WORDS.fullmatch(phrase) else to_words(phrase)
    return " ".join(words).replace(".", "") or phrase
