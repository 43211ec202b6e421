"""The base of the built-in grammars."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence

from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.expression import Expression, Repeat, Word, either
from cordboard.engine.grammar.flatten import flatten
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.grammar.parse import parse

DIGIT_KEY = either(*"0123456789")


def digit_keys(minimum: int, maximum: int | None) -> Expression:
    return Repeat(DIGIT_KEY, minimum, maximum)


class Patterned[T](Grammar[T]):
    """A grammar whose spoken and keyed forms are expressions.

    The tags of the spoken form put out text, which `_value` reads. The repr names all that shapes that form.
    """

    @abstractmethod
    def spoken(self) -> Expression: ...

    @abstractmethod
    def keyed(self) -> Expression: ...

    @abstractmethod
    def _value(self, text: str) -> T | None: ...

    def _keyed_value(self, keys: str) -> T | None:
        return self._value(keys)

    @property
    def identity(self) -> Hashable:
        return repr(self)

    def voice_graph(self) -> WordGraph:
        return flatten(self.spoken())

    def key_graph(self) -> WordGraph:
        return flatten(self.keyed())

    def interpret(self, words: Sequence[str]) -> T | None:
        outputs = parse(self.spoken(), words)
        if outputs is None:
            return None
        return self._value("".join(str(output) for output in outputs if not isinstance(output, Word)))

    def interpret_keys(self, keys: str) -> T | None:
        return None if parse(self.keyed(), keys) is None else self._keyed_value(keys)
