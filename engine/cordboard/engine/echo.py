"""The echo canceller: takes our own prompt out of what the line sends back, and tells it from the caller.

While a path explains what is heard, a frame costs one step of its filter. Sound that it does not explain
starts a search, whose result is a rival path. The rival takes over once it has predicted frames that it
was not fitted to, which a caller's voice does not allow. So a line without echo passes untouched.
"""

import collections
import math

import numpy as np

from cordboard.engine.audio import FRAME_SAMPLES, Samples
from cordboard.engine.background import FAINT, Background
from cordboard.engine.echo_evidence import SPEAKING, Evidence
from cordboard.engine.echo_path import REACH, TAIL_SAMPLES, Cancelled, EchoPath
from cordboard.engine.echo_search import LEAD, MAX_DELAY, TAPS, find_delay, fit_path
from cordboard.engine.kernels import power

_ECHO_FRAMES = (MAX_DELAY + TAIL_SAMPLES) // FRAME_SAMPLES  # How long echo can outlast a prompt.
_FIT_FRAMES = 30
_SEARCH_FRAMES = 16
_PLAYED_SAMPLES = MAX_DELAY + (_FIT_FRAMES + 2) * FRAME_SAMPLES + REACH
_REFIT_AGES = (4, 10, 20, 36)  # In frames of audible echo: a young path is fitted again as evidence grows.
_LONGEST_LOSS = 8  # Frames. Beyond it, the telephone sends nothing because nobody speaks.
_PROOF_DB = 18  # The gain, summed over frames, that proves a new path.
_BETTER_DB = 3  # The same for a better fit of the known path.
_FOREIGN = 0.2  # The share of what is left that must be more than residue, for a frame to hold the caller.
_PEAK_DECAY = 0.99  # A frame.
_SILENCE = np.zeros(FRAME_SAMPLES, np.float32)


class _Tape:
    """What was played last, in one piece."""

    def __init__(self) -> None:
        self._values = np.zeros(2 * _PLAYED_SAMPLES, np.float32)
        self._end = _PLAYED_SAMPLES

    def add(self, frame: Samples) -> Samples:
        """Return all that is kept."""
        if self._end + FRAME_SAMPLES > 2 * _PLAYED_SAMPLES:
            self._values[:_PLAYED_SAMPLES] = self.last(_PLAYED_SAMPLES)
            self._end = _PLAYED_SAMPLES
        self._values[self._end : self._end + FRAME_SAMPLES] = frame
        self._end += FRAME_SAMPLES
        return self.last(_PLAYED_SAMPLES)

    def last(self, count: int) -> Samples:
        return self._values[self._end - count : self._end]


class _Puzzle:
    """A stretch of sound that no path explains. The longer it lasts, the more seldom it is searched."""

    def __init__(self) -> None:
        self.frames = 0  # Since it began.
        self.sounding_frames = self._calm_frames = 0
        self._next_search = 2

    def add(self, sounding: bool, urgent: bool) -> bool:
        """Count a frame, and return whether a search is due."""
        if not sounding:
            self._calm_frames += 1
            self.frames += bool(self.frames)
            return False
        if self._calm_frames >= 8:
            self.frames, self.sounding_frames, self._next_search = 0, 0, 2
        self.frames += 1
        self.sounding_frames += 1
        self._calm_frames = 0
        if self.frames < self._next_search:
            return False
        self._next_search = self.frames + min(2 + self.frames // 4, 3 if urgent else 25)
        return True


class EchoCanceller:
    def __init__(self) -> None:
        self.caller_present = True  # False where echo, or its residue, explains the last frame.
        self.evidence = Evidence()
        self._played = _Tape()
        self._heard = collections.deque([_SILENCE] * _FIT_FRAMES, _FIT_FRAMES)
        self._left_powers = collections.deque([0.0] * _FIT_FRAMES, _FIT_FRAMES)
        self._usable = 0  # Those of the last frames that share one delay.
        self._since_played = _ECHO_FRAMES + 1
        self._since_first_sound = self._frames_played = 0
        self._noise = Background()
        self._puzzle = _Puzzle()
        self._path: EchoPath | None = None
        self._age = self._misses = 0
        self._rival: EchoPath | None = None
        self._rival_age = self._wins = 0
        self._beyond_rival = 0  # The frames, of those it was fitted to or tried on, that cannot be echo.
        self._lead_db = 0.0  # How much better than the path its latest rivals have predicted.
        self._echo_peak = 0.0
        self._left = _SILENCE
        self._lost_frames = 0

    def echo_source(self) -> Samples:
        """Return the audio played so lately that it may be coming back now."""
        return self._played.last(_ECHO_FRAMES * FRAME_SAMPLES if self._since_played <= _ECHO_FRAMES else 0)

    def slip(self, samples: int) -> None:
        """The jitter buffer has added (+) or dropped (-) received audio, and moved the echo by as much."""
        self._forget_history()
        if self._path:
            self._path = self._path.moved(self._played.last(_PLAYED_SAMPLES), samples)

    def process(self, heard: Samples, played: Samples | None, lost: bool = False) -> Samples:
        """Return `heard`, which is kept, less the echo. `played` was sent meanwhile; None is silence."""
        if played is None:
            self._since_played += 1
            if self._since_played > _ECHO_FRAMES:
                if self._since_played == _ECHO_FRAMES + 1:
                    self.caller_present, self.evidence = True, Evidence()
                return heard
        else:
            if self._since_played > _ECHO_FRAMES:
                self._forget_history()
                if self._path:
                    self._path.coast(self._since_played - _ECHO_FRAMES)
                elif self._frames_played < _ECHO_FRAMES:  # Too few to show that the line has no echo.
                    self._since_first_sound = 0
            self._since_played = 0
            self._frames_played += 1
        if self._since_first_sound or (played is not None and power(played) > 1e-4):
            self._since_first_sound += 1
        self._usable += 1
        self._lost_frames = self._lost_frames + 1 if lost else 0
        sent = self._played.add(_SILENCE if played is None else played)
        self._left = self._conceal(heard, sent) if lost else self._cancel(heard, sent)
        return self._left

    def _forget_history(self) -> None:
        self._usable, self._puzzle, self._rival = 0, _Puzzle(), None

    def _conceal(self, heard: Samples, sent: Samples) -> Samples:
        """A concealed frame repeats old echo, which no filter predicts; repeat the cleaned frame instead."""
        self._heard.append(_SILENCE)
        self._left_powers.append(1)
        if self._lost_frames > _LONGEST_LOSS:
            self._noise.add_unsent()
            self.evidence.add(loud=False, echo=False)
        if self._rival:
            self._rival.cancel(heard, sent, self._noise.floor, learn=False)
        if not self._path:
            return heard
        self._path.cancel(heard, sent, self._noise.floor, learn=False)
        return self._left * np.float32(0.7)

    def _cancel(self, heard: Samples, sent: Samples) -> Samples:
        audible = max(6 * self._noise.floor, FAINT)
        failing = echoing = False
        heard_power = power(heard)
        if not self._path:
            frame = Cancelled(heard, heard_power, heard_power, 0.0)
        else:
            frame = self._path.cancel(heard, sent, self._noise.floor)
            if echoing := frame.echo_power > audible:
                self._age += 1
                failing = frame.power > heard_power and frame.echo_power > 0.25 * heard_power
                self._misses = max(self._misses + (1 if failing else -1), 0)
                if self._misses > 25:  # The echo has gone.
                    self._path, self._age, self._misses = None, 0, 0
            if frame.power > 2 * heard_power:
                frame = Cancelled(heard, heard_power, 0.0, frame.echo_power)
        self._noise.add(frame.power)
        # Faint sounds are searched only in a call's first seconds; later, noise would keep the search busy.
        seeking = self._age < _REFIT_AGES[-1] and self._since_first_sound < 6 * _ECHO_FRAMES
        unexplained = failing or frame.excess > (max(audible / 2, FAINT) if seeking else self._noise.ceiling)
        if self._rival:
            frame = self._try_rival(self._rival, heard, sent, frame)
        self._heard.append(heard)
        self._left_powers.append(frame.power + 1e-9)

        unproven = not self._path and self._since_first_sound < _ECHO_FRAMES
        if self._puzzle.add(unexplained, unproven) and self._since_first_sound:
            self._search(sent)
        elif self._path and echoing and self._age in _REFIT_AGES:
            self._fit(sent, self._path.delay + int(np.abs(self._path.head()).argmax()), self._usable)

        self._judge(frame, unproven)
        return frame.left

    def _judge(self, frame: Cancelled, unproven: bool) -> None:
        # Until the call's first echo has had time to return, a sound is the caller only once searches fail.
        foreign = frame.excess >= _FOREIGN * frame.power and not (
            unproven and self._puzzle.sounding_frames < 5
        )
        echo = frame.echo_power > self._noise.floor
        self._echo_peak = max(frame.echo_power, _PEAK_DECAY * self._echo_peak)
        # What is left of an echo stays well under its peak, but a young path may take that for too low.
        plain = not unproven and frame.excess > self._echo_peak * (2 if self._age < _REFIT_AGES[1] else 0.5)
        self.evidence.add(foreign and frame.excess > self._noise.ceiling, echo, plain)
        self.caller_present = foreign and self.evidence.stirring

    def _try_rival(self, rival: EchoPath, heard: Samples, sent: Samples, frame: Cancelled) -> Cancelled:
        """Score the rival on a frame, and return the better outcome of the two that can be trusted."""
        trial = rival.cancel(heard, sent, self._noise.floor)
        gain_db = 10 * math.log10((frame.power + FAINT / 4) / (trial.power + FAINT / 4))
        self._lead_db = max(self._lead_db + min(gain_db, _PROOF_DB / 2), 0)
        self._wins = self._wins + (gain_db > 0.3) if self._lead_db else 0
        self._rival_age += 1
        self._beyond_rival += trial.excess > max(self._noise.ceiling, _FOREIGN * trial.power)
        refit = self._path and abs(self._path.delay - rival.delay) < LEAD
        # A voice may match ours by chance for a few frames. Echo in noise gains less, but goes on gaining.
        if self._lead_db > (_BETTER_DB if refit else _PROOF_DB / 3 if self._wins >= 8 else _PROOF_DB):
            if not refit:
                if self._beyond_rival < SPEAKING:
                    self.evidence = Evidence()  # What seemed to be the caller was this echo.
                self._usable = min(self._usable, self._puzzle.frames) if self._path else self._usable
                self._age, self._puzzle = 0, _Puzzle()
            self._path, self._misses, self._rival, self._lead_db = rival, 0, None, 0
            return trial
        if self._rival_age > 12 + 8 * self._lead_db:
            self._rival, self._lead_db = None, 0
        if gain_db < 1:
            return frame
        better = trial if self._path and gain_db > 4 else frame
        return Cancelled(better.left, better.power, 0.0 if gain_db > 4 else trial.excess, trial.echo_power)

    def _search(self, sent: Samples) -> None:
        young = self._age < _REFIT_AGES[-1]
        if self._path and not young and self._since_played * FRAME_SAMPLES > self._path.delay + TAIL_SAMPLES:
            return  # The prompt's echo is over, and this is the answer.
        heard = np.concatenate(list(self._heard)[-min(self._puzzle.frames, _SEARCH_FRAMES) :])
        if self._path and self._age > _REFIT_AGES[1]:
            delay, match = find_delay(heard, sent, self._path.head()[:TAPS])
            jump = delay - self._path.delay
            if abs(jump) >= 0.5 and match > 0.7:
                self._rival, self._beyond_rival, self._rival_age = self._path.moved(sent, jump), 0, 0
                return
            if abs(jump) < 0.5 and not young and self._puzzle.frames < 10:
                return  # The echo is where it was, under the caller's voice.
        delay, match = find_delay(heard, sent)
        if match > 0.1 + 3 / math.sqrt(heard.size):
            self._fit(sent, delay, self._usable if young else self._puzzle.frames)

    def _fit(self, sent: Samples, peak_delay: float, frames: int) -> None:
        heard = np.concatenate(list(self._heard)[-frames:])
        noise = np.array(self._left_powers, np.float32)[-frames:]
        drift = self._path.drift if self._path else 0.0
        self._rival, beyond = fit_path(heard, noise, sent, peak_delay - LEAD, drift)
        self._beyond_rival, self._rival_age = int(np.count_nonzero(beyond > self._noise.ceiling)), 0
