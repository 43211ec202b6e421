"""The acoustic model's probabilities, restated as evidence for a grammar against "any other speech"."""

import numpy as np

from cordboard.engine.features import Matrix
from cordboard.engine.phones import BLANK, PHONE_IDS, PHONES, UNITS

# Columns after the units' own.
NEW_WORD = UNITS  # Some other word begins.
ASIDE = UNITS + 1  # A sound between two of an answer's words, such as "um".
ANY_SOUND = UNITS + 2  # The same, where the grammar expects other speech.
FILLER = UNITS + 3  # What other speech scored; it has been subtracted from the columns before.
WORD_START = UNITS + 4  # The log probability that the step's phone, if it has one, begins a word.
COLUMNS = UNITS + 5

_INSIDE, _INITIAL = slice(1, 1 + len(PHONES)), slice(1 + len(PHONES), UNITS)
_HESITATION = [PHONE_IDS[phone] + shift for phone in ("AH", "M") for shift in (0, len(PHONES))]

# In nats.
PHONE_BONUS = 2.5  # The model has paid for each phone's rarity, which a grammar makes certain.
_FILLER_COST = 1.4  # For each step of other speech.
_ASIDE_COST = 4.0
_BOUNDARY_COST = 3.0  # For a word that begins or runs on where the model heard otherwise.
_FLOOR = np.exp(np.float32(-11))


def _shares() -> Matrix:
    """Return how much each unit's probability adds to each column."""
    slip, filler_share = np.exp([-_BOUNDARY_COST, -_FILLER_COST])
    shares = np.eye(UNITS, COLUMNS, dtype=np.float32)
    shares[_INSIDE, _INITIAL] = shares[_INITIAL, _INSIDE] = slip * np.eye(len(PHONES))
    shares[:, NEW_WORD] = shares[:, _INITIAL].sum(1) * filler_share
    shares[1:, ASIDE] = np.exp(-_ASIDE_COST)
    shares[_HESITATION, ASIDE] += filler_share
    shares[1:, ANY_SOUND] = filler_share
    shares[:, FILLER] = shares[:, BLANK] + shares[:, ANY_SOUND]
    shares[_INITIAL, WORD_START] = filler_share
    return shares


_SHARES = _shares()


def weigh(log_probabilities: Matrix) -> Matrix:
    odds = np.exp(log_probabilities) @ _SHARES
    odds[:, WORD_START] /= odds[:, ANY_SOUND] + 1e-20
    scores: Matrix = np.log(odds + _FLOOR)
    scores[:, :FILLER] -= scores[:, FILLER, None]
    return scores
