"""From written text to graph words: "Dr. O'Neil", "AT&T", "3M", "21st", "$12.50"."""

import re

from anyascii import anyascii

from cordboard.engine.grammar.numerals import cardinal, in_pairs, money, one_by_one, ordinal, year

MAX_READINGS = 12
LESSER_READING = -0.3  # The weight of each way to say a text but the likeliest.

_PLAIN = re.compile(r"[A-Za-z][a-z]++(?: [A-Za-z][a-z]++)*+")
_TOKEN = re.compile(
    r"""\$(?P<dollars>\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?:\.(?P<cents>\d\d))?(?!\.?\d)
    | (?P<hour>\d\d?):(?P<minute>\d\d)(?!\d)
    | (?P<ordinal>\d{1,12})(?i:st|nd|rd|th)\b
    | (?P<number>\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(?P<fraction>\d+))?
    | (?P<word>[A-Za-z]+(?:'[A-Za-z]+)*)(?P<stop>\.)?
    | (?P<symbol>[&@%+]|\#(?=\s?\d))""",
    re.VERBOSE,
)
_SYMBOLS = {"&": "and", "@": "at", "%": "percent", "+": "plus", "#": "number"}
_ABBREVIATIONS = {
    "apt": ["apartment", "apt"],
    "ave": ["avenue", "ave"],
    "blvd": ["boulevard"],
    "bros": ["brothers"],
    "co": ["company", "co"],
    "corp": ["corporation", "corp"],
    "dept": ["department"],
    "dr": ["doctor", "drive"],
    "ft": ["fort", "feet"],
    "inc": ["incorporated", "inc"],
    "jr": ["junior"],
    "ltd": ["limited"],
    "mr": ["mister"],
    "mrs": ["missus"],
    "ms": ["ms"],
    "mt": ["mount"],
    "ok": ["okay"],
    "prof": ["professor"],
    "rd": ["road"],
    "sr": ["senior"],
    "st": ["saint", "street"],
    "vs": ["versus"],
}
_ROMAN = {"II": 2, "III": 3, "IV": 4}
_VOWEL = re.compile("[aeiouy]")


def readings(text: str, *, in_sentence: bool = False) -> list[tuple[str, ...]]:
    """Return the ways to say `text`, the likeliest first. There are none when it holds no word."""
    if _PLAIN.fullmatch(text):
        words = tuple(text.lower().split())
        if _ABBREVIATIONS.keys().isdisjoint(words):
            return [words]
    ways = [ways for _, ways in tokens(text, in_sentence=in_sentence)]
    # Past the limit, keep the readings that stray from the likeliest in the fewest places.
    picks = [[0] * len(ways)]
    for pick in picks:
        last = max((place for place, index in enumerate(pick) if index), default=-1)
        for place in range(last + 1, len(ways)):
            for index in range(1, len(ways[place])):
                if len(picks) < MAX_READINGS:
                    picks.append([*pick[:place], index, *pick[place + 1 :]])
    said = (" ".join(way[index] for way, index in zip(ways, pick, strict=True)).split() for pick in picks)
    return [tuple(words) for words in said if words]


def tokens(text: str, *, in_sentence: bool = False) -> list[tuple[str, list[str]]]:
    """Split `text` into its words, numbers and signs, each with the ways to say it."""
    text = anyascii(text)
    found = list(_TOKEN.finditer(text))
    shouted = text.isupper() and " " in text.strip()  # As in "JOHN SMITH": capitals then say nothing.
    alone = len(found) == 1 and not in_sentence  # A lone "a" is the letter.
    return [(token[0], list(dict.fromkeys(_say(token, shouted, alone)))) for token in found]


def to_words(text: str) -> tuple[str, ...]:
    """Return the likeliest way to say `text`."""
    return next(iter(readings(text)), ())


def _say(token: re.Match[str], shouted: bool, alone: bool) -> list[str]:
    if token["word"]:
        return _say_word(token, shouted, alone)
    if token["symbol"]:
        return [_SYMBOLS[token["symbol"]]]
    if token["ordinal"]:
        return [ordinal(int(token["ordinal"]))]
    if token["hour"]:
        hour, minute = int(token["hour"]), int(token["minute"])
        return [in_pairs(100 * hour + minute)] if minute else [cardinal(hour), f"{cardinal(hour)} o'clock"]
    if token["dollars"]:
        dollars, cents = int(token["dollars"].replace(",", "")), int(token["cents"] or 0)
        full = money(100 * dollars + cents)
        return [
            full,
            full.replace(" and ", " "),
            *([in_pairs(100 * dollars + cents)] if dollars and cents else []),
        ]
    digits = token["number"].replace(",", "")
    if token["fraction"]:
        return [f"{_say_digits(digits, grouped=True)[0]} point {one_by_one(token['fraction'])}"]
    return _say_digits(digits, grouped="," in token["number"])


def _say_digits(digits: str, grouped: bool) -> list[str]:
    singly = [one_by_one(digits), one_by_one(digits).replace("zero", "oh")]
    if len(digits) > 15 or (len(digits) > 1 and digits[0] == "0"):
        return singly
    number = int(digits)
    if grouped or number < 100:
        return [cardinal(number)]
    if len(digits) > 4:
        return [cardinal(number), *singly] if number % 1000 == 0 else singly
    first = year(number) if 1100 <= number < 2100 else cardinal(number)
    return [first, cardinal(number), *([in_pairs(number)] if number % 1000 else []), singly[0]]


def _say_word(token: re.Match[str], shouted: bool, alone: bool) -> list[str]:
    written = token["word"]
    word = written.lower()
    spelled = " ".join(f"{letter}." for letter in word if letter != "'")
    if len(word) == 1:
        if word in "ai" and not token["stop"] and not alone:
            return (
                [word, spelled] if word == written or token.start() == 0 or word == "i" else [spelled, word]
            )
        return [spelled]
    if written in _ROMAN and not alone:
        return [f"the {ordinal(_ROMAN[written])}", cardinal(_ROMAN[written])]
    if word in _ABBREVIATIONS:
        ways = _ABBREVIATIONS[word]
        if word in ("st", "dr") and token.start() > 0:
            ways = ways[::-1]
        return [*ways, spelled] if written.isupper() else ways
    if "'" in word:
        return [word]
    if not written.isupper():
        return [word]
    if not _VOWEL.search(word):
        return [spelled]
    if len(word) > 5 or (shouted and len(word) > 3):
        return [word]
    beside_sign = "&" in token.string[max(token.start() - 1, 0) : token.end() + 1]
    return [spelled, word] if beside_sign or (len(word) <= 3 and not shouted) else [word, spelled]
