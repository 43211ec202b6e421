"""Matches words against an expression, to find what its tags put out."""

from collections.abc import Sequence
from typing import NamedTuple

from cordboard.engine.grammar.expression import Either, Expression, Garbage, Repeat, Rule, Series, Tag, Word


class _Match(NamedTuple):
    weight: float
    outputs: tuple[object, ...]


_Matches = dict[int, _Match]  # The best match that ends at each place.
_EMPTY = _Match(0.0, ())
_GARBAGE_WEIGHT = -10.0  # For each word, so that the grammar's own words are preferred.


def parse(expression: Expression, words: Sequence[str]) -> tuple[object, ...] | None:
    """Return the `Word` nodes and tags' outputs of the likeliest reading, or of the first among equals."""
    parser = _Parser(words)
    while True:
        match = parser.match(expression, 0).get(len(words))
        if not parser.grow():
            return match.outputs if match else None


class _Parser:
    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self._known: dict[tuple[Expression, int], _Matches] = {}
        self._open: set[tuple[Expression, int]] = set()
        self._left_recursions: dict[tuple[Expression, int], _Matches] = {}

    def grow(self) -> bool:
        """Feed each left-recursive rule what it has matched so far; return whether to match again."""
        grown = False
        for key, matches in self._left_recursions.items():
            for end in self._known.get(key, {}).keys() - matches.keys():
                matches[end], grown = self._known[key][end], True
        self._known.clear()
        return grown

    def match(self, expression: Expression, start: int) -> _Matches:
        if isinstance(expression, Word):
            return {start + 1: _Match(0.0, (expression,))} if self._word_at(start) == expression.text else {}
        if isinstance(expression, Tag):
            return {start: _Match(0.0, (expression.output,))}
        key = expression, start
        if key in self._open and isinstance(expression, Rule):
            return self._left_recursions.setdefault(key, {})
        if key not in self._known:
            self._open.add(key)
            self._known[key] = self._match_compound(expression, start)
            self._open.discard(key)
        return self._known[key]

    def _word_at(self, place: int) -> str | None:
        return self._words[place] if place < len(self._words) else None

    def _match_compound(self, expression: Garbage | Series | Either | Repeat | Rule, start: int) -> _Matches:
        found: _Matches = {}
        match expression:
            case Garbage():
                for end in range(start, len(self._words) + 1):
                    found[end] = _Match(_GARBAGE_WEIGHT * (end - start), ())
            case Series(items, weight):
                found[start] = _Match(weight, ())
                for item in items:
                    found = self._extend(found, item)
            case Either():
                for option in expression.options_for(self._word_at(start)):
                    _merge(found, self.match(option, start))
            case Repeat(item, minimum, maximum):
                latest, count = {start: _EMPTY}, 0
                while latest:
                    if count >= minimum:
                        latest = _merge(found, latest)
                    latest, count = {} if count == maximum else self._extend(latest, item), count + 1
            case Rule():
                found = self.match(expression.body, start)
        return found

    def _extend(self, matches: _Matches, item: Expression) -> _Matches:
        found: _Matches = {}
        for start, before in matches.items():
            for end, after in self.match(item, start).items():
                weight = before.weight + after.weight
                if end not in found or weight > found[end].weight:
                    found[end] = _Match(weight, before.outputs + after.outputs)
        return found


def _merge(found: _Matches, more: _Matches) -> _Matches:
    """Add to `found`, and return, those of `more` that improve on it."""
    better = {end: new for end, new in more.items() if end not in found or new.weight > found[end].weight}
    found.update(better)
    return better
