"""What stands in for audio that did not arrive."""

from collections import deque

import numpy as np

from cordboard.engine.audio import FRAME_SAMPLES, RATE_HZ, Samples, to_samples

SHORTEST_PERIOD, LONGEST_PERIOD = RATE_HZ // 400, RATE_HZ // 66
LOUDEST_GUESS = 10 ** (-55 / 20)  # A louder "background" is more likely to be speech.
LOUDEST_NOISE = 10 ** (-35 / 20)

_NOISE = np.random.default_rng(0).standard_normal((101, FRAME_SAMPLES), np.float32)
# Full strength for 10 ms, then down to nothing at 60 ms, as in ITU-T G.711 Appendix I.
_FADE = np.interp(np.arange(to_samples(60)), [to_samples(10), to_samples(60)], [1, 0]).astype(np.float32)


class Concealer:
    """Repeats the last pitch period while fading to the line's own noise.

    Plain silence would do harm: the voice detector would take the next background for speech.
    """

    def __init__(self) -> None:
        self.history: deque[Samples] = deque([np.zeros(FRAME_SAMPLES, np.float32)] * 2, maxlen=10)
        self.missed = 0  # Frames in a row. Its owner resets it, and adds to `history`, on each real frame.
        self._fading: Samples = _FADE
        self._guessed_level = 0.0
        self._told_level: float | None = None

    def hear_comfort_noise(self, payload: bytes) -> None:
        """Take the level from a packet of RFC 3389; it comes as a silence begins."""
        if payload:
            self._told_level = min(10 ** (-(payload[0] & 0x7F) / 20), LOUDEST_NOISE)

    def next_frame(self) -> Samples:
        if not self.missed:
            self._begin()
        start = self.missed * FRAME_SAMPLES
        level = self._told_level or self._guessed_level
        frame: Samples = _NOISE[self.missed % len(_NOISE)] * np.float32(level)
        if start < self._fading.size:
            frame += self._fading[start : start + FRAME_SAMPLES]
        self.missed += 1
        return frame

    def _begin(self) -> None:
        recent = np.array(self.history)
        self._guessed_level = min(float(np.square(recent).mean(axis=1).min()) ** 0.5, LOUDEST_GUESS)
        past = recent[-2:].ravel()
        candidates = past[-FRAME_SAMPLES - LONGEST_PERIOD : -SHORTEST_PERIOD]
        energy = np.correlate(np.square(candidates), np.ones(FRAME_SAMPLES, np.float32))
        likeness = np.correlate(candidates, recent[-1]) / np.sqrt(energy + 1e-9)
        period = LONGEST_PERIOD - int(likeness.argmax())
        self._fading = np.resize(past[-period:], _FADE.size) * _FADE
