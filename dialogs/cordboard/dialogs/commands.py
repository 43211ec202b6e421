"""What a caller may say at any question."""

import enum
import functools
from collections.abc import Collection, Hashable, Sequence
from typing import cast

from cordboard.engine.grammar.any_of import AnyOf
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.choice import Choice
from cordboard.engine.grammar.graph import WordGraph


class Command(enum.Enum):
    REPEAT = "repeat"  # The question is asked again.
    OPERATOR = "operator"  # `ask` raises `WantsOperator`.
    GO_BACK = "go back"  # `ask` raises `GoBack`.

    def __str__(self) -> str:
        return self.value


_PHRASES = {
    Command.REPEAT: ["repeat", "repeat that", "say that again"],
    Command.OPERATOR: ["operator", "representative"],
    Command.GO_BACK: ["go back"],
}
_KEYS = {"0": Command.OPERATOR, "*": Command.GO_BACK}


@functools.cache
def _choice(commands: frozenset[Command]) -> Choice[Command]:
    phrases = {command: said for command, said in _PHRASES.items() if command in commands}
    return Choice(phrases, keys={key: command for key, command in _KEYS.items() if command in commands})


class WithCommands[T](Grammar[T | Command]):
    """A grammar's own values, and commands. Where both have a phrase or a key, the grammar's wins."""

    def __init__(self, grammar: Grammar[T], commands: Collection[Command]) -> None:
        self._grammar = grammar
        self._both = AnyOf(answer=grammar, command=_choice(frozenset(map(Command, commands))))

    def __repr__(self) -> str:
        return repr(self._grammar)

    @property
    def identity(self) -> Hashable:
        return self._both.identity

    def voice_graph(self) -> WordGraph:
        return self._both.voice_graph()

    def key_graph(self) -> WordGraph:
        return self._both.key_graph()

    def interpret(self, words: Sequence[str]) -> T | Command | None:
        matched = self._both.interpret(words)
        return cast(T | Command, matched.value) if matched else None

    def interpret_keys(self, keys: str) -> T | Command | None:
        matched = self._both.interpret_keys(keys)
        return cast(T | Command, matched.value) if matched else None

    def prior(self, words: Sequence[str]) -> float:
        return self._both.prior(words)

    def read_back(self, value: object) -> str:
        return str(value) if isinstance(value, Command) else self._grammar.read_back(value)
