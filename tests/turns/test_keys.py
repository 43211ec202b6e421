import numpy as np
import pytest

from cordboard.engine.audio import silence
from cordboard.engine.grammar.builtin import Digits, YesNo
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.line import Conditions
from cordboard.engine.messages import BargeIn, Listen, Play, Timers
from cordboard.engine.tones import key_tone
from talking import Caller, after, listen, synthetic

NOTHING = silence(0)


def tones(keys):
    return np.concatenate([after(60, key_tone(key)) for key in keys])


def press(caller, keys):
    for key in keys:
        caller.channel.press(key)


@pytest.fixture
def prompt():
    return synthetic("Please key in your number now, and then wait for a moment.")


@pytest.mark.parametrize(
    ("grammar", "pressed", "keys", "waits"),
    [
        (Digits(3), "123", "123", False),
        (Digits(3), "12", "12", True),
        (Digits(3), "12#", "12", False),
        (Digits(3), "19*23", "123", False),
        (Digits(3), "**123", "123", False),
        (Digits(3), "1A*23", "123", False),
        (Digits(3), "1A23", "1A23", True),
        (Digits(), "12345", "12345", True),
        (Digits(), "12345#", "12345", False),
        (YesNo(), "9", "9", False),
    ],
)
def test_an_entry_ends_when_it_is_full_finished_or_left(grammar, pressed, keys, waits):
    caller = Caller()
    press(caller, pressed)
    assert caller.run(listen(NOTHING, grammar)).keys == keys
    assert (caller.now_ms >= Timers().inter_key_ms) is waits


def test_the_grammar_comes_before_the_special_keys():
    caller = Caller()
    press(caller, "*#")
    assert caller.run(Listen(NOTHING, None, WordGraph.of_phrases(["*#"]))).keys == "*#"


def test_keys_typed_ahead_answer_the_next_questions_without_their_prompts(prompt):
    caller = Caller()
    assert caller.run(Play(prompt), after(200, tones("12345"))).played_ms == caller.heard_ms > 2000
    heard = [caller.run(listen(prompt, Digits(length))) for length in (3, 2)]
    assert [(turn.keys, turn.played_ms) for turn in heard] == [("123", 0), ("45", 0)]


def test_type_ahead_can_be_refused():
    caller = Caller()
    press(caller, "1")
    assert caller.run(listen(NOTHING, YesNo(), type_ahead=False), after(200, tones("2"))).keys == "2"


@pytest.mark.parametrize("pause_ms", [0, 500])
def test_a_finish_key_from_habit_does_not_end_the_next_turn(pause_ms):
    caller = Caller()
    press(caller, "123" if pause_ms else "123#")
    assert caller.run(listen(NOTHING, Digits(3))).keys == "123"
    said = after(pause_ms, tones("#45" if pause_ms else "45"))
    assert caller.run(listen(NOTHING, Digits(2)), said).keys == "45"


@pytest.mark.parametrize("start_ms", [0, 200, 1500])
@pytest.mark.parametrize("speakerphone", [False, True])
def test_tones_stop_a_prompt_through_its_echo(prompt, start_ms, speakerphone):
    caller = Caller(Conditions(10, 150, speakerphone, noise_db=-55))
    heard = caller.run(listen(prompt, Digits(4)), after(start_ms, tones("4470")))
    assert (heard.keys, heard.barged_in, heard.spoke) == ("4470", True, False)
    assert heard.played_ms == caller.heard_ms < start_ms + 200


@pytest.mark.parametrize("delay_ms", [20, 250, 590])
def test_the_echo_of_our_own_tones_is_no_key(prompt, delay_ms):
    caller = Caller(Conditions(6, delay_ms))
    heard = caller.run(listen(np.concatenate([tones("159"), prompt, tones("0#")]), Digits()))
    assert (heard.keys, heard.spoke) == (None, False)


@pytest.mark.parametrize("signal_ms", [0, 100, 160, 400])
def test_a_key_by_tone_and_by_signal_counts_once(signal_ms):
    caller = Caller()
    for key in "1121":
        caller.say(tones(key))
        caller.wait(signal_ms)
        press(caller, key)
        caller.wait(300)
    assert caller.run(listen(NOTHING, Digits())).keys == "1121"


def test_an_interruptible_prompt_then_a_protected_one(prompt):
    caller = Caller()
    assert caller.run(Play(prompt, interruptible=True), after(400, tones("1"))).played_ms < 600
    heard = caller.run(listen(prompt, YesNo(), barge_in=BargeIn.OFF))
    assert (heard.keys, heard.barged_in, heard.played_ms * 8) == ("1", False, prompt.size)


def test_a_secret_lasts_until_its_echo_is_over(prompt):
    caller = Caller()
    for command in (listen(prompt, Digits(2), secret=True), Play(prompt, secret=True)):
        assert not caller.channel.secret
        caller.channel.command(command)
        press(caller, "12")
        while not caller.wait(20):
            assert caller.channel.secret
        caller.run(Play(silence(700)))
        assert caller.channel.secret
        caller.wait(400)
