import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest

from cordboard.engine import adaptation, line
from cordboard.engine.audio import read_audio, silence, write_audio
from cordboard.server.cli import main
from talking import cases, synthetic


@pytest.fixture
def cordboard(capsys, tmp_path, monkeypatch):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    yield run
    adaptation.use(None)


@pytest.fixture
def words(tmp_path):
    for word in ("yes", "no", "banana"):
        write_audio(tmp_path / f"{word}.wav", synthetic(word, "rms"))
    write_audio(tmp_path / "quiet.wav", silence(500))


def test_recognize_prints_a_line_for_each_file_in_order(cordboard, words):
    files = ["no.wav", "banana.wav", "quiet.wav", "yes.wav"]
    _, out, _ = cordboard("recognize", "--grammar", "builtin:boolean", "--json", *files)
    rows = [json.loads(line) for line in out.splitlines()]
    assert [(row["file"], row["status"], row["value"], row["text"]) for row in rows] == [
        ("no.wav", "match", False, "no"),
        ("banana.wav", "nomatch", None, ""),
        ("quiet.wav", "noinput", None, ""),
        ("yes.wav", "match", True, "yes"),
    ]
    assert rows[0]["nbest"][0]["words"] == [
        {"text": "no", "confidence": pytest.approx(rows[0]["confidence"])}
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["builtin:boolean", "gone.wav"], "gone.wav: No such file"),
        (["builtin:boolean", "notes.wav"], "notes.wav as audio"),
        (["builtin:boolean", "."], "Is a directory"),
        (["gone.txt", "notes.wav"], "gone.txt"),
        (
            ["builtin:boolean", "--adaptation", "notes.wav", "a.wav"],
            "not a file that `cordboard adapt` wrote",
        ),
        (["builtin:boolean", "--adaptation", "old.npz", "a.wav"], "another release's model"),
    ],
)
def test_bad_input_gives_one_line(cordboard, tmp_path, arguments, cause):
    (tmp_path / "notes.wav").write_text("This is not sound.")
    np.savez(tmp_path / "old.npz", format=1, model="other", weights=np.zeros((385, 79)))
    status, out, error = cordboard("recognize", "--grammar", *arguments)
    assert (status, out, error.count("\n")) == (1, "", 1)
    assert cause in error


def test_one_bad_file_does_not_lose_the_others(cordboard, words):
    status, out, error = cordboard("recognize", "--grammar", "builtin:boolean", "gone.wav", "yes.wav")
    assert (status, "gone.wav" in error, out.startswith("yes.wav: true")) == (1, True, True)


def test_evaluate_counts_each_kind_of_error(cordboard, words, tmp_path):
    rows = [
        "yes.wav;yes;TRUE",
        "no.wav;;no",
        "no.wav;yes;true",
        "yes.wav;;",
        "banana.wav;banana;",
        "quiet.wav;no;false",
    ]
    (tmp_path / "labels.csv").write_text("\r\n".join(["Audio;Said;Expect", *rows]), "utf-8-sig")
    _, out, _ = cordboard("evaluate", "--grammar", "builtin:boolean", ".", "--json", "--plot", "plot.svg")
    report = json.loads(out)
    counts = [report[name] for name in ("answers", "non_answers", "rejected", "misheard", "false_accepts")]
    assert counts == [4, 2, 1, 1, 1]
    assert {"said": "yes", "heard": "no", "count": 1} in report["confusions"]
    assert len(ElementTree.parse(tmp_path / "plot.svg").find("{*}polyline").get("points").split()) == 99


def test_evaluate_names_the_line_of_a_bad_label(cordboard, words, tmp_path):
    (tmp_path / "labels.csv").write_text("audio,said,expect\nyes.wav,one,1\nyes.wav,zero one two,12\n")
    status, _, error = cordboard("evaluate", "--grammar", "builtin:digits", "labels.csv")
    assert status == 1
    assert "line 3: 12 has lost its leading zeros" in error


def label(folder, rows):
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("audio", "said", "expect"), *rows])


def test_adapt_keeps_what_wins_on_a_mismatched_channel(cordboard, tmp_path):
    rows = []
    for number, case in enumerate(case for case in cases("digit") if case["expect"]):
        narrow = line.band_pass(read_audio(case["audio"]), 700, 1800)
        write_audio(tmp_path / f"{number}.wav", line.through_codec(line.at_level(narrow, -22), "gsm"))
        rows.append((f"{number}.wav", case["said"], case["expect"]))
    label(tmp_path, rows[:200])
    grammar = ("--grammar", "builtin:digits?length=1")
    assert "Wrote adaptation.npz" in cordboard("adapt", *grammar, ".")[1]

    def errors(*options):
        report = json.loads(cordboard("evaluate", *grammar, "--json", *options, ".")[1])
        return report["rejected"] + report["misheard"]

    label(tmp_path, rows[200:])
    assert errors() > errors("--adaptation", "adaptation.npz")


def test_adapt_writes_nothing_where_it_does_not_win(cordboard, words, tmp_path):
    label(tmp_path, [("yes.wav", "yes", "true"), ("no.wav", "no", "false")] * 15)
    assert "nothing was written" in cordboard("adapt", "--grammar", "builtin:boolean", ".")[1]
    assert not (tmp_path / "adaptation.npz").exists()
