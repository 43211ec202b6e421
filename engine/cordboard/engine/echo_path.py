"""A model of one echo path: a bulk delay that may drift, and a Kalman filter over 160 ms behind it.

The filter works by overlap-save in the frequency domain, with a variance for each partition and bin. It
learns fast where it is unsure, and hardly at all from a frame in which the caller talks.
"""

import copy
from typing import NamedTuple

import numba
import numpy as np
import numpy.typing as npt

from cordboard.engine.audio import FRAME_SAMPLES, Samples
from cordboard.engine.fourier import BINS, HALF, SIZE, Spectra, irfft, rfft

_PARTITIONS = 4
_PARTITION = 2 * FRAME_SAMPLES
_WINDOW = _PARTITION + FRAME_SAMPLES
_NEW = FRAME_SAMPLES / _WINDOW  # The share of a window that a frame's error reflects.
_RING = 2 * _PARTITIONS - 1
TAIL_SAMPLES = _PARTITIONS * _PARTITION

_TAIL_VARIANCE = np.array([[1], [0.3], [0.1], [0.03]], np.float32)  # A small room's decay.
_WANDER = 2e-5  # How far the path moves in a frame, as a share of its power.
_YOUNG_FRAMES, _LESSON_EVERY = 25, 5  # Later, most frames that leave only noise are not learnt from.
_DRIFT_VARIANCE = (150e-6 * FRAME_SAMPLES) ** 2  # Of clocks 150 ppm apart, in samples a frame.

REACH = 20  # Samples that interpolation needs on each side.
_PHASES = 256
_OFFSETS = np.arange(1 - REACH, REACH + 1) - np.arange(_PHASES)[:, None] / _PHASES
_SINC = (np.sinc(_OFFSETS) * np.cos(np.pi * _OFFSETS / (2 * REACH)) ** 2).astype(np.float32)

_BANDS = 8
_BAND_EDGES = np.array([0, 28, 44, 64, 92, 128, 170, 214, BINS])
_MARGIN = 4  # How far above the expected residue a band must be to hold something else.
_SPREAD = 0.05  # A loudspeaker that distorts moves this share of the echo into any band.
_LEAST_LEAK, _FIRST_LEAK, _MOST_LEAK = 0.002, 0.1, 0.25

_DELAY, _DRIFT, _DELAY_VAR, _COVARIANCE, _DRIFT_VAR = range(5)
_ENVELOPE, _LEAK = range(2)


class Cancelled(NamedTuple):
    left: Samples
    power: float  # Of `left`.
    excess: float  # The part of `power` that cannot be residue.
    echo_power: float


class EchoPath:
    """`played` is always the audio sent so far, up to the end of the frame that is being heard."""

    def __init__(self, played: Samples, delay: float, drift: float, taps: Samples, doubt: Samples) -> None:
        """Start from `taps`, which lie `delay` samples back; `doubt` is their variance in each bin."""
        self._clock = np.array([delay, drift, 0, 0, _DRIFT_VARIANCE])
        self._weights = np.zeros((_PARTITIONS, BINS), np.complex64)
        self._weights[0] = np.fft.rfft(taps, SIZE)
        self._variance = _TAIL_VARIANCE * doubt.min() * np.ones(BINS, np.float32)
        self._variance[0] = doubt
        self._noise = np.zeros(BINS, np.float32)
        self._spectra = np.zeros((_RING, BINS), np.complex64)
        self._bands = np.array([[0] * _BANDS, [_FIRST_LEAK] * _BANDS], np.float32)
        self._frame = 0
        self._refill(played)

    @property
    def delay(self) -> float:
        return float(self._clock[_DELAY])

    @property
    def drift(self) -> float:
        """How much the delay grows in a frame."""
        return float(self._clock[_DRIFT])

    def head(self) -> Samples:
        return np.fft.irfft(self._weights[0])[:_PARTITION].astype(np.float32)

    def moved(self, played: Samples, samples: float) -> EchoPath:
        """Return the same path behind a longer delay."""
        path = copy.deepcopy(self)
        path._clock[_DELAY] += samples
        path._clock[_DELAY_VAR] += 0.1
        path._refill(played)
        return path

    def coast(self, frames: int) -> None:
        """Let the clocks drift through frames in which nothing played."""
        _coast(self._clock, frames)

    def cancel(self, heard: Samples, played: Samples, floor: float, learn: bool = True) -> Cancelled:
        """Subtract the echo from the next frame, on a line whose noise has the power `floor`."""
        self._frame += 1
        left = np.empty(FRAME_SAMPLES, np.float32)
        state = self._clock, self._weights, self._variance, self._noise, self._spectra, self._bands
        return Cancelled(left, *_cancel(heard, played, left, *state, self._frame, floor, learn))

    def _refill(self, played: Samples) -> None:
        _refill(played, self.delay, self._spectra, self._frame)


@numba.njit(cache=True, fastmath=True)
def delayed(audio: Samples, delay: float, size: int) -> Samples:
    """Return the `size` samples that end `delay` before the end of `audio`, with silence beyond it."""
    whole, phase = divmod(round((audio.size - size - delay) * _PHASES), _PHASES)
    out = np.zeros(size, np.float32)
    start, source = whole + 1 - REACH, np.zeros(size + 2 * REACH, np.float32)
    known, target = audio[max(start, 0) : max(start + source.size, 0)], source[max(-start, 0) :]
    for n in range(known.size):
        target[n] = known[n]
    for tap in range(0, 2 * REACH, 4):  # Four at a time, or loads and stores of `out` are most of the work.
        a, b, c, d = _SINC[phase, tap], _SINC[phase, tap + 1], _SINC[phase, tap + 2], _SINC[phase, tap + 3]
        part = source[tap:]
        for n in range(size):
            out[n] += a * part[n] + b * part[n + 1] + c * part[n + 2] + d * part[n + 3]
    return out


@numba.njit(cache=True)
def _refill(played: Samples, delay: float, spectra: Spectra, frame: int) -> None:
    for age in range(_RING):
        rfft(delayed(played, delay + age * FRAME_SAMPLES, _WINDOW), 0, spectra[(frame - age) % _RING])


@numba.njit(cache=True)
def _coast(clock: npt.NDArray[np.float64], frames: int) -> None:
    clock[_DELAY] += frames * clock[_DRIFT]
    clock[_DELAY_VAR] += frames * (2 * clock[_COVARIANCE] + frames * clock[_DRIFT_VAR] + 1e-7)
    clock[_COVARIANCE] += frames * clock[_DRIFT_VAR]
    clock[_DRIFT_VAR] += frames * 1e-9


@numba.njit(cache=True, fastmath=True)
def _follow_clock(clock: npt.NDArray[np.float64], echo: Samples, left: Samples, left_power: float) -> None:
    """An echo that comes late leaves its own slope behind: a Kalman step on delay and drift."""
    along = steepness = np.float32(1e-12)
    for n in range(FRAME_SAMPLES - 4):
        slope = np.float32(0.8) * (echo[n + 1] - echo[n + 3]) - np.float32(0.15) * (echo[n] - echo[n + 4])
        along += slope * left[n + 2]
        steepness += slope * slope
    # Neighbouring samples of speech are far from independent, so a frame counts as one of them.
    total = clock[_DELAY_VAR] + FRAME_SAMPLES * left_power / steepness + 1e-6
    delay_gain, drift_gain = clock[_DELAY_VAR] / total, clock[_COVARIANCE] / total
    clock[_DELAY] += delay_gain * along / steepness
    clock[_DRIFT] += drift_gain * along / steepness
    clock[_DRIFT_VAR] -= drift_gain * clock[_COVARIANCE]
    clock[_COVARIANCE] *= 1 - delay_gain
    clock[_DELAY_VAR] *= 1 - delay_gain


@numba.njit(cache=True, fastmath=True, inline="always")
def _power(value: np.complex64) -> np.float32:
    return value.real * value.real + value.imag * value.imag


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _excess(error: Spectra, echo: Spectra, doubt: Samples, bands: Samples, floor: float) -> float:
    """Return the power beyond each band's expected residue, and learn what share of its echo a band leaks."""
    excess = distorted = 0.0
    for k in range(BINS):
        distorted += _SPREAD * float(_power(echo[k])) / (HALF * _WINDOW)
    for band in range(_BANDS):
        left = echoed = doubted = 0.0
        for k in range(_BAND_EDGES[band], _BAND_EDGES[band + 1]):
            left += float(_power(error[k])) / (HALF * FRAME_SAMPLES)
            echoed += float(_power(echo[k])) / (HALF * _WINDOW)
            doubted += doubt[k] / (HALF * FRAME_SAMPLES)
        envelope = bands[_ENVELOPE, band] = max(echoed + distorted, 0.6 * bands[_ENVELOPE, band], 1e-12)
        leak = bands[_LEAK, band]
        excess += max(left - _MARGIN * (leak * envelope + min(doubted / 2, 8 * envelope)), 0)
        if envelope > 4 * floor:
            # It rises slowly, so that a caller's word does not pass for a leak.
            share = min(max(left - floor / 2, 0) / envelope, 2 * leak)
            bands[_LEAK, band] = min(max(0.88 * leak + 0.12 * share, _LEAST_LEAK), _MOST_LEAK)
    return excess


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _cancel(
    heard: Samples,
    played: Samples,
    left: Samples,
    clock: npt.NDArray[np.float64],
    weights: Spectra,
    variance: Samples,
    noise: Samples,
    spectra: Spectra,
    bands: Samples,
    frame: int,
    floor: float,
    learn: bool,
) -> tuple[float, float, float]:
    _coast(clock, 1)
    rfft(delayed(played, clock[_DELAY], _WINDOW), 0, spectra[frame % _RING])
    predicted = np.zeros(BINS, np.complex64)
    for part in range(_PARTITIONS):
        x, w = spectra[(frame - 2 * part) % _RING], weights[part]
        for k in range(BINS):
            predicted[k] += w[k] * x[k]
    echo = irfft(predicted)[_PARTITION:_WINDOW]
    left_power = echo_power = np.float32(0)
    top, bottom = np.float32(0.02), np.float32(-0.02)
    for n in range(FRAME_SAMPLES):
        top, bottom = max(top, heard[n]), min(bottom, heard[n])
    for n in range(FRAME_SAMPLES):
        # Where the line has clipped, an echo that would have gone further explains the sample in full.
        rest = heard[n] - echo[n]
        clipped = (rest < 0) & (heard[n] == top) | (rest > 0) & (heard[n] == bottom)
        left[n] = rest = np.float32(0) if clipped else rest
        left_power += rest * rest / np.float32(FRAME_SAMPLES)
        echo_power += echo[n] * echo[n] / np.float32(FRAME_SAMPLES)
    if not learn or echo_power < 1e-10:
        return float(left_power), float(left_power), float(echo_power)

    _follow_clock(clock, echo, left, float(left_power))
    if (
        frame > _YOUNG_FRAMES
        and frame % _LESSON_EVERY
        and left_power < 2 * floor + _LEAST_LEAK / 2 * echo_power
    ):
        bands[_ENVELOPE] *= np.float32(0.9)
        return (
            float(left_power),
            max(float(left_power - _MARGIN * _LEAST_LEAK * echo_power), 0.0),
            float(echo_power),
        )

    doubt = np.zeros(BINS, np.float32)
    for part in range(_PARTITIONS):
        x, p = spectra[(frame - 2 * part) % _RING], variance[part]
        for k in range(BINS):
            doubt[k] += np.float32(_NEW) * p[k] * _power(x[k])
    error = np.empty(BINS, np.complex64)
    rfft(left, _PARTITION, error)
    excess = _excess(error, predicted, doubt, bands, floor)
    smear = np.float32(0.05 * FRAME_SAMPLES * left_power + 1e-9)  # A frame's hard edges spread its power.
    for k in range(BINS):
        noise[k] = np.float32(0.5) * (noise[k] + _power(error[k]))
        doubt[k] = np.float32(_NEW) / (doubt[k] + max(noise[k], _power(error[k])) + smear)
    for part in range(_PARTITIONS):
        x, w, p = spectra[(frame - 2 * part) % _RING], weights[part], variance[part]
        for k in range(BINS):
            gain = p[k] * doubt[k]
            w[k] += gain * x[k].conjugate() * error[k]
            p[k] *= np.float32(1) - np.float32(0.5 * _NEW) * gain * _power(x[k])
            p[k] += np.float32(_WANDER) * _power(w[k])
    # Cutting a partition back to its own taps costs two transforms, so they take turns.
    w = weights[0 if frame % 2 else 1 + frame // 2 % (_PARTITIONS - 1)]
    rfft(irfft(w)[:_PARTITION], 0, w)
    return float(left_power), excess, float(echo_power)
