"""One call's audio: what comes in is cleaned and listened to, and prompts go out."""

import logging

from cordboard.engine.audio import FRAME_MS, Samples, silence
from cordboard.engine.ear import Ear
from cordboard.engine.messages import Command, Event, Heard, Listen, Play, PromptStopped
from cordboard.engine.turn import Listening, Playing, Recording

_SILENCE = silence(FRAME_MS)
_SECRET_TAIL_MS = 1000  # A secret's echo, or its last key, may still be on its way.

log = logging.getLogger("cordboard.engine")


class Channel:
    def __init__(self) -> None:
        self.output: Samples | None = None  # The frame to send after a step; None for silence.
        self._ear = Ear()
        self._turn: Playing | Listening | Recording | None = None
        self._frame, self._lost, self._held = _SILENCE, False, False
        self._in_secret = False
        self._secret_until_ms = 0

    @property
    def secret(self) -> bool:
        """Whether the audio and keys of this moment must stay out of recordings."""
        return self._in_secret or self._ear.now_ms < self._secret_until_ms

    def command(self, command: Command) -> None:
        self.cancel()
        self._in_secret = isinstance(command, Play | Listen) and command.secret
        if isinstance(command, Play):
            self._turn = Playing(command, self._ear)
        elif isinstance(command, Listen):
            self._turn = Listening(command, self._ear)
        else:
            self._turn = Recording(command, self._ear)

    def cancel(self) -> None:
        self._end_turn()
        self._ear.listener.cancel()

    def push(self, frame: Samples, lost: bool = False) -> None:
        """Give the caller's next 20 ms, before a step. A `lost` frame was concealed, not received."""
        self._frame, self._lost = frame, lost

    def press(self, key: str) -> None:
        """Give a key that was signalled. If its tone is in the audio too, it counts once."""
        if not self._held:
            self._ear.keys.add_signal(key, self._ear.now_ms)

    def hold(self, held: bool) -> None:
        """On hold nothing is played, heard or timed. Afterwards a question is asked again."""
        if self._held and not held:
            self._ear.forget_line()
            if isinstance(self._turn, Listening):
                self._turn = Listening(self._turn.listen, self._ear)
            elif self._turn:
                self._turn.player.pause()
                self._turn.player.resume()
        self._held = held

    def slip(self, samples: int) -> None:
        """The jitter buffer has added (+) or dropped (-) this much received audio."""
        self._ear.slip(samples)

    def end_speech(self) -> Heard:
        """End a `Listen` now, as the end of a recording does."""
        assert isinstance(self._turn, Listening)
        heard = self._turn.finish()
        self._end_turn()
        return heard

    def step(self) -> Event | None:
        """Take 20 ms. `Engine` calls the two halves itself."""
        return self.respond(think=self.hear())

    def hear(self) -> bool:
        """Take in the frame, which is quick. Return whether the model is due to run, which is not."""
        ear, played = self._ear, self.output
        ear.now_ms += FRAME_MS
        self.output = None
        if self._held:
            return False
        frame, lost, self._frame, self._lost = self._frame, self._lost, _SILENCE, False
        ear.hear(frame, played, lost)
        try:
            ear.listener.hear(ear.frame, ear.may_be_caller, lost)
        except Exception as error:
            self._go_on_by_keypad(error)
        return ear.listener.due

    @property
    def overdue(self) -> bool:
        """The model has been put off for as long as a caller will bear."""
        return self._ear.listener.overdue

    def respond(self, think: bool) -> Event | None:
        if self._held:
            return None
        turn, event = self._turn, None
        try:
            if think:
                self._ear.listener.think()
            event = turn.step() if turn else None
        except Exception as error:
            self._go_on_by_keypad(error)
        if event is None:
            self.output = turn.player.next_frame() if turn else None
        elif not isinstance(event, PromptStopped):
            self._end_turn()
        return event

    def _go_on_by_keypad(self, error: Exception) -> None:
        """Whatever the recognizer's fault, this call and the others go on."""
        log.exception("The recognizer failed")
        self._ear.replace_listener()
        if isinstance(self._turn, Listening):
            self._turn.go_on_by_keypad(f"{type(error).__name__}: {error}")

    def _end_turn(self) -> None:
        if self._in_secret:
            self._secret_until_ms = self._ear.now_ms + _SECRET_TAIL_MS
        self._turn, self._in_secret = None, False
