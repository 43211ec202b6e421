"""Strings of digits: any, card numbers and phone numbers."""

import functools
import re
import string
from dataclasses import KW_ONLY, dataclass

from cordboard.engine.grammar.expression import Expression, Tag, either, meanings, optional, series
from cordboard.engine.grammar.numerals import ONES, TENS
from cordboard.engine.grammar.patterned import Patterned, digit_keys
from cordboard.engine.grammar.strings import Pieces, counted, in_groups, length_range, symbol_string

_NORTH_AMERICAN = re.compile(r"([2-9](?!11)[0-8]\d)?[2-9](?!11)\d{6}")


def _digit(allowed: str, times: int = 1) -> Expression:
    named = meanings({ONES[int(digit)]: digit * times for digit in allowed})
    return either(named, meanings({"oh": "0" * times}, -1)) if "0" in allowed else named


def _pair(allowed: str) -> Expression:
    teens = meanings({ONES[number]: number for number in range(10, 20) if "1" in allowed})
    tens = meanings({name: tens for tens, name in TENS.items()})
    return either(teens, series(tens, either(UNIT, series(Tag(0), weight=-0.5))))


def _pieces(allowed: str) -> Pieces:
    """Return the ways to say one, two or three digits of which the first is `allowed`."""
    return {
        1: _digit(allowed),
        2: either(series("double", _digit(allowed, 2), weight=-4), series(_pair(allowed), weight=-4.5)),
        3: series("triple", _digit(allowed, 3), weight=-5),
    }


DIGIT, UNIT = _digit(string.digits), _digit("123456789")
PAIR = _pair(string.digits)  # 10 to 99.
_HUNDRED = series(
    "hundred",
    either(
        Tag("00"),
        series(PAIR, weight=-1),
        series("and", either(PAIR, series(Tag(0), UNIT)), weight=-2),
        series(Tag(0), UNIT, weight=-3),
    ),
    weight=-4,
)
_FIRST_PIECES = _pieces(string.digits)
_LATER_PIECES = {
    1: DIGIT,
    2: either(_FIRST_PIECES[2], _HUNDRED),
    3: either(_FIRST_PIECES[3], meanings({"thousand": "000"}, -5)),
}
_CODE_PIECES = _pieces("23456789")  # How an area code or an exchange starts.


@functools.cache
def _digit_string(minimum: int, maximum: int | None) -> Expression:
    return symbol_string(_FIRST_PIECES, _LATER_PIECES, minimum, maximum)


@functools.cache
def _phone_number(local: bool) -> Expression:
    def digits(length: int) -> Expression:
        starts = (0, length - 7)
        return counted(lambda count: _CODE_PIECES if count in starts else _LATER_PIECES, [length])

    national = series(optional("one", weight=-1), digits(10))
    return either(national, digits(7)) if local else national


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

    def spoken(self) -> Expression:
        return _digit_string(*self._range())

    def keyed(self) -> Expression:
        return digit_keys(*self._range())

    def _value(self, text: str) -> str | None:
        return text if not self.luhn or passes_luhn(text) else None

    def read_back(self, value: object) -> str:
        return _read_digits(value)


@dataclass(frozen=True)
class CardNumber(Patterned[str]):
    """A payment card's number that passes the Luhn check: 16 digits, or 15 where it starts with 34 or 37."""

    def spoken(self) -> Expression:
        return _digit_string(15, 16)

    def keyed(self) -> Expression:
        return digit_keys(15, 16)

    def _value(self, text: str) -> str | None:
        length = 15 if text.startswith(("34", "37")) else 16
        return text if len(text) == length and passes_luhn(text) else None

    def read_back(self, value: object) -> str:
        return _read_digits(value, (4, 6, 5) if len(str(value)) == 15 else ())


@dataclass(frozen=True)
class Phone(Patterned[str]):
    """Ten digits that North American numbering allows, or with `local` also seven. A leading 1 is dropped."""

    _: KW_ONLY
    local: bool = False

    def spoken(self) -> Expression:
        return _phone_number(self.local)

    def keyed(self) -> Expression:
        first = either(*"23456789")
        national = series(optional("1"), first, digit_keys(9, 9))
        return either(national, series(first, digit_keys(6, 6))) if self.local else national

    def _value(self, text: str) -> str | None:
        number = text.removeprefix("1")
        return number if _NORTH_AMERICAN.fullmatch(number) else None

    def read_back(self, value: object) -> str:
        return _read_digits(value)
