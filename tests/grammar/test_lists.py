import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.alike import Alike, sound_alike
from cordboard.engine.grammar.choice import Choice
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.grammar.pronounced import Pronounced
from cordboard.engine.grammar.table import parse_number
from cordboard.engine.grammar.text import readings
from cordboard.engine.lexicon import parse_phones
from cordboard.server.cli import main

CLEAN = "name,extension\nJosé Núñez,0012\nAT&T,0300\n3M,0007\n"


@pytest.fixture
def load(tmp_path):
    def load(content, name="list.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_grammar(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("AT&T", "a. t. and t."),
        ("3M", "three m."),
        ("José Großmann", "jose grossmann"),
        ("Dr. O\u2019Neil", "doctor o'neil"),
        ("St. Mark's on Main St", "saint mark's on main street"),
        ("21st Century", "twenty first century"),
        ("$12.50", "twelve dollars and fifty cents"),
        ("Room 007", "room zero zero seven"),
        ("Class of 1999", "class of nineteen ninety nine"),
        ("2.5%", "two point five percent"),
        ("JOHN DOE III", "john doe the third"),
        ("John F. Kennedy", "john f. kennedy"),
        ("Coca-Cola", "coca cola"),
        ("NASA", "nasa"),
        ("IBM", "i. b. m."),
        ("A", "a."),
        ("make a call", "make a call"),
    ],
)
def test_the_likeliest_reading(text, said):
    assert " ".join(readings(text)[0]) == said


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text(max_size=30) | st.text("aAI1209$.,:' &st", max_size=30))
def test_any_text_gives_only_graph_words(text):
    for word in (word for words in readings(text) for word in words):
        assert word.islower() and word.isascii()
        assert word.replace("'", "").isalpha() or (len(word) == 2 and word[1] == ".")


def test_synonyms_weights_and_keys():
    grammar = Choice({1: ["sales", "buy something"], 2: "support"}, weights={1: 4}, keys={"9": 2})
    assert grammar.interpret(["buy", "something"]) == 1
    assert grammar.interpret(["buy"]) is None
    assert grammar.interpret_keys("9") == 2
    assert grammar.read_back(1) == "sales"
    weights = {arc.word: round(arc.weight, 2) for arc in grammar.voice_graph().arcs}
    assert weights == {"sales": 0, "buy": 0, "something": 0, "support": -1.39}
    assert pickle.loads(pickle.dumps(grammar)).identity == grammar.identity


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Choice("sales"), "not one string"),
        (lambda: Choice([]), "nothing to choose"),
        (lambda: Choice(["--"]), "no word to say"),
        (lambda: Choice([5]), "is not text"),
        (lambda: Choice({1: "Sales", 2: "sales"}), "means both 1 and 2"),
        (lambda: Choice({1: "José A. Ruiz-Paz", 2: "JOSE A RUIZ PAZ"}), "means both 1 and 2"),
        (lambda: Choice(["a"], keys={"1": "b"}), "not one of the choices"),
        (lambda: Choice(["a"], weights={"a": 0}), "above 0"),
        (lambda: Choice(map(str, range(200_001))), "at most 200,000"),
        (lambda: Pronounced(Choice(["a"]), {"a": "/XX/"}), "not an ARPAbet phone"),
        (lambda: Pronounced(Choice(["a"]), {"two words": "win"}), "for one word"),
    ],
)
def test_bad_choices_are_refused(make, cause):
    with pytest.raises(CordboardError, match=cause):
        make()


def test_a_repr_is_stable_and_names_no_phrase():
    assert repr(Pronounced(Choice(["Rover"]), {})) == repr(Pronounced(Choice(["Rover"]), {}))
    assert repr(Choice(["Rover"])) != repr(Choice(["Spot"]))
    assert "Rover" not in repr(Choice(["Rover"]))


def test_identity_is_the_same_in_another_process_and_follows_the_graph():
    code = "from cordboard.engine.grammar.choice import Choice; print(Choice(['tea', 'milk']).identity)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    plain = Choice(["tea", "milk"])
    assert printed.strip() == repr(plain.identity)
    others = [
        Choice(["tea milk"]),
        Choice(["tea", "milk"], weights={"tea": 2}),
        Pronounced(plain, {"tea": "tay"}),
    ]
    assert len({grammar.identity for grammar in [plain, *others]}) == 4


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("name", "Full Name"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("\n", ",\n,,\n\n"),
        "Staff, by name\n\n" + CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.partition("\n")[2],
        "Staff list,\n" + CLEAN.partition("\n")[2],
        'room,ext,name\n1,0012,"José\nNúñez"\n2,0300,AT&T\n3,0007,3M',
    ],
)
def test_tables_as_spreadsheets_save_them(load, content):
    assert load(content).phrases == {"José Núñez": "0012", "AT&T": "0300", "3M": "0007"}


def test_every_column(load):
    grammar = load(
        "phrase;value;synonyms;weight;key;pronunciation\n"
        "Houston Street;h;SoHo|downtown;2,5;1;Houston=/HH AW S T AH N/\n"
        "Nguyen;;;;;win\n"
    )
    assert [grammar.interpret([word]) for word in ("downtown", "nguyen")] == ["h", "Nguyen"]
    assert grammar.interpret_keys("1") == "h"
    assert grammar.voice_graph().pronunciations == {
        "houston": [parse_phones("HH AW S T AH N")],
        "nguyen": [parse_phones("W IH N")],
    }


def test_a_text_list_has_a_phrase_a_line(load):
    grammar = load("\ufeff# Departments\r\nSmith, John \r\n\r\nAT&T", "list.TXT")
    assert list(grammar.phrases) == ["Smith, John", "AT&T"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("who,where\nAnn,here\n", ": has no header row that names the column phrase"),
        ("name,ext\n", ": has no rows"),
        ("name,ext\nAnn,1\nSmith, John,2\n", ", line 3: has more than 2 cells"),
        ('name,ext\nAnn,1\n"Bob,2\nCy,3\n', ", line 3: a quotation mark is never closed"),
        ("name,ext\nAnn,1\n,2\n", ", line 3: the phrase is missing"),
        ("name,ext\nAnn,1\nAnn,2\n", ", line 3: 'Ann' means both"),
        ("name,weight\nAnn,n/a\n", ", line 2: 'n/a' is not a plain number"),
        ("name,weight\nAnn,1\nTotal,1\n", ", line 3: looks like a row of totals"),
        ("name\nAnn\nJosé\n".encode("cp1252"), ", line 3: is not UTF-8"),
    ],
)
def test_a_bad_table_gives_line_and_cause(load, content, message):
    with pytest.raises(CordboardError, match=f"list.csv{message}"):
        load(content)


def test_an_ambiguous_number_is_not_guessed():
    assert [parse_number(cell) for cell in ("2,5", "0,125", "1e3")] == [2.5, 0.125, 1000]
    with pytest.raises(ValueError, match="ambiguous"):
        parse_number("1,234")


def test_entries_that_sound_alike():
    grammar = Choice(
        {
            1: ["Sean Reed", "Shaun Reed"],
            2: "Shawn Reid",
            3: "fifteen",
            4: "fifty",
            5: "no",
            6: "go",
            7: "operator",
        }
    )
    assert sound_alike(grammar) == [
        Alike(0, "Sean Reed", "Shawn Reid"),
        Alike(1, "fifteen", "fifty"),
        Alike(1, "go", "no"),
    ]


def test_the_command_tries_text_and_keys(capsys):
    assert main(["grammar", "builtin:currency", "it was $12.50", "hello"]) == 1
    assert main(["grammar", "builtin:boolean", "2", "--keys"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        'it was $12.50 -> "12.50"  (heard: twelve dollars and fifty cents)',
        "hello -> no match",
        "2 -> false",
    ]


def test_the_command_describes_a_grammar(tmp_path, capsys):
    path = tmp_path / "order.jsgf"
    path.write_text("#JSGF V1.0;\ngrammar order;\npublic <order> = (fifteen | fifty) zorblatts;")
    assert main(["grammar", str(path)]) == main(["grammar", str(path), "fifty zorblatts", "--parse"]) == 0
    out = capsys.readouterr().out
    assert 'fifteen zorblatts -> "fifteen zorblatts"' in out
    assert "zorblatts (guessed): Z" in out
    assert '"fifteen" and "fifty" differ by one sound' in out
    assert '$order["fifty","zorblatts"]' in out
