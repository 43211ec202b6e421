"""Bring a caller's level and a line's colour to what the model expects. One serves all of a call's turns."""

import numpy as np

from cordboard.engine.features import BAND_SHARES, BANDS, SPEECH_LEVEL_DB, Matrix

_QUIETEST_SPEECH_DB = -52.0
_SOFTER_DB = 10.0  # How far below earlier turns a sound is still raised to full level.
_MEMORY_HOPS = 1000


class Normalizer:
    def __init__(self) -> None:
        self._turn = np.empty((0, BANDS), np.float32)
        self._call = np.empty((0, BANDS), np.float32)  # The loud hops of earlier turns that held speech.

    def apply(self, power: Matrix, settled: int) -> Matrix:
        """Normalize mel power, and remember its first `settled` rows."""
        heard = np.concatenate([self._turn, power])
        self._turn = heard[: len(self._turn) + settled][-_MEMORY_HOPS:]
        level = max(float((_loud(heard) @ BAND_SHARES).mean()), 10 ** (_QUIETEST_SPEECH_DB / 10))
        if len(self._call):
            level = max(level, float((self._call @ BAND_SHARES).mean()) / 10 ** (_SOFTER_DB / 10))
        return power * np.float32(10 ** (SPEECH_LEVEL_DB / 10) / level)

    def end_turn(self, spoke: bool) -> None:
        if spoke and len(self._turn):
            self._call = np.concatenate([self._call, _loud(self._turn)])[-_MEMORY_HOPS:]
        self._turn = self._turn[:0]


def _loud(power: Matrix) -> Matrix:
    total = power @ BAND_SHARES
    return power[total >= total.max() / 32]
