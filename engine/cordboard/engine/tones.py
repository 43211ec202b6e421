"""Keypad tones in the audio (ITU-T Q.23), found within the limits of Q.24.

A loose test of each 15 ms follows a key while it is held. A press is counted only after a strict test
of 30 ms at the tones' true frequencies, which speech does not pass.
"""

import math

import numpy as np

from cordboard.engine.audio import FRAME_SAMPLES, RATE_HZ, Samples, to_samples
from cordboard.engine.kernels import kernel, power

KEYS = "123A456B789C*0#D"
_STEPS = math.tau / RATE_HZ * np.array([697, 770, 852, 941, 1209, 1336, 1477, 1633])  # Radians a sample.

_HOP = to_samples(5)
_GLANCE = 3 * _HOP
_PRESS = 6 * _HOP  # Q.24: 40 ms is a key, 23 ms is none.
_RELEASE_HOPS = 7  # Q.24: 40 ms is a pause, 10 ms is none.
_BRIDGED_FRAMES = 2  # A press goes on through this many lost ones.
_FAINTEST = 10 ** (-40 / 10)  # Of each tone. Q.24 asks for -25 dBm0, which is -31 dBFS.
_LOW_TWIST, _HIGH_TWIST = (
    10 ** (9.5 / 10),
    10 ** (5.5 / 10),
)  # Q.24: the low tone 8 dB louder, or 4 dB softer.
_DETUNING = 0.023  # Q.24: 1.5% off is a key, 3.5% off is none.
_LOOSE_PURITY, _PURITY = 0.55, 0.92  # The two tones' share of all power.

_TAPER = np.sqrt(np.sin(np.pi * (np.arange(_GLANCE) + 0.5) / _GLANCE))
_WAVES = math.sqrt(2) * _TAPER / _TAPER.sum() * np.exp(-1j * _STEPS[:, None] * np.arange(_GLANCE))
_COSINES, _SINES = _WAVES.real.astype(np.float32), _WAVES.imag.astype(np.float32)
_KEPT = _PRESS - _HOP


def key_tone(key: str, ms: float = 80, level_db: float = -16) -> Samples:
    """Return the sound of `key`, each of its two tones at `level_db`."""
    row, column = divmod(KEYS.index(key), 4)
    phases = _STEPS[[row, 4 + column], None] * np.arange(to_samples(ms))
    return np.asarray(math.sqrt(2) * 10 ** (level_db / 20) * np.sin(phases).sum(axis=0), np.float32)


class ToneDetector:
    def __init__(self) -> None:
        self.sounding = False  # A key was down during the last frame.
        self._audio = np.zeros(_KEPT + FRAME_SAMPLES, np.float32)
        self._held, self._gap_hops, self._lost_frames = -1, 0, 0

    def process(self, frame: Samples, lost: bool = False) -> str | None:
        """Return a key once for each press, about 30 ms into it."""
        if lost and self.sounding:
            self._lost_frames += 1
            return None
        if self._lost_frames > _BRIDGED_FRAMES:
            self._held = -1
        self._lost_frames = 0
        pressed, self._held, self._gap_hops = _follow(frame, self._audio, self._held, self._gap_hops)
        self.sounding = self._held >= 0
        return KEYS[self._held] if pressed else None

    def slip(self, samples: int) -> None:
        """Frames that were only late hide no pause between two presses."""
        self._lost_frames -= max(samples, 0) // FRAME_SAMPLES


@kernel
def _phasor(audio: Samples, tone: int) -> complex:
    real = imag = np.float32(0)
    for n in range(_GLANCE):
        real += audio[n] * _COSINES[tone, n]
        imag += audio[n] * _SINES[tone, n]
    return complex(real, imag)


@kernel
def _strongest(audio: Samples, first: int) -> tuple[int, float]:
    best, best_power = first, 0.0
    for tone in range(first, first + 4):
        phasor = _phasor(audio, tone)
        tone_power = phasor.real * phasor.real + phasor.imag * phasor.imag
        if tone_power > best_power:
            best, best_power = tone, tone_power
    return best, best_power


@kernel
def _glance(audio: Samples) -> int:
    """Return the key that `audio` may hold, or -1."""
    total = power(audio)
    if total < _FAINTEST:
        return -1
    column, high = _strongest(audio, 4)
    if high < total / 32:
        return -1
    row, low = _strongest(audio, 0)
    return 4 * row + column - 4 if low > total / 16 and low + high > _LOOSE_PURITY * total else -1


@kernel
def _steady_power(audio: Samples, tone: int) -> float:
    """Return the power of one unbroken sine near `tone`, whose frequency shows in its phase."""
    ahead = 0.0
    for start in range(0, _PRESS - _GLANCE, _HOP):
        turn = _phasor(audio[start + _HOP :], tone) * _phasor(audio[start:], tone).conjugate()
        ahead += np.angle(turn * np.exp(-1j * _STEPS[tone] * _HOP)) / (_PRESS - _GLANCE)
    if abs(ahead) > _DETUNING * _STEPS[tone]:
        return 0.0
    total, step = 0j, np.exp(1j * (_STEPS[tone] + ahead))
    for sample in audio:
        total = total * step + sample
    return float(2 * abs(total / _PRESS) ** 2)


@kernel
def _is_press(audio: Samples, key: int) -> bool:
    low, high = _steady_power(audio, key // 4), _steady_power(audio, 4 + key % 4)
    balanced = low < high * _LOW_TWIST and high < low * _HIGH_TWIST
    return balanced and min(low, high) > _FAINTEST and low + high > _PURITY * power(audio)


@kernel
def _follow(frame: Samples, audio: Samples, held: int, gap_hops: int) -> tuple[bool, int, int]:
    for n in range(_KEPT):
        audio[n] = audio[FRAME_SAMPLES + n]
    for n in range(FRAME_SAMPLES):
        audio[_KEPT + n] = frame[n]
    pressed = False
    for end in range(_PRESS, audio.size + 1, _HOP):
        key = _glance(audio[end - _GLANCE : end])
        if key >= 0 and key != held and _is_press(audio[end - _PRESS : end], key):
            pressed, held = True, key
        gap_hops = 0 if key == held else gap_hops + 1
        if gap_hops >= _RELEASE_HOPS:
            held = -1
    return pressed, held, gap_hops
