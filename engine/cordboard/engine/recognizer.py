"""Recognize one utterance: frames go in, and the model and the search run when asked."""

import numpy as np

from cordboard.engine import evidence, weighing
from cordboard.engine.acoustic import STEP_SAMPLES, AcousticStream
from cordboard.engine.audio import FRAME_SAMPLES, Samples
from cordboard.engine.hypothesis import Hypothesis
from cordboard.engine.network import Network
from cordboard.engine.normalizer import Normalizer
from cordboard.engine.phones import BLANK
from cordboard.engine.search import Search

STEP_FRAMES = STEP_SAMPLES // FRAME_SAMPLES
_LOOK_AHEAD_STEPS = 6  # A block's last steps are scored on trial, and again with the next block.
_SOUND = np.log(0.5)  # A step is speech where blank is less likely than this.
_FAR_BEHIND = 25.0  # Nats.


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
        if self.unscored_frames < STEP_FRAMES:
            return
        steps = len(self._waiting) // STEP_FRAMES
        done = (len(self._times) - len(self._waiting)) // STEP_FRAMES
        settled = max(0, steps - _LOOK_AHEAD_STEPS)
        heard = self._stream.run(np.concatenate(self._waiting[: steps * STEP_FRAMES]), settled)
        del self._waiting[: settled * STEP_FRAMES]
        scores = weighing.weigh(heard)
        self._scores = np.concatenate([self._scores[:done], scores])
        self._sounds = np.concatenate([self._sounds[:done], heard[:, BLANK] < _SOUND])
        self._settled = self._settled.advance(scores[:settled])
        self.search = self._settled.advance(scores[settled:])

    def hypotheses(self, lost_ms: int, most: int | None = None) -> tuple[Hypothesis, ...]:
        paths = self.search.answers()[:most]
        return tuple(
            evidence.examine(self.search.network, path, self._scores, lost_ms)
            for path in paths
            if path.score > min(paths[0].score - _FAR_BEHIND, 0)
        )
