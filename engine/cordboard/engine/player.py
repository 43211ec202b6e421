"""Hands out a prompt a frame at a time."""

from cordboard.engine.audio import FRAME_MS, Samples, frames


class Player:
    def __init__(self, prompt: Samples) -> None:
        self._frames = frames(prompt)
        self._next = 0
        self.paused = False

    @property
    def done(self) -> bool:
        return self._next >= len(self._frames)

    @property
    def played_ms(self) -> int:
        return self._next * FRAME_MS

    def rewind(self) -> None:
        self._next, self.paused = 0, False

    def next_frame(self) -> Samples | None:
        if self.paused or self.done:
            return None
        self._next += 1
        frame: Samples = self._frames[self._next - 1]
        return frame
