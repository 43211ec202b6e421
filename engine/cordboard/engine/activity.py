"""Voice activity: which frames are worth the recognizer's time, and where the caller pauses."""

import collections
import math

import webrtcvad

from cordboard.engine.audio import RATE_HZ, Samples, to_pcm16
from cordboard.engine.kernels import power

DIGITAL_SILENCE_DB = -85.0
_INAUDIBLE_DB = -66.0
_FLOOR_FRAMES, _GLIMPSE_FRAMES = 75, 25
_ABOVE_FLOOR_DB = 6.0
_PLAINLY_ABOVE_FLOOR_DB = 12.0  # webrtcvad misses soft callers, so this much counts without it.
_BELOW_PEAK_DB = 22.0
_MASKING_DB = 24.0
_PEAK_DECAY_DB = 0.08  # A frame.


class Activity:
    """Errs towards speech: the acoustic model has the last word."""

    def __init__(self) -> None:
        self._vad = webrtcvad.Vad(1)
        self._levels_db = collections.deque[float](maxlen=_FLOOR_FRAMES)
        self._peak_db = -math.inf
        self.level_db = -math.inf
        self.audible = False  # Above the line's noise, and like a voice.
        self.strong = False  # Near the caller's loudest too; the frames that are not make a pause.

    @property
    def masking(self) -> bool:
        """The line's noise is so near the caller's loudest that a soft word may not rise above it."""
        return self._peak_db - self._floor_db(_FLOOR_FRAMES) < _MASKING_DB

    def hear(self, frame: Samples, may_be_caller: bool) -> None:
        self.level_db = level_db = 10 * math.log10(power(frame) + 1e-12)
        self._levels_db.append(level_db)
        self._peak_db -= _PEAK_DECAY_DB
        self.audible = self.strong = False
        if may_be_caller and level_db > _INAUDIBLE_DB:
            rise_db = level_db - self._floor_db(_FLOOR_FRAMES)
            self.audible = rise_db > _PLAINLY_ABOVE_FLOOR_DB or (
                rise_db > _ABOVE_FLOOR_DB and self._vad.is_speech(to_pcm16(frame).tobytes(), RATE_HZ)
            )
        if self.audible:
            self._peak_db = max(self._peak_db, level_db)
            # Noise that is taken for speech only costs time, but here it would hold up the answer.
            noise_db = self._floor_db(_GLIMPSE_FRAMES) + _ABOVE_FLOOR_DB
            self.strong = level_db > max(self._peak_db - _BELOW_PEAK_DB, noise_db)

    def _floor_db(self, least_frames: int) -> float:
        """Until a line's noise is known, any sound may be speech."""
        quietest_db = min(self._levels_db)
        known = len(self._levels_db) >= least_frames
        return quietest_db if known else min(quietest_db, _INAUDIBLE_DB - _ABOVE_FLOOR_DB)
