"""Finds entries of a grammar that sound alike."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.choice import Choice
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.grammar.paths import Walker
from cordboard.engine.grammar.pronounced import Pronounced
from cordboard.engine.grammar.text import readings
from cordboard.engine.lexicon import pronounce

_WAYS = 4  # Pronunciations compared for each phrase.
_RIVALS = 3  # Entries compared with each of a crowd that all sound alike.


class Alike(NamedTuple):
    differences: int  # In phones: 0 or 1.
    first: str
    second: str


class Speaker:
    """Pronounces words as the search will."""

    def __init__(self, graph: WordGraph) -> None:
        self.word = functools.cache(lambda word: graph.pronunciations.get(word) or pronounce(word))

    def phrase(self, words: Sequence[str]) -> Iterator[bytes]:
        ways = itertools.islice(itertools.product(*map(self.word, words)), _WAYS)
        return (bytes(itertools.chain(*way)) for way in ways)


def sound_alike(grammar: Grammar[object]) -> list[Alike]:
    """Compare a list's phrases that differ in value; in other grammars, words that compete for one place."""
    graph = grammar.voice_graph()
    speaker = Speaker(graph)
    inner = grammar.grammar if isinstance(grammar, Pronounced) else grammar
    if isinstance(inner, Choice):
        phrases = inner.phrases
        sounds = {
            text: {way for words in readings(text) for way in speaker.phrase(words)} for text in phrases
        }
        pairs = [pair for pair in _close(sounds) if phrases[pair.first] != phrases[pair.second]]
    else:
        pairs = [
            pair
            for words in Walker(graph).rivals()
            for pair in _close(
                {word.removesuffix("."): set(speaker.phrase([word])) for word in sorted(words)}
            )
        ]
    closest = {(pair.first, pair.second): pair for pair in sorted(pairs, reverse=True)}
    return sorted(closest.values())


def _close(sounds: Mapping[str, set[bytes]]) -> Iterator[Alike]:
    whole: dict[bytes, list[str]] = defaultdict(list)
    for text, ways in sounds.items():
        for way in ways:
            whole[way].append(text)
    blanked: dict[bytes, list[str]] = defaultdict(list)  # With one phone blanked out.
    for way, texts in whole.items():
        yield from (Alike(0, *sorted((texts[0], other))) for other in texts[1:])
        for place in range(len(way)):
            before, after = way[:place], way[place + 1 :]
            replaced = blanked[before + b"\0" + after]
            for other in replaced[-_RIVALS:] + whole.get(before + after, [])[:_RIVALS]:
                if other != texts[0]:
                    yield Alike(1, *sorted((texts[0], other)))
            replaced.append(texts[0])
