"""All that a channel takes in: audio without its echo, the keys, and the listener that gets the speech."""

from cordboard.engine.audio import FRAME_MS, Samples, frames, silence
from cordboard.engine.echo import EchoCanceller
from cordboard.engine.keypad import Keys
from cordboard.engine.listener import Listener
from cordboard.engine.tones import ToneDetector


class Ear:
    def __init__(self) -> None:
        self.now_ms = 0
        self.keys = Keys()
        self.frame = silence(FRAME_MS)  # The latest, without echo.
        self.may_be_caller = True  # It is neither echo nor a key's tone.
        self.forget_line()

    def forget_line(self) -> None:
        """Start afresh, as after a hold, when the audio may come by another way."""
        self.canceller, self._tones = EchoCanceller(), ToneDetector()
        self.keys.waiting.clear()
        self.replace_listener()

    def replace_listener(self) -> None:
        self.listener = Listener()
        self._listener_born_ms = self.now_ms

    def slip(self, samples: int) -> None:
        self.canceller.slip(samples)
        self._tones.slip(samples)

    def call_ms(self, listener_frames: int) -> int:
        return self._listener_born_ms + listener_frames * FRAME_MS

    def hear(self, heard: Samples, played: Samples | None, lost: bool) -> None:
        self.frame = self.canceller.process(heard, played, lost)
        if (key := self._tones.process(self.frame, lost)) and not self._was_played(key):
            self.keys.add_tone(key, self.now_ms)
        self.may_be_caller = self.canceller.caller_present and not self._tones.sounding

    def _was_played(self, key: str) -> bool:
        """A tone in our own audio comes back plain enough to count, before and even after cancelling."""
        return key in map(ToneDetector().process, frames(self.canceller.echo_source()))
