"""Hands out a prompt a frame at a time."""

import numpy as np

from cordboard.engine.audio import FRAME_MS, Samples, frames

_BACK_UP = (75, 15)  # The most and the fewest frames that are played again.


class Player:
    def __init__(self, prompt: Samples) -> None:
        self._frames = frames(prompt)
        self._next = self._furthest = 0
        self.playing = bool(prompt.size)
        self.paused = False

    @property
    def played_ms(self) -> int:
        return max(self._next, self._furthest) * FRAME_MS

    def pause(self) -> None:
        self.paused, self.playing = self.playing or self.paused, False

    def resume(self) -> None:
        """Go on from the quietest moment of the last second or so, which lies between words."""
        if not self.paused:
            return
        self._furthest = max(self._next, self._furthest)
        first, last = (self._next - back for back in _BACK_UP)
        self._next = (
            0 if first <= 0 else first + int(np.square(self._frames[first:last]).sum(axis=1).argmin())
        )
        self.paused, self.playing = False, True

    def next_frame(self) -> Samples | None:
        if not self.playing:
            return None
        frame: Samples = self._frames[self._next]
        self._next += 1
        self.playing = self._next < len(self._frames)
        return frame
