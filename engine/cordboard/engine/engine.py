"""All of one worker's calls: push each channel's frame, step, and collect the events."""

import functools

import numpy as np

from cordboard.engine.audio import frames
from cordboard.engine.channel import Channel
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
    for frame in frames(np.random.default_rng(0).normal(0, 0.1, 4000).astype(np.float32)):
        recognizer.take(frame, 0)
    recognizer.run()
    recognizer.hypotheses(0)
    recognizer.search.unfinished()


class Engine:
    def __init__(self) -> None:
        _warm_up()
        self._channels: dict[Channel, None] = {}

    def open(self) -> Channel:
        channel = Channel()
        self._channels[channel] = None
        return channel

    def close(self, channel: Channel) -> None:
        del self._channels[channel]

    def step(self) -> list[tuple[Channel, Event]]:
        return [(channel, event) for channel in self._channels if (event := channel.step()) is not None]
