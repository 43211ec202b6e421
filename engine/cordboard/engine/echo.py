"""The echo canceller: takes our own prompt out of what the line sends back, and tells it from the caller.

While a path explains what is heard, a frame costs one step of its filter. Sound that it does not explain
starts a search, whose result is a rival path. The rival takes over once it has predicted frames that it
was not fitted to, which a caller's voice does not allow. So a line without echo passes untouched.
"""

import math

import numpy as np

from cordboard.engine.audio import FRAME_SAMPLES, Samples
from cordboard.engine.echo_path import REACH, TAIL_SAMPLES, EchoPath
from cordboard.engine.echo_search import LEAD, MAX_DELAY, find_delay, fit_path

_ECHO_FRAMES = (MAX_DELAY + TAIL_SAMPLES) // FRAME_SAMPLES  # How long echo can outlast a prompt.
_FIT_FRAMES = 30
_SEARCH_FRAMES = 16
_FAINT = 10 ** (-58 / 10)  # Nothing below this power is worth a search, or is a caller.
_SILENCE = np.zeros(FRAME_SAMPLES, np.float32)
_REFIT_AGES = (4, 10, 20, 36)
_PROOF_DB = 18
_LEAST_LEAK = 10 ** (-27 / 10)
_MARGIN = 4


class _Tape:
    """The latest values of a stream, in one piece."""

    def __init__(self, keep: int, fill: float = 0) -> None:
        self._values = np.full(2 * keep, fill, np.float32)
        self._keep = self._end = keep

    def add(self, values: Samples | float, count: int = FRAME_SAMPLES) -> None:
        if self._end + count > 2 * self._keep:
            self._values[: self._keep] = self.last(self._keep)
            self._end = self._keep
        self._values[self._end : self._end + count] = values
        self._end += count

    def last(self, count: int) -> Samples:
        return self._values[self._end - count : self._end]


_PLAYED_SAMPLES = MAX_DELAY + _FIT_FRAMES * FRAME_SAMPLES + 2 * FRAME_SAMPLES + REACH


class EchoCanceller:
    def __init__(self) -> None:
        self.caller_present = True  # False while echo, or its residue, explains the last frame.
        self._played = _Tape(_PLAYED_SAMPLES)
        self._heard = _Tape(_FIT_FRAMES * FRAME_SAMPLES)
        self._left_powers = _Tape(_FIT_FRAMES, 1)
        self._path: EchoPath | None = None
        self._rival: EchoPath | None = None
        self._lead_db = 0.0  # How much better than the path its rivals have predicted.
        self._rival_age = self._age = 0
        self._since_played = _ECHO_FRAMES
        self._sent_frames = 0  # Since the call's first audible one.
        self._usable = 0  # Frames of history that share one delay.
        self._puzzle = self._puzzling = self._calm = self._next_search = 0
        self._floor = self._next_floor = 1.0
        self._frames = 0
        self._leak = 1.0
        self._envelope = 0.0
        self._left = _SILENCE

    def slip(self, samples: int) -> None:
        """The jitter buffer has added (+) or dropped (-) received audio, and moved the echo by as much."""
        self._usable = self._puzzle = self._next_search = 0
        self._rival = None
        if self._path:
            self._path = self._path.moved(self._played.last(_PLAYED_SAMPLES), samples)

    def process(self, heard: Samples, played: Samples | None, lost: bool = False) -> Samples:
        """Return `heard` less the echo. `played` is the frame sent at the same time, None for silence."""
        if played is None:
            self._since_played += 1
            if self._since_played > _ECHO_FRAMES:
                self.caller_present = True
                return heard
        else:
            if self._since_played > _ECHO_FRAMES:
                self._wake()
            self._since_played = 0
        self._played.add(_SILENCE if played is None else played)
        if self._sent_frames or (played is not None and played.dot(played) > 1e-4 * FRAME_SAMPLES):
            self._sent_frames += 1
        self._usable += 1
        sent = self._played.last(_PLAYED_SAMPLES)
        self._left = self._conceal(heard, sent) if lost else self._cancel(heard, sent)
        return self._left

    def _wake(self) -> None:
        self._usable = self._puzzle = self._next_search = 0
        self._rival = None
        if self._path:
            self._path.coast(self._since_played - _ECHO_FRAMES)

    def _conceal(self, heard: Samples, sent: Samples) -> Samples:
        """A concealed frame repeats old echo, which no filter predicts; repeat the cleaned frame instead."""
        self._heard.add(_SILENCE)
        self._left_powers.add(1, 1)
        if self._rival:
            self._rival.cancel(heard, sent, False)
        if not self._path:
            return heard
        self._path.cancel(heard, sent, False)
        return self._left * np.float32(0.7) if self._envelope > self._floor else heard

    def _cancel(self, heard: Samples, sent: Samples) -> Samples:
        heard_power = float(heard.dot(heard)) / FRAME_SAMPLES
        left, power, residue, echo = heard, heard_power, 0.0, 0.0
        if self._path:
            left, power, echo, doubt = self._path.cancel(heard, sent, self._puzzling < 1 or True)
            self._envelope = max(echo, 0.6 * self._envelope)
            residue = self._leak * self._envelope + min(doubt, self._envelope)
        self._frames += 1
        if self._frames % 40 == 0:
            self._floor, self._next_floor = self._next_floor, 1.0
        self._next_floor = min(self._next_floor, power, heard_power)
        self._floor = min(self._floor, self._next_floor)
        audible = max(8 * self._floor, _FAINT)
        puzzling = power > _MARGIN * residue + audible
        self.caller_present = power > _MARGIN * residue
        if self._path and echo > audible:
            self._age += 1
            share = max(power - 2 * self._floor, 0) / self._envelope
            self._leak = max(0.85 * self._leak + 0.15 * min(share, 2 * self._leak), _LEAST_LEAK)
            self._leak = min(self._leak, 0.25)
            if power > 0.7 * heard_power and echo > 0.25 * heard_power:
                puzzling = True
        if power > 2 * heard_power:
            left, power = heard, heard_power
            self.caller_present = self.caller_present and heard_power > self._envelope

        if self._rival:
            rival_left, rival_power, rival_echo, _ = self._rival.cancel(heard, sent, True)
            gain_db = 10 * math.log10((power + audible / 4) / (rival_power + audible / 4))
            self._lead_db = max(self._lead_db + min(gain_db, 9), 0)
            self._rival_age += 1
            if gain_db > 4:
                self.caller_present = False
            if self._path and gain_db > 3:
                left, power = rival_left, rival_power
            same = self._path and abs(self._path.delay - self._rival.delay) < LEAD
            if self._lead_db > (3 if same else _PROOF_DB):
                if not same:
                    self._age, self._leak, self._envelope = 0, 0.1, rival_echo
                    self._usable = min(self._usable, self._puzzle) if self._path else self._usable
                    self._puzzle = self._next_search = 0
                    puzzling = False
                self._path, self._rival, self._lead_db = self._rival, None, 0
                left, power = rival_left, rival_power
            elif self._rival_age > 12 + self._lead_db:
                self._rival, self._lead_db = None, 0

        self._heard.add(heard)
        self._left_powers.add(power + 1e-9, 1)
        self._calm = 0 if puzzling else self._calm + 1
        if puzzling or (self._puzzle and self._calm < 8):
            self._puzzle += 1
            self._puzzling += puzzling
        else:
            self._puzzle = self._puzzling = self._next_search = 0
        if not self._path and self._sent_frames < _ECHO_FRAMES and self._puzzling < 5:
            self.caller_present = False
        if puzzling and self._puzzle >= max(self._next_search, 2) and self._sent_frames:
            self._next_search = self._puzzle + min(2 + self._puzzle // 4, 25)
            self._search(sent)
        elif self._path and echo > audible and self._age in _REFIT_AGES:
            head = np.abs(self._path.head())
            self._fit(sent, self._path.delay + int(head.argmax()) - LEAD, self._usable)
        return left

    def _search(self, sent: Samples) -> None:
        heard = self._heard.last(min(self._puzzle, _SEARCH_FRAMES) * FRAME_SAMPLES)
        if self._path:
            delay, match = find_delay(heard, sent, self._path.head()[:128])
            if abs(delay - self._path.delay) < 0.5 and self._age > _REFIT_AGES[-1] and self._puzzle < 10:
                return
            if match > 0.7 and abs(delay - self._path.delay) >= 0.5 and self._age > 10:
                self._rival, self._rival_age = self._path.moved(sent, delay - self._path.delay), 0
                return
        delay, match = find_delay(heard, sent)
        if match > 0.1 + 3 / math.sqrt(heard.size):
            young = self._age < _REFIT_AGES[-1]
            self._fit(sent, delay - LEAD, self._usable if young else self._puzzle)

    def _fit(self, sent: Samples, delay: float, frames: int) -> None:
        frames = min(frames, _FIT_FRAMES)
        heard, noise = self._heard.last(frames * FRAME_SAMPLES), self._left_powers.last(frames)
        self._rival = fit_path(heard, noise, sent, delay, self._path.drift if self._path else 0.0)
        self._rival_age = 0
