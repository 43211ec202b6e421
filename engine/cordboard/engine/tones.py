"""Keypad tones in the audio (ITU-T Q.23), found within the limits of Q.24."""

import math

import numba
import numpy as np

from cordboard.engine.audio import FRAME_SAMPLES, RATE_HZ, Samples, to_samples

KEYS = "123A456B789C*0#D"
_TONES_HZ = np.array([697, 770, 852, 941, 1209, 1336, 1477, 1633])

_HOP = 40  # 5 ms
_SIZE = 3 * _HOP
_STEPS = math.tau * _TONES_HZ / RATE_HZ
_TAPER = np.sin(np.pi * (np.arange(_SIZE) + 0.5) / _SIZE) ** 0.5
_COSINES = (_TAPER * np.cos(_STEPS[:, None] * np.arange(_SIZE))).astype(np.float32)
_SINES = (_TAPER * np.sin(_STEPS[:, None] * np.arange(_SIZE))).astype(np.float32)
_TO_POWER = 2 / _TAPER.sum() ** 2

_FAINTEST = 10 ** (-43 / 10)  # Of each tone; Q.24 asks for -25 dBm0, which is -31 dBFS.
_LOW_TWIST = 10 ** (10.5 / 10)  # Q.24: the low tone up to 8 dB louder, the high one up to 4 dB.
_HIGH_TWIST = 10 ** (6.5 / 10)
_PURITY = 0.72  # The two tones' share of all power.
_DETUNING = 0.025  # Q.24: 1.5% off is a key, 3.5% off is none.
_PRESS_HOPS = 5  # Q.24: 40 ms is a key, 23 ms is none.
_RELEASE_HOPS = 7  # Q.24: 40 ms is a pause, 10 ms is none.
_BRIDGED_FRAMES = 2  # A press goes on through this many lost ones.

_HELD, _CANDIDATE, _RUN, _GAP, _LOW_TURN, _HIGH_TURN, _LOW_PHASE, _HIGH_PHASE = range(8)


def key_tone(key: str, ms: float = 80, level_db: float = -16) -> Samples:
    """Return the sound of `key`, each of its two tones at `level_db`."""
    row, column = divmod(KEYS.index(key), 4)
    phases = _STEPS[[row, 4 + column], None] * np.arange(to_samples(ms))
    return np.asarray(math.sqrt(2) * 10 ** (level_db / 20) * np.sin(phases).sum(axis=0), np.float32)


class ToneDetector:
    def __init__(self) -> None:
        self.sounding = False  # The last frame held a key's tone.
        self._audio = np.zeros(_SIZE - _HOP + FRAME_SAMPLES, np.float32)
        self._lost = 0
        self._state = np.array([-1.0, -1, 0, 0, 0, 0, 0, 0])

    def process(self, frame: Samples, lost: bool = False) -> str | None:
        """Return a key once for each press, about 35 ms into it."""
        self._lost = self._lost + 1 if lost else 0
        if 0 < self._lost <= _BRIDGED_FRAMES and self.sounding:
            return None
        key, self.sounding = _detect(frame, self._audio, self._state)
        return KEYS[key] if key >= 0 else None


@numba.njit(cache=True, fastmath=True)
def _strongest(window: Samples, first: int) -> tuple[int, float, complex]:
    """Return the strongest of a group's four tones, its power and its phasor."""
    best, best_power, phasor = first, -1.0, 0j
    for tone in range(first, first + 4):
        real = imag = np.float32(0)
        for n in range(_SIZE):
            real += window[n] * _COSINES[tone, n]
            imag -= window[n] * _SINES[tone, n]
        power = _TO_POWER * (real * real + imag * imag)
        if power > best_power:
            best, best_power, phasor = tone, power, complex(real, imag)
    return best, best_power, phasor


@numba.njit(cache=True, fastmath=True)
def _classify(window: Samples) -> tuple[int, float, float]:
    """Return the key that fills `window`, or -1, and the phases of its tones."""
    total = np.float32(0)
    for n in range(_SIZE):
        total += window[n] * window[n] / np.float32(_SIZE)
    if total < 2 * _FAINTEST:
        return -1, 0.0, 0.0
    column, high, high_phasor = _strongest(window, 4)
    if high < max(_FAINTEST, total * _PURITY / (1 + _LOW_TWIST)):
        return -1, 0.0, 0.0
    row, low, low_phasor = _strongest(window, 0)
    if low < _FAINTEST or low + high < _PURITY * total or low > high * _LOW_TWIST or high > low * _HIGH_TWIST:
        return -1, 0.0, 0.0
    return 4 * row + column - 4, np.angle(low_phasor), np.angle(high_phasor)


@numba.njit(cache=True, fastmath=True)
def _detect(
    frame: Samples, audio: Samples, state: np.ndarray[tuple[int], np.dtype[np.float64]]
) -> tuple[int, bool]:
    for n in range(_SIZE - _HOP):
        audio[n] = audio[FRAME_SAMPLES + n]
    for n in range(FRAME_SAMPLES):
        audio[_SIZE - _HOP + n] = frame[n]
    pressed, sounding = -1, False
    for start in range(0, FRAME_SAMPLES, _HOP):
        key, low_phase, high_phase = _classify(audio[start : start + _SIZE])
        state[_GAP] = 0 if key == state[_HELD] else state[_GAP] + 1
        if state[_GAP] >= _RELEASE_HOPS:
            state[_HELD] = -1
        if key != state[_CANDIDATE]:
            state[_CANDIDATE], state[_RUN], state[_LOW_TURN], state[_HIGH_TURN] = key, 0, 0, 0
        sounding |= state[_HELD] >= 0
        if key < 0:
            continue
        # How fast each phase runs ahead of its nominal tone gives the true frequency.
        in_tune = True
        for group, (tone, phase) in enumerate(((key // 4, low_phase), (4 + key % 4, high_phase))):
            step = _STEPS[tone] * _HOP
            if state[_RUN]:
                state[_LOW_TURN + group] += (
                    phase - state[_LOW_PHASE + group] - step + np.pi
                ) % math.tau - np.pi
            state[_LOW_PHASE + group] = phase
            in_tune &= abs(state[_LOW_TURN + group]) <= _DETUNING * step * state[_RUN]
        state[_RUN] += 1
        if state[_RUN] >= _PRESS_HOPS and in_tune and key != state[_HELD]:
            pressed, sounding, state[_HELD], state[_GAP] = key, True, key, 0
    return pressed, sounding
