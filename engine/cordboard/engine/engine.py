"""All of one worker's calls: push each channel's frame, step, and collect the events."""

import functools
from collections.abc import Callable

import numpy as np

from cordboard.engine.audio import FRAME_SAMPLES, frames
from cordboard.engine.channel import Channel
from cordboard.engine.ear import Ear
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.messages import Event
from cordboard.engine.network import compile_network
from cordboard.engine.normalizer import Normalizer
from cordboard.engine.recognizer import Recognizer


@functools.cache
def _warm_up() -> None:
    """Load the model and the kernels, so that the first call is as fast as the tenth."""
    graph = WordGraph.of_phrases([["a"]])
    graph.pronunciations["a"] = [(1,)]
    recognizer = Recognizer(compile_network(graph), Normalizer())
    noise = np.random.default_rng(0).normal(0, 0.1, 4000).astype(np.float32)
    for frame in frames(noise):
        recognizer.take(frame, 0)
    recognizer.run()
    recognizer.hypotheses(0)
    recognizer.search.unfinished()

    # A prompt and its echo, a pause, and the prompt again.
    ear, prompt = Ear(), np.pad(noise, (10 * FRAME_SAMPLES, 4 * FRAME_SAMPLES))
    for sound in (prompt, np.zeros(2 * noise.size, np.float32), prompt):
        for heard, played in zip(frames(np.roll(sound, 300) * np.float32(0.25)), frames(sound), strict=True):
            ear.hear(heard, played if played.any() else None, False)


class Engine:
    def __init__(self) -> None:
        _warm_up()
        self._channels: dict[Channel, None] = {}
        self._queue: list[Channel] = []  # Those whose model run was put off, the longest waiting first.

    def open(self) -> Channel:
        channel = Channel()
        self._channels[channel] = None
        return channel

    def close(self, channel: Channel) -> None:
        del self._channels[channel]

    def step(self, has_time: Callable[[], bool] = lambda: True) -> list[tuple[Channel, Event]]:
        """Model runs come last, and wait for a later step unless `has_time`: prompts must keep their pace."""
        events, due = [], []
        for channel in self._channels:
            if channel.hear():
                due.append(channel)
            elif (event := channel.respond(think=False)) is not None:
                events.append((channel, event))
        waited, self._queue = [channel for channel in self._queue if channel in due], []
        for channel in dict.fromkeys(waited + due):
            if not (think := channel.overdue or has_time()):
                self._queue.append(channel)
            if (event := channel.respond(think)) is not None:
                events.append((channel, event))
        return events
