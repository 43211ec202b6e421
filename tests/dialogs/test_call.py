"""The dialog kit, by whole calls through the real engine."""

import asyncio
import logging

import numpy as np
import pytest

from cordboard.dialogs import (
    Bands,
    BargeIn,
    Choice,
    Command,
    Digits,
    Outcome,
    Status,
    YesNo,
    dialog,
    session,
)
from cordboard.dialogs.testing import Caller, Conditions, Ending, speech
from cordboard.dialogs.trace import Turn
from cordboard.engine.messages import Play

CITIES = Choice(["Pittsburgh", "San Francisco"], keys={"1": "Pittsburgh"})
NEVER_SURE = Bands(accept=1.1)


def asking(prompt, grammar, commands=(), method="ask", **options):
    @dialog("asking")
    async def ask(call):
        call.commands = commands
        call.note("answer", value=await getattr(call, method)(prompt, grammar, **options))

    return ask


def answers(caller):
    return [note["value"] for note in caller.notes("answer")]


def turns(caller):
    return [trace for trace in caller.trace if isinstance(trace, Turn)]


def test_prompts_escalate_to_the_keypad_and_then_to_a_person():
    with Caller(asking("Which city?", CITIES, reprompts=["Say a city."]), fallback="desk") as caller:
        caller.keep_silent()
        caller.say("I have lost my umbrella")
        assert caller.finish() is Ending.NO_ANSWER
    assert caller.heard == [
        "Which city?",
        "Sorry, I didn't hear anything. Say a city.",
        "I still didn't get that. Say a city.",
        "Let's use the keypad. Say a city. Please key in your answer.",
        "Let me find someone to help.",
    ]
    assert caller.transferred_to == "desk"


def test_the_keypad_turn_is_answered():
    with Caller(asking("Which city?", CITIES, attempts=1, keypad_prompt="Press 1.")) as caller:
        caller.keep_silent()
        assert caller.question() == "Let's use the keypad. Press 1."
        caller.press("1")
    assert answers(caller) == ["Pittsburgh"]


def test_a_doubtful_answer_is_read_back_and_a_keyed_one_is_not():
    with Caller(asking("Which city?", CITIES, bands=NEVER_SURE)) as caller:
        caller.say("San Francisco")
        assert caller.question() == "I heard San Francisco. Is that right?"
        caller.say("no")
        caller.say("San Francisco")
        assert "I heard San Francisco" not in caller.question()  # It has been denied.
        caller.press("1")
    assert answers(caller) == ["Pittsburgh"]


def test_the_next_best_answer_follows_a_no():
    alike = ["Stephens Street", "Stevens Street"]
    with Caller(asking("Which street?", Choice(alike), confirm=True, bands=Bands(reject=0.1))) as caller:
        caller.say("Stevens Street")
        first = caller.question()
        caller.press("2")
        second = caller.question()
        caller.press("1")
    assert sorted([first, second]) == [f"I heard {street}. Is that right?" for street in alike]
    assert answers(caller)[0] in second


def test_a_faint_yes_counts_only_when_it_is_said_again():
    with Caller(asking("Shall I?", YesNo(), bands=NEVER_SURE)) as caller:
        caller.say("yes")
        assert caller.question() == "Sorry, I need a clear yes or no. Shall I?"
        caller.say("yes")
    assert answers(caller) == [True]


def test_denying_a_command_casts_no_doubt_on_the_next_answer():
    with Caller(asking("Shall I put you through now?", YesNo(), commands={Command.OPERATOR})) as caller:
        caller.interrupt("operator", at_s=0.1)  # So early, it might be the call's first echo.
        assert caller.question() == "Did you say operator?"
        caller.say("no")
        caller.say("yes")
    assert answers(caller) == [True]


def test_commands_are_heard_at_any_question():
    with Caller(asking("Your code?", Digits(5), commands=set(Command))) as caller:
        caller.say("please repeat that")
        caller.press("*")
        caller.say("operator")
        caller.finish()
    assert caller.heard[:3] == ["Your code?"] * 3
    assert caller.transferred_to == "operator"


def test_the_dialogs_own_rule_binds_keys_too():
    with Caller(asking("Your code?", Digits(2), allow=lambda code: code != "13")) as caller:
        caller.press("13")
        caller.press("14")
    assert answers(caller) == ["14"]


def test_an_interruptible_prompt_then_a_protected_one():
    @dialog("terms")
    async def terms(call):
        for barge_in in (BargeIn.SPEECH, BargeIn.OFF):
            await call.listen(
                "These terms are long, and you should hear all of them.", CITIES, barge_in=barge_in
            )

    with Caller(terms) as caller:
        caller.interrupt("Pittsburgh", at_s=0.5)
        caller.interrupt("Pittsburgh", at_s=0.5)
    stopped, protected = (turn.result for turn in turns(caller))
    assert (stopped.barged_in, stopped.value) == (True, "Pittsburgh")
    assert not protected.barged_in
    assert stopped.played_ms < 1500 < 2500 < protected.played_ms


@pytest.mark.parametrize(("delay_ms", "loss_db"), [(100, 6), (300, 15), (500, 25)])
def test_the_echo_of_say_yes_or_no_is_no_answer_but_a_real_yes_over_it_is(delay_ms, loss_db):
    question = asking("Do you want to go on? Please say yes or no.", YesNo(), method="listen")
    line = Conditions(echo_loss_db=loss_db, echo_delay_ms=delay_ms)
    with Caller(question, line=line) as silent:
        silent.finish()
    with Caller(question, line=line) as eager:
        eager.interrupt("yes", at_s=1.5)
    assert [(result.status, result.barged_in) for result in answers(silent)] == [(Status.NOINPUT, False)]
    assert [result.value for result in answers(eager)] == [True]


def test_ten_digits_with_long_gaps_are_one_answer():
    gap = np.zeros(9600, np.float32)
    with Caller(asking("Your number?", Digits(10), method="listen")) as caller:
        caller.say(
            np.concatenate([speech("four one two"), gap, speech("six eight three"), gap, speech("0197")])
        )
    assert [result.value for result in answers(caller)] == ["4126830197"]


def test_a_dialog_goes_on_by_keypad_when_the_recognizer_fails(monkeypatch):
    with Caller(asking("Which city?", CITIES), may_crash=True) as caller:
        monkeypatch.setattr("cordboard.engine.search.Search.advance", None)
        caller.say("Pittsburgh")
        assert "keypad" in caller.question()
        caller.press("1")
    assert answers(caller) == ["Pittsburgh"]
    assert caller.notes("fault")[0]["error"] == "recognizer"


def test_a_recording_can_be_played_back():
    @dialog("parrot")
    async def parrot(call):
        call.note("answer", value=await call.record("Speak now."))
        message = await call.record("Speak now.")
        await call.say(["You said", message])
        call.note("answer", value=message.size)

    with Caller(parrot) as caller:
        caller.keep_silent()
        caller.say("Please call me back tomorrow")
        caller.finish()
    assert answers(caller) == [None, pytest.approx(speech("Please call me back tomorrow").size, abs=4000)]
    assert caller.heard[-1] == "You said [recording]"


@pytest.mark.parametrize("error", [KeyError("lost"), SystemExit(1), asyncio.CancelledError()])
def test_a_crash_gives_an_apology_and_the_fallback_route(error):
    @dialog("crashing")
    async def crashing(call):
        raise error

    with Caller(crashing, may_crash=True, outcomes={"operator": Outcome.BUSY}) as caller:
        assert caller.finish() is Ending.CRASHED
    assert caller.heard == [
        "Sorry, something went wrong. Let me find someone to help.",
        "Sorry, nobody is available. Please call again later. Goodbye.",
    ]
    with pytest.raises(AssertionError, match="the call met a fault"), Caller(crashing) as caller:
        caller.finish()


def test_a_slow_look_up_gets_a_holding_phrase_and_a_stuck_one_a_person(monkeypatch):
    monkeypatch.setattr(session, "HOLD_AFTER_S", 0.01)
    monkeypatch.setattr(session, "HOLD_AGAIN_S", 0.01)

    @dialog("slow")
    async def slow(call):
        await asyncio.sleep(0.5)
        await call.say("Found it.")
        await asyncio.Event().wait()

    with Caller(slow, may_crash=True) as caller:
        caller.finish()
    assert caller.heard[:4] == [
        "One moment, please.",
        "Found it.",
        "One moment, please.",
        "Thank you for waiting.",
    ]
    assert caller.transferred_to == "operator"


def test_hanging_up_ends_the_dialog_quietly():
    with Caller(asking("Which city?", CITIES)) as caller:
        caller.question()
        caller.hang_up()
        assert caller.finish() is Ending.HUNG_UP
    assert caller.heard == ["Which city?"]


@pytest.mark.parametrize("by_voice", [True, False])
def test_a_secret_is_in_no_trace_or_log_however_the_dialog_repeats_it(by_voice, caplog):
    @dialog("careless")
    async def careless(call):
        pin = await call.ask("Your PIN?", Digits(4), secret=True, confirm=True)
        await call.say(f"You said {' '.join(pin)}.")
        await call.listen(f"Again: {pin}?", Choice([pin], keys={"1": pin}))
        call.note("entered", pin=[pin])
        raise KeyError(pin)

    caplog.set_level(logging.DEBUG)
    with Caller(careless, may_crash=True) as caller:
        caller.say("seven three nine one") if by_voice else caller.press("7391")
        assert caller.question() == "I heard seven three nine one. Is that right?"
        caller.press("1")
        caller.run_until(lambda: isinstance(caller.leg.command, Play))
        assert caller.leg.channel.secret
        caller.press("1")
        caller.finish()
    assert "careless failed" in caplog.text
    shown = [
        (turn.prompt, turn.grammar, turn.result.value, turn.result.text, turn.result.nbest)
        for turn in turns(caller)
    ]
    shown += [(turn.heard.keys, turn.heard.hypotheses) for turn in turns(caller)]
    shown += [trace for trace in caller.trace if not isinstance(trace, Turn)]
    everything = f"{shown} {caplog.text}".replace(caller.leg.id, "")
    assert [form for form in ("7391", "7 3 9 1", "seven") if form in everything] == []
