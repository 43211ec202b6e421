"""The whole live path, on recorded people where they are at hand and on synthetic speech otherwise."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

from cordboard.engine import line
from cordboard.engine.audio import silence
from cordboard.engine.grammar.builtin import Digits, YesNo
from cordboard.engine.grammar.choice import Choice
from cordboard.engine.offline import recognize
from cordboard.engine.result import Status
from needs import shared
from talking import answers, synthetic


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("digit-strings", {"symbol_errors": 3, "false_accepts": 10}),
        ("yes-no", {"missed": 5, "false_accepts": 5}),
    ],
)
def test_error_rates_on_recorded_speech(name, limits):
    recognizer = f"{sys.prefix}/bin/cordboard recognize"
    command = [sys.executable, shared("speech/score"), "--with", recognizer, shared(f"speech/{name}")]
    rates = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert all(rates[measure] <= limit for measure, limit in limits.items()), rates


@pytest.mark.parametrize(
    "change",
    [
        lambda audio: line.at_level(audio, -45),
        lambda audio: line.at_level(audio, -10),
        lambda audio: line.through_codec(line.at_level(audio, -22), "gsm"),
        lambda audio: line.at_level(line.equalize(audio, [15, -15]), -26),
        lambda audio: line.lose_packets(audio, 0.03, np.random.default_rng(0), conceal=True),
    ],
    ids=["soft", "loud", "gsm", "tilted", "lossy"],
)
def test_numbers_survive_the_line(change):
    numbers = list(itertools.islice(answers("digit-strings"), 20))
    right = [
        recognize(line.through_codec(change(n.audio), "pcmu"), Digits()).value == n.expect for n in numbers
    ]
    assert sum(right) >= 17


def test_a_keyword_is_spotted_in_a_sentence():
    said = synthetic("I'd like to make a collect call, please", "rms")
    assert recognize(said, Choice(["collect", "calling card", "operator"])).value == "collect"


def test_silence_is_no_input_and_noise_is_no_answer():
    assert recognize(silence(2000), YesNo()).status is Status.NOINPUT
    assert recognize(silence(0), YesNo()).status is Status.NOINPUT
    assert recognize(line.car_noise(24_000, np.random.default_rng(0)), YesNo()).status is not Status.MATCH


def test_a_hole_in_a_recording_lowers_the_confidence():
    rng = np.random.default_rng(0)
    said = np.concatenate([silence(300), synthetic("four one seven two nine six three", "rms"), silence(300)])
    whole = line.add_noise(said, line.coloured_noise(8000, -3, rng), 35, rng)
    holed = whole.copy()
    holed[9000:11_400] = 0
    assert recognize(whole, Digits()).accepted
    assert not recognize(holed, Digits()).accepted
