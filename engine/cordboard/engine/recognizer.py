"""Recognize one utterance: frames go in, and the model and the search run when asked."""

import numpy as np

from cordboard.engine import evidence, weighing
from cordboard.engine.acoustic import STEP_SAMPLES, AcousticStream
from cordboard.engine.audio import FRAME_SAMPLES, Samples
from cordboard.engine.hypothesis import Hypothesis
from cordboard.engine.model_shape import BLOCK_STEPS
from cordboard.engine.network import Network
from cordboard.engine.normalizer import Normalizer
from cordboard.engine.phones import BLANK
from cordboard.engine.search import ANSWERS, Search
from cordboard.engine.verify import CLEAR_LEAD

STEP_FRAMES = STEP_SAMPLES // FRAME_SAMPLES
_LOOK_AHEAD_STEPS = 6  # A block's last steps are scored on trial, and again with the next block.
_SOUND = np.log(0.5)  # A step is speech where blank is less likely than this.
_APART = 4


class Recognizer:
    def __init__(self, network: Network, normalizer: Normalizer) -> None:
        self._stream = AcousticStream(normalizer)
        self._waiting: list[Samples] = []  # Frames that are not settled.
        self._times: list[int] = []  # For every frame taken, as pauses may be left out.
        self._settled = self.search = Search.start(network)
        self._scores = np.empty((0, weighing.COLUMNS), np.float32)
        self._sounds = np.empty(0, np.bool_)

    @property
    def unscored_frames(self) -> int:
        return len(self._times) - len(self._scores) * STEP_FRAMES

    @property
    def speech(self) -> tuple[int, int] | None:
        """The times of the first and last phones so far."""
        steps = np.flatnonzero(self._sounds) * STEP_FRAMES
        return (self._times[steps[0]], self._times[steps[-1]]) if steps.size else None

    def take(self, frame: Samples, time: int) -> None:
        self._waiting.append(frame)
        self._times.append(time)

    def run(self) -> None:
        """Score what has been taken."""
        while self.unscored_frames >= STEP_FRAMES:
            self._run_block(min(len(self._waiting) // STEP_FRAMES, BLOCK_STEPS))

    def _run_block(self, steps: int) -> None:
        done = (len(self._times) - len(self._waiting)) // STEP_FRAMES
        settled = max(0, steps - _LOOK_AHEAD_STEPS)
        heard, _ = self._stream.run(np.concatenate(self._waiting[: steps * STEP_FRAMES]), settled)
        del self._waiting[: settled * STEP_FRAMES]
        scores = weighing.weigh(heard)
        self._scores = np.concatenate([self._scores[:done], scores])
        self._sounds = np.concatenate([self._sounds[:done], heard[:, BLANK] < _SOUND])
        self._settled = self._settled.advance(scores[:settled])
        self.search = self._settled.advance(scores[settled:])

    def hypotheses(self, lost_ms: int, most: int = ANSWERS) -> tuple[Hypothesis, ...]:
        """Return the best answer's close rivals, and the best few answers that share no word with it."""
        paths = self.search.answers(most)
        if not paths:
            return ()
        close = [path for path in paths if path.score > paths[0].score - CLEAR_LEAD]
        taken = set(paths[0].ends)
        apart = [path for path in paths[len(close) :] if path.score > 0 and taken.isdisjoint(path.ends)]
        return tuple(evidence.examine(self.search.network, close + apart[:_APART], self._scores, lost_ms))
