"""Utterance verification: small trained networks turn evidence into the chance of being right."""

import functools
from collections.abc import Hashable, Sequence

import numpy as np

from cordboard.engine.features import Matrix
from cordboard.engine.hypothesis import FIRST_STEP, LAST_STEP, MISFIT, PHONE_COUNT, WEAKEST_PHONE, Hypothesis
from cordboard.engine.inference import MODELS

STRING_WORDS = 3
CLEAR_LEAD = 12.0  # Nats; rivals further behind than this no longer matter.


@functools.cache
def parameters() -> dict[str, Matrix]:
    with np.load(MODELS / "verifier.npz") as saved:
        return dict(saved)


def _logistic(log_odds: Matrix) -> Matrix:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def chance(parameters: dict[str, Matrix], name: str, inputs: Matrix) -> Matrix:
    into, shift, out, bias = (parameters[f"{name}_{part}"] for part in ("into", "shift", "out", "bias"))
    return _logistic(np.tanh(inputs @ into + shift) @ out + bias)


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
    lead = np.log((odds * same).sum(1) / ((odds * ~same).sum(1) + np.exp(-CLEAR_LEAD)))
    lead = lead.clip(-CLEAR_LEAD, CLEAR_LEAD)
    return np.column_stack([[h.evidence for h in hypotheses], np.arcsinh(lead), _logistic(lead)]).astype(
        np.float32
    )


def word_inputs(hypothesis: Hypothesis, confidence: float) -> Matrix:
    rows = hypothesis.word_evidence
    misfit = np.log1p(rows[:, MISFIT])
    weakest = np.log1p(rows[:, WEAKEST_PHONE])
    whole = [np.full(len(rows), value) for value in (confidence, np.log(len(rows)))]
    columns = [misfit, misfit - misfit.max(), weakest, weakest - weakest.max(), np.log(rows[:, PHONE_COUNT])]
    return np.column_stack(columns + whole).astype(np.float32)


def judge(hypotheses: Sequence[Hypothesis], meanings: Sequence[Hashable]) -> tuple[list[float], list[float]]:
    """Return each one's confidence and fit: see `Candidate`."""
    inputs = answer_inputs(hypotheses, meanings)
    right = chance(parameters(), "answer", inputs)
    is_string = [len(h.words) >= STRING_WORDS for h in hypotheses]
    return right.tolist(), np.maximum(right, chance(parameters(), "string", inputs) * is_string).tolist()


def word_confidences(hypothesis: Hypothesis, confidence: float) -> Matrix:
    if len(hypothesis.words) == 1:
        return np.array([confidence], np.float32)
    return chance(parameters(), "word", word_inputs(hypothesis, confidence))
