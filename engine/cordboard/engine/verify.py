"""Utterance verification: two small trained networks turn evidence into the chance of being right."""

import functools
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import expit

from cordboard.engine.evidence import FIRST_STEP, LAST_STEP, MISFIT, PHONE_COUNT, WEAKEST_PHONE
from cordboard.engine.features import Matrix
from cordboard.engine.hypothesis import Hypothesis
from cordboard.engine.inference import MODELS

_CLEAR_LEAD = 15.0  # Nats; rivals further behind than this no longer matter.


@functools.cache
def _parameters() -> dict[str, Matrix]:
    with np.load(MODELS / "verifier.npz") as saved:
        return dict(saved)


def _chance(judge: str, inputs: Matrix) -> Matrix:
    into, shift, out, bias = (_parameters()[f"{judge}_{part}"] for part in ("into", "shift", "out", "bias"))
    return np.asarray(expit(np.tanh(inputs @ into + shift) @ out + bias))


def overlaps(hypotheses: Sequence[Hypothesis]) -> np.ndarray:
    """Return which pairs claim some of the same audio."""
    first = np.array([h.word_evidence[0, FIRST_STEP] for h in hypotheses])
    last = np.array([h.word_evidence[-1, LAST_STEP] for h in hypotheses])
    return np.asarray((first[:, None] <= last) & (first <= last[:, None]))


def answer_inputs(hypotheses: Sequence[Hypothesis], meanings: Sequence[Hashable]) -> Matrix:
    """Add to each one's evidence its lead over the other meanings of the same audio."""
    scores = np.array([h.score for h in hypotheses])
    same = np.array([[a == b for b in meanings] for a in meanings])
    odds = np.exp(np.minimum(scores - scores[:, None], 50)) * overlaps(hypotheses)
    lead = np.log((odds * same).sum(1) / ((odds * ~same).sum(1) + np.exp(-_CLEAR_LEAD)))
    lead = lead.clip(-_CLEAR_LEAD, _CLEAR_LEAD)
    return np.column_stack([[h.evidence for h in hypotheses], np.arcsinh(lead), expit(lead)]).astype(
        np.float32
    )


def word_inputs(hypothesis: Hypothesis, confidence: float) -> Matrix:
    rows = hypothesis.word_evidence
    misfit = np.log1p(rows[:, MISFIT])
    weakest = np.log1p(rows[:, WEAKEST_PHONE])
    whole = [np.full(len(rows), value) for value in (confidence, np.log(len(rows)))]
    columns = [misfit, misfit - misfit.max(), weakest, weakest - weakest.max(), np.log(rows[:, PHONE_COUNT])]
    return np.column_stack(columns + whole).astype(np.float32)


def confidences(hypotheses: Sequence[Hypothesis], meanings: Sequence[Hashable]) -> Matrix:
    return _chance("answer", answer_inputs(hypotheses, meanings))


def word_confidences(hypothesis: Hypothesis, confidence: float) -> Matrix:
    if len(hypothesis.words) == 1:
        return np.array([confidence], np.float32)
    return _chance("word", word_inputs(hypothesis, confidence))
