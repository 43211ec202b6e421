"""One command in progress. Each `step` takes 20 ms and returns an event, if there is one."""

import collections
from typing import NamedTuple

import numpy as np

from cordboard.engine.activity import Activity
from cordboard.engine.audio import FRAME_MS, Samples, silence
from cordboard.engine.keypad import KeyEntry
from cordboard.engine.listener import Listener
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

_ONSET_FRAMES = 5
_RECORD_MARGIN_FRAMES = 10


class Input(NamedTuple):
    frame: Samples
    may_be_caller: bool
    keys: collections.deque[str]  # A turn takes those that it uses.
    now_ms: int


class Playing:
    def __init__(self, play: Play) -> None:
        self._play = play
        self.player = Player(play.audio)

    def step(self, heard: Input) -> Event | None:
        if self.player.done or (self._play.interruptible and heard.keys):
            return Played(self.player.played_ms)
        return None


class Recording:
    def __init__(self, record: Record) -> None:
        self._record = record
        self.player = Player(record.prompt)
        self._activity = Activity()
        self._frames: list[Samples] = []
        self._spoken: list[int] = []

    def step(self, heard: Input) -> Event | None:
        self._activity.hear(heard.frame, heard.may_be_caller)
        if not self.player.done:
            heard.keys.clear()
            return None
        self._frames.append(heard.frame)
        if self._activity.audible:
            self._spoken.append(len(self._frames))
        record, spoken = self._record, self._spoken if len(self._spoken) >= _ONSET_FRAMES else []
        quiet_ms = (len(self._frames) - (spoken[-1] if spoken else 0)) * FRAME_MS
        limit_ms = record.pause_ms if spoken else record.no_input_ms
        if not heard.keys and quiet_ms < limit_ms and len(self._frames) * FRAME_MS < record.max_ms:
            return None
        heard.keys.clear()
        if not spoken:
            return Recorded(silence(0))
        first, last = max(0, spoken[0] - _RECORD_MARGIN_FRAMES), spoken[-1] + _RECORD_MARGIN_FRAMES
        return Recorded(np.concatenate(self._frames[first:last]))


class Listening:
    def __init__(self, listen: Listen, listener: Listener, now_ms: int) -> None:
        self._listen, self._listener, self._started_ms = listen, listener, now_ms
        self.player = Player(listen.prompt)
        self._entry = KeyEntry(listen)
        self._by_voice = self._barged_in = False
        self._last_key_ms: int | None = None
        self._prompt_end_ms = now_ms
        self._onset = 0

    def step(self, heard: Input) -> Event | None:
        listen, listener, player = self._listen, self._listener, self.player
        playing = not player.done and not player.paused
        if playing:
            self._prompt_end_ms = heard.now_ms
            if listen.barge_in is BargeIn.OFF:
                return None
        while heard.keys and not self._entry.finished:
            self._entry.press(heard.keys.popleft())
            self._last_key_ms = heard.now_ms
        if self._last_key_ms is not None:
            listener.cancel()
            if playing:
                return self._stop_prompt()
            if self._entry.finished or heard.now_ms - self._last_key_ms >= listen.timers.inter_key_ms:
                return self.finish(heard.now_ms)
            return None
        if listen.network is not None and not self._by_voice:
            self._by_voice = True
            listener.begin(listen.network, listen.timers)
        if playing and self._by_voice:
            self._onset = self._onset + 1 if listener.loud else 0
            speech = self._onset >= _ONSET_FRAMES or listener.speech_start is not None
            if listener.confidence >= Bands().reject or (speech and listen.barge_in is BargeIn.SPEECH):
                return self._stop_prompt()
            self._by_voice = not listener.finished
        elif self._by_voice and listener.finished:
            return self.finish(heard.now_ms)
        elif player.paused and not listener.busy:
            player.paused = self._barged_in = False
        elif listener.speech_start is None:
            late_ms = heard.now_ms - self._prompt_end_ms - listen.timers.no_input_ms
            if late_ms >= (listen.timers.no_match_ms * 2 if listener.busy else 0):
                return self.finish(heard.now_ms)
        return None

    def _stop_prompt(self) -> PromptStopped:
        self.player.paused = self._barged_in = True
        return PromptStopped(self.player.played_ms)

    def finish(self, now_ms: int) -> Heard:
        listener = self._listener
        hypotheses = listener.finish()
        start = listener.speech_start if self._by_voice else None
        return Heard(
            hypotheses=hypotheses,
            keys=None if self._last_key_ms is None else self._entry.keys,
            spoke=start is not None,
            barged_in=self._barged_in,
            played_ms=self.player.played_ms,
            started_ms=self._started_ms,
            speech_start_ms=None if start is None else start * FRAME_MS,
            speech_end_ms=None if start is None else listener.speech_end * FRAME_MS,
            ended_ms=now_ms,
        )
