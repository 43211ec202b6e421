"""Bring a caller's level and a line's colour to what the model expects, learning over a call's turns."""

import numpy as np

from cordboard.engine.features import BAND_SHARES, BANDS, SPEECH_LEVEL_DB, Matrix

_QUIETEST_SPEECH_DB = -52.0
_SOFTER_DB = 10.0  # How far below earlier turns a sound is still raised to full level.
_MEMORY_HOPS = 400

# A colour is four cosine terms of the spectrum in dB, over the bands from 300 to 3400 Hz.
_LOW, _HIGH = 8, 58
_SHAPES = np.cos(np.pi * ((np.arange(BANDS)[:, None] - _LOW) / (_HIGH - _LOW)).clip(0, 1) * np.arange(5))
_TO_COLOUR = np.linalg.pinv(_SHAPES[_LOW : _HIGH + 1])[1:]
_USUAL_DB = np.array([11.0, 2.6, 2.4, 0.1])  # The training sentences' mean,
_SPREAD_DB = np.array([4.4, 2.8, 2.4, 1.9])  # and standard deviation, within which nothing is corrected.
_DOUBT_HOPS = 40  # With this much speech, half of a colour is put down to the words that were said.


class Normalizer:
    def __init__(self) -> None:
        self._turn = np.empty((0, BANDS), np.float32)
        self._call = np.empty((0, BANDS), np.float32)  # The loud hops of earlier turns that held speech.

    def apply(self, power: Matrix, settled: int) -> Matrix:
        """Normalize mel power, and remember its first `settled` rows."""
        heard = np.concatenate([self._turn, power])
        self._turn = heard[: len(self._turn) + settled][-_MEMORY_HOPS:]
        loud = _loud(heard)
        speech = np.concatenate([self._call, loud])
        level = max(float(loud.mean(0) @ BAND_SHARES), 10 ** (_QUIETEST_SPEECH_DB / 10))
        if len(self._call):
            level = max(level, float(self._call.mean(0) @ BAND_SHARES) / 10 ** (_SOFTER_DB / 10))
        gains = self._whitening(speech)
        spectrum = (speech.mean(0) + 1e-20) * BAND_SHARES
        gains *= spectrum.sum() / (spectrum @ gains) * 10 ** (SPEECH_LEVEL_DB / 10) / level
        return power * gains

    def _whitening(self, speech: Matrix) -> Matrix:
        spectrum_db = 10 * np.log10(speech[:, _LOW : _HIGH + 1] + np.float32(1e-12)).mean(0)
        colour = _TO_COLOUR @ spectrum_db - _USUAL_DB
        excess = (colour - colour.clip(-_SPREAD_DB, _SPREAD_DB)) * len(speech) / (len(speech) + _DOUBT_HOPS)
        return np.asarray(10 ** (_SHAPES[:, 1:] @ excess / -10), np.float32)

    def end_turn(self, spoke: bool) -> None:
        if spoke and len(self._turn):
            self._call = np.concatenate([self._call, _loud(self._turn)])[-_MEMORY_HOPS:]
        self._turn = self._turn[:0]


def _loud(power: Matrix) -> Matrix:
    total = power @ BAND_SHARES
    loud: Matrix = power[total >= total.max() / 32]
    return loud
