"""Count which letters follow which in CMUdict's words and names.

python -m training.letter_trigrams
"""

import re

import numpy as np

from cordboard.engine import lexicon
from cordboard.engine.inference import MODELS
from cordboard.engine.spelling import letter_ids

ANY_LETTER = 0.08  # The share left for codes and for words run together.

if __name__ == "__main__":
    counts = np.zeros((27, 27, 27))
    for word in filter(re.compile("[a-z]+").fullmatch, lexicon.dictionary()):
        ids = letter_ids(word)
        np.add.at(counts, (ids[:-2], ids[1:-1], ids[2:]), 1)
    pairs = counts.sum(0) + 1
    smoothed = counts + 30 * pairs / pairs.sum(1, keepdims=True)
    scores = np.log((1 - ANY_LETTER) * smoothed / smoothed.sum(2, keepdims=True) + ANY_LETTER / 27)
    scores -= np.average(scores, weights=counts)  # Or a dropped letter would always pay.
    np.save(MODELS / "letter-trigrams.npy", scores.astype(np.float16))
