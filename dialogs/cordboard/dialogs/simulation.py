"""The clock and the voices of a simulated call, made so that it goes the same way on every run."""

import asyncio
import atexit
import functools
import selectors
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any

import numpy as np

from cordboard.dialogs.voice import Prompt, Voice, text_of
from cordboard.engine.audio import Samples
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.network import Network

CALLER_VOICE = "en_US-norman-medium"  # The recognizer was not trained on it.
_CALLER_GAIN = np.float32(0.5)  # A caller arrives some 6 dB below a prompt.


class _TimedSelector(selectors.DefaultSelector):
    waited_s = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        began = time.monotonic()
        ready = super().select(timeout)
        if timeout != 0:
            self.waited_s += time.monotonic() - began
        return ready


class SimulatedLoop(asyncio.SelectorEventLoop):
    """Its time is the call's own, plus what it has really spent waiting, as on a look-up."""

    def __init__(self, now_ms: Callable[[], int]) -> None:
        self._now_ms, self._timed = now_ms, _TimedSelector()
        super().__init__(self._timed)

    def time(self) -> float:
        return self._now_ms() / 1000 + self._timed.waited_s


@functools.cache
def _background() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _blocking[T](work: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(work, _background()).result()


class InstantVoice(Voice):
    """Blocks the simulated loop while it works, and so takes none of its time, like a server that is warm."""

    def __init__(self, name: str | None) -> None:
        super().__init__(name)
        # Each prompt's text by the id of its audio, until it is played: a caller hears what the trace hides.
        self.captions: dict[int, str] = {}

    async def render(self, prompt: Prompt, secret: bool = False) -> Samples:
        audio = _blocking(super().render(prompt, secret))
        self.captions[id(audio)] = text_of(prompt)
        return audio

    async def compile(self, grammar: Grammar[object]) -> tuple[Network | None, WordGraph]:
        return _blocking(super().compile(grammar))


@functools.cache
def shared_voice(name: str | None) -> InstantVoice:
    voice = InstantVoice(name)
    atexit.register(voice.close)
    return voice


@functools.lru_cache(1000)
def speech(text: str, voice: str = CALLER_VOICE) -> Samples:
    """Return `text` as a simulated caller says it."""
    return _blocking(shared_voice(voice).speak(text if text[-1:] in ".?!" else f"{text}.")) * _CALLER_GAIN
