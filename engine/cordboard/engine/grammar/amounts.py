"""Numbers and sums of money."""

import functools
from dataclasses import dataclass
from decimal import Decimal
from typing import overload

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.digits import DIGIT, PAIR, UNIT
from cordboard.engine.grammar.expression import (
    NULL,
    Expression,
    Repeat,
    Tag,
    either,
    meanings,
    optional,
    series,
)
from cordboard.engine.grammar.numerals import cardinal, money, one_by_one
from cordboard.engine.grammar.patterned import Patterned, digit_keys

LIMIT = 10**12
_SCALES = {9: "billion", 6: "million", 3: "thousand", 2: "hundred"}  # By their count of zeros.
OH_PAIR = either(PAIR, series("oh", Tag(0), UNIT))  # "Oh five" to "ninety nine".
_MINUS = series(either("minus", "negative"), Tag("-"))


@functools.cache
def _counting(width: int) -> Expression:
    """Match the name of a number above 0 with up to `width` digits, and put out exactly that many."""
    if width <= 2:
        return UNIT if width == 1 else either(PAIR, series(Tag(0), UNIT))
    zeros = next(zeros for zeros in _SCALES if zeros < width)
    head = either(_counting(width - zeros), meanings({"a": "1".zfill(width - zeros)}, -1))
    return either(series(head, _scaled(zeros)), series(Tag("0" * (width - zeros)), _counting(zeros)))


@functools.cache
def _scaled(zeros: int) -> Expression:
    return series(_SCALES[zeros], either(Tag("0" * zeros), series(optional("and"), _counting(zeros))))


def _whole(width: int) -> Expression:
    forms = [meanings({"zero": 0}), _counting(width)]
    return either(*forms, series(PAIR, _scaled(2), weight=-1)) if width > 3 else either(*forms)


def _width(minimum: float | Decimal, maximum: float | Decimal) -> int:
    if not -LIMIT < minimum <= maximum < LIMIT:
        raise CordboardError("the minimum must not be above the maximum, and both must be under a trillion")
    return len(str(max(-int(minimum), int(maximum))))


def _heard_width(width: int) -> int:
    """Numbers just out of range stay in the graph, or "five" would be found inside "twenty five"."""
    return next(heard for heard in (2, 3, 6, 9, 12) if heard >= width)


def _amount_keys(width: int, places: int) -> Expression:
    return series(digit_keys(1, width), optional("*", digit_keys(1, places)) if places else NULL)


@functools.cache
def _number(width: int, places: int, signed: bool) -> Expression:
    whole = _whole(width)
    if width > 2:
        in_pairs = series(_counting(min(width - 2, 2)), OH_PAIR, weight=-3)
        whole = either(whole, in_pairs, series(UNIT, Repeat(DIGIT, 1, width - 1), weight=-4))
    if places:
        point = series("point", Tag("."), Repeat(DIGIT, 1, places))
        whole = either(series(whole, either(NULL, point, meanings({"and a half": ".5"}, -2))), point)
    return series(optional(_MINUS), whole) if signed else whole


class Number[N: (int, Decimal)](Patterned[N]):
    """An `int`, or with decimal `places` a `Decimal`. On the keypad, * is the decimal point."""

    @overload
    def __init__(self: Number[int], minimum: int = ..., maximum: int = ...) -> None: ...

    @overload
    def __init__(
        self: Number[Decimal], minimum: float = ..., maximum: float = ..., *, places: int
    ) -> None: ...

    def __init__(self, minimum: float = 0, maximum: float = 999_999_999, *, places: int = 0) -> None:
        self._width = _width(minimum, maximum)
        if not 0 <= places <= 9:
            raise CordboardError("a number may have from 0 to 9 decimal places")
        self.minimum, self.maximum, self.places = Decimal(str(minimum)), Decimal(str(maximum)), places

    def __repr__(self) -> str:
        return f"Number({self.minimum}, {self.maximum}, places={self.places})"

    def spoken(self) -> Expression:
        return _number(_heard_width(self._width), self.places, self.minimum < 0)

    def keyed(self) -> Expression:
        return _amount_keys(self._width, self.places)

    def _value(self, text: str) -> N | None:
        number = Decimal(text.replace("*", "."))
        if not self.minimum <= number <= self.maximum:
            return None
        return number if self.places else int(number)  # type: ignore[return-value]

    def read_back(self, value: object) -> str:
        whole, _, fraction = f"{Decimal(str(value)):f}".removeprefix("-").partition(".")
        sign = "minus " if str(value).startswith("-") else ""
        return sign + cardinal(int(whole)) + (f" point {one_by_one(fraction)}" if fraction else "")


@functools.cache
def _money(width: int) -> Expression:
    dollars = either("dollars", "dollar", series("bucks", weight=-3))
    cents = series(Tag("."), _counting(2), either("cents", "cent"))
    bare_cents = series(Tag("."), OH_PAIR)
    after_dollars = either(NULL, series(optional("and"), cents), series(bare_cents, weight=-1))
    return either(
        series(
            _whole(width),
            either(
                series(dollars, after_dollars),
                series(weight=-1),
                series(bare_cents, weight=-3),
                series("point", Tag("."), Repeat(DIGIT, 1, 2), weight=-3),
            ),
        ),
        series(meanings({"a dollar": 1}), after_dollars),
        series(_counting(1), OH_PAIR, dollars, after_dollars, weight=-3),
        cents,
    )


@dataclass(frozen=True)
class Currency(Patterned[Decimal]):
    """Dollars and cents, as a `Decimal` with two places. On the keypad, 12*50 is $12.50."""

    minimum: float | Decimal = 0
    maximum: float | Decimal = Decimal("999999.99")

    def __post_init__(self) -> None:
        _width(self.minimum, self.maximum)

    def spoken(self) -> Expression:
        return _money(max(_heard_width(_width(self.minimum, self.maximum)), 6))

    def keyed(self) -> Expression:
        return _amount_keys(_width(self.minimum, self.maximum), 2)

    def _value(self, text: str) -> Decimal | None:
        amount = Decimal(text.replace("*", ".")).quantize(Decimal("0.01"))
        return amount if Decimal(str(self.minimum)) <= amount <= Decimal(str(self.maximum)) else None

    def read_back(self, value: object) -> str:
        return money(round(100 * Decimal(str(value))))
