"""Learn an adaptation from labelled recordings."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from cordboard.engine import evidence, lexicon, phones, weighing
from cordboard.engine.acoustic import score_recording
from cordboard.engine.adaptation import Adaptation, log_softmax
from cordboard.engine.audio import silence
from cordboard.engine.features import Matrix
from cordboard.engine.labelled import Labelled

_PULL = (
    30.0  # Towards the shipped model. It stays the same as recordings are added, so more of them move more.
)
_MARGIN_MS = 160


def _targets(heard: Matrix, words: Sequence[str]) -> Matrix:
    """Within the answer, the aligned phones; elsewhere, and in recordings with no answer, what was heard."""
    targets: Matrix = np.exp(heard)
    said = [way for word in words for way in lexicon.pronounce(word)[:1]]
    units = np.array(phones.units(said), np.int32)
    if 0 < 2 * units.size <= len(heard):
        states, _ = evidence.align(units, np.zeros_like(units), weighing.weigh(heard))
        for step in np.flatnonzero((states > 0) & (states <= 2 * units.size)):
            unit = units[states[step] // 2] if states[step] % 2 else phones.BLANK
            # Where a phone's run ends and blank begins is of no matter, and the model may keep its view.
            kept = np.zeros(phones.UNITS, np.float32)
            kept[unit] = targets[step, unit] + 1e-6
            if unit == phones.BLANK:
                near = units[states[step] // 2 - 1 :][:2]
                kept[near] = targets[step, near]
            targets[step] = kept / kept.sum()
    return targets


def learn(recordings: Sequence[Labelled]) -> Adaptation:
    scored = [
        score_recording(np.concatenate([silence(_MARGIN_MS), r.audio, silence(_MARGIN_MS)]))
        for r in recordings
    ]
    heard, hidden = (np.concatenate(part) for part in zip(*scored, strict=True))
    targets = np.concatenate(
        [_targets(s.log_probabilities, r.words) for s, r in zip(scored, recordings, strict=True)]
    )
    scale = np.float32(1 / np.sqrt(np.square(hidden).mean()))
    inputs = np.pad(hidden * scale, ((0, 0), (0, 1)), constant_values=1)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        scores = log_softmax(heard + inputs @ flat.reshape(-1, phones.UNITS).astype(np.float32))
        slope = (inputs.T @ (np.exp(scores) - targets)).ravel() + _PULL * flat
        return _PULL / 2 * flat @ flat - (targets * scores).sum(dtype=np.float64), slope

    start = np.zeros(inputs.shape[1] * phones.UNITS)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x
    weights = found.reshape(-1, phones.UNITS).astype(np.float32)
    weights[:-1] *= scale
    return Adaptation(weights)
