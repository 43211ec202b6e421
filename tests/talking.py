"""A caller on a simulated line to one channel, and things to say: for tests and benchmarks of turns."""

import functools
import json
import subprocess
import tempfile
from typing import NamedTuple

import numpy as np

from cordboard.engine.audio import FRAME_MS, frames, read_audio, silence
from cordboard.engine.channel import Channel
from cordboard.engine.echo import EchoCanceller
from cordboard.engine.line import Conditions, Line, at_level
from cordboard.engine.messages import Listen, PromptStopped
from cordboard.engine.network import network_for
from needs import program, shared


class Utterance(NamedTuple):
    audio: np.ndarray
    start_ms: int  # Of the speech in it.
    end_ms: int
    expect: object


def utterance(audio, expect=None):
    """Speech is what lies within 25 dB of the loudest frame and clear of the recording's own noise.

    A click stays in the audio but is not speech: it lasts under 60 ms, and is over 200 ms from what is.
    """
    rows = frames(audio)
    power = np.square(rows).mean(axis=1)
    loud = power >= max(power.max() / 316, min(10 * np.percentile(power, 10), power.max() / 32))
    sounds, lasting = np.flatnonzero(loud), np.flatnonzero(loud[:-2] & loud[1:-1] & loud[2:])
    near = (lasting[0] - 10 <= sounds) & (sounds <= lasting[-1] + 12) if lasting.size else sounds >= 0
    first, stop = sounds[near][0], sounds[near][-1] + 1
    cut = max(sounds[0] - 3, first - 25, 0)
    return Utterance(
        rows[cut : sounds[-1] + 11].ravel(), int(first - cut) * FRAME_MS, int(stop - cut) * FRAME_MS, expect
    )


def cases(name):
    folder = shared(f"speech/{name}")
    rows = map(json.loads, (folder / "cases.jsonl").read_text().splitlines())
    return [row | {"audio": folder / row["audio"]} for row in rows]


def answers(name):
    """Yield the recordings of a set of test speech that hold an answer."""
    return (utterance(read_audio(c["audio"]), c["expect"]) for c in cases(name) if c["expect"] is not None)


@functools.cache
def synthetic(text, voice="slt", level_db=-20):
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        subprocess.run([program("flite"), "-voice", voice, "-t", text, "-o", file.name], check=True)
        return at_level(utterance(read_audio(file.name)).audio, level_db)


def listen(prompt, grammar, **options):
    return Listen(prompt, network_for(grammar), grammar.key_graph(), **options)


def after(ms, *sounds):
    return np.concatenate([silence(ms), *sounds])


def ratio_db(signal, noise):
    return 10 * np.log10(signal.dot(signal) / (noise.dot(noise) + 1e-12))


def cancel(prompt, line, said=None, canceller=None):
    """Play a whole prompt down a line, and return what arrived and what the canceller left of it."""
    canceller, said = canceller or EchoCanceller(), iter(() if said is None else frames(said))
    arrived, left = [], []
    for played in frames(prompt):
        arrival = line.carry(next(said, None), played)
        if arrival.slip:
            canceller.slip(arrival.slip)
        arrived.append(arrival.frame)
        left.append(canceller.process(arrival.frame, played, arrival.lost))
    return np.concatenate(arrived), np.concatenate(left)


class Caller:
    def __init__(self, conditions=None, seed=0, noise=None, channel=None):
        self.channel = channel or Channel()
        self._line = Line(conditions or Conditions(noise_db=-65), seed, noise)
        self._to_say = iter(())
        self.sent = []  # The channel's output on each tick.
        self.stops_ms = []  # When each interrupted prompt fell silent.

    @property
    def now_ms(self):
        return len(self.sent) * FRAME_MS

    @property
    def heard_ms(self):
        return sum(frame is not None for frame in self.sent) * FRAME_MS

    def say(self, audio):
        self._to_say = iter(frames(audio))

    def wait(self, ms):
        """Let time pass, and return the channel's reply as soon as there is one."""
        for _ in range(ms // FRAME_MS):
            arrival = self._line.carry(next(self._to_say, None), self.channel.output)
            if arrival.slip:
                self.channel.slip(arrival.slip)
            self.channel.push(arrival.frame, arrival.lost)
            event = self.channel.step()
            self.sent.append(self.channel.output)
            if isinstance(event, PromptStopped):
                self.stops_ms.append(self.now_ms)
            elif event:
                return event
        return None

    def run(self, command, saying=None):
        self.channel.command(command)
        if saying is not None:
            self.say(saying)
        reply = self.wait(120_000)
        assert reply, "the command never ended"
        return reply
