"""A copy of a call's audio for recordings, from which secrets have been taken out."""

import dataclasses
from collections import deque
from collections.abc import Callable

import numpy as np

from cordboard.engine.audio import FRAME_SAMPLES, Samples, to_pcm16
from cordboard.server.media.messages import Mark, MarkKind, Tapped

BLOCK_FRAMES = 50
MOST_HELD_BLOCKS = 30


class Tap:
    """A caller may key a PIN before being asked for it, when nobody knows yet that it is a secret.

    So what comes between turns is held back, until a secret turn blanks it, or until an open turn
    has lasted a second and has thus used up all that was typed ahead.
    """

    def __init__(self, frame: int, deliver: Callable[[Tapped], object]) -> None:
        self._deliver = deliver
        self._first_frame = frame
        self._size = 0
        self._audio = np.zeros((2, BLOCK_FRAMES, FRAME_SAMPLES), np.float32)
        self._lost = np.zeros(BLOCK_FRAMES, np.bool_)
        self._marks: list[Mark] = []
        self._held: deque[Tapped] = deque()
        self._open_since: int | None = None  # The frame at which the running turn began, unless it is secret.

    @property
    def _frame(self) -> int:
        return self._first_frame + self._size

    def add(self, heard: Samples, lost: bool, played: Samples | None, secret: bool) -> None:
        if not secret:
            self._audio[0, self._size] = heard
            if played is not None:
                self._audio[1, self._size] = played
        self._lost[self._size] = lost
        self._size += 1
        if self._size == BLOCK_FRAMES:
            self._cut()

    def mark(self, kind: MarkKind, value: int | str = 0) -> None:
        self._marks.append(Mark(self._frame, kind, value))

    def begin_turn(self, secret: bool) -> None:
        self.end_turn()
        if secret:
            while self._held:
                self._deliver(_blanked(self._held.popleft()))
        else:
            self._open_since = self._frame

    def end_turn(self) -> None:
        self._cut()
        self._open_since = None

    def close(self) -> None:
        self._cut()
        self._release()

    def _cut(self) -> None:
        if self._size or self._marks:
            heard, played = to_pcm16(self._audio[:, : self._size]).reshape(2, -1)
            lost = self._lost[: self._size].copy()
            self._held.append(Tapped(self._first_frame, heard, played, lost, tuple(self._marks)))
            self._first_frame, self._size, self._marks = self._frame, 0, []
            self._audio.fill(0)
        if self._open_since is not None and self._frame - self._open_since >= BLOCK_FRAMES:
            self._release()
        elif len(self._held) > MOST_HELD_BLOCKS:
            oldest = self._held.popleft()
            self._deliver(_blanked(oldest) if any(m.kind == MarkKind.KEY for m in oldest.marks) else oldest)

    def _release(self) -> None:
        while self._held:
            self._deliver(self._held.popleft())


def _blanked(block: Tapped) -> Tapped:
    marks = tuple(mark for mark in block.marks if mark.kind != MarkKind.KEY)
    return dataclasses.replace(block, heard=np.zeros_like(block.heard), marks=marks)
