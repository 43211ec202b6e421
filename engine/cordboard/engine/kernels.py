"""How inner loops are compiled, and the ones that several parts share."""

from collections.abc import Callable

import numba
import numpy as np

from cordboard.engine.audio import Samples


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """For loops that allocate nothing: counting references to their arrays would double their cost."""
    compiled: Callable[P, R] = numba.njit(function, cache=True, fastmath=True, _nrt=False)  # type: ignore[call-overload]
    return compiled


@kernel
def dot(a: Samples, b: Samples) -> np.float32:
    """`b` may be the longer."""
    total = np.float32(0)
    for n in range(a.size):
        total += a[n] * b[n]
    return total


@kernel
def power(audio: Samples) -> float:
    """The mean square."""
    return float(dot(audio, audio)) / audio.size
