"""Figures in a prompt, put into words: money, dates, times, phone numbers and counts."""

import re
import string
from collections.abc import Callable, Iterator
from decimal import Decimal

from cordboard.engine.grammar import numerals
from cordboard.engine.grammar.numerals import MONTHS, ONES, TENS, cardinal, one_by_one, ordinal
from cordboard.engine.grammar.strings import in_groups

_OTHER_WORDS = """hundred thousand million billion trillion minus point percent dollar dollars cent cents
and oh o'clock noon midnight AM PM monday tuesday wednesday thursday friday saturday sunday"""
_ORDINALS = map(ordinal, [*range(1, 21), 30])
WORDS = frozenset(
    [*ONES, *TENS.values(), *_ORDINALS, *MONTHS, *string.ascii_uppercase, *_OTHER_WORDS.split()]
)
"""All that figures are made of. Each is rendered ahead, so no figure waits for the voice."""

_WHOLE = r"\d{1,3}(?:,\d{3}){1,4}|\d{1,15}"


def _money(sign: str, inner_sign: str, amount: str) -> str:
    cents = round(Decimal(amount.replace(",", "")) * 100)
    return numerals.money(-cents if sign or inner_sign else cents)


def _date(month: str, day: str, year: str | None) -> str:
    return f"{month.lower()} {ordinal(int(day))}" + (f", {numerals.year(int(year))}" if year else "")


def _time(hours: str, minutes: str | None, half: str | None) -> str:
    hour, minute = int(hours), int(minutes or 0)
    if not half and (hour > 12 or hours.startswith("0")):
        half = "P" if hour > 12 else "A"
    words = numerals.in_pairs(100 * (hour % 12 or 12) + minute)
    words = words.replace(" hundred", "" if half else " o'clock")
    return f"{words} {half.upper()}M" if half else words


def _quantity(sign: str, whole: str, fraction: str | None, percent: str) -> str:
    if re.fullmatch(r"0\d+|\d{4,}", whole) and not (sign or fraction or percent):
        return _digits(whole)
    words = "minus " * len(sign) + cardinal(int(whole.replace(",", "")))
    return words + (f" point {one_by_one(fraction)}" if fraction else "") + " percent" * len(percent)


def _digits(digits: str) -> str:
    return in_groups(one_by_one(digits).split())


def _groups(text: str) -> str:
    return ", ".join(map(_digits, re.findall(r"\d+", text)))


_HOUR, _DAY, _HALF = r"([01]?\d|2[0-3])", r"(0?[1-9]|[12]\d|3[01])", r" ?([AaPp])(?:[Mm]|\.[Mm]\.)"
_FORMS: dict[str, Callable[..., str]] = {
    rf"(-?)\$(-?)((?:{_WHOLE})(?:\.\d+)?)(?! (?:thousand|[mb]illion))": _money,
    rf"\$({_WHOLE})(?:\.(\d+))? (thousand|[mb]illion)": lambda whole, fraction, scale: (
        f"{_quantity('', whole, fraction, '')} {scale} dollars"
    ),
    rf"(\d{{4}})-(0[1-9]|1[0-2])-{_DAY}": lambda year, month, day: _date(MONTHS[int(month) - 1], day, year),
    rf"({'|'.join(map(str.title, MONTHS))}) {_DAY}(?:st|nd|rd|th)?(?:,? ((?:19|20)\d\d))?": _date,
    rf"{_HOUR}:([0-5]\d)(?::\d\d)?(?:{_HALF})?": _time,
    rf"{_HOUR}(){_HALF}": _time,
    r"(\d{1,2})(?:st|nd|rd|th)": lambda number: ordinal(int(number)),
    r"(\+?(?:\d[ .-]?)?(?:\(\d{3}\) ?\d{3}-|\d{3}[ -]\d{3}-|\d{3}\.\d{3}\.)\d{4}|\d{3}-\d{4})": _groups,
    r"(\d{5}-\d{4}|\d+(?:[ -]\d+){2,}|\+\d+|\d{16,})": _groups,
    rf"(-?)({_WHOLE})(?:\.(\d+))?(%?)": _quantity,
}
_READERS = {re.compile(form, re.ASCII): read for form, read in _FORMS.items()}
# A figure stands apart from other words, and takes the punctuation after it. "3M" is left to the voice.
_FIGURE = re.compile(
    rf"(?<![^\s(\"#])(?P<figure>{'|'.join(_FORMS)})[)\"]?(?P<mark>[,;:.?!]*)(?!\S)", re.ASCII
)


def split(text: str) -> Iterator[str]:
    """Yield the stretches of `text` between its figures, and each figure in words."""
    position = 0
    for found in _FIGURE.finditer(text):
        yield text[position : found.start()]
        for form, read in _READERS.items():
            if parts := form.fullmatch(found["figure"]):
                yield read(*parts.groups()) + found["mark"][:1]
                break
        position = found.end()
    yield text[position:]
