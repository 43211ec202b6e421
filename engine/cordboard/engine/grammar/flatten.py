"""From an expression to its word graph."""

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.expression import (
    NULL,
    Either,
    Expression,
    Garbage,
    Repeat,
    Rule,
    Series,
    Tag,
    Word,
)
from cordboard.engine.grammar.graph import END, OTHER_SPEECH, START, Arc, WordGraph

MAX_PARTS = 500_000
MAX_DEPTH = 200


def flatten(expression: Expression) -> WordGraph:
    """Build the graph. It is exact, except that a rule nested in its own middle need not balance."""
    builder = _Builder()
    builder.link(expression, START, END, 0.0)
    return builder.graph


class _Builder:
    def __init__(self) -> None:
        self.graph = WordGraph()
        self._entries: dict[tuple[Expression, int], int] = {}
        self._open_rules: dict[Rule, tuple[int, int]] = {}
        self._parts = self._depth = 0

    def link(self, expression: Expression, source: int, target: int, weight: float) -> None:
        """Add the paths of `expression`, with no arc into `source` or out of `target`."""
        self._parts += 1
        self._depth += 1
        if self._parts > MAX_PARTS:
            raise CordboardError(f"the grammar expands to more than the limit of {MAX_PARTS:,} parts")
        if self._depth > MAX_DEPTH:
            raise CordboardError(f"groups and rules are nested deeper than the limit of {MAX_DEPTH}")
        match expression:
            case Word(text):
                self._add(source, target, text, weight)
            case Tag():
                self._add(source, target, None, weight)
            case Garbage():
                after = self.graph.add_state()  # Other paths to `target` must not take any speech.
                self._add(source, after, OTHER_SPEECH, weight)
                self._add(after, target, None, 0.0)
            case Series(items):
                spoken = [item for item in items if not isinstance(item, Tag) and item is not NULL]
                for item in reversed(spoken[1:]):
                    target = self._entry(item, target)
                self.link(spoken[0] if spoken else Tag(None), source, target, weight + expression.weight)
            case Either(options):
                for option in options:
                    self.link(option, source, target, weight)
            case Repeat():
                self._add(source, self._repeat(expression, target), None, weight)
            case Rule():
                self._rule(expression, source, target, weight)
        self._depth -= 1

    def _entry(self, expression: Expression, target: int) -> int:
        """Return the state from which `expression` leads to `target`, so that equal endings are shared."""
        if (expression, target) not in self._entries:
            self._entries[expression, target] = self.graph.add_state()
            self.link(expression, self._entries[expression, target], target, 0.0)
        return self._entries[expression, target]

    def _repeat(self, repeat: Repeat, target: int) -> int:
        state, required = target, repeat.minimum
        if repeat.maximum is None:
            before, after = self.graph.add_state(), self.graph.add_state()
            self.link(repeat.item, before, after, 0.0)
            self._add(after, before, None, 0.0)
            self._add(after, target, None, 0.0)
            state, required = (before, required - 1) if required else (after, 0)
        else:
            for _ in range(repeat.maximum - required):
                before = self.graph.add_state()
                self.link(repeat.item, before, state, 0.0)
                self._add(before, target, None, 0.0)
                state = before
        for _ in range(required):
            state = self._entry(repeat.item, state)
        return state

    def _rule(self, rule: Rule, source: int, target: int, weight: float) -> None:
        if rule not in self._open_rules:
            self._open_rules[rule] = first, last = self.graph.add_state(), self.graph.add_state()
            self.link(rule.body, first, last, 0.0)
            del self._open_rules[rule]
        else:
            first, last = self._open_rules[rule]
        self._add(source, first, None, weight)
        self._add(last, target, None, 0.0)

    def _add(self, source: int, target: int, word: str | None, weight: float) -> None:
        self.graph.arcs.append(Arc(source, target, word, weight))
