"""The acoustic model's outputs: blank, 39 phones inside a word, and the same 39 at the start of a word.

Marking starts is what tells "yes" from the beginning of "yesterday".
"""

from collections.abc import Iterable

PHONES = (  # noqa: SIM905
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH"
).split()
PHONE_IDS = {phone: index for index, phone in enumerate(PHONES, 1)}
BLANK = 0
UNITS = 1 + 2 * len(PHONES)

Pronunciation = tuple[int, ...]  # Phone ids.


def units(words: Iterable[Pronunciation]) -> list[int]:
    return [phone + len(PHONES) * (place == 0) for word in words for place, phone in enumerate(word)]
