"""The acoustic model's probabilities, restated as evidence for a grammar against "any other speech"."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Weights:
    """In nats."""

    phone_bonus: float = 2.5  # The model has paid for each phone's rarity, which a grammar makes certain.
    filler_cost: float = 1.4  # For each step of other speech.
    aside_cost: float = 4.0
    boundary_cost: float = 3.0  # For a word that begins or runs on where the model heard otherwise.
    floor: float = -11.0


WEIGHTS = Weights()


def weigh(log_probabilities: Matrix) -> Matrix:
    heard = np.exp(log_probabilities)
    slip, filler_share = np.exp([-WEIGHTS.boundary_cost, -WEIGHTS.filler_cost], dtype=np.float32)
    odds = np.empty((len(heard), COLUMNS), np.float32)
    sound = heard[:, 1:].sum(1)
    odds[:, BLANK] = heard[:, BLANK]
    odds[:, _INSIDE] = heard[:, _INSIDE] + slip * heard[:, _INITIAL]
    odds[:, _INITIAL] = heard[:, _INITIAL] + slip * heard[:, _INSIDE]
    odds[:, NEW_WORD] = odds[:, _INITIAL].sum(1) * filler_share
    odds[:, ASIDE] = sound * np.exp(-WEIGHTS.aside_cost) + heard[:, _HESITATION].sum(1) * filler_share
    odds[:, ANY_SOUND] = sound * filler_share
    odds[:, FILLER] = heard[:, BLANK] + odds[:, ANY_SOUND]
    odds[:, WORD_START] = heard[:, _INITIAL].sum(1) / (sound + 1e-20)
    scores: Matrix = np.log(odds + np.float32(np.exp(WEIGHTS.floor)))
    scores[:, :FILLER] -= scores[:, FILLER, None]
    return scores
