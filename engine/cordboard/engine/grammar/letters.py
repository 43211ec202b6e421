"""Spelled strings: letters, or letters and digits."""

import functools
import string
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

from cordboard.engine.grammar.expression import Expression, Repeat, Tag, either, meanings, series
from cordboard.engine.grammar.numerals import ONES
from cordboard.engine.grammar.patterned import Patterned
from cordboard.engine.grammar.strings import length_range, symbol_string
from cordboard.engine.spelling import word_likeness

_RADIO_ALPHABET = (  # noqa: SIM905
    "alpha,bravo,charlie,delta,echo,foxtrot,golf,hotel,india,juliet,kilo,lima,mike,november,oscar,papa,"
    "quebec,romeo,sierra,tango,uniform,victor,whiskey,x. ray,yankee,zulu"
).split(",")
_EXAMPLES = (  # noqa: SIM905
    "apple adam boy bob baker cat charles david dog edward elephant frank fox george girl henry harry ice "
    "igloo john jack king kite larry lion mary michael nancy ocean orange paul peter queen robert roger sam "
    "sugar tom thomas umbrella uncle victory william water xylophone yellow zebra"
).split()
_KEYS = dict(zip(string.ascii_uppercase, "22233344455566677778889999", strict=True))
_KEY_PAIRS = {
    key + str(list(_KEYS.values())[: place + 1].count(key)): letter
    for place, (letter, key) in enumerate(_KEYS.items())
}


def _letter(times: int) -> Expression:
    named = meanings({f"{letter}.": letter.upper() * times for letter in string.ascii_lowercase})
    return either(named, meanings({"zed": "Z" * times}, -3))


def _with_example(letter: str) -> Expression:
    examples = either(*(word for word in _RADIO_ALPHABET + _EXAMPLES if word[0] == letter))
    return series(f"{letter}.", either("as in", series("for", weight=-2)), examples, Tag(letter.upper()))


_BARE = either(_letter(1), meanings({word: word[0].upper() for word in _RADIO_ALPHABET}, -5))
_EXPLAINED = series(either(*map(_with_example, string.ascii_lowercase)), weight=-3)
_DOUBLE = series("double", _letter(2), weight=-4)


@functools.cache
def _spelling(with_digits: bool, minimum: int, maximum: int | None) -> Expression:
    bare, double = _BARE, _DOUBLE
    if with_digits:
        bare = either(bare, meanings({ONES[digit]: digit for digit in range(10)}))
        double = either(
            double, series("double", meanings({ONES[d]: f"{d}{d}" for d in range(10)}), weight=-4)
        )
    pieces = {1: either(bare, _EXPLAINED), 2: double}
    return symbol_string(pieces, pieces, minimum, maximum)


@dataclass(frozen=True)
class Letters(Patterned[str]):
    """A spelled word, such as "SMITH". A letter is two keys: its own, then its place on that key."""

    length: int | None = None
    _: KW_ONLY
    minimum: int = 1
    maximum: int | None = None
    word: bool = True  # Spellings that look like words or names are preferred. Turn it off for codes.
    _key_pairs: ClassVar[dict[str, str]] = _KEY_PAIRS

    def __post_init__(self) -> None:
        self._range()

    def _range(self) -> tuple[int, int | None]:
        return length_range(self.length, self.minimum, self.maximum)

    def spoken(self) -> Expression:
        return _spelling(isinstance(self, Alphanumeric), *self._range())

    def keyed(self) -> Expression:
        return Repeat(either(*(series(*pair) for pair in self._key_pairs)), *self._range())

    def _value(self, text: str) -> str:
        return text

    def _keyed_value(self, keys: str) -> str:
        return "".join(self._key_pairs[keys[place : place + 2]] for place in range(0, len(keys), 2))

    def prior(self, words: Sequence[str]) -> float:
        if not self.word:
            return 0.0
        plain = all(word.endswith(".") for word in words)
        letters = "".join(word[0] for word in words) if plain else self.interpret(words)
        return word_likeness(letters.lower()) if letters and letters.isalpha() else 0.0

    def read_back(self, value: object) -> str:
        return ", ".join(ONES[int(symbol)] if symbol.isdigit() else symbol for symbol in str(value))


@dataclass(frozen=True)
class Alphanumeric(Letters):
    """Letters and digits, such as "B52X". On the keypad a digit is its key, then 0. "Oh" is the letter."""

    word: bool = field(default=False, init=False, repr=False)
    _key_pairs: ClassVar[dict[str, str]] = _KEY_PAIRS | {f"{digit}0": digit for digit in string.digits}
