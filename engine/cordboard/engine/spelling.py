"""How much a string of letters looks like a word or a name: what settles "S or F?" on a telephone line."""

import functools

import numpy as np

from cordboard.engine import lexicon
from cordboard.engine.features import Matrix
from cordboard.engine.inference import MODELS

_WEIGHT = 0.6
_KNOWN = 3.0  # Nats for being in the dictionary, which has most surnames and towns.


def letter_ids(letters: str) -> list[int]:
    """Number lower-case letters from 1, with 0 twice before them and once after."""
    return [0, 0, *(ord(letter) - ord("a") + 1 for letter in letters), 0]


@functools.cache
def _trigrams() -> Matrix:
    return np.asarray(np.load(MODELS / "letter-trigrams.npy"), np.float32)


def word_likeness(letters: str) -> float:
    """Return log odds. They are bounded, so a clear letter is never overruled."""
    ids = letter_ids(letters)
    shape = float(_trigrams()[ids[:-2], ids[1:-1], ids[2:]].sum())
    return _WEIGHT * shape + _KNOWN * (letters in lexicon.dictionary())
