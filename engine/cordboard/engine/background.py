"""A line's background noise, from the quieter frames of the last two seconds. All values are powers."""

import collections

FAINT = 10 ** (-56 / 10)  # Nothing below this is worth a search for echo, or is a caller.
_SURELY_LOUD = 10 ** (-30 / 10)
_UNSENT = 10 ** (-52 / 10)  # The most that is assumed of a silence that the telephone does not send.
_MOST_SWING = 4


class Background:
    def __init__(self) -> None:
        self.floor = self.ceiling = 1.0
        self._powers = collections.deque[float](maxlen=100)
        self._frames = 0

    def add(self, power: float) -> None:
        self._powers.append(power)
        self._frames += 1
        if power < self.floor:
            self.floor = power
        if self._frames % (20 if self._frames > 40 else 4) == 1:
            powers = sorted(self._powers)
            self.floor, usual = powers[0], powers[len(powers) // 3]
            # Noise that dips far below its usual level, as voices and traffic do, also peaks far above it.
            swing = min(usual / (self.floor + 1e-12), _MOST_SWING)
            self.ceiling = max(min(3 * usual * swing, _SURELY_LOUD), 6 * self.floor, FAINT)

    def add_unsent(self) -> None:
        self.add(min(self.floor, _UNSENT))
