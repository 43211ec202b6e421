import datetime as dt
import random
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.any_of import AnyOf, Matched
from cordboard.engine.grammar.builtin import (
    Alphanumeric,
    CardNumber,
    Currency,
    Date,
    Digits,
    Letters,
    Number,
    Phone,
    Time,
    YesNo,
)
from cordboard.engine.grammar.choice import Choice
from cordboard.engine.grammar.graph import END
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.grammar.numerals import ONES
from cordboard.engine.grammar.paths import Walker
from cordboard.engine.grammar.text import to_words
from cordboard.engine.grammar.typed import understand
from cordboard.engine.lexicon import dictionary

TODAY = dt.date(2026, 3, 10)  # A Tuesday.
DATE = Date(today=TODAY)
BIRTHDAY = Date(today=TODAY, prefer="past", needs_year=True)
EVERY_KIND = [
    YesNo(),
    Digits(),
    Digits(1),
    Digits(5),
    Digits(minimum=4),
    Digits(minimum=2, maximum=6),
    Letters(),
    Letters(3),
    Alphanumeric(minimum=2),
    Number(),
    Number(-999, 999, places=2),
    Currency(),
    DATE,
    BIRTHDAY,
    Time(),
    Phone(),
    Phone(local=True),
    CardNumber(),
]
quick = settings(derandomize=True, deadline=None, max_examples=60)


def value_of(grammar, text):
    understood = understand(grammar, text)
    return understood and understood.value


@pytest.mark.parametrize(
    ("grammar", "text", "value"),
    [
        (YesNo(), "yeah I suppose", True),
        (YesNo(), "that's right", True),
        (YesNo(), "I accept the charges", True),
        (YesNo(), "nope", False),
        (YesNo(), "that's not right", False),
        (YesNo(), "not correct", False),
        (YesNo(), "I don't think that's correct", False),
        (YesNo(), "I do not accept", False),
        (YesNo(), "is that correct?", None),
        (YesNo(), "I'm not sure that's right", None),
        (YesNo(), "right, okay, sure", None),
        (Digits(), "one five two one three", "15213"),
        (Digits(), "oh double five triple nine", "055999"),
        (Digits(), "sixteen twelve", "1612"),
        (Digits(), "one eight hundred five five five", "1800555"),
        (Digits(), "eight hundred twenty three", "823"),
        (Digits(), "twenty one", "21"),
        (Digits(3), "twenty one", "201"),
        (Digits(3), "one hundred five", "105"),
        (Digits(4), "five thousand", "5000"),
        (Digits(5), "it's one five um two thirteen thanks", "15213"),
        (Digits(5), "one five two one", None),
        (Digits(minimum=3), "one two", None),
        (Digits(minimum=3), "one two triple three four", "123334"),
        (Digits(11, luhn=True), "79927398713", "79927398713"),
        (Digits(11, luhn=True), "79927398714", None),
        (Letters(), "s m i t h", "SMITH"),
        (Letters(), "B as in boy, e, double l", "BELL"),
        (Letters(), "zed alpha p", "ZAP"),
        (Alphanumeric(4), "B five two X", "B52X"),
        (Number(), "two million three hundred thousand and five", 2_300_005),
        (Number(), "fifteen hundred", 1500),
        (Number(), "a hundred and one", 101),
        (Number(), "one twenty five", 125),
        (Number(), "four two", 42),
        (Number(1, 10), "twenty five", None),
        (Number(-50, 50, places=2), "minus three point one four", Decimal("-3.14")),
        (Number(places=1), "two and a half", Decimal("2.5")),
        (Currency(), "$1,204.07", Decimal("1204.07")),
        (Currency(), "twelve fifty", Decimal("12.50")),
        (Currency(), "twenty five", Decimal(25)),
        (Currency(), "twenty five cents", Decimal("0.25")),
        (Currency(), "one hundred twenty", Decimal(120)),
        (Currency(), "a dollar oh five", Decimal("1.05")),
        (Currency(maximum=100), "two thousand and five dollars", None),
        (DATE, "March 15th", dt.date(2026, 3, 15)),
        (DATE, "march twenty one", dt.date(2026, 3, 21)),
        (DATE, "the third of December", dt.date(2025, 12, 3)),
        (Date(today=TODAY, prefer="future"), "the third of December", dt.date(2026, 12, 3)),
        (DATE, "Friday, July 3, 2026", dt.date(2026, 7, 3)),
        (DATE, "tomorrow", dt.date(2026, 3, 11)),
        (DATE, "tuesday", dt.date(2026, 3, 17)),
        (DATE, "last friday", dt.date(2026, 3, 6)),
        (DATE, "february thirtieth", None),
        (BIRTHDAY, "july fourth fifty six", dt.date(1956, 7, 4)),
        (BIRTHDAY, "7/4/1956", dt.date(1956, 7, 4)),
        (BIRTHDAY, "july fourth", None),
        (Time(), "3:30 pm", dt.time(15, 30)),
        (Time(), "nine", dt.time(9)),
        (Time(), "two o'clock", dt.time(14)),
        (Time(), "quarter to twelve at night", dt.time(23, 45)),
        (Time(), "twelve oh five a.m.", dt.time(0, 5)),
        (Time(), "half past noon", dt.time(12, 30)),
        (Time(), "nineteen hundred", dt.time(19)),
        (Phone(), "1 (800) 555-0199", "8005550199"),
        (Phone(), "area code four one two five five five oh one double nine", "4125550199"),
        (Phone(), "412 155 0199", None),
        (Phone(), "911 555 0199", None),
        (Phone(), "412 411 0199", None),
        (Phone(), "555 0199", None),
        (Phone(local=True), "555 0199", "5550199"),
        (CardNumber(), "4111 1111 1111 1111", "4111111111111111"),
        (CardNumber(), "3782 822463 10005", "378282246310005"),
        (CardNumber(), "4111 1111 1111 1112", None),
        (CardNumber(), "4111 1111 1111 116", None),
    ],
)
def test_spoken_forms(grammar, text, value):
    assert value_of(grammar, text) == value


@pytest.mark.parametrize(
    ("grammar", "keys", "value"),
    [
        (YesNo(), "1", True),
        (YesNo(), "2", False),
        (YesNo(), "3", None),
        (Digits(5), "01234", "01234"),
        (Digits(5), "0123", None),
        (Digits(), "1*", None),
        (Letters(), "232181", "CAT"),
        (Alphanumeric(), "2250", "B5"),
        (Number(1, 10), "7", 7),
        (Number(1, 10), "11", None),
        (Currency(), "12*5", Decimal("12.50")),
        (DATE, "0704", dt.date(2026, 7, 4)),
        (BIRTHDAY, "07041956", dt.date(1956, 7, 4)),
        (BIRTHDAY, "13041956", None),
        (BIRTHDAY, "07040056", None),
        (Time(), "1530", dt.time(15, 30)),
        (Time(), "2400", None),
        (Phone(), "14125550199", "4125550199"),
        (CardNumber(), "4111111111111112", None),
    ],
)
def test_keyed_forms(grammar, keys, value):
    assert grammar.interpret_keys(keys) == value
    if value is not None:
        walker = Walker(grammar.key_graph())
        assert END in walker.after(walker.start, keys)


@pytest.mark.parametrize("grammar", EVERY_KIND, ids=repr)
def test_every_word_is_in_the_dictionary(grammar):
    assert {arc.word for arc in grammar.voice_graph().arcs} - {None} <= dictionary().keys()


@pytest.mark.parametrize("grammar", [g for g in EVERY_KIND if g not in (CardNumber(), YesNo())], ids=repr)
def test_random_answers_mean_the_same_when_read_back(grammar):
    walker, chance = Walker(grammar.voice_graph()), random.Random(1)
    values = [grammar.interpret(words) for _ in range(25) if (words := walker.sample(chance))]
    values = [value for value in values if value is not None]
    assert len(values) >= 15
    for value in values:
        assert value_of(grammar, grammar.read_back(value)) == value


@quick
@given(st.integers(0, 999_999_999))
def test_any_number_is_understood_by_name(number):
    assert Number().interpret(to_words(f"{number:,}" if number > 999 else str(number))) == number


@quick
@given(st.dates(dt.date(1900, 1, 1), dt.date(2099, 12, 31)), st.times())
def test_any_date_and_time_is_understood(date, time):
    assert DATE.interpret(to_words(DATE.read_back(date))) == date
    time = time.replace(second=0, microsecond=0)
    assert (
        Time().interpret(to_words(Time().read_back(time).replace("AM", "a.m.").replace("PM", "p.m."))) == time
    )


@pytest.mark.parametrize(
    ("grammar", "text"),
    [
        (YesNo(), "yes"),
        (YesNo(), "no"),
        (Digits(5), "one five two one three"),
        (Phone(), "four one two five five five zero one nine nine"),
        (Currency(), "two dollars and five cents"),
        (Time(), "three p. m."),
        (CardNumber(), "four" + " one" * 15),
    ],
)
def test_a_finished_answer_cannot_go_on(grammar, text):
    graph = grammar.voice_graph()
    walker = Walker(graph)
    states = walker.after(walker.start, text.split())
    assert END in states
    assert not [arc for arc in graph.arcs if arc.word and arc.source in states]


def test_one_digit_has_no_compound_forms():
    assert {arc.word for arc in Digits(1).voice_graph().arcs} - {None} == {*ONES[:10], "oh"}


def test_digits_are_read_back_in_groups():
    assert Phone().read_back("4125550199") == "four one two, five five five, zero one nine nine"
    for length in range(1, 41):
        assert Digits().read_back("7" * length).count("seven") == length


def test_any_of_tells_which_grammar_matched():
    grammar = AnyOf(
        zip=Digits(5), agreed=YesNo(), command=Choice(["operator", "go back"], keys={"0": "operator"})
    )
    assert value_of(grammar, "15213") == Matched("zip", "15213")
    assert value_of(grammar, "no") == Matched("agreed", False)
    assert value_of(grammar, "please go back") == Matched("command", "go back")
    assert value_of(grammar, "one five back") is None
    assert grammar.interpret_keys("0") == Matched("command", "operator")
    assert grammar.read_back(Matched("agreed", False)) == "no"


def test_spellings_that_look_like_words_are_preferred():
    name, jumble = ["s.", "m.", "i.", "t.", "h."], ["f.", "m.", "i.", "p.", "h."]
    letters = Letters()
    assert letters.prior(name) > letters.prior(jumble)
    assert letters.prior(["sierra", *name[1:]]) == letters.prior(name)
    assert AnyOf(agreed=YesNo(), name=letters).prior(name) == letters.prior(name)
    assert Letters(word=False).prior(name) == Alphanumeric().prior(name) == letters.prior(["yes"]) == 0


def test_a_known_name_is_preferred_but_not_over_a_clear_letter():
    known, unknown = ([f"{letter}." for letter in name] for name in ("karen", "karer"))
    assert 2 < Letters().prior(known) - Letters().prior(unknown) < 6


def test_built_ins_by_name():
    assert load_grammar("builtin:digits?length=5") == Digits(5)
    assert load_grammar("builtin:grammar/digits?minlength=3;maxlength=5") == Digits(minimum=3, maximum=5)
    assert load_grammar("builtin:phone?local=true") == Phone(local=True)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("builtin:colour", "the built-in grammars are boolean"),
        ("builtin:digits?length=five", "cannot take 'five'"),
        ("builtin:digits?size=5", "no option 'size'"),
        ("builtin:digits?length=0", "from 1 to 40"),
        ("builtin:digits?length=1000000", "from 1 to 40"),
        ("builtin:number?maximum=nan", "under a trillion"),
        ("notes.doc", "is not a builtin: name"),
    ],
)
def test_a_bad_name_gives_its_cause(name, cause):
    with pytest.raises(CordboardError, match=cause):
        load_grammar(name)
