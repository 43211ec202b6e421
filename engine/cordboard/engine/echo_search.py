"""Finding an echo in the last moments of a call: its delay by correlation, its shape by least squares."""

import numba
import numpy as np
import numpy.typing as npt
from scipy import fft

from cordboard.engine.audio import FRAME_SAMPLES, Samples, to_samples
from cordboard.engine.echo_path import EchoPath, delayed
from cordboard.engine.kernels import dot, kernel

MAX_DELAY = to_samples(640)
TAPS = 128  # A hybrid rings for up to 16 ms.
LEAD = 32  # Taps before the strongest.
_PRIOR = np.exp(-np.abs(np.arange(TAPS) - LEAD) / np.where(np.arange(TAPS) < LEAD, 8, 16)) / 24
_LIKELY_GAIN = 0.01  # A first sound may lie mostly outside the line's band, and make its echo look faint.
_ORDER = 8
_LANES = 16  # Loops of a multiple of this length run wholly in vector instructions.
_TAPER = np.hanning(FRAME_SAMPLES).astype(np.float32)

Doubles = npt.NDArray[np.float64]
Floats = npt.NDArray[np.floating]


def find_delay(heard: Samples, played: Samples, shape: Samples | None = None) -> tuple[float, float]:
    """Return the delay at which `played`, filtered by `shape`, is most like `heard`, and how alike (0-1)."""
    whitener = _whitener(heard)
    heard = _filtered(heard, whitener)
    taps = whitener if shape is None else np.convolve(whitener, shape)
    played = _filtered(played[-(MAX_DELAY + heard.size + taps.size - 1) :], taps)
    size = fft.next_fast_len(played.size, real=True)
    products = fft.irfft(fft.rfft(played, size) * fft.rfft(heard, size).conj(), size)
    return _best_match(products, heard, played, shape is not None)


def fit_path(
    heard: Samples, noise: Samples, played: Samples, delay: float, drift: float
) -> tuple[EchoPath, Samples]:
    """Fit a path to whole frames, trusting each the less the more `noise`, or caller, it seems to hold.

    Return with it, for each frame, the power that is too much for the echo and a room's reverberation of it.
    """
    step = FRAME_SAMPLES - drift
    pieces = [delayed(played, delay + step * age, FRAME_SAMPLES) for age in range(len(noise), -1, -1)]
    sent = np.concatenate(pieces)[FRAME_SAMPLES - TAPS :]
    taps, noise, beyond, unexplained = _fit(heard, sent, noise)
    spectra = fft.rfft(sent[TAPS:].reshape(-1, FRAME_SAMPLES) * _TAPER, 512)
    evidence = (1 / noise) @ np.square(np.abs(spectra)) / TAPS
    gain = float(taps @ taps) + _LIKELY_GAIN
    # A little left over is the codec's noise. Much is a room, whose long tail is yet to be learnt.
    room = min(unexplained * (0.1 + 300 * unexplained), 0.5)
    doubt = 1 / (1 / gain + evidence) + gain * room
    return EchoPath(played, delay, drift, taps, doubt.astype(np.float32)), beyond


@kernel
def _add(target: Floats, source: Floats, weight: float) -> None:
    for n in range(target.size):
        target[n] += weight * source[n]


@numba.njit(cache=True, fastmath=True)
def _filtered(audio: Samples, taps: Samples) -> Samples:
    """Convolve, and keep the part for which every tap has a sample."""
    out = np.zeros(audio.size - taps.size + 1, np.float32)
    for tap in range(taps.size):
        _add(out, audio[taps.size - 1 - tap :], taps[tap])
    return out


@numba.njit(cache=True)
def _whitener(audio: Samples) -> Samples:
    """Return the linear-prediction filter that flattens `audio`, down to 25 dB below its mean power."""
    lags = np.array([dot(audio[lag:], audio) for lag in range(_ORDER + 1)], np.float64)
    taps = np.zeros(_ORDER + 1)
    taps[0], error = 1, lags[0] * 1.003 + 1e-12
    for order in range(1, _ORDER + 1):
        reflection = -(taps[:order] * lags[order:0:-1]).sum() / error
        taps[: order + 1] = taps[: order + 1] + reflection * taps[order::-1]
        error *= 1 - reflection**2
    return taps.astype(np.float32)


@numba.njit(cache=True, fastmath=True)
def _best_match(products: Samples, heard: Samples, played: Samples, signed: bool) -> tuple[float, float]:
    heard_energy = dot(heard, heard) + 1e-12
    energy = float(dot(played[: heard.size], played))
    best, best_score = 1, 0.0
    for start in range(1, MAX_DELAY):
        energy += played[start + heard.size - 1] ** 2 - played[start - 1] ** 2
        product = max(products[start], 0.0) if signed else products[start]
        # An echo is not much louder than its source, so faint stretches cannot win by their shape alone.
        scale = max(energy, 0.0) + 0.1 * heard_energy * (0.1 if signed else 1)
        if product * product > best_score * scale:
            best, best_score = start, float(product * product / scale)
    before, peak, after = products[best - 1 : best + 2]
    bend = before - 2 * peak + after
    between = min(max(0.5 * (before - after) / bend, -0.5), 0.5) if signed and bend < 0 else 0.0
    return MAX_DELAY - best - between, np.sqrt(best_score / heard_energy)


@kernel
def _solve(upper: Doubles, target: Doubles) -> None:
    """Solve by Cholesky's method, in place. LAPACK might start threads on the media loop."""
    for i in range(TAPS):
        first = i & -_LANES  # What lies left of the diagonal is never read.
        row = upper[i, first:]
        for k in range(0, i - 3, 4):
            a, b, c, d = upper[k, first:], upper[k + 1, first:], upper[k + 2, first:], upper[k + 3, first:]
            w, x, y, z = upper[k, i], upper[k + 1, i], upper[k + 2, i], upper[k + 3, i]
            for j in range(row.size):
                row[j] -= w * a[j] + x * b[j] + y * c[j] + z * d[j]
        for k in range(i & -4, i):
            _add(row, upper[k, first:], -upper[k, i])
        for k in range(i):
            target[i] -= upper[k, i] * target[k]
        scale = 1 / np.sqrt(max(upper[i, i], 1e-9))
        for j in range(row.size):
            row[j] *= scale
        target[i] *= scale
    for i in range(TAPS - 1, -1, -1):
        for j in range(i + 1, TAPS):
            target[i] -= upper[i, j] * target[j]
        target[i] /= upper[i, i]


@kernel
def _correlate(heard: Samples, sent: Samples, auto: Samples, cross: Samples) -> None:
    for frame in range(len(auto)):
        start = TAPS + frame * FRAME_SAMPLES
        for tap in range(TAPS):
            auto[frame, tap] = dot(sent[start : start + FRAME_SAMPLES], sent[start - tap :])
            cross[frame, tap] = dot(heard[start - TAPS :][:FRAME_SAMPLES], sent[start - tap :])


@kernel
def _fill(
    normal: Doubles, target: Doubles, trust: Doubles, auto: Samples, cross: Samples, edges: Doubles
) -> None:
    """Add up the normal equations, each frame by its trust."""
    for frame in range(len(auto)):
        _add(normal[0], auto[frame], trust[frame + 1])
        _add(target, cross[frame], trust[frame + 1])
    # Each row is the one above moved by a sample, but for the samples that cross into another frame.
    for i in range(1, TAPS):
        _add(normal[i, i:], normal[i - 1, i - 1 :], 1.0)
        for frame in range(len(edges)):
            _add(
                normal[i, i:], edges[frame, i - 1 :], (trust[frame + 1] - trust[frame]) * edges[frame, i - 1]
            )


@numba.njit(cache=True, fastmath=True)
def _fit(heard: Samples, sent: Samples, noise: Samples) -> tuple[Samples, Samples, Samples, float]:
    """Return the taps, each frame's leftover power and the part beyond echo, and the share of echo left."""
    count = noise.size
    auto, cross = np.empty((count, TAPS), np.float32), np.empty((count, TAPS), np.float32)
    edges = np.empty((count + 1, TAPS))
    for frame in range(count + 1):
        edges[frame] = sent[frame * FRAME_SAMPLES :][:TAPS][::-1]
    _correlate(heard, sent, auto, cross)
    heard_power = np.square(heard).reshape(count, FRAME_SAMPLES).sum(axis=1) / FRAME_SAMPLES
    gain = min(heard_power.sum() * FRAME_SAMPLES / (auto[:, 0].sum() + 1e-9), 1.0) + _LIKELY_GAIN
    left = noise.copy()
    for _ in range(2):
        trust = np.zeros(count + 2)
        trust[1:-1] = 1 / left
        normal, target = np.zeros((TAPS, TAPS)), np.zeros(TAPS)
        _fill(normal, target, trust, auto, cross, edges)
        for i in range(TAPS):
            normal[i, i] += 1 / (gain * _PRIOR[i]) + 1e-5 * normal[0, 0]
        _solve(normal, target)
        taps = target.astype(np.float32)
        error = heard - _filtered(sent[1:], taps)
        for frame in range(count):
            part = error[frame * FRAME_SAMPLES :][:FRAME_SAMPLES]
            left[frame] = dot(part, part) / FRAME_SAMPLES + 1e-3 * heard_power[frame] + 1e-9
            if noise[frame] > 0.5:  # Lost frames stay out.
                left[frame] = noise[frame]
    beyond, envelope = np.zeros(count, np.float32), 0.0
    for frame in range(count):
        envelope = max(heard_power[frame] - left[frame], 0.6 * envelope)
        beyond[frame] = min(left[frame], heard_power[frame]) - 3 * envelope
    return taps, left, beyond, count / (np.maximum(heard_power / left - 1, 0).sum() + 1e-9)
