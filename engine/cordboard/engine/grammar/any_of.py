"""Several grammars active at once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.graph import END, START, Arc, WordGraph


@dataclass(frozen=True)
class Matched:
    name: str  # Which grammar took the answer.
    value: Any

    def __str__(self) -> str:
        return f"{self.name}: {self.value}"


class AnyOf(Grammar[Matched]):
    """`AnyOf(zip=Digits(5), command=Choice([...]))`. An answer that fits several goes to the first."""

    def __init__(self, **grammars: Grammar[object]) -> None:
        self.grammars = grammars

    def __repr__(self) -> str:
        return f"AnyOf({', '.join(f'{name}={grammar!r}' for name, grammar in self.grammars.items())})"

    @property
    def identity(self) -> Hashable:
        return "AnyOf", *(grammar.identity for grammar in self.grammars.values())

    def voice_graph(self) -> WordGraph:
        return _union(grammar.voice_graph() for grammar in self.grammars.values())

    def key_graph(self) -> WordGraph:
        return _union(grammar.key_graph() for grammar in self.grammars.values())

    def interpret(self, words: Sequence[str]) -> Matched | None:
        return self._first(lambda grammar: grammar.interpret(words))

    def interpret_keys(self, keys: str) -> Matched | None:
        return self._first(lambda grammar: grammar.interpret_keys(keys))

    def _first(self, value_in: Callable[[Grammar[object]], object]) -> Matched | None:
        for name, grammar in self.grammars.items():
            if (value := value_in(grammar)) is not None:
                return Matched(name, value)
        return None

    def prior(self, words: Sequence[str]) -> float:
        if not any(grammar.prior(words) for grammar in self.grammars.values()):
            return 0.0
        matched = self.interpret(words)
        return self.grammars[matched.name].prior(words) if matched else 0.0

    def read_back(self, value: object) -> str:
        return self.grammars[value.name].read_back(value.value) if isinstance(value, Matched) else str(value)


def _union(graphs: Iterable[WordGraph]) -> WordGraph:
    union = WordGraph()
    for graph in graphs:
        if not graph.arcs:
            continue
        shift = union.states
        union.states += graph.states
        union.arcs += [
            Arc(arc.source + shift, arc.target + shift, arc.word, arc.weight) for arc in graph.arcs
        ]
        union.arcs += [Arc(START, START + shift, None, 0.0), Arc(END + shift, END, None, 0.0)]
        for word, ways in graph.pronunciations.items():
            union.pronunciations[word] = list(dict.fromkeys([*union.pronunciations.get(word, []), *ways]))
    return union
