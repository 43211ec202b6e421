"""The English names of numbers."""

ONES = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
TENS = dict(enumerate(["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"], 2))
MONTHS = (  # noqa: SIM905
    "january february march april may june july august september october november december"
).split()
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_IRREGULAR_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}


def cardinal(number: int) -> str:
    if number < 0:
        return f"minus {cardinal(-number)}"
    if number < 20:
        return ONES[number]
    if number < 100:
        head, rest = TENS[number // 10], number % 10
    else:
        scale = next(scale for scale in _SCALES if number >= scale)
        head, rest = f"{cardinal(number // scale)} {_SCALES[scale]}", number % scale
    return f"{head} {cardinal(rest)}" if rest else head


def ordinal(number: int) -> str:
    *head, last = cardinal(number).split()
    regular = last[:-1] + "ieth" if last.endswith("y") else last + "th"
    return " ".join([*head, _IRREGULAR_ORDINALS.get(last, regular)])


def one_by_one(digits: str) -> str:
    return " ".join(ONES[int(digit)] for digit in digits)


def in_pairs(number: int) -> str:
    """Name a number as years, rooms and clock times are named: "nineteen oh five", "seven forty seven"."""
    head, rest = divmod(number, 100)
    return f"{cardinal(head)} {'oh ' * (rest < 10) + cardinal(rest) if rest else 'hundred'}"


def year(number: int) -> str:
    return cardinal(number) if number % 1000 < 10 else in_pairs(number)


def money(cents: int) -> str:
    dollars, rest = divmod(abs(cents), 100)
    parts = [f"{cardinal(dollars)} dollar{'s' * (dollars != 1)}"] if dollars or not rest else []
    parts += [f"{cardinal(rest)} cent{'s' * (rest != 1)}"] if rest else []
    return "minus " * (cents < 0) + " and ".join(parts)
