"""The real FFT of 512 points for the echo canceller's kernels, since numba cannot call NumPy's."""

import numba
import numpy as np
import numpy.typing as npt

from cordboard.engine.audio import Samples
from cordboard.engine.kernels import kernel

Spectra = npt.NDArray[np.complex64]

SIZE = 512
HALF = SIZE // 2
BINS = HALF + 1
_PAIRS = HALF // 2
_TWIDDLES = np.exp(-2j * np.pi * np.arange(BINS) / SIZE).astype(np.complex64)
_TURNS = _TWIDDLES[2 * (np.arange(_PAIRS) >> np.arange(8)[:, None] << np.arange(8)[:, None])]
_COSINES, _SINES = np.ascontiguousarray(_TURNS.real), np.ascontiguousarray(_TURNS.imag)
_REVERSED = np.array([int(f"{index:08b}"[::-1], 2) for index in range(HALF)], np.uint8)


@kernel
def _stage(old: Samples, new: Samples, cosines: Samples, sines: Samples) -> None:
    """In Pease's form a stage is one long loop, which the compiler turns into vector instructions."""
    for k in range(_PAIRS):
        a, b, c, d = old[k], old[k + HALF], old[k + _PAIRS], old[k + HALF + _PAIRS]
        cosine, sine = cosines[k], sines[k]
        new[2 * k], new[2 * k + 1] = a + c, (a - c) * cosine - (b - d) * sine
        new[2 * k + HALF], new[2 * k + HALF + 1] = b + d, (a - c) * sine + (b - d) * cosine


@kernel
def _transform(work: Samples) -> None:
    """The FFT of 256 real parts and 256 imaginary ones, left in bit-reversed order. The rest is scratch."""
    for stage in range(0, 8, 2):
        _stage(work[:SIZE], work[SIZE:], _COSINES[stage], _SINES[stage])
        _stage(work[SIZE:], work[:SIZE], _COSINES[stage + 1], _SINES[stage + 1])


@numba.njit(cache=True, fastmath=True)
def rfft(audio: Samples, offset: int, spectrum: Spectra) -> None:
    """Transform `audio`, placed at the even `offset` among zeros."""
    work = np.zeros(2 * SIZE + 4, np.float32)
    placed = work[offset // 2 :]
    for n in range(audio.size // 2):
        placed[n], placed[n + HALF] = audio[2 * n], audio[2 * n + 1]
    _transform(work)
    real, imag = work[SIZE:], work[SIZE + BINS :]
    for k in range(BINS):
        at = _REVERSED[k & HALF - 1]
        real[k], imag[k] = work[at], work[at + HALF]
    for k in range(BINS):
        a, b = np.complex64(complex(real[k], imag[k])), np.complex64(complex(real[HALF - k], -imag[HALF - k]))
        spectrum[k] = np.complex64(0.5) * (a + b) - np.complex64(0.5j) * (a - b) * _TWIDDLES[k]


@numba.njit(cache=True, fastmath=True)
def irfft(spectrum: Spectra) -> Samples:
    work = np.empty(2 * SIZE, np.float32)
    for k in range(HALF):
        a, b = spectrum[k].conjugate(), spectrum[HALF - k]
        z = (a + b - np.complex64(1j) * (a - b) * _TWIDDLES[k]) * np.float32(1 / SIZE)
        work[k], work[k + HALF] = z.real, z.imag
    _transform(work)
    audio = work[SIZE:]
    for n in range(HALF):
        at = _REVERSED[n]
        audio[2 * n], audio[2 * n + 1] = work[at], -work[at + HALF]
    return audio
