"""The API's own behaviour, and who may use it."""

import json
import logging
import re
import socket
import ssl
import subprocess

import httpx2
import pytest

from console.desk import Desk, answer
from cordboard.engine.errors import CordboardError
from cordboard.server.settings import load_settings
from cordboard.server.web.logs import JsonFormatter
from cordboard.server.web.site import STATIC
from needs import program

TOKEN = "correct-horse-battery"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with Desk(tmp_path_factory.mktemp("open") / "records.db") as desk:
        yield desk


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Desk(tmp_path_factory.mktemp("locked") / "records.db", http={"token": TOKEN}) as desk:
        yield desk


def guarded_operations(desk):
    paths = desk.http.get("/openapi.json").json()["paths"]
    operations = [(method, re.sub("{.*?}", "1", path)) for path in paths for method in paths[path]]
    return [*(operation for operation in operations if operation[1] != "/ready"), ("get", "/openapi.json")]


def test_ready_follows_the_server(desk):
    assert desk.http.get("/ready").status_code == desk.http.head("/ready").status_code == 200
    desk.board.ready = False
    try:
        assert desk.http.get("/ready").status_code == 503
        refusal = desk.http.post("/api/calls", json={"destination": "100", "dialog": "account"})
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "5")
    finally:
        desk.board.ready = True


@pytest.mark.parametrize(
    ("destination", "dialog", "status", "text"),
    [
        ("100", "account", 201, "new-call"),
        ("busy", "account", 200, "busy"),
        ("900", "account", 403, "allow-list"),
        ("100", "nonesuch", 404, "there are account"),
        ("", "account", 422, "body.destination"),
    ],
)
def test_originate(desk, destination, dialog, status, text):
    response = desk.http.post("/api/calls", json={"destination": destination, "dialog": dialog})
    assert (response.status_code, text in response.text) == (status, True)


@pytest.mark.parametrize(
    "path",
    [
        "calls?limit=0",
        "calls?search=%00",
        "calls?since=x",
        "calls/%00",
        f"answers/{2**63}/audio",
        "prompts?days=0",
    ],
)
def test_bad_parameters_are_named(desk, path):
    response = desk.http.get(f"/api/{path}")
    assert response.status_code == 422
    assert re.match(r"(query|path)\.\w+: ", response.json()["detail"])


def test_large_and_unmeasured_bodies_are_refused(desk):
    assert desk.http.post("/api/calls", content=b" " * 70_000).status_code == 413
    assert desk.http.post("/api/calls", content=iter([b"{}"])).status_code == 411


def test_live_events_and_metrics_follow_a_call(desk):
    with desk.http.stream("GET", "/api/events") as stream:
        lines = stream.iter_lines()
        assert next(lines) == ": listening"
        call_id = desk.start("metered", caller="x\n\ndata: forged")
        desk.ask(call_id, "ZIP code?", answer(barged_in=True))
        desk.hang_up(call_id, media={"loss_percent": 2.0})
        data = (json.loads(line.removeprefix("data: ")) for line in lines if line)
        events = [next(data) for _ in range(4)]
    assert [event["type"] for event in events] == ["started", "prompt", "turn", "ended"]
    assert {event["call_id"] for event in events} == {call_id}
    assert events[2]["value"] == "15213"
    metrics = desk.http.get("/metrics").text
    assert 'cordboard_turns_total{dialog="metered",status="match"} 1.0' in metrics
    assert 'cordboard_calls_total{dialog="metered",ended_by="caller",transport="sip"} 1.0' in metrics
    assert "cordboard_answer_delay_seconds_sum 0.3" in metrics
    assert "cordboard_packet_loss_ratio_sum 0.02" in metrics


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://elsewhere.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"host": "rebound.example", "origin": "http://rebound.example"},
        {"host": "localhost.rebound.example"},
        {"host": "rebound.example@localhost"},
        {"x-forwarded-for": "192.0.2.9"},
    ],
)
def test_another_sites_page_can_do_nothing(desk, headers):
    operations = guarded_operations(desk)
    assert len(operations) > 15
    assert {desk.http.request(*operation, headers=headers).status_code for operation in operations} == {403}


@pytest.mark.parametrize("host", ["localhost:8080", "127.0.0.1", "[::1]:8080"])
def test_our_own_page_can(desk, host):
    assert desk.http.get("/api/status", headers={"host": host, "origin": f"http://{host}"}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"authorization": "Bearer wrong"},
        {"authorization": b"Bearer \xe9"},
        {"cookie": "cordboard_session="},
    ],
)
def test_without_the_token_only_ready_and_the_empty_pages_answer(desk, locked, headers):
    answers = {
        locked.http.request(*operation, headers=headers).status_code for operation in guarded_operations(desk)
    }
    assert answers == {401}
    assert locked.http.post("/api/session", headers=headers).status_code == 401
    assert [locked.http.get(path).status_code for path in ("/ready", "/", "/static/main.js")] == [200] * 3


def test_the_token_or_its_cookie_lets_one_in_under_any_name(locked):
    bearer = {"authorization": f"Bearer {TOKEN}"}
    assert locked.http.get("/metrics", headers=bearer | {"host": "ivr.example"}).status_code == 200
    with httpx2.Client(base_url=locked.console.url, trust_env=False) as browser:
        cookie = browser.post("/api/session", headers=bearer).headers["set-cookie"]
        assert TOKEN not in cookie and "HttpOnly" in cookie and "SameSite=strict" in cookie
        assert browser.get("/api/calls").status_code == 200
        assert browser.get("/api/calls", headers={"sec-fetch-site": "same-site"}).status_code == 403
        browser.delete("/api/session")
        assert browser.get("/api/calls").status_code == 401


def test_settings_off_loopback_need_a_good_token(monkeypatch):
    with pytest.raises(CordboardError, match="needs a token: set CORDBOARD_HTTP_TOKEN"):
        load_settings(None, http={"host": "0.0.0.0"})
    monkeypatch.setenv("CORDBOARD_HTTP_TOKEN", "short")
    with pytest.raises(CordboardError, match="16 or more"):
        load_settings(None, http={"host": "0.0.0.0"})
    monkeypatch.setenv("CORDBOARD_HTTP_TOKEN", TOKEN)
    assert TOKEN not in repr(load_settings(None, http={"host": "0.0.0.0"}))


def test_a_port_in_use_is_one_line(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(CordboardError, match=r"already in use$"),
    ):
        Desk(tmp_path / "records.db", http={"port": taken.getsockname()[1]}).__enter__()


def test_https(tmp_path):
    files = {"certificate": tmp_path / "certificate.pem", "key": tmp_path / "key.pem"}
    request = "req -x509 -nodes -newkey ed25519 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-out", files["certificate"], "-keyout", files["key"]]
    subprocess.run(command, check=True, capture_output=True)
    with Desk(tmp_path / "records.db", http=files) as desk:
        trust = ssl.create_default_context(cafile=files["certificate"])
        assert desk.console.url.startswith("https:")
        assert (
            httpx2.get(f"{desk.console.url}/ready", verify=trust, trust_env=False, timeout=60).status_code
            == 200
        )
    with pytest.raises(CordboardError, match="cannot serve HTTPS"):
        Desk(tmp_path / "records.db", http={"certificate": files["key"]}).__enter__()


def test_pages_load_nothing_from_elsewhere(desk):
    assert "default-src 'self'" in desk.http.get("/").headers["content-security-policy"]
    for file in STATIC.iterdir():
        assert not re.search(r"https?://(?!www\.w3\.org/2000/svg)|innerHTML", file.read_text()), file.name


def test_a_json_log_entry_is_one_line():
    record = logging.makeLogRecord({"msg": "from %s", "args": ('a\n"b"',), "levelname": "INFO", "call": "c1"})
    line = JsonFormatter().format(record)
    assert "\n" not in line
    assert json.loads(line).items() >= {"level": "info", "message": 'from a\n"b"', "call": "c1"}.items()
