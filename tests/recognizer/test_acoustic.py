from pathlib import Path

import numpy as np

from cordboard.engine.acoustic import CONTEXT_SAMPLES, STEP_SAMPLES, AcousticStream
from cordboard.engine.audio import read_audio
from cordboard.engine.features import log_mel, mel_power

REFERENCE = Path(__file__).parents[2] / "engine/training/reference"


class Unchanged:
    def apply(self, power, settled):
        return power


def distance(ours, theirs):
    """Total variation between two sets of distributions, for each step."""
    return np.abs(np.exp(ours) - np.exp(theirs.astype(np.float32))).sum(1) / 2


def test_the_int8_stream_equals_the_training_graph_at_both_ends_of_two_minutes():
    reference = np.load(REFERENCE.with_suffix(".npz"))
    steps, block = int(reference["steps"]), int(reference["block"])
    audio = np.resize(read_audio(REFERENCE.with_suffix(".wav")), steps * STEP_SAMPLES + CONTEXT_SAMPLES)
    assert audio.size > 120 * 8000
    features, stream = log_mel(mel_power(audio)), AcousticStream(Unchanged())
    blocks = [features[4 * at : 4 * (at + block) + 3] for at in range(0, steps, block)]
    scores = np.concatenate([stream.score(rows, block).log_probabilities for rows in blocks])
    for ours, theirs in ((scores[:200], reference["first"]), (scores[-200:], reference["last"])):
        assert np.mean(theirs.argmax(1) > 0) > 0.2, "the reference holds no speech"
        assert distance(ours, theirs).mean() < 0.025
        assert np.mean(ours.argmax(1) == theirs.argmax(1)) > 0.96


def test_look_ahead_leaves_no_trace_in_the_stream():
    audio = read_audio(REFERENCE.with_suffix(".wav"))[: 60 * STEP_SAMPLES]
    plain, curious = AcousticStream(Unchanged()), AcousticStream(Unchanged())
    for stream in (plain, curious):
        stream.run(audio[: 30 * STEP_SAMPLES], 24)
    curious.run(audio[::-1].copy(), 0)
    rest = audio[24 * STEP_SAMPLES :]
    assert np.array_equal(plain.run(rest, 36).log_probabilities, curious.run(rest, 36).log_probabilities)
