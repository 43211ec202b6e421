"""Run the acoustic model over a stream, in blocks of any length."""

from typing import NamedTuple

import numpy as np

from cordboard.engine import adaptation
from cordboard.engine.audio import Samples
from cordboard.engine.features import HOP_SAMPLES, WINDOW_SAMPLES, Matrix, log_mel, mel_power
from cordboard.engine.inference import load_model
from cordboard.engine.model_shape import (
    BLOCK_STEPS,
    EXTRA_HOPS,
    HEAD_WIDTH,
    HEADS,
    HOPS_PER_STEP,
    LAYERS,
    LEFT_STEPS,
)
from cordboard.engine.normalizer import Normalizer

STEP_SAMPLES = HOPS_PER_STEP * HOP_SAMPLES
CONTEXT_SAMPLES = (EXTRA_HOPS - 1) * HOP_SAMPLES + WINDOW_SAMPLES  # What a block reads beyond its steps.


class Scored(NamedTuple):
    """A row for each step."""

    log_probabilities: Matrix
    hidden: Matrix  # The last layer's input.


class AcousticStream:
    """Each call's blocks run alone, so no call's int8 scales, and no result, depend on another's audio."""

    def __init__(self, normalizer: Normalizer) -> None:
        self._normalizer = normalizer
        self._context = np.zeros(CONTEXT_SAMPLES, np.float32)
        empty = np.zeros((2, HEADS, 0, HEAD_WIDTH), np.float32)
        self._past = {f"past{layer}": empty for layer in range(LAYERS)}

    def run(self, audio: Samples, settled: int) -> Scored:
        """Score `audio`, a whole number of steps.

        The stream moves on by the first `settled` of them. The rest were look-ahead: give them again.
        """
        audio = np.concatenate([self._context, audio])
        self._context = audio[settled * STEP_SAMPLES :][:CONTEXT_SAMPLES]
        power = self._normalizer.apply(mel_power(audio), settled * HOPS_PER_STEP)
        return self.score(log_mel(power), settled)

    def score(self, features: Matrix, settled: int) -> Scored:
        scores, hidden, *present = load_model("acoustic").run(None, {"features": features, **self._past})
        for name, cache in zip(self._past, present, strict=True):
            stop = cache.shape[2] - (len(scores) - settled)
            self._past[name] = cache[:, :, max(0, stop - LEFT_STEPS) : stop]
        adapted = adaptation.in_use()
        return Scored(adapted.apply(scores, hidden) if adapted else scores, hidden)


def score_recording(audio: Samples) -> Scored:
    """Score all of a recording, with no voice activity detection."""
    stream, block = AcousticStream(Normalizer()), BLOCK_STEPS * STEP_SAMPLES
    audio = np.pad(audio, (0, STEP_SAMPLES - audio.size % STEP_SAMPLES))
    parts = [
        stream.run(part, part.size // STEP_SAMPLES)
        for part in np.split(audio, range(block, audio.size, block))
    ]
    return Scored(*map(np.concatenate, zip(*parts, strict=True)))
