"""Recognize a recording as one listening turn on the live path."""

from cordboard.engine.audio import Samples, frames, silence
from cordboard.engine.channel import Channel
from cordboard.engine.decide import decide
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.messages import Heard, Listen
from cordboard.engine.network import network_for
from cordboard.engine.result import Result


def hear(audio: Samples, grammar: Grammar[object], channel: Channel | None = None) -> Heard:
    """The end of `audio` ends the speech. Give a `channel` for several turns of one call."""
    channel = channel or Channel()
    channel.command(Listen(silence(0), network_for(grammar), grammar.key_graph()))
    for frame in frames(audio):
        channel.push(frame)
        if isinstance(event := channel.step(), Heard):
            return event
    return channel.end_speech()


def recognize[T](audio: Samples, grammar: Grammar[T]) -> Result[T]:
    return decide(hear(audio, grammar), grammar)
