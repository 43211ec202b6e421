"""How inner loops are compiled, and the one that every frame goes through."""

from collections.abc import Callable

import numba
import numpy as np

from cordboard.engine.audio import Samples


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """For loops that allocate nothing: counting references to their arrays would double their cost."""
    compiled: Callable[P, R] = numba.njit(function, cache=True, fastmath=True, _nrt=False)  # type: ignore[call-overload]
    return compiled


@kernel
def power(audio: Samples) -> float:
    """The mean square."""
    total = np.float32(0)
    for n in range(audio.size):
        total += audio[n] * audio[n]
    return float(total) / audio.size
