"""The canceller on simulated lines. All speech here is synthetic."""

import numpy as np
import pytest

from cordboard.engine.audio import frames, silence, to_samples
from cordboard.engine.echo import EchoCanceller
from cordboard.engine.line import Conditions, Line, band_pass
from talking import after, cancel, ratio_db, synthetic


@pytest.fixture(scope="module")
def prompt():
    text = "Thank you for calling the library. We are open from nine until five on every day but one."
    return band_pass(synthetic(text))


def removed_db(arrived, left, start_ms, end_ms=None):
    part = slice(to_samples(start_ms), end_ms and to_samples(end_ms))
    return ratio_db(arrived[part], left[part])


@pytest.mark.parametrize("delay_ms", [5, 20, 133.3, 400, 600])
def test_echo_is_found_at_any_delay(prompt, delay_ms):
    assert removed_db(*cancel(prompt, Line(Conditions(8, delay_ms))), 1200) > 30


@pytest.mark.parametrize("jump_ms", [-60, -20, 7.3, 20, 200])
def test_it_is_found_again_after_a_jump(prompt, jump_ms):
    line = Line(Conditions(8, 200, jump_at_ms=2000, jump_ms=jump_ms))
    assert removed_db(*cancel(prompt, line), 3000) > 29


@pytest.mark.parametrize("drift_ppm", [-150, 150])
def test_clock_drift_is_followed_even_through_a_silence(prompt, drift_ppm):
    line, canceller = Line(Conditions(8, 200, drift_ppm=drift_ppm)), EchoCanceller()
    assert removed_db(*cancel(prompt, line, canceller=canceller), 2000) > 29
    for _ in range(250):
        canceller.process(line.carry(None, None).frame, None)
    assert removed_db(*cancel(prompt, line, canceller=canceller), 0, 1000) > 24


@pytest.mark.parametrize(
    ("conditions", "least_db"),
    [
        (Conditions(8, 200, jitter=0.03), 28),
        (
            Conditions(8, 200, loss=0.03),
            12,
        ),  # A packet lost on its way out leaves a hole that nobody foresees.
        (Conditions(6, 200, clip_db=-20), 24),
        (Conditions(8, 200, speakerphone=True), 17),
    ],
)
def test_it_holds_on_bad_lines(prompt, conditions, least_db):
    assert removed_db(*cancel(prompt, Line(conditions)), 2000) > least_db


@pytest.mark.parametrize("start_ms", [500, 3000])
def test_the_caller_is_kept_and_does_not_upset_it(prompt, start_ms):
    said = after(start_ms, synthetic("operator please", "rms", -22))
    arrived, left = cancel(prompt, Line(Conditions(8, 100)), said)
    assert ratio_db(said, (left[: said.size] - said)[to_samples(start_ms) :]) > 25
    assert removed_db(arrived, left, start_ms + 1500) > 28


@pytest.mark.parametrize("voice", ["slt", "rms", "awb"])
def test_a_line_without_echo_passes_untouched(prompt, voice):
    said = after(
        100, synthetic("I wonder whether you could tell me how to find the main road from here", voice)
    )
    assert np.array_equal(*cancel(prompt, Line(Conditions(noise_db=-55)), said))


def test_an_echo_that_has_gone_is_no_longer_subtracted(prompt):
    canceller = EchoCanceller()
    cancel(prompt, Line(Conditions(8, 100)), canceller=canceller)
    said = after(3000, synthetic("operator please", "rms"))
    arrived, left = cancel(prompt, Line(Conditions(noise_db=-60)), said, canceller)
    assert np.array_equal(arrived[to_samples(3000) :], left[to_samples(3000) :])


def test_silence_and_overload_give_finite_output(prompt):
    canceller, square = EchoCanceller(), np.sign(prompt)
    for heard, played in [(square, square), (square * 0, square), (square, prompt * 0), (prompt * 0,) * 2]:
        left = list(map(canceller.process, frames(after(50, heard)), frames(played), strict=False))
        assert np.isfinite(left).all()


def test_a_line_repeats_itself_from_its_seed(prompt):
    conditions = Conditions(10, 80, True, 100, noise_db=-50, loss=0.05, jitter=0.02)
    first, again, other = (cancel(prompt, Line(conditions, seed), silence(0))[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
