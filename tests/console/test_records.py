"""What is stored and how it comes back, on SQLite and on PostgreSQL alike."""

import csv
import io
import secrets
import zipfile
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
import soundfile

from console.desk import Desk, answer
from cordboard.dialogs.trace import Note
from cordboard.engine.audio import silence
from cordboard.server.records import archive, recording
from cordboard.server.records.facts import Party, SipMessage
from serving import wait_for


@pytest.fixture(scope="module")
def url(new_database):
    return new_database()


@pytest.fixture(scope="module")
def desk(url):
    with Desk(url, audio=True) as desk:
        yield desk


@pytest.fixture
def dialog():
    """A name that keeps one test's calls apart from the others'."""
    return secrets.token_hex(4)


def tone(hz, ms):
    return (0.3 * np.sin(2 * np.pi * hz * np.arange(8 * ms) / 8000)).astype(np.float32)


def table(response):
    return list(csv.DictReader(io.StringIO(response.raise_for_status().text, newline="")))


def test_a_call_keeps_its_turns_notes_line_and_trace(desk):
    call_id = desk.start()
    desk.ask(call_id, "ZIP code?", answer("nomatch"))
    desk.ask(call_id, "Again?", answer(barged_in=True, at_ms=2000))
    desk.tell(
        "observe", call_id, Note("bill", {"sum": Decimal("1.50"), "on": date(2031, 5, 1), "x": float("nan")})
    )
    media = {"loss_percent": 1.5, "jitter_ms": 4.0, "received": 200}
    call = desk.end(call_id, media=media, sip=[SipMessage(0, False, "INVITE sip:a SIP/2.0\r\n")])

    assert (call["ended_by"], call["end_reason"], call["caller"]) == ("caller", "BYE", "5550100")
    assert (call["turn_count"], call["failed_turns"], call["loss_percent"]) == (2, 1, 1.5)
    assert call["media"] == media
    assert call["sip"] == [{"at_ms": 0, "sent": False, "text": "INVITE sip:a SIP/2.0\r\n"}]
    assert call["started_at"].endswith("Z")
    rejected, taken = call["turns"]
    assert (rejected["status"], rejected["value"]) == ("nomatch", None)
    assert [guess["value"] for guess in rejected["nbest"]] == ["15213", "15218"]
    assert (taken["value"], taken["barged_in"], taken["speech_start_ms"]) == ("15213", True, 3000)
    assert call["events"][-1]["detail"] == {
        "kind": "bill",
        "detail": {"sum": "1.50", "on": "2031-05-01", "x": None},
    }


@pytest.mark.parametrize(
    ("value", "text"), [(False, "false"), (7, "7"), ({"size": "big"}, '{"size": "big"}')]
)
def test_values_of_any_type_are_kept_as_text(desk, value, text):
    call_id = desk.start()
    desk.ask(call_id, "What?", answer(value=value))
    assert desk.end(call_id)["turns"][0]["value"] == text


def test_a_secret_turn_keeps_nothing_of_the_answer_and_cannot_be_heard(desk):
    call_id = desk.start()
    desk.ask(call_id, "PIN?", answer(value="97531", secret=True))
    call = desk.end(call_id)
    assert "97531" not in str(call)
    assert call["turns"][0]["status"] == "match"
    assert desk.http.get(f"/api/answers/{call['turns'][0]['id']}/audio").status_code == 404


def test_each_question_counts_how_it_fared(desk, dialog):
    for outcome, barged_in in [("match", True), ("nomatch", True), ("nomatch", False), ("noinput", False)]:
        call_id = desk.start(dialog)
        desk.ask(call_id, "ZIP code?", answer(outcome, barged_in=barged_in))
        desk.hang_up(call_id)
    for name, by in [("Ann Lee", Party.CALLER), ("1 5 2", Party.SERVER)]:
        call_id = desk.start(dialog)
        desk.ask(call_id, f"I heard {name}. Is that right?", answer())
        desk.ask(call_id, "ZIP code?")
        desk.end(call_id, by)

    counts = [[row[name] for name in list(row)[2:]] for row in desk.get("prompts", dialog=dialog)]
    assert counts == [["ZIP code?", 5, 2, 1, 2, 1], ["I heard […]. Is that right?", 2, 0, 0, 0, 0]]


def test_calls_are_filtered_and_paged(desk, dialog):
    ids = [desk.start(dialog, caller) for caller in ("+15550001", "100%_sure", "Ann", "+15550002")]
    desk.ask(ids[2], "ZIP code?", answer("noinput"))
    desk.end(ids[0])

    def found(**filters):
        return [ids.index(call["id"]) for call in desk.get("calls", dialog=dialog, **filters)]

    assert found(limit=3) == [3, 2, 1]
    assert found(before=ids[1]) == [0]
    assert found(search="555000") == [3, 0]
    assert found(search="%") == found(search="_") == found(search=ids[1][:8]) == [1]
    assert found(search="aNN") == found(troubled=True) == [2]
    assert found(search="' OR 1=1 --") == found(until="2001-01-01") == []
    assert found(since=desk.stored(ids[2])["started_at"]) == [3, 2]
    live = [call for call in desk.get("calls/live") if call["dialog"] == dialog]
    assert [(call["id"], call["prompt"]) for call in live] == [
        (ids[1], None),
        (ids[2], "ZIP code?"),
        (ids[3], None),
    ]


def test_a_callers_text_stays_text_in_the_database_and_in_csv(desk, dialog, monkeypatch):
    monkeypatch.setattr(archive, "PAGE_ROWS", 2)
    callers = ["=1+1", " @x", 'a,"b"\r\n;=c', "Zoë\0\udc80", "007"]
    for caller in callers:
        call_id = desk.start(dialog, caller)
        desk.ask(call_id, "What?", answer(value="-2+3"))
    desk.end(call_id)

    rows = table(desk.http.get("/api/export/calls.csv", params={"dialog": dialog}))
    assert [row["caller"] for row in rows[::-1]] == ["'=1+1", "' @x", callers[2], "Zoë��", "007"]
    turns = table(desk.http.get("/api/export/turns.csv", params={"dialog": dialog}))
    assert [(turn["call_id"], turn["value"]) for turn in turns] == [(row["id"], "'-2+3") for row in rows]


def test_a_recording_has_two_channels_and_keeps_time_over_a_gap(desk, monkeypatch):
    monkeypatch.setattr(recording, "WINDOW_MS", 700)
    call_id = desk.start()
    desk.record(call_id, tone(500, 1000), silence(1000))
    desk.record(call_id, silence(1000), tone(900, 1000), first_frame=100)
    desk.end(call_id)
    both, rate_hz = soundfile.read(io.BytesIO(desk.http.get(f"/api/calls/{call_id}/audio").content))
    assert rate_hz == 8000
    np.testing.assert_allclose(both[:, 0], np.r_[tone(500, 1000), silence(2000)], atol=0.01)
    np.testing.assert_allclose(both[:, 1], np.r_[silence(2000), tone(900, 1000)], atol=0.01)


def test_a_rejected_answer_is_heard_labelled_and_exported(desk, dialog):
    call_id = desk.start(dialog)
    desk.record(call_id, np.r_[silence(1000), tone(500, 600), silence(1400)], silence(3000))
    desk.ask(call_id, "ZIP code?", answer("nomatch"))
    desk.ask(call_id, "ZIP code?", answer("noinput"))
    desk.ask(call_id, "ZIP code?", answer(grammar="Choice(['../a'])"))
    rejected, silent, taken = desk.end(call_id)["turns"]
    which = {"prompt_id": rejected["prompt_id"]}
    assert [turn["id"] for turn in desk.get("answers", **which)] == [rejected["id"]]
    clip = desk.http.get(f"/api/answers/{rejected['id']}/audio").content
    expected = np.r_[silence(400), tone(500, 600), silence(300)]
    np.testing.assert_allclose(soundfile.read(io.BytesIO(clip))[0], expected, atol=0.01)

    def label(turn, said, expect):
        return desk.http.put(
            f"/api/answers/{turn['id']}/label", json={"said": said, "expect": expect}
        ).status_code

    assert [label(rejected, "minus five", "-5"), label(taken, "hello", ""), label(silent, "", "")] == [
        204,
        204,
        404,
    ]
    assert desk.get("answers", **which) == []
    bundle = zipfile.ZipFile(io.BytesIO(desk.http.get("/api/export/labels.zip", params=which).content))
    choice, digits = sorted(zipfile.Path(bundle).iterdir(), key=lambda folder: folder.name)
    (row,) = csv.DictReader((digits / "labels.csv").open())
    assert (row["said"], row["expect"], (digits / row["audio"]).read_bytes()) == ("minus five", "-5", clip)
    assert [row["expect"] for row in csv.DictReader((choice / "labels.csv").open())] == [""]

    for turn in (rejected, taken):
        desk.http.delete(f"/api/answers/{turn['id']}/label").raise_for_status()
    assert desk.get("answers", labelled=True, **which) == []
    assert [turn["id"] for turn in desk.get("answers", **which)] == [rejected["id"]]


def test_an_answer_is_exported_without_the_prompts_echo(desk):
    prompt = np.random.default_rng(0).normal(0, 0.1, 8 * 6000).astype(np.float32)
    echo, speech = 0.3 * np.roll(prompt, 800), np.r_[silence(5000), tone(500, 600), silence(400)]
    echo[:800] = 0
    call_id = desk.start()
    desk.record(call_id, echo + speech, prompt)
    desk.ask(call_id, "ZIP code?", answer(barged_in=True, at_ms=4000))
    turn = desk.end(call_id)["turns"][0]
    clip, _ = soundfile.read(io.BytesIO(desk.http.get(f"/api/answers/{turn['id']}/audio").content))
    assert np.std(clip - speech[8 * 4600 : 8 * 5900]) < np.std(echo) / 4


def test_one_console_shows_and_ends_another_nodes_calls(desk, url):
    with Desk(url) as other:
        call_id, forgotten = other.start(), other.start()
        assert desk.stored(call_id)["node"] == other.get("status")["node"] != desk.get("status")["node"]
        assert desk.http.post(f"/api/calls/{call_id}/hangup").status_code == 202
        assert set(wait_for(lambda: other.board.hung_up)) == {call_id}
        other.end(call_id, Party.OPERATOR)
        assert desk.http.post(f"/api/calls/{call_id}/hangup").status_code == 404
    assert desk.stored(forgotten)["end_reason"] == "the server was lost"
