"""Strings of digits: any, card numbers and phone numbers."""

import functools
from dataclasses import KW_ONLY, dataclass

from cordboard.engine.grammar.expression import NULL, Expression, Repeat, either, meanings, series
from cordboard.engine.grammar.numerals import ONES, TENS
from cordboard.engine.grammar.patterned import Patterned, digit_keys
from cordboard.engine.grammar.strings import Pieces, counted, in_groups, length_range


def _digit(allowed: str = "0123456789", times: int = 1) -> Expression:
    named = meanings({ONES[int(digit)]: digit * times for digit in allowed})
    return either(named, meanings({"oh": "0" * times}, -1)) if "0" in allowed else named


DIGIT, UNIT = _digit(), _digit("123456789")
PAIR = either(  # 10 to 99.
    meanings({ONES[number]: number for number in range(10, 20)}),
    series(meanings({name: tens for tens, name in TENS.items()}), either(UNIT, meanings({"": 0}, -0.5))),
)
_FIRST_PIECES = {
    1: DIGIT,
    2: either(series("double", _digit(times=2), weight=-4), series(PAIR, weight=-4.5)),
    3: series("triple", _digit(times=3), weight=-5),
}
_HUNDRED = series(
    "hundred",
    either(
        meanings({"": "00"}),
        series(PAIR, weight=-1),
        series("and", either(PAIR, series(meanings({"": 0}), UNIT)), weight=-2),
        series(meanings({"": 0}), UNIT, weight=-3),
    ),
    weight=-4,
)
_LATER_PIECES = {
    1: DIGIT,
    2: either(_FIRST_PIECES[2], _HUNDRED),
    3: either(_FIRST_PIECES[3], meanings({"thousand": "000"}, -5)),
}


def _pieces_at(count: int) -> Pieces:
    return _LATER_PIECES if count else _FIRST_PIECES


@functools.cache
def _digit_string(minimum: int, maximum: int | None) -> Expression:
    if maximum is not None:
        return counted(_pieces_at, dict.fromkeys(range(minimum, maximum + 1), NULL))
    more = Repeat(either(*_LATER_PIECES.values()))
    if minimum == 1:
        return series(either(*_FIRST_PIECES.values()), more)
    return series(counted(_pieces_at, dict.fromkeys(range(minimum, minimum + 3), NULL)), more)


def passes_luhn(digits: str) -> bool:
    terms = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(term // 10 + term % 10 for term in terms) % 10 == 0


def _read_digits(value: object, sizes: tuple[int, ...] = ()) -> str:
    return in_groups([ONES[int(digit)] for digit in str(value)], sizes)


@dataclass(frozen=True)
class Digits(Patterned[str]):
    """A string of digits, such as "15213". With `luhn`, its last digit must be the right check digit."""

    length: int | None = None
    _: KW_ONLY
    minimum: int = 1
    maximum: int | None = None
    luhn: bool = False

    def __post_init__(self) -> None:
        self._range()

    def _range(self) -> tuple[int, int | None]:
        return length_range(self.length, self.minimum, self.maximum)

    def _spoken(self) -> Expression:
        return _digit_string(*self._range())

    def _keyed(self) -> Expression:
        return digit_keys(*self._range())

    def _value(self, text: str) -> str | None:
        return text if not self.luhn or passes_luhn(text) else None

    def read_back(self, value: object) -> str:
        return _read_digits(value)
