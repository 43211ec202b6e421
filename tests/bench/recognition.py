"""The recognizer's benchmarks beyond the plain test sets. Speed is CPU time on one core.

python tests/bench/recognition.py [speed lists car drop-outs channels luhn adapt calibration]
"""

import dataclasses
import itertools
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from cordboard.engine import adaptation, lexicon, line, network
from cordboard.engine.adapting import learn
from cordboard.engine.audio import RATE_HZ, frames, read_audio, silence, to_pcm16, to_samples
from cordboard.engine.channel import Channel
from cordboard.engine.decide import decide
from cordboard.engine.engine import Engine
from cordboard.engine.evaluation import count_errors, try_all
from cordboard.engine.grammar.builtin import Digits
from cordboard.engine.grammar.choice import Choice
from cordboard.engine.grammar.digits import passes_luhn
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.labelled import read_labelled
from cordboard.engine.normalizer import Normalizer
from cordboard.engine.offline import hear, recognize
from needs import SHARED

SPEECH = SHARED / "speech"


def task(name):
    named = json.loads((SPEECH / name / "task.json").read_text())["grammar"]
    grammar = load_grammar(named if named.startswith("builtin:") else str(SPEECH / name / named))
    return grammar, read_labelled(SPEECH / name / "cases.jsonl", grammar)


def answers(name):
    grammar, recordings = task(name)
    return grammar, [recording for recording in recordings if recording.expect is not None]


def changed(recordings, change):
    def sent(audio):
        return line.through_codec(line.at_level(change(audio), -22), "pcmu")

    return [dataclasses.replace(recording, audio=sent(recording.audio)) for recording in recordings]


def missed(recordings, grammar):
    errors = count_errors(try_all(recordings, grammar))
    return (errors.rejected + errors.misheard) / errors.answers


def cpu_s(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def speed():
    import pocketsphinx
    from peer_stack import DIGITS, TUNING, widen

    rules = {
        "digit-strings": f"({' | '.join(DIGITS)})+",
        "spelling": f"({' | '.join('abcdefghijklmnopqrstuvwxyz')})+",
        "yes-no": "yes | no",
        "menu": " | ".join((SPEECH / "menu/menu.txt").read_text().split()),
    }
    decoder = pocketsphinx.Decoder(lm=None, loglevel="FATAL", **TUNING)

    def peer(audio):
        decoder.start_utt()
        decoder.process_raw(widen(to_pcm16(audio)), full_utt=True)
        decoder.end_utt()

    for name in (*rules, "spotting", "directory"):
        grammar, recordings = task(name)
        clips = [recording.audio for recording in recordings]
        seconds = sum(clip.size for clip in clips) / RATE_HZ
        recognize(clips[0], grammar)
        ours = seconds / sum(cpu_s(lambda: recognize(clip, grammar)) for clip in clips)  # noqa: B023
        report = f"{name}: {ours:.0f}x real time"
        if name in rules:
            decoder.add_jsgf_string(name, f"#JSGF V1.0; grammar g; public <answer> = {rules[name]};")
            decoder.activate_search(name)
            theirs = seconds / sum(cpu_s(lambda: peer(clip)) for clip in clips)  # noqa: B023
            report += f"; PocketSphinx {theirs:.0f}x; {ours / theirs:.1f} times as fast"
        print(report)


def lists():
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, CORDBOARD_CACHE=folder):
        for state in ("compiled", "from the disk cache"):
            network._compiled.clear()
            lexicon.dictionary.cache_clear()
            seconds = cpu_s(
                lambda: network.network_for(load_grammar(str(SPEECH / "directory/directory.txt")))
            )
            print(f"23,000 names read and {state}: {seconds:.2f} s")


def car():
    _, recordings = answers("directory")
    wanted = sorted({recording.expect for recording in recordings})
    others = [
        name for name in (SPEECH / "directory/directory.txt").read_text().splitlines() if name not in wanted
    ]
    rng = np.random.default_rng(1)
    noise = np.concatenate([line.car_noise(10 * RATE_HZ, rng) for _ in range(8)])
    in_band = line.band_pass(noise)
    cut_db = 10 * np.log10(
        noise.dot(noise) / in_band.dot(in_band)
    )  # Most of it is rumble, which the line cuts.
    for place, less_db in (("in the telephone band", 0), ("at the microphone", cut_db)):
        for snr_db in (15, 5):
            noisy = changed(recordings, lambda audio: line.add_noise(audio, in_band, snr_db + less_db, rng))  # noqa: B023
            for size in (2900, 5750, 23_000):
                names = wanted + [str(name) for name in rng.permutation(others)[: size - len(wanted)]]
                share = missed(noisy, Choice(names))
                print(f"car noise at {snr_db} dB {place}, {size} names: {share:.1%} missed")
    print(f"The line takes {cut_db:.0f} dB off this noise")


def drop_outs():
    _, recordings = answers("digit-strings")
    rng = np.random.default_rng(2)
    for label, fixed in (("any length", False), ("known length", True)):
        results = []
        for recording in [recording for recording in recordings if len(recording.expect) >= 4] * 3:
            audio, power = recording.audio.copy(), np.square(frames(recording.audio)).mean(1)
            first, last = np.flatnonzero(power > power.max() / 100)[[0, -1]] * to_samples(20)
            start = rng.integers(first + to_samples(100), last - to_samples(400))
            audio[start : start + to_samples(300)] = 0
            result = recognize(audio, Digits(len(recording.expect) if fixed else None))
            wrong = result.value not in (None, recording.expect)
            results.append((wrong and result.accepted, wrong and not result.accepted, result.value is None))
        accepted, confirmed, rejected = np.mean(results, 0)
        print(
            f"300 ms drop-out, {label}, {len(results)} numbers: wrong and accepted {accepted:.1%},"
            f" wrong and to be confirmed {confirmed:.1%}, rejected {rejected:.1%}"
        )


CHANNELS = {
    "36 dB tilt down": lambda audio: line.equalize(audio, [18, -18]),
    "36 dB tilt up": lambda audio: line.equalize(audio, [-18, 18]),
    "600-2000 Hz": lambda audio: line.band_pass(audio, 600, 2000, 2),
}


def channels():
    sets = [answers(name) for name in ("digit", "digit-strings", "spelling", "menu", "directory")]

    def missed_in_calls(change):
        """Every four recordings make the turns of one call."""
        wrong = []
        for grammar, recordings in sets:
            for turn, recording in enumerate(changed(recordings, change)):
                channel = Channel() if turn % 4 == 0 else channel  # noqa: F821
                wrong.append(
                    decide(hear(recording.audio, grammar, channel), grammar).value != recording.expect
                )
        return np.mean(wrong)

    def losses():
        plain = missed_in_calls(lambda audio: audio)
        return {name: 100 * (missed_in_calls(change) - plain) for name, change in CHANNELS.items()}

    normalized = losses()
    with mock.patch.object(Normalizer, "_whitening", lambda _, speech: np.ones_like(speech[0])):
        for name, loss in losses().items():
            print(f"{name}: {normalized[name]:+.1f} points missed; without normalization {loss:+.1f}")


def luhn():
    _, recordings = answers("digit")
    rng, noise = np.random.default_rng(3), read_audio(SPEECH / "noise/coffee-shop.wav")
    clips = {digit: [r.audio for r in recordings if r.expect == digit] for digit in "0123456789"}
    numbers = filter(passes_luhn, (f"{rng.integers(10**16):016}" for _ in itertools.count()))
    errors = []
    for number in itertools.islice(numbers, 200):
        parts = [(line.at_level(clips[d][rng.integers(len(clips[d]))], -24), silence(120)) for d in number]
        audio = line.add_noise(np.concatenate([silence(300), *itertools.chain(*parts)]), noise, 25, rng)
        heard = hear(audio, Digits(16))
        errors.append([decide(heard, Digits(16, luhn=check)).value != number for check in (False, True)])
    plain, checked = np.mean(errors, 0)
    print(f"200 card numbers joined from lone digits: {plain:.1%} wrong or rejected; with Luhn {checked:.1%}")


def adapt():
    def far(audio):
        return line.through_codec(line.at_level(CHANNELS["600-2000 Hz"](audio), -22), "gsm")

    for name, label, change in (("digit", "accents", lambda audio: audio), ("spelling", "narrow GSM", far)):
        grammar, recordings = task(name)
        recordings, before, after = changed(recordings, change), 0, 0
        for half in (0, 1):
            taught, tried = recordings[half::2], recordings[1 - half :: 2]
            before += count_errors(try_all(tried, grammar)).total
            with mock.patch.object(adaptation, "in_use", lambda learnt=learn(taught): learnt):  # noqa: B008
                after += count_errors(try_all(tried, grammar)).total
        minutes = sum(recording.audio.size for recording in taught) / RATE_HZ / 60
        print(f"{name}, {label}: {before} errors, and {after} after adapting on {minutes:.1f} other minutes")


def calibration():
    tasks = [task(folder.parent.name) for folder in sorted(SPEECH.glob("*/task.json"))]
    outcomes = [outcome for grammar, recordings in tasks for outcome in try_all(recordings, grammar)]
    confidence, right = np.array([(o.confidence, o.right) for o in outcomes]).T
    for low, high in itertools.pairwise((0, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1)):
        band = (low < confidence) & (confidence <= high)
        print(
            f"scored {confidence[band].mean():.2f} on average: {right[band].mean():.2f} of {band.sum()} right"
        )


if __name__ == "__main__":
    Engine()
    for part in sys.argv[1:] or __doc__.split("[")[1].strip("]\n").split():
        globals()[part.replace("-", "_")]()
