"""One call's audio: what comes in is cleaned and listened to, and prompts go out."""

import collections

from cordboard.engine.audio import FRAME_MS, Samples, silence
from cordboard.engine.echo import EchoCanceller
from cordboard.engine.listener import Listener
from cordboard.engine.messages import Command, Event, Heard, Listen, Play, PromptStopped
from cordboard.engine.tones import ToneDetector
from cordboard.engine.turn import Input, Listening, Playing, Recording

_SILENCE = silence(FRAME_MS)
_TYPE_AHEAD_KEYS = 64


class Channel:
    def __init__(self) -> None:
        self.output: Samples | None = None
        self.secret = False
        self._canceller, self._tones, self._listener = EchoCanceller(), ToneDetector(), Listener()
        self._turn: Playing | Listening | Recording | None = None
        self._keys = collections.deque[str](maxlen=_TYPE_AHEAD_KEYS)
        self._frame, self._lost, self._held = _SILENCE, False, False
        self._signals_keys = False
        self._now_ms = 0

    def command(self, command: Command) -> None:
        self.cancel()
        self.secret = isinstance(command, Play | Listen) and command.secret
        if isinstance(command, Play):
            self._turn = Playing(command)
        elif isinstance(command, Listen):
            if not command.type_ahead:
                self._keys.clear()
            self._turn = Listening(command, self._listener, self._now_ms)
        else:
            self._turn = Recording(command)

    def cancel(self) -> None:
        self._turn = None
        self._listener.cancel()

    def push(self, frame: Samples, lost: bool = False) -> None:
        self._frame, self._lost = frame, lost

    def press(self, key: str) -> None:
        self._signals_keys = True
        self._keys.append(key)

    def hold(self, held: bool) -> None:
        if self._held and not held and self._turn:
            self._turn.player.rewind()
        self._held = held

    def slip(self, samples: int) -> None:
        self._canceller.slip(samples)

    def end_speech(self) -> Heard:
        """End a `Listen` now, as the end of a recording does."""
        assert isinstance(self._turn, Listening)
        turn, self._turn = self._turn, None
        return turn.finish(self._now_ms)

    def step(self) -> Event | None:
        self._now_ms += FRAME_MS
        frame = self._canceller.process(_SILENCE if self._held else self._frame, self.output, self._lost)
        may_be_caller = self._canceller.caller_present
        key = self._tones.process(frame)
        if key and may_be_caller and not self._signals_keys:
            self._keys.append(key)
        self._listener.hear(frame, may_be_caller and not self._tones.sounding, self._lost)
        self._frame, self._lost, self.output = _SILENCE, False, None
        if self._turn is None or self._held:
            return None
        event = self._turn.step(Input(frame, may_be_caller, self._keys, self._now_ms))
        if event is None:
            self.output = self._turn.player.next_frame()
        elif not isinstance(event, PromptStopped):
            self._turn = None
        return event
