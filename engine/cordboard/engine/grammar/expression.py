"""The tree that built-in, SRGS and JSGF grammars are written in. Nodes compare by identity."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True, eq=False)
class Word:
    text: str  # One graph word, or one key.


@dataclass(frozen=True, eq=False)
class Tag:
    """Matches no words, and puts `output` in the parse."""

    output: object


@dataclass(frozen=True, eq=False)
class Garbage:
    """Matches any words."""


@dataclass(frozen=True, eq=False)
class Series:
    items: tuple[Expression, ...]
    weight: float = 0.0  # A log probability.


@dataclass(frozen=True, eq=False)
class Either:
    options: tuple[Expression, ...]

    @cached_property
    def _by_first_word(self) -> dict[str | None, list[int]]:
        places: dict[str | None, list[int]] = {}
        for place, option in enumerate(self.options):
            for word in _first_words(option):
                places.setdefault(word, []).append(place)
        return places

    def options_for(self, word: str | None) -> list[Expression]:
        """Return, in order, the options that may match when `word` comes next."""
        places = {*self._by_first_word.get(word, ()), *self._by_first_word.get(None, ())}
        return [self.options[place] for place in sorted(places)]


@dataclass(frozen=True, eq=False)
class Repeat:
    item: Expression
    minimum: int = 0
    maximum: int | None = None


@dataclass(eq=False)
class Rule:
    """A part that may refer to itself, so its body is set after it is made."""

    name: str
    body: Expression = field(default=Either(()), repr=False)


Expression = Word | Tag | Garbage | Series | Either | Repeat | Rule
NULL, VOID = Series(()), Either(())


def _first_words(expression: Expression) -> set[str | None]:
    """Return the words that `expression` can start with; None stands for "any, or none"."""
    match expression:
        case Word(text):
            return {text}
        case Either():
            return set(expression._by_first_word)
        case Series(items):
            return _first_words(next((item for item in items if not isinstance(item, Tag)), Garbage()))
    return {None}


def series(*items: Expression | str, weight: float = 0.0) -> Expression:
    """Join parts; a string is graph words with spaces between them."""
    parts: list[Expression] = []
    for item in items:
        parts += map(Word, item.split()) if isinstance(item, str) else [item]
    if not parts and not weight:
        return NULL
    return parts[0] if len(parts) == 1 and not weight else Series(tuple(parts), weight)


def either(*options: Expression | str) -> Expression:
    return Either(tuple(map(series, options)))


def optional(*items: Expression | str, weight: float = 0.0) -> Expression:
    return either(series(*items, weight=weight), NULL)


def meanings(outputs: Mapping[str, object], weight: float = 0.0) -> Expression:
    """Match any one phrase of `outputs`, and put its value in the parse."""
    return series(either(*(series(words, Tag(output)) for words, output in outputs.items())), weight=weight)
