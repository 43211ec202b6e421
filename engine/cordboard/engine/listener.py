"""The speech side of a call: when to run the recognizer, and when the caller has finished.

Times are counts of the frames heard since the call began.
"""

import collections

from cordboard.engine import verify
from cordboard.engine.activity import DIGITAL_SILENCE_DB, Activity
from cordboard.engine.audio import FRAME_MS, Samples, silence
from cordboard.engine.hypothesis import Hypothesis
from cordboard.engine.messages import Timers
from cordboard.engine.network import Network
from cordboard.engine.normalizer import Normalizer
from cordboard.engine.recognizer import STEP_FRAMES, Recognizer
from cordboard.engine.result import Bands

_PRE_ROLL = 10  # Frames before a sound that the model also gets,
_HANG_OVER = 14  # and after it.
_MASKED = 12  # How long after speech loud noise counts as a sound.
_REACH_BACK = 40  # How long before a turn an answer may have begun.
_STILL_TALKING = 6
_BLOCK = 50  # The most frames that wait for the model.
_PAUSE = 10
_TAIL = (3, 16)  # The least and most frames from the last phone's step to the end of its sound.
_SURE = 0.7
_CLOSE = 2.0  # Nats by which an unfinished answer may trail a finished one and still be waited for.
_DROP_OUT = 5
_SUPPRESSED, _SUPPRESSION_MEMORY = 25, 1500
_LONGEST_WAIT = 150


class Listener:
    def __init__(self) -> None:
        self._normalizer, self._activity = Normalizer(), Activity()
        self._recent = collections.deque[tuple[Samples, bool, bool]](maxlen=_REACH_BACK)
        self._untaken = collections.deque[tuple[Samples, int]](maxlen=_PRE_ROLL)
        self._network: Network | None = None
        self._timers = Timers()
        self._now = 0
        self._missing = 0  # Frames lost in a row.
        self._suppressing_until = 0  # The telephone sends nothing in silence, so a gap is no drop-out.
        self.due = False  # The model must run before any further frame is followed.
        self._backlog = collections.deque[tuple[Samples, bool, bool]]()
        self._forget()

    def _forget(self) -> None:
        self._recognizer: Recognizer | None = None
        self._last_audible = self._last_strong = self._scored_to = -_BLOCK
        self._last_phone, self._patience = 0, 0
        self._lost = self._hush = 0
        self._gaps: list[int] = []
        self._gated = False
        self.speech_start: int | None = None  # Set once the model has heard speech.
        self.confidence = 0.0  # The fit of the best complete answer at the last pause.
        self.finished = False  # The caller has spoken and stopped.

    @property
    def busy(self) -> bool:
        """There is a sound that the model has not yet judged, or speech that it has."""
        return self._recognizer is not None

    @property
    def overdue(self) -> bool:
        return len(self._backlog) >= _LONGEST_WAIT

    @property
    def loud(self) -> bool:
        """The last frame may have been the caller's voice."""
        return self._last_strong == self._now

    @property
    def speech_end(self) -> int:
        if self._last_strong > self._scored_to:
            return self._last_strong
        # The model may give a phone late, but no speech outlasts the sound.
        soft_end = min(self._last_phone + _TAIL[0], self._last_audible)
        return min(max(self._last_strong, soft_end), self._last_phone + _TAIL[1])

    def begin(self, network: Network, timers: Timers) -> None:
        """Start listening, or start again. A caller who is already talking is heard from the beginning."""
        self.cancel()
        self._network, self._timers = network, timers
        recent = list(self._recent)
        self._now -= len(recent)
        for index, heard in enumerate(recent):
            self._now += 1
            self._follow(*heard)
            if self._now - self._last_audible > _STILL_TALKING and self.busy:
                self._forget()
                self._untaken.extend((frame, self._now) for frame, *_ in recent[: index + 1][-_PRE_ROLL:])

    def hear(self, frame: Samples, may_be_caller: bool = True, lost: bool = False) -> None:
        """Take every frame of the call, also between turns. It must not be changed afterwards."""
        if self.due:
            self._backlog.append((frame, may_be_caller, lost))
            return
        self._now += 1
        self._missing = self._missing + 1 if lost else 0
        if self._missing >= _SUPPRESSED and self._recognizer is None:
            self._suppressing_until = self._now + _SUPPRESSION_MEMORY
        if self._network is None:
            self._recent.append((frame, may_be_caller, lost))
            return
        self._follow(frame, may_be_caller, lost)
        if self._recognizer is not None and not self.finished:
            self.due = self._needs_model(self._recognizer)
            if not self.due:
                self._judge()

    def think(self) -> None:
        """Run the model if it is due. Frames wait for that, so a delay changes nothing that is heard."""
        if self.due and self._recognizer is not None:
            self.due = False
            self._run(self._recognizer)
            self._judge()
            while self._backlog and not self.due:
                self.hear(*self._backlog.popleft())

    def finish(self) -> tuple[Hypothesis, ...]:
        """Stop listening and return the N-best list. Read `speech_start` and `speech_end` after it."""
        while self.due:
            self.think()
        recognizer, hypotheses = self._recognizer, tuple[Hypothesis, ...]()
        if recognizer is not None:
            if not self.finished and self._scored_to < max(self._last_audible, self._last_strong + _PAUSE):
                for _ in range(max(0, _PAUSE - (self._now - self._last_strong))):
                    recognizer.take(silence(FRAME_MS), self._now)
                self._run(recognizer)
            if self.speech_start is not None:
                hypotheses = recognizer.hypotheses(self._lost_ms())
        self._normalizer.end_turn(self.speech_start is not None)
        self._network = self._recognizer = None
        self._recent.clear()
        return hypotheses

    def cancel(self) -> None:
        if self._network is not None:
            self._recent.clear()
        self._normalizer.end_turn(False)
        self._network, self.due = None, False
        self._untaken.clear()
        self._forget()
        while self._backlog:
            self.hear(*self._backlog.popleft())

    def _follow(self, frame: Samples, may_be_caller: bool, lost: bool) -> None:
        activity = self._activity
        activity.hear(frame, may_be_caller)
        if (activity.audible or (may_be_caller and self._may_be_masked())) and self._network is not None:
            self._last_audible = self._now
            self._last_strong = self._now if activity.strong else self._last_strong
            self._recognizer = self._recognizer or Recognizer(self._network, self._normalizer)
        self._untaken.append((frame, self._now))
        hushed = activity.level_db < DIGITAL_SILENCE_DB
        if self._recognizer is None:
            self._gated = hushed or (self._gated and self._now % _REACH_BACK > 0)
            return
        self._lost += lost and self._now > self._suppressing_until
        if hushed and not lost:
            self._hush += 1
        elif self._hush:
            self._gaps += [self._hush] * (self._hush >= _DROP_OUT)
            self._hush = 0
        while self._untaken and self._now - self._last_audible <= _HANG_OVER:
            self._recognizer.take(*self._untaken.popleft())

    def _may_be_masked(self) -> bool:
        """A last, soft word often sinks into noise, where only the model can find it."""
        return (
            self.speech_start is not None
            and self._now - self.speech_end <= _MASKED
            and self._activity.masking
        )

    def _lost_ms(self) -> int:
        """A lone stretch of dead silence on a line that otherwise has noise is a drop-out too."""
        dropped = self._gaps[0] if len(self._gaps) == 1 and not self._gated else 0
        return (self._lost + dropped) * FRAME_MS

    def _needs_model(self, recognizer: Recognizer) -> bool:
        pause = min(_PAUSE, self._timers.complete_ms // FRAME_MS)
        return (
            recognizer.unscored_frames >= _BLOCK
            or (self._now - self._last_strong >= pause and self._last_strong > self._scored_to)
            or (
                self._last_audible > self._scored_to
                and (self._now - self._last_audible >= _HANG_OVER or self._time_is_up())
            )
        )

    def _time_is_up(self) -> bool:
        return self.speech_start is not None and (
            self._now - self.speech_end >= self._patience
            or self._now - self.speech_start >= self._timers.max_speech_ms // FRAME_MS
        )

    def _judge(self) -> None:
        if self.speech_start is not None:
            self.finished = self._time_is_up()
        elif self._last_audible <= self._scored_to and self._now - self._last_audible >= _HANG_OVER:
            self._normalizer.end_turn(False)
            self._forget()

    def _run(self, recognizer: Recognizer) -> None:
        recognizer.run()
        self._scored_to = self._now
        if (speech := recognizer.speech) is None:
            self.speech_start = None
            return
        self.speech_start, self._last_phone = speech[0] - STEP_FRAMES, speech[1]
        best = recognizer.hypotheses(self._lost_ms(), 3)
        self.confidence = verify.judge(best, [h.words for h in best])[1][0] if best else 0.0
        unfinished, is_answer = recognizer.search.unfinished()
        timers = self._timers
        if unfinished > max(0.0, best[0].score - _CLOSE if best else 0.0):
            wait_ms = timers.open_ended_ms if is_answer else timers.incomplete_ms
        elif self.confidence >= Bands().reject:
            wait_ms = timers.complete_ms * (2 if self.confidence >= _SURE else 3) // 2
        else:
            wait_ms = timers.no_match_ms
        self._patience = wait_ms // FRAME_MS
