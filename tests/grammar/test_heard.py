"""Grammars through the recognizer, in a synthetic voice that the model was not trained on."""

import datetime as dt
import subprocess
from decimal import Decimal

import pytest

import needs
from cordboard.engine import offline
from cordboard.engine.audio import read_audio
from cordboard.engine.decide import decide
from cordboard.engine.grammar.any_of import AnyOf, Matched
from cordboard.engine.grammar.builtin import Currency, Date, Digits, Number, YesNo
from cordboard.engine.grammar.choice import Choice
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.grammar.pronounced import Pronounced


@pytest.fixture
def hear(tmp_path):
    def hear(grammar, text):
        path = tmp_path / "said.wav"
        subprocess.run([needs.program("flite"), "-voice", "rms", "-t", text, "-o", path], check=True)
        heard = offline.hear(read_audio(path), grammar)
        assert heard.spoke and not heard.fault
        return decide(heard, grammar).value

    return hear


@pytest.mark.parametrize(
    ("grammar", "text", "value"),
    [
        (YesNo(), "that's right", True),
        (YesNo(), "no thank you", False),
        (YesNo(), "um, yes I would", True),
        (YesNo(), "yesterday", None),
        (Digits(1), "number two please", "2"),
        (YesNo(), "that's not correct", False),
        (YesNo(), "I don't know", None),
        (YesNo(), "is that correct", None),
        (Digits(6), "sixteen twelve double five", "161255"),
        (Number(1, 10), "twenty five", None),
        (Currency(), "forty two dollars and seven cents", Decimal("42.07")),
        (Date(), "July fourth, nineteen seventy six", dt.date(1976, 7, 4)),
        (
            AnyOf(zip=Digits(5), command=Choice(["operator"])),
            "operator please",
            Matched("command", "operator"),
        ),
        (
            Pronounced(Choice(["Featherstonhaugh", "Smith"]), {"Featherstonhaugh": "fan shaw"}),
            "fan shaw",
            "Featherstonhaugh",
        ),
    ],
)
def test_answers(hear, grammar, text, value):
    assert hear(grammar, text) == value


def test_garbage_between_slots(hear, tmp_path):
    path = tmp_path / "trip.gram"
    path.write_text(
        "#ABNF 1.0;\nlanguage en; root $trip; $city = Boston | Chicago | Denver;"
        "$trip = from $city {out.from = rules.city} $GARBAGE to $city {out.to = rules.city};"
    )
    heard = hear(load_grammar(path), "from Boston, and I was hoping we might go, to Chicago")
    assert heard == {"from": "Boston", "to": "Chicago"}
