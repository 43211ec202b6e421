"""Turns on simulated lines. Prompts are synthetic, and so are callers unless they come from `answers`."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cordboard.engine.audio import frames, read_audio, silence, to_ms, to_samples
from cordboard.engine.channel import Channel
from cordboard.engine.decide import decide
from cordboard.engine.engine import Engine
from cordboard.engine.grammar.builtin import Digits, YesNo
from cordboard.engine.line import Conditions, at_level, coloured_noise
from cordboard.engine.messages import BargeIn, Play, Record, Timers
from cordboard.engine.offline import recognize
from cordboard.engine.recognizer import Recognizer
from cordboard.engine.result import Status
from cordboard.engine.tones import key_tone
from talking import Caller, after, answers, cases, listen, synthetic

ECHO = Conditions(10, 250, noise_db=-60)


@pytest.fixture
def prompt():
    return synthetic("Say yes or no. Will you pay for this call? Please say yes or no.")


def says(text):
    return synthetic(text, "rms", -24)


def ask(caller, prompt, said=None, grammar=None, **options):
    grammar = grammar or YesNo()
    return decide(caller.run(listen(prompt, grammar, **options), said), grammar)


def door():
    thud = coloured_noise(to_samples(500), -6, np.random.default_rng(0))
    return at_level(thud * np.exp(-np.arange(thud.size) / 600, dtype=np.float32), -16)


@pytest.mark.parametrize("loss_db", [6, 15, 25])
@pytest.mark.parametrize("delay_ms", [20, 100, 300, 500])
def test_echo_neither_stops_a_prompt_nor_answers_it(prompt, loss_db, delay_ms):
    caller = Caller(Conditions(loss_db, delay_ms, noise_db=-60), seed=delay_ms)
    assert ask(caller, prompt).status is Status.NOINPUT
    assert (caller.stops_ms, caller.heard_ms) == ([], to_ms(prompt.size))


@pytest.mark.parametrize("seed", range(6))
def test_a_speakerphone_does_not_answer_either(prompt, seed):
    caller = Caller(Conditions(6 + 3 * seed, 80 * seed + 40, True, 100, noise_db=-60), seed)
    assert ask(caller, prompt).status is not Status.MATCH


@pytest.mark.parametrize("start_ms", [500, 1500, 2500])
def test_an_answer_over_the_prompt_and_its_echo_stops_it_and_is_heard(prompt, start_ms):
    caller = Caller(ECHO)
    result = ask(caller, prompt, after(start_ms, says("yes")))
    assert (result.value, result.barged_in) == (True, True)
    assert start_ms < result.played_ms == caller.heard_ms < start_ms + 400


@pytest.mark.parametrize("seed", range(14))
def test_a_word_that_comes_with_the_first_echo_is_not_taken_for_it(seed):
    caller = Caller(Conditions(15, 400, speakerphone=True, noise_db=-55), seed)
    prompt = synthetic("For sales say one, for repairs say two.")
    assert ask(caller, prompt, after(460, says("no"))).value is False


@pytest.mark.parametrize(("level_db", "accepted"), [(-24, True), (-40, False)])
def test_an_answer_that_is_fainter_than_the_echo_needs_confirming(prompt, level_db, accepted):
    caller = Caller(Conditions(10, 250, noise_db=-65))
    result = ask(caller, prompt, after(1500, synthetic("yes", "rms", level_db)))
    assert (result.value, result.accepted) == (True, accepted)


def test_a_last_digit_that_sinks_into_noise_is_seldom_dropped_unasked():
    spoken = [
        (c["expect"], recognize(read_audio(c["audio"]), Digits())) for c in cases("digit-strings-noisy")
    ]
    accepted = [(said, result.value) for said, result in spoken if result.accepted]
    assert len(accepted) > len(spoken) / 3
    assert sum(value != said and said.startswith(value) for said, value in accepted) <= 1


def test_real_voices_are_heard_as_well_over_an_echo_as_without(prompt):
    spoken = list(itertools.islice(answers("yes-no"), 0, None, 12))
    right = [
        sum(ask(Caller(line), prompt, after(900, at_level(s.audio, -26))).value == s.expect for s in spoken)
        for line in (Conditions(noise_db=-60), ECHO)
    ]
    assert right[1] >= right[0] - 1 > 0.7 * len(spoken)


def test_a_no_of_150_ms_is_heard_over_the_prompt(prompt):
    no = says("no")
    loudest = int(np.convolve(no**2, np.ones(200), "same").argmax())
    short = no[max(loudest - 900, 0) :][: to_samples(150)]
    assert ask(Caller(), silence(0), after(500, short)).value is False
    # Half a word is doubtful even without echo, and its confidence swings with the moment at which it comes.
    over = [ask(Caller(ECHO), prompt, after(ms, short)) for ms in range(1000, 3000, 250)]
    assert [result.nbest[0].value for result in over] == [False] * 8
    assert sum(result.status is Status.MATCH for result in over) >= 6


@pytest.mark.parametrize("barge_in", BargeIn)
@pytest.mark.parametrize("early_ms", [-20, 100, 260])
def test_an_answer_that_starts_as_the_prompt_ends_is_heard_whole(prompt, barge_in, early_ms):
    said = after(to_ms(prompt.size) - early_ms, says("seven four one"))
    assert ask(Caller(ECHO), prompt, said, Digits(3), barge_in=barge_in).value == "741"


def test_a_protected_prompt_plays_in_full_and_hears_nothing(prompt):
    caller = Caller(ECHO)
    result = ask(caller, prompt, after(800, says("yes")), barge_in=BargeIn.OFF)
    assert (result.status, result.played_ms) == (Status.NOINPUT, to_ms(prompt.size))


def test_in_answer_mode_only_an_answer_stops_the_prompt(prompt):
    prompt, chatter = np.tile(prompt, 3), after(600, says("just a minute dear"))
    assert ask(Caller(ECHO), prompt, chatter).played_ms < 1200
    said = np.concatenate([chatter, after(2000, says("no"))])
    result = ask(Caller(ECHO), prompt, said, barge_in=BargeIn.ANSWER)
    assert (result.value, result.barged_in) == (False, True)
    assert to_ms(said.size) - 300 < result.played_ms < to_ms(said.size) + 600


def test_after_a_door_the_prompt_goes_back_a_little_and_resumes(prompt):
    caller = Caller(ECHO)
    result = ask(caller, prompt, after(2000, door()))
    assert len(caller.stops_ms) == 1
    assert (result.status, result.barged_in, result.played_ms) == (Status.NOINPUT, False, to_ms(prompt.size))
    assert 300 <= caller.heard_ms - result.played_ms <= 1500


def test_doors_cannot_hold_a_prompt_up_for_ever(prompt):
    caller = Caller()
    result = ask(caller, prompt, np.tile(after(900, door()), 40))
    assert (len(caller.stops_ms), result.played_ms, result.value) == (2, to_ms(prompt.size), None)


def test_endless_noise_does_not_keep_a_turn_open(prompt):
    caller, rng = Caller(), np.random.default_rng(0)
    noise = coloured_noise(to_samples(60_000), -3, rng) * np.tile(np.float32([1, 0.1]).repeat(800), 300)
    assert ask(caller, prompt, after(1000, noise), timers=Timers(max_speech_ms=8000)).value is None
    assert caller.now_ms < 16_000


@pytest.mark.parametrize("text", ["yesterday", "hello"])
def test_other_words_are_no_match(prompt, text):
    assert ask(Caller(ECHO), prompt, after(1500, says(text))).status is Status.NOMATCH


def test_ten_digits_in_three_groups_are_one_result():
    caller = Caller()
    said = np.concatenate(
        [after(1000, says(group)) for group in ("four one two", "five five five", "nine three seven one")]
    )
    assert (
        ask(caller, silence(0), said, Digits(10)).value == "4125559371"
    )  # With the clips' margins, 1.2 s gaps.
    assert caller.now_ms < to_ms(said.size) + 400


def test_no_input_counts_from_the_end_of_the_prompt(prompt):
    caller = Caller(ECHO)
    assert ask(caller, prompt, timers=Timers(no_input_ms=2000)).status is Status.NOINPUT
    assert caller.now_ms == pytest.approx(to_ms(prompt.size) + 2000, abs=40)


def test_hold_pauses_everything_and_the_question_is_asked_again(prompt):
    caller = Caller(ECHO)
    caller.channel.command(listen(prompt, YesNo()))
    caller.wait(1000)
    caller.channel.hold(True)
    caller.say(after(500, says("yes"), key_tone("1")))
    assert (caller.wait(20_000), caller.heard_ms) == (None, 1000)
    caller.channel.hold(False)
    caller.say(after(to_ms(prompt.size) + 1000, says("no")))
    heard = caller.wait(20_000)
    assert (decide(heard, YesNo()).value, caller.heard_ms) == (False, 1000 + to_ms(prompt.size))
    assert heard.speech_start_ms == pytest.approx(22_000 + to_ms(prompt.size), abs=300)


def test_an_announcement_goes_on_after_hold(prompt):
    caller = Caller()
    caller.channel.command(Play(prompt))
    caller.wait(2500)
    caller.channel.hold(True)
    caller.wait(1000)
    caller.channel.hold(False)
    assert caller.wait(10_000).played_ms == to_ms(prompt.size)
    assert caller.heard_ms <= to_ms(prompt.size) + 1500


def test_when_the_recognizer_fails_the_turn_goes_on_by_keypad(prompt, monkeypatch, caplog):
    def fail(_recognizer):
        raise MemoryError("no room")

    caller = Caller(ECHO)
    with monkeypatch.context() as patch:
        patch.setattr(Recognizer, "run", fail)
        said = after(1000, says("yes"), after(6000, key_tone("2")))
        heard = caller.run(listen(prompt, YesNo()), said)
    assert (heard.keys, heard.fault, heard.played_ms) == ("2", "MemoryError: no room", to_ms(prompt.size))
    assert "no room" in caplog.text
    assert ask(caller, prompt, after(1000, says("yes"))).value is True


def test_a_recording_holds_the_message_without_echo_or_silence(prompt):
    caller, name = Caller(Conditions(6, 500, noise_db=-60)), says("Maria Gonzalez")
    audio = caller.run(Record(prompt), after(to_ms(prompt.size) + 1500, name)).audio
    assert to_ms(audio.size) == pytest.approx(to_ms(name.size), abs=300)
    assert audio.dot(audio) == pytest.approx(name.dot(name), rel=0.05)
    assert caller.run(Record(prompt)).audio.size == 0


def test_a_recording_ends_at_a_key_or_at_its_limit():
    speech = says("this is a rather long message about nothing in particular")
    audio = Caller().run(Record(silence(0)), after(300, speech[:12_000], key_tone("#", 200, -8))).audio
    assert 12_000 - 1000 < audio.size < 12_000 + 2400
    assert np.abs(audio).max() < np.abs(speech).max() * 1.05
    assert Caller().run(Record(silence(0), max_ms=1000), speech).audio.size <= to_samples(1000)


def test_a_new_engine_has_every_kernel_ready():
    script = """
from talking import *
from cordboard.engine import echo_path, echo_search, kernels, tones
from cordboard.engine.engine import Engine
from cordboard.engine.messages import Play

def compiled():
    values = [value for module in (echo_path, echo_search, kernels, tones) for value in vars(module).values()]
    return [len(kernel.signatures) for kernel in values if hasattr(kernel, "signatures")]

engine = Engine()
before, prompt = compiled(), synthetic("Good morning, and thank you very much for calling us today.")
line = Conditions(8, 200, jump_at_ms=2000, jump_ms=30, loss=0.02, jitter=0.02)
caller = Caller(line, channel=engine.open())
for _ in range(2):
    caller.run(Play(prompt), after(2500, tones.key_tone("1")))
    caller.wait(2000)
assert compiled() == before and sum(before) > 5
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], check=True)


def test_a_telephone_that_sends_nothing_in_silence_can_interrupt(prompt):
    channel, speech = Channel(), says("no thank you")[to_samples(100) :]
    channel.command(listen(prompt, YesNo()))
    events = []
    for frame in frames(after(1500, speech, silence(2000))):
        channel.push(frame, lost=not frame.any())
        events.append(channel.step())
    stopped, heard = filter(None, events)
    assert stopped.played_ms < 1700
    assert decide(heard, YesNo()).value is False


def test_a_late_word_of_the_last_answer_is_a_false_start(prompt):
    caller = Caller(ECHO)
    caller.run(Play(prompt))
    result = ask(caller, prompt, after(100, says("please")))
    assert (len(caller.stops_ms), result.status, result.barged_in) == (1, Status.NOINPUT, False)


def test_noise_after_a_beep_is_no_recording():
    assert Caller(Conditions(noise_db=-45)).run(Record(key_tone("1", 100))).audio.size == 0


def test_a_busy_engine_keeps_the_prompts_pace_and_hears_the_same_later(prompt):
    def run(has_time):
        engine = Engine()
        talker, other = engine.open(), engine.open()
        talker.command(listen(silence(0), Digits(7)))
        other.command(Play(np.tile(prompt, 4)))
        for tick, frame in enumerate(
            frames(after(200, says("four one seven two nine six three"), silence(5000)))
        ):
            talker.push(frame)
            events = engine.step(lambda: has_time(tick))  # noqa: B023
            assert other.output is not None
            if events:
                return tick, [(h.words, h.score) for h in events[0][1].hypotheses]

    at_once, now_and_then, never = run(lambda _: True), run(lambda tick: tick % 41 == 0), run(lambda _: False)
    assert at_once[0] < now_and_then[0] < never[0]
    assert at_once[1] == now_and_then[1] == never[1] != []
