"""One command in progress. Each `step` takes 20 ms and returns an event, if there is one."""

import collections

import numpy as np

from cordboard.engine.activity import Activity
from cordboard.engine.audio import FRAME_MS, Samples, silence
from cordboard.engine.ear import Ear
from cordboard.engine.keypad import KeyEntry
from cordboard.engine.messages import (
    BargeIn,
    Event,
    Heard,
    Listen,
    Play,
    Played,
    PromptStopped,
    Record,
    Recorded,
)
from cordboard.engine.player import Player
from cordboard.engine.result import Bands

_VERIFIED = Bands().reject
_MOST_FALSE_STARTS = 2  # After these, the line is noisy, and only recognized speech stops the prompt.
_VERDICT_MS = 1500  # A sound that lasts this long without a phone in it is noise.
_LEFTOVER_MS = 800
_MESSAGE_FRAMES = 5  # Less sound than this is no message.
_MARGIN_FRAMES = 10
_TONE_FRAMES = 3  # A key's tone sounds this long before it is known for one.


class Playing:
    def __init__(self, play: Play, ear: Ear) -> None:
        self._play, self._ear = play, ear
        self.player = Player(play.audio)

    def step(self) -> Event | None:
        if self.player.playing and not (self._play.interruptible and self._ear.keys.waiting):
            return None
        return Played(self.player.played_ms)


class Recording:
    def __init__(self, record: Record, ear: Ear) -> None:
        self._record, self._ear = record, ear
        self.player = Player(record.prompt)
        self._activity = Activity()
        self._quietest_db = 0.0
        self._before = collections.deque[Samples](maxlen=_MARGIN_FRAMES)
        self._frames: list[Samples] = []
        self._spoken: list[int] = []

    def step(self) -> Event | None:
        ear, record = self._ear, self._record
        keyed = bool(ear.keys.waiting)
        ear.keys.waiting.clear()
        self._activity.hear(ear.frame, ear.may_be_caller)
        self._quietest_db = min(self._quietest_db, self._activity.level_db)
        if self.player.playing:
            self._before.append(ear.frame)
            return None
        if keyed:
            return self._message(max(len(self._frames) - _TONE_FRAMES, 0))
        self._frames.append(ear.frame)
        size = len(self._frames)
        # `Activity` takes any sound for speech until it knows the line.
        if self._activity.audible and self._activity.level_db > self._quietest_db + 6:
            self._spoken.append(size)
        if len(self._spoken) >= _MESSAGE_FRAMES:
            over = (size - self._spoken[-1]) * FRAME_MS >= record.pause_ms
        else:
            over = size * FRAME_MS >= record.no_input_ms
        return self._message(size) if over or size * FRAME_MS >= record.max_ms else None

    def _message(self, size: int) -> Recorded:
        spoken = [frame for frame in self._spoken if frame <= size]
        if len(spoken) < _MESSAGE_FRAMES:
            return Recorded(silence(0))
        before = len(self._before)
        first, last = max(spoken[0] - _MARGIN_FRAMES, -before), min(spoken[-1] + _MARGIN_FRAMES, size)
        return Recorded(np.concatenate([*self._before, *self._frames][before + first : before + last]))


class Listening:
    def __init__(self, listen: Listen, ear: Ear) -> None:
        self.listen, self._ear = listen, ear
        self.player = Player(listen.prompt)
        self._network = listen.network
        self._by_voice = self._spoke = self._barged_in = self._may_be_echo = False
        self._entry: KeyEntry | None = None
        self._fault: str | None = None
        self._false_starts = 0
        self._started_ms = self._waiting_since_ms = ear.now_ms
        if not listen.type_ahead:
            ear.keys.waiting.clear()

    def step(self) -> Event | None:
        ear, listen = self._ear, self.listen
        if self.player.playing:
            self._waiting_since_ms = ear.now_ms + FRAME_MS
            if listen.barge_in is BargeIn.OFF:
                if not listen.type_ahead:
                    ear.keys.waiting.clear()
                return None
        if self._entry or ear.keys.waiting:
            return self._take_keys()
        if self._network is not None and not self._by_voice:
            self._by_voice = True
            ear.listener.begin(self._network, listen.timers)
        if self._by_voice and ear.listener.busy:
            return self._follow_sound()
        if self.player.paused:
            self._resume()
        elif ear.now_ms - self._waiting_since_ms >= listen.timers.no_input_ms and not self.player.playing:
            return self.finish()
        return None

    def go_on_by_keypad(self, fault: str) -> None:
        self._network, self._by_voice, self._fault = None, False, fault

    def finish(self) -> Heard:
        ear, listener = self._ear, self._ear.listener
        hypotheses = listener.finish() if self._by_voice else ()
        start = listener.speech_start if self._by_voice else None
        return Heard(
            hypotheses=hypotheses,
            keys=self._entry.keys if self._entry else None,
            spoke=start is not None,
            may_be_echo=self._may_be_echo,
            barged_in=self._barged_in or self.player.playing,
            played_ms=self.player.played_ms,
            started_ms=self._started_ms,
            speech_start_ms=None if start is None else ear.call_ms(start),
            speech_end_ms=None if start is None else ear.call_ms(listener.speech_end),
            ended_ms=ear.now_ms,
            fault=self._fault,
        )

    def _take_keys(self) -> Event | None:
        ear, listen = self._ear, self.listen
        if not self._entry:
            self._entry, self._by_voice = KeyEntry(listen), False
            ear.listener.cancel()
        while ear.keys.waiting and not self._entry.finished:
            self._entry.press(ear.keys.waiting.popleft())
            self._waiting_since_ms = ear.now_ms
        if self.player.playing:
            return self._stop_prompt()
        if self._entry.full:
            ear.keys.forgive(listen.finish_key, ear.now_ms + listen.timers.inter_key_ms)
        if self._entry.finished or ear.now_ms - self._waiting_since_ms >= listen.timers.inter_key_ms:
            return self.finish()
        return None

    def _follow_sound(self) -> Event | None:
        listener, player, timers = self._ear.listener, self.player, self.listen.timers
        on_speech = self.listen.barge_in is BargeIn.SPEECH
        spoke, answered = listener.speech_start is not None, listener.confidence >= _VERIFIED
        evidence = self._ear.canceller.evidence
        if evidence.only_echo and not self._spoke:
            self._listen_afresh()
            return None
        self._spoke = spoke
        if evidence.prompted or listener.loud:
            self._may_be_echo = evidence.faint
        if listener.finished:
            if (
                answered
                or not (player.playing or player.paused)
                or (on_speech and player.paused and not self._is_leftover())
            ):
                return self.finish()
            self._listen_afresh()
            return None
        waited_ms = self._ear.now_ms - self._waiting_since_ms
        if player.playing:
            # The recognizer speaks only at pauses, too late for a caller who expects to be let in.
            talking = evidence.talking and self._false_starts < _MOST_FALSE_STARTS
            if answered or (on_speech and ((spoke and evidence.spoke) or (talking and listener.loud))):
                return self._stop_prompt()
        elif not spoke and player.paused:
            if waited_ms >= _VERDICT_MS:
                self._resume()
                self._false_starts = _MOST_FALSE_STARTS
        elif not spoke and waited_ms >= timers.no_input_ms + _VERDICT_MS:
            return self.finish()
        return None

    def _is_leftover(self) -> bool:
        """A word or two as the prompt begins, such as a late "please", belong to the turn before."""
        return self._ear.call_ms(self._ear.listener.speech_end) < self._started_ms + _LEFTOVER_MS

    def _listen_afresh(self) -> None:
        self._ear.listener.cancel()
        self._by_voice = self._spoke = False

    def _stop_prompt(self) -> PromptStopped:
        self.player.pause()
        self._barged_in = True
        return PromptStopped(self.player.played_ms)

    def _resume(self) -> None:
        self.player.resume()
        self._barged_in = False
        self._false_starts += 1
