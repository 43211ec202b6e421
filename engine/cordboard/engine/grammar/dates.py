"""Dates and times of day."""

import contextlib
import datetime as dt
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.amounts import OH_PAIR
from cordboard.engine.grammar.digits import PAIR, UNIT
from cordboard.engine.grammar.expression import NULL, Expression, Tag, either, meanings, optional, series
from cordboard.engine.grammar.numerals import MONTHS, cardinal, in_pairs, ordinal, year
from cordboard.engine.grammar.patterned import Patterned, digit_keys


def _named(numbers: range) -> Expression:
    return meanings({cardinal(number): f"{number:02}" for number in numbers})


# The tags put out fields such as "m03 d15 y1980", in the order in which they are said.
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH = series(Tag(" m"), meanings({name: number for number, name in enumerate(MONTHS, 1)}))
_NTH = meanings({ordinal(day): day for day in range(1, 32)})
_DAY = series(
    Tag(" d"), either(series(optional("the", weight=-1), _NTH), series(_named(range(1, 32)), weight=-2))
)
_YEAR = series(
    Tag(" y"),
    either(
        series(meanings({"nineteen": 19, "twenty": 20}), OH_PAIR),
        meanings({"nineteen hundred": 1900}, -3),
        series(
            meanings({"two thousand": 20}),
            either(Tag("00"), series(optional("and"), either(PAIR, series(Tag(0), UNIT)))),
        ),
        series(OH_PAIR, weight=-3),
    ),
)
_MONTH_AND_DAY = either(
    series(_MONTH, _DAY),
    series(Tag(" d"), _NTH, optional("of"), _MONTH, weight=-1),
)
_IN_NUMBERS = series(
    optional("oh"), Tag(" m"), _named(range(1, 13)), optional("oh"), Tag(" d"), _named(range(1, 32))
)
_FULL_DATE = series(
    either(series(_MONTH_AND_DAY, optional("of", weight=-2)), series(_IN_NUMBERS, weight=-5)), _YEAR
)
_ANY_DATE = either(
    _FULL_DATE,
    _MONTH_AND_DAY,
    meanings({"today": "r0", "tomorrow": "r1", "yesterday": "r-1"}),
    meanings({"day after tomorrow": "r2", "day before yesterday": "r-2"}, -2),
    meanings({name: f"w{number}" for number, name in enumerate(_WEEKDAYS)}, -1),
    meanings({f"last {name}": f"l{number}" for number, name in enumerate(_WEEKDAYS)}, -2),
    series(either(*_WEEKDAYS), optional("the"), _MONTH_AND_DAY, weight=-1),
)


@dataclass(frozen=True)
class Date(Patterned[dt.date]):
    """A `datetime.date`. On the keypad it is MMDDYYYY, or MMDD unless `needs_year`.

    A weekday, or a date without its year or century, is the closest such day to `today` on the side `prefer`.
    """

    _: KW_ONLY
    prefer: Literal["nearest", "future", "past"] = "nearest"
    needs_year: bool = False
    today: dt.date | None = None  # The server's date when None.

    def __post_init__(self) -> None:
        if self.prefer not in ("nearest", "future", "past"):
            raise CordboardError(f"prefer must be nearest, future or past, not {self.prefer!r}")

    @property
    def identity(self) -> tuple[str, bool]:
        return "Date", self.needs_year

    def spoken(self) -> Expression:
        return _FULL_DATE if self.needs_year else _ANY_DATE

    def keyed(self) -> Expression:
        return either(digit_keys(8, 8), *([] if self.needs_year else [digit_keys(4, 4)]))

    def _keyed_value(self, keys: str) -> dt.date | None:
        return self._value(f"m{keys[:2]} d{keys[2:4]} y{keys[4:]}")

    def _value(self, text: str) -> dt.date | None:
        today = self.today or dt.date.today()
        fields = {field[0]: int(field[1:]) for field in text.split() if field[1:]}
        if "r" in fields:
            return today + dt.timedelta(fields["r"])
        if "l" in fields:
            return today - dt.timedelta((today.weekday() - fields["l"]) % 7 or 7)
        if "w" in fields:
            ahead = (fields["w"] - today.weekday()) % 7
            return today + dt.timedelta(ahead - 7 if self.prefer == "past" else ahead or 7)
        if "y" not in fields:
            years = range(today.year - 8, today.year + 9)  # Reaches a leap year on each side.
        elif len(text.rpartition("y")[2]) == 2:
            years = range(1900 + fields["y"], 2200, 100)
        else:
            years = range(max(fields["y"], 1800), min(fields["y"] + 1, 2200))
        dates = []
        for candidate in years:
            with contextlib.suppress(ValueError):
                dates.append(dt.date(candidate, fields["m"], fields["d"]))
        side = {"nearest": 0, "future": 1, "past": -1}[self.prefer]
        return min(dates, key=lambda date: (side * (date - today).days < 0, abs(date - today)), default=None)

    def read_back(self, value: object) -> str:
        date = dt.date.fromisoformat(str(value))
        return f"{MONTHS[date.month - 1].title()} {ordinal(date.day)}, {year(date.year)}"


# The tags put out fields such as "h03 m30 p1". A "p" is 0 before noon and 1 after it; "n" is night.
_HOUR = series(Tag(" h"), _named(range(1, 13)))
_MINUTES = series(Tag(" m"), either(_named(range(10, 60)), series("oh", UNIT)))
_NOON = meanings({"noon": " h12 p1", "midnight": " h12 p0"})
_HALF_OF_DAY = meanings(
    {
        "a. m.": " p0",
        "p. m.": " p1",
        "in the morning": " p0",
        "in the afternoon": " p1",
        "in the evening": " p1",
        "at night": " n1",
    }
)
_SOME_MINUTES = either(
    meanings({"quarter": 15}),
    series(meanings({cardinal(count): count for count in (5, 10, 20, 25)}), optional("minutes")),
)
_OFFSET = either(
    series(Tag(" m"), either(_SOME_MINUTES, meanings({"half": 30})), either("past", "after")),
    series(Tag(" m-"), _SOME_MINUTES, either("to", "till", "before")),
)
_CLOCK = either(
    series(_HOUR, either("o'clock", _MINUTES, series(weight=-1))),
    series(_OFFSET, _HOUR, weight=-2),
)
_ANY_TIME = either(
    series(_CLOCK, either(_HALF_OF_DAY, NULL)),
    series(either(NULL, "twelve", series(_OFFSET, weight=-2)), _NOON),
    series(
        either(series(Tag(" h"), _named(range(13, 24))), series(either("oh", "zero"), Tag(" p0 h"), UNIT)),
        either("hundred", _MINUTES),
        weight=-3,
    ),
)


@dataclass(frozen=True)
class Time(Patterned[dt.time]):
    """A `datetime.time`. On the keypad it is HHMM, on the 24-hour clock.

    A time said without AM or PM falls in the twelve hours that start at `earliest_hour`.
    """

    earliest_hour: int = 7

    def __post_init__(self) -> None:
        if not 0 <= self.earliest_hour < 24:
            raise CordboardError("earliest_hour must be from 0 to 23")

    def spoken(self) -> Expression:
        return _ANY_TIME

    def keyed(self) -> Expression:
        return digit_keys(4, 4)

    def _keyed_value(self, keys: str) -> dt.time | None:
        hour, minute = divmod(int(keys), 100)
        return dt.time(hour, minute) if hour < 24 and minute < 60 else None

    def _value(self, text: str) -> dt.time:
        fields = {field[0]: int(field[1:]) for field in text.split()}
        hour = fields["h"]
        if "p" in fields:
            hour = hour % 12 + 12 * fields["p"]
        elif hour <= 12:
            earliest = 17 if "n" in fields else self.earliest_hour
            hour = earliest + (hour - earliest) % 12
        return dt.time(*divmod((60 * hour + fields.get("m", 0)) % (24 * 60), 60))

    def read_back(self, value: object) -> str:
        time = dt.time.fromisoformat(str(value))
        hour = time.hour % 12 or 12
        if hour == 12 and not time.minute:
            return "noon" if time.hour else "midnight"
        clock = in_pairs(100 * hour + time.minute) if time.minute else cardinal(hour)
        return f"{clock} {'PM' if time.hour >= 12 else 'AM'}"
