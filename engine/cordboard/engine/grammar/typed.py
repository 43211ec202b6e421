"""Understands typed text as the recognizer would understand it said."""

from typing import NamedTuple

from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.graph import END
from cordboard.engine.grammar.numerals import one_by_one
from cordboard.engine.grammar.paths import Walker
from cordboard.engine.grammar.text import tokens

_Path = tuple[tuple[str, ...], frozenset[int]]  # Words, and the states that they lead to.
_KEPT_READINGS = 20
_PAUSES = ("um", "uh")


class Understood[T](NamedTuple):
    value: T
    words: tuple[str, ...]


def understand[T](grammar: Grammar[T], text: str) -> Understood[T] | None:
    """Find the longest answer inside `text`. Digits and capitals may also be read one by one."""
    walker = Walker(grammar.voice_graph())
    written = tokens(text)
    found: list[tuple[int, int, tuple[str, ...]]] = []
    for start in range(len(written)):
        paths: list[_Path] = [((), walker.start)]
        for end in range(start, len(written)):
            longer = [
                path for words, states in paths for path in _extend(walker, words, states, *written[end])
            ]
            paths = list(dict.fromkeys(longer))[:_KEPT_READINGS]
            found += [(start, end, words) for words, states in paths if words and END in states]
            if not paths:
                break
    refused: list[tuple[int, int]] = []
    for start, end, words in sorted(found, key=lambda span: span[0] - span[1]):
        # A part of an answer that breaks a constraint is not what was meant.
        if any(first <= start and end <= last and (first, last) != (start, end) for first, last in refused):
            continue
        if (value := grammar.interpret(words)) is not None:
            return Understood(value, words)
        refused.append((start, end))
    return None


def _extend(
    walker: Walker, words: tuple[str, ...], states: frozenset[int], token: str, said: list[str]
) -> list[_Path]:
    ways = [way.split() for way in said]
    if token.isdigit():
        singly = one_by_one(token).split()
        ways = [singly] if len(token) > 2 and walker.after(states, singly) else [*ways, singly]
    elif token.isalpha() and (token.isupper() or token in ("am", "pm")):
        ways.append([f"{letter}." for letter in token.lower()])
    elif token.lower() in _PAUSES:
        ways.append([])
    paths = [((*words, *way), walker.after(states, way)) for way in ways]
    return [path for path in [*paths, (words, walker.after_other_speech(states))] if path[1]]
