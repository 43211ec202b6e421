import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cordboard.dialogs import Currency, Date, Digits, Letters, Number, Time, script

KNOWN = script.WORD_PIECES | {"It is"}


@pytest.mark.parametrize(
    ("figure", "words"),
    [
        ("$1,234.56", "one thousand two hundred thirty four dollars and fifty six cents"),
        ("$1234.5", "one thousand two hundred thirty four dollars and fifty cents"),
        ("$1.01", "one dollar and one cent"),
        ("$0.00", "zero dollars"),
        ("$-18.75", "minus eighteen dollars and seventy five cents"),
        ("$2.5 million", "two point five million dollars"),
        ("02134", "zero two one three four"),
        ("1234", "one two three four"),
        ("1,234", "one thousand two hundred thirty four"),
        ("-12", "minus twelve"),
        ("1.5%", "one point five percent"),
        ("(412) 555-0123", "four one two, five five five, zero one two three"),
        ("4125550123", "four one two, five five five, zero one two three"),
        ("2027-03-08", "march eighth, twenty twenty seven"),
        ("March 21st, 2005", "march twenty first, two thousand five"),
        ("14:05", "two oh five PM"),
        ("12:30 pm", "twelve thirty PM"),
        ("9:00", "nine o'clock"),
    ],
)
def test_a_figure_is_spoken_from_ready_pieces(figure, words):
    assert script.wording(figure) == words
    pieces = [text for text, _ in script.cut(f"It is {figure}.", KNOWN)]
    assert set(pieces) <= KNOWN
    assert " ".join(pieces).replace(".", "") == f"It is {words}".replace(",", "")


@pytest.mark.parametrize(
    ("grammar", "value"),
    [
        (Digits(), "0123456789"),
        (Letters(), "AIZ"),
        (Number(), "-1000017.25"),
        (Currency(), "90.01"),
        (Date(), "2031-12-30"),
        (Time(), "09:05"),
    ],
)
def test_no_read_back_waits_for_the_voice(grammar, value):
    assert {text for text, _ in script.cut(f"It is {grammar.read_back(value)}?", KNOWN)} <= KNOWN


def test_other_words_are_left_whole():
    pieces = script.cut("Dr. Who may be the first one at 3M. Call 12 now.", KNOWN)
    assert [text for text, _ in pieces] == ["Dr. Who may be the first one at 3M.", "Call", "twelve", "now."]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("0123456789$,.:-% ()+apmsth?²٣"))
def test_any_text_can_be_cut(text):
    assert all(script.wording(piece) for piece, _ in script.cut(text, KNOWN))


def test_prompts_are_found_in_the_source(tmp_path):
    source = tmp_path / "app.py"
    source.write_text(
        '"""Not spoken."""\n'
        'PASSWORD, GREETING = "hunter2", "Hello there. Press 1."\n'
        "async def main(call):\n"
        '    await call.say(["no full stop", f"You owe ${owed:.2f} as of {day}."])\n'
        '    raise ValueError("Not spoken either.")\n'
    )
    found = [piece for template in script.templates_in(source) for piece in script.fixed_pieces(template)]
    assert found == ["Hello there.", "Press 1.", "no full stop", "You owe", "as of"]
