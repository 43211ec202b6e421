import numpy as np
import pytest

from cordboard.engine.audio import frames, read_audio, silence
from cordboard.engine.tones import KEYS, ToneDetector, key_tone
from needs import shared
from tone_limits import presses_at_the_limits, tone


def detect(*sounds):
    return "".join(filter(None, map(ToneDetector().process, frames(np.concatenate(sounds)))))


def test_no_key_is_missed_or_doubled_at_the_limits_of_q24():
    rng = np.random.default_rng(0)
    for _ in range(100):
        keys, audio = presses_at_the_limits(rng)
        assert detect(audio) == keys


@pytest.mark.parametrize(
    "fault",
    [
        {"ms": 23},
        *({"ms": 200, "detunings": off} for off in [(0.035, 0), (-0.035, 0), (0, 0.035), (0, -0.035)]),
        *({"ms": 200, "levels_db": levels} for levels in [(-61, -61), (-12, -26), (-26, -16), (-16, -200)]),
    ],
    ids=str,
)
def test_tones_beyond_the_limits_are_no_keys(fault):
    rng = np.random.default_rng(0)
    for key in KEYS * 4:
        assert detect(silence(rng.uniform(0, 20)), tone(rng, key, **fault), silence(40)) == ""


def test_a_long_press_through_lost_packets_is_one_key():
    detector, found = ToneDetector(), []
    for index, frame in enumerate(frames(key_tone("7", 2000))):
        lost = index % 10 in (5, 6)
        found.append(detector.process(frame * (not lost), lost))
    assert list(filter(None, found)) == ["7"]


@pytest.mark.parametrize(("only_late", "keys"), [(True, "7"), (False, "77")])
def test_a_long_gap_in_a_tone_parts_two_presses_unless_its_packets_were_only_late(only_late, keys):
    detector, press, gap = ToneDetector(), frames(key_tone("7", 100)), frames(silence(100))
    found = [*map(detector.process, press), *(detector.process(frame, lost=True) for frame in gap)]
    detector.slip(gap.size if only_late else 0)
    assert "".join(filter(None, [*found, *map(detector.process, press)])) == keys


def test_no_key_is_found_in_any_of_the_test_speech():
    files = sorted(shared("speech").rglob("*.wav"))
    assert len(files) > 1000
    assert [file for file in files if detect(read_audio(file))] == []
