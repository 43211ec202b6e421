"""Walks through word graphs: for typed text, and at random."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cordboard.engine.grammar.graph import END, OTHER_SPEECH, START, Arc, WordGraph

_LONGEST_SAMPLE = 200  # Arcs.


class Walker:
    def __init__(self, graph: WordGraph) -> None:
        self._arcs: dict[int, dict[str | None, list[Arc]]] = defaultdict(lambda: defaultdict(list))
        for arc in graph.arcs:
            self._arcs[arc.source][None if arc.word == OTHER_SPEECH else arc.word].append(arc)
        self._free = {arc.target for arc in graph.arcs if arc.word == OTHER_SPEECH}
        self.start = self._closed([START])

    def after(self, states: frozenset[int], words: Sequence[str]) -> frozenset[int]:
        for word in words:
            states = self._closed(arc.target for state in states for arc in self._arcs[state].get(word, ()))
        return states

    def after_other_speech(self, states: frozenset[int]) -> frozenset[int]:
        return self._closed(states & self._free)

    def _closed(self, states: Iterable[int]) -> frozenset[int]:
        found = set(states)
        waiting = list(found)
        while waiting:
            fresh = {arc.target for arc in self._arcs[waiting.pop()].get(None, ())} - found
            found |= fresh
            waiting += fresh
        return frozenset(found)

    def rivals(self) -> set[frozenset[str]]:
        """Return the sets of words that can come next at some place."""
        places = [self.start, *(self._closed([state]) for state in list(self._arcs))]
        return {frozenset(word for state in place for word in self._arcs[state] if word) for place in places}

    def sample(self, chance: random.Random) -> tuple[str, ...] | None:
        """Return the words of a random path, likely ones more often; None where it led nowhere."""
        state, words = START, []
        for _ in range(_LONGEST_SAMPLE):
            arcs = [arc for arcs in self._arcs[state].values() for arc in arcs]
            if state == END or not arcs:
                break
            top = max(arc.weight for arc in arcs)
            [arc] = chance.choices(arcs, [math.exp((arc.weight - top) / 2) for arc in arcs])
            state = arc.target
            words += [arc.word] if arc.word and arc.word != OTHER_SPEECH else []
        return tuple(words) if state == END else None
