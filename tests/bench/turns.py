"""Echo, barge-in, end of speech and keys on simulated lines, beside SpeexDSP and WebRTC's AEC3.

    python tests/bench/turns.py [--calls N] [--seed N] [--alone] [PART ...]

Callers are the real voices of the test speech; prompts are synthetic. Every call is a new one, so the
canceller always starts from nothing. Delays are in the call's own time, and leave out the time to compute.
"""

import argparse
import dataclasses
import functools
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from echo_peers import CANCELLERS, channel_with

from cordboard.dialogs.synthesizer import speak
from cordboard.dialogs.voice import DEFAULT_VOICE, find_model
from cordboard.engine.audio import FRAME_MS, RATE_HZ, frames, read_audio, silence, to_ms, to_samples
from cordboard.engine.decide import decide
from cordboard.engine.echo import EchoCanceller
from cordboard.engine.engine import Engine
from cordboard.engine.grammar.builtin import Digits, Letters, YesNo
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.line import Conditions, Line, at_level
from cordboard.engine.messages import Timers
from cordboard.engine.result import Status
from cordboard.engine.tones import ToneDetector
from needs import shared
from talking import Caller, after, answers, cancel, listen, ratio_db, synthetic
from tone_limits import presses_at_the_limits

PROMPTS = {
    "yes-no": [
        "Say yes or no. Will you accept the charges for this call?",
        "Is that the right address? Please answer yes, or no.",
    ],
    "menu": [
        "Say up, down, left or right, or say stop when you have finished.",
        "Go on, or stop? You can also turn the reminders off.",
    ],
    "digit": [
        "For sales say one, for repairs say two, and for anything else, zero.",
        "Nine is the best and one is the worst. How did we do today?",
    ],
    "digit-strings": ["Tell me the number a digit at a time, such as four one two five nine."],
}
SHORT_WAIT = Timers(no_input_ms=1500)


@functools.cache
def prompts(name):
    texts, model = PROMPTS[name], find_model(DEFAULT_VOICE)
    return [speak(model, text) for text in texts] + [synthetic(t, v) for t in texts for v in ("awb", "slt")]


@functools.cache
def recordings(name):
    return list(answers(name))


@functools.cache
def grammar_for(name, length):
    if name == "menu":
        return load_grammar(str(shared("speech/menu/menu.txt")))
    return YesNo() if name == "yes-no" else Digits(length)


def cafe():
    return read_audio(shared("speech/noise/coffee-shop.wav"))[: 20 * RATE_HZ]


def pick(rng, items):
    return items[rng.integers(len(items))]


def draw_call(rng, names=tuple(PROMPTS)):
    """Return a prompt, its grammar, and an answer."""
    name = pick(rng, names)
    said = pick(rng, recordings(name))
    said = said._replace(audio=at_level(said.audio, rng.uniform(-32, -20)))
    return pick(rng, prompts(name)), grammar_for(name, len(said.expect) if "digit" in name else 0), said


def draw_line(rng, kind="line"):
    line = Conditions(rng.uniform(6, 25), rng.uniform(20, 500), noise_db=rng.uniform(-70, -50))
    changes = {
        "line": {},
        "speakerphone": {"speakerphone": True, "drift_ppm": rng.uniform(-150, 150)},
        "rough line": {"loss": 0.03, "jitter": 0.005, "clip_db": -14},
        "line in a cafe": {"noise_db": rng.uniform(-55, -40)},
        "speakerphone in a cafe": {"speakerphone": True, "noise_db": rng.uniform(-55, -40)},
        "no echo": {"echo_loss_db": None},
    }
    return dataclasses.replace(line, **changes[kind])


def result_of(heard, grammar):
    assert not heard.fault, heard.fault
    return decide(heard, grammar)


def spread(values, unit, tail=95):
    median, other = np.percentile(values, [50, tail], method="nearest")
    return f"median {median:.0f} {unit}, {tail}th percentile {other:.0f} {unit}"


def echo_alone(rng, calls, cancellers):
    """Echo alone, of prompts that contain the keywords"""
    for kind in ("line", "speakerphone", "rough line", "line in a cafe", "speakerphone in a cafe"):
        noise = cafe() if "cafe" in kind else None
        drawn = [(draw_call(rng), draw_line(rng, kind), rng.integers(1 << 32)) for _ in range(calls)]
        for name, canceller in cancellers.items():
            stopped = matched = accepted = 0
            for (prompt, grammar, _), line, seed in drawn:
                caller = Caller(line, seed, noise, channel_with(canceller))
                result = result_of(caller.run(listen(prompt, grammar, timers=SHORT_WAIT)), grammar)
                stopped += bool(caller.stops_ms) or result.barged_in
                matched += result.status is Status.MATCH
                accepted += result.accepted
            yield f"{kind}, {name}: of {calls}, {stopped} stopped, {matched} matched, {accepted} accepted"


def over_prompt(rng, calls, cancellers):
    """Answers said over the prompt, from its first half second on"""
    for kind in ("line", "speakerphone"):
        drawn = []
        for _ in range(calls):
            prompt, grammar, said = draw_call(rng)
            start_ms = FRAME_MS * int(rng.integers(25, to_ms(prompt.size) // FRAME_MS - 25))
            drawn.append((prompt, grammar, said, start_ms, draw_line(rng, kind), rng.integers(1 << 32)))
        for name, canceller in [("without echo", None), *cancellers.items()]:
            wrong, early, delays_ms = [], [], []
            for prompt, grammar, said, start_ms, line, seed in drawn:
                # An echo that is too faint to matter leaves the line's noise the same.
                line = line if canceller else dataclasses.replace(line, echo_loss_db=200)
                caller = Caller(line, seed, channel=channel_with(canceller or EchoCanceller))
                heard = caller.run(listen(prompt, grammar), after(start_ms - said.start_ms, said.audio))
                wrong.append(result_of(heard, grammar).value != said.expect)
                early += wrong[-1:] * (start_ms < 1000)
                silent = [FRAME_MS * (n + 1) for n, frame in enumerate([*caller.sent, None]) if frame is None]
                if silent[0] > start_ms:
                    delays_ms.append(silent[0] - start_ms)
            yield (
                f"{kind}, {name}: {np.mean(wrong):.1%} wrong ({sum(early)} of {len(early)} before 1 s);"
                f" prompt silent after {spread(delays_ms or [np.nan], 'ms')}"
            )


def fidelity_db(word, left):
    """SI-SDR at the best lag, as the peers delay their output."""
    lag = np.abs(np.correlate(left[: word.size + 400], word)).argmax()
    left = left[lag : lag + word.size]
    scaled = word * (left.dot(word) / word.dot(word))
    return ratio_db(scaled, left - scaled)


def removal(rng, calls, cancellers):
    """Line echo removed, at 6-15 dB loss with no noise but the codec's"""
    drawn = []
    for _ in range(calls // 3):
        prompt = np.concatenate([draw_call(rng)[0] for _ in range(3)])[: 6 * RATE_HZ]
        line = Conditions(rng.uniform(6, 15), rng.uniform(60, 500))
        jump = dataclasses.replace(line, jump_at_ms=3000, jump_ms=pick(rng, [-40, -20, 7.3, 20, 60, 100]))
        drawn.append((prompt, line, jump, draw_call(rng, ["yes-no", "menu"])[2].audio, rng.integers(1 << 32)))
    for name, canceller in cancellers.items():
        figures, cpu_s = {}, 0
        for prompt, line, jump, word, seed in drawn:
            arrived, left = cancel(prompt, Line(jump, seed), None, canceller())
            began = time.thread_time()
            list(map(canceller().process, frames(arrived), frames(prompt), strict=False))
            cpu_s += time.thread_time() - began
            for label, second in (("0-1 s", 0), ("1-2 s", 1), ("1-2 s after a delay jump", 4)):
                part = slice(second * RATE_HZ, (second + 1) * RATE_HZ)
                figures.setdefault(f"removed {label}", []).append(ratio_db(arrived[part], left[part]))
            for ms in (500, 4000):
                _, left = cancel(prompt, Line(line, seed), after(ms, word), canceller())
                figures.setdefault(f"SI-SDR of a word at {ms} ms", []).append(
                    fidelity_db(word, left[to_samples(ms) :])
                )
        for label, values in figures.items():
            yield f"{name}, {label}: {spread(values, 'dB', 10)}"
        idle, quiet, began = canceller(), silence(FRAME_MS) + np.float32(0.001), time.thread_time()
        for _ in range(5000):
            idle.process(quiet, None)
        idle_ms = (time.thread_time() - began) * 10
        busy_ms = 1000 * cpu_s / (6 * len(drawn))
        yield f"{name}, CPU: {busy_ms:.2f} ms a second, {idle_ms:.3f} while nothing plays"


def endings(rng, calls, _cancellers):
    """From the end of an answer to the result"""
    for name in ("yes-no", "menu", "digit", "digit-strings"):
        delays_ms = []
        for _ in range(calls // 2):
            _, grammar, said = draw_call(rng, [name])
            caller = Caller(draw_line(rng, "no echo"), rng.integers(1 << 32))
            heard = caller.run(listen(silence(0), grammar), after(600, said.audio))
            if result_of(heard, grammar).status is Status.MATCH:
                delays_ms.append(caller.now_ms - 600 - said.end_ms)
        yield f"{name}, {len(delays_ms)} matched of {calls // 2}: {spread(delays_ms, 'ms')}"
    for name, grammar in (("digit-strings", Digits()), ("spelling", Letters())):
        cut, spoken = 0, recordings(name)[:calls]
        for said in spoken:
            caller = Caller(draw_line(rng, "no echo"), rng.integers(1 << 32))
            caller.run(listen(silence(0), grammar), after(600, at_level(said.audio, rng.uniform(-32, -20))))
            cut += caller.now_ms < 600 + said.end_ms
        yield f"open-ended {name}: {cut} of {len(spoken)} cut short"


def keys(rng, calls, _cancellers):
    """Keys"""
    wrong = count = 0
    for _ in range(calls):
        pressed, audio = presses_at_the_limits(rng)
        wrong += "".join(filter(None, map(ToneDetector().process, frames(audio)))) != pressed
        count += len(pressed)
    yield f"at the limits of Q.24: {wrong} of {calls} strings wrong, {count} presses"
    found = seconds = 0
    for file in sorted(shared("speech").rglob("*.wav")):
        audio = read_audio(file)
        found += sum(map(bool, map(ToneDetector().process, frames(audio))))
        seconds += audio.size / RATE_HZ
    yield f"found in {seconds / 60:.0f} minutes of test speech and noise: {found}"


def ticks(rng, calls, _cancellers):
    """CPU of one channel for a tick, among all the calls, while the caller is silent"""
    for label, kind, plays in (
        ("waiting", "no echo", 0),
        ("playing", "no echo", 1),
        ("playing, with echo", "line", 1),
    ):
        engine, prompt, cpu_s = Engine(), np.tile(prompts("yes-no")[0], 2), 0
        lines = {engine.open(): Line(draw_line(rng, kind), rng.integers(1 << 32)) for _ in range(calls)}
        for channel in lines:
            channel.command(listen(prompt if plays else silence(0), YesNo()))
        for _ in range(240):
            for channel, line in lines.items():
                channel.push(line.carry(None, channel.output).frame)
            began = time.thread_time()
            engine.step()
            cpu_s += time.thread_time() - began
        yield f"{label}: {1e6 * cpu_s / 240 / calls:.1f} µs"


def main():
    parts = {part.__name__: part for part in (echo_alone, over_prompt, removal, endings, keys, ticks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--calls", type=int, default=300, help="for each line of the report")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    arguments = parser.parse_args()
    Engine()
    cancellers = {"Cordboard": EchoCanceller} if arguments.alone else CANCELLERS
    for name in arguments.parts or parts:
        print(parts[name].__doc__)
        rng = np.random.default_rng([arguments.seed, list(parts).index(name)])
        for line in parts[name](rng, arguments.calls, cancellers):
            print(" ", line, flush=True)


if __name__ == "__main__":
    main()
