"""Whole calls to the real server, from Chromium and by SIP, with debug logging and recording on."""

import base64
import contextlib
import io
import json
import re
import signal
import socket
import sqlite3
import subprocess
import time

import httpx2
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from console.browser import INSECURE_HOST, running_chromium
from console.desk import Desk
from cordboard.engine.audio import read_audio, silence
from cordboard.engine.tones import key_tone
from dialler import Dialler
from needs import program, shared
from serving import COMMAND, serving, wait_for

APP = """
import os, signal, time
from cordboard.dialogs import Digits, dialog
from cordboard.dialogs.services import load_services
from cordboard.engine.tones import key_tone

services = load_services({"accounts": "accounts.csv"})
account = services["account"]

@dialog("pin")
async def pin(call):
    await call.say("Welcome to the bank.")
    number = await call.ask("Your PIN?", Digits(7), secret=True)
    await call.say(f"That was {number}.")
    call.note("verified", right=int(number) % 9973 == 3658, pin=number)

@dialog("key")
async def key(call):
    pressed = await call.ask("Press a key.", Digits(1))
    await call.say("Thank you.")

@dialog("relay")
async def relay(call):
    other = await call.dial("desk")
    call.note("asked", answer=await other.ask("Press a key.", Digits(1)))
    await call.transfer("desk")

@dialog("blocker")
async def blocker(call):
    await call.ask("Press a key.", Digits(1))
    open("blocking", "w").close()
    while not os.path.exists("unblock"):
        time.sleep(0.05)

@dialog("desk")
async def desk(call):
    await call.say(key_tone("5", 200))
    await call.pause(1)

@dialog("fatal")
async def fatal(call):
    await call.ask("Press a key.", Digits(1))
    os.kill(os.getpid(), signal.SIGKILL)
"""
ACCOUNT, ZIP_CODE, PIN = "2684678", "15217", "4411724"


def spoken(digits):
    folder = shared("speech/digit-strings")
    cases = map(json.loads, (folder / "cases.jsonl").read_text().splitlines())
    return read_audio(folder / next(case["audio"] for case in cases if case["expect"] == digits))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def bank(folder):
    (folder / "accounts.csv").write_text(f"number,zip,balance\n{ACCOUNT},{ZIP_CODE},88.20\n")
    port = free_port()  # The server is also the desk that it calls.
    settings = f'records.audio = true\ndestinations.desk = "sip:desk@127.0.0.1:{port}"'
    with (
        serving(folder, APP, settings, ["--log-level", "debug", "--sip-port", port]) as server,
        httpx2.Client(base_url=f"{server.url}/api", timeout=60, trust_env=False) as server.api,
    ):
        yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with bank(tmp_path_factory.mktemp("server")) as server:
        yield server
    assert "Traceback" not in server.log()


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with running_chromium(tmp_path_factory.mktemp("chromium")) as chromium:
        yield chromium


@pytest.fixture
def dialler(server):
    with Dialler(server.sip_port) as dialler:
        yield dialler


def record(server, call_id):
    def ended():
        call = server.api.get(f"calls/{call_id}").json()
        return call.get("ended_at") and call

    return wait_for(ended)


def record_from(server, caller):
    return record(
        server, wait_for(lambda: server.api.get("calls", params={"search": caller}).json())[0]["id"]
    )


def recording(server, call):
    """Return the caller's channel and ours."""
    return soundfile.read(io.BytesIO(server.api.get(f"calls/{call['id']}/audio").content))[0].T


def dial(page, service):
    """Call by keyboard alone, and return the call's id."""
    page.get_by_role("radio", name=service, exact=True).press("Space")
    page.get_by_role("button", name="Call", exact=True).press("Enter")
    expect(page.get_by_role("status")).to_have_text(f"Connected to {service}")
    link = page.get_by_role("link", name="Open this call's record")
    return link.get_attribute("href").rpartition("/")[2]


def replay(server, *arguments):
    command = [COMMAND, "replay", *arguments, "--settings", "cordboard.toml"]
    done = subprocess.run(command, cwd=server.folder, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def account_call(server, chromium):
    """A call from the browser phone, by a recorded voice; a doubtful answer is confirmed by key."""
    server.api.post("webrtc/configuration")
    chromium.will_say(np.r_[silence(4000), spoken(ACCOUNT), silence(5000), spoken(ZIP_CODE), silence(5000)])
    with chromium.page(server.url) as page:
        call_id = dial(page, "account")
        page.locator(".meter i[style]:not([style*=' 0'])").wait_for()
        confirmed = 0
        while "Call ended" not in page.get_by_role("status").inner_text():
            if page.get_by_text("Is that right?").count() > confirmed:
                page.keyboard.press("1")
                confirmed += 1
            time.sleep(0.1)
        expect(page.get_by_text("The dialog finished")).to_be_visible()
        return record(server, call_id) | {
            "shown": page.get_by_role("region", name="Conversation").inner_text()
        }


def test_a_browser_call_gets_its_balance(server, account_call):
    assert re.search(rf"(?s){ACCOUNT}.*% sure.*{ZIP_CODE}.*Your balance is \$88\.20", account_call["shown"])
    assert (account_call["transport"], account_call["ended_by"]) == ("webrtc", "dialog")
    assert account_call["media"]["received"] > 500
    assert all(np.abs(channel).max() > 0.05 for channel in recording(server, account_call))


def test_the_console_finds_that_call_and_plays_and_labels_it(server, chromium, account_call):
    with chromium.page(server.url) as page:
        page.get_by_role("link", name="Calls").click()
        page.get_by_role("combobox", name="Dialog").select_option("account")
        page.wait_for_url(re.compile("dialog=account"))
        page.get_by_role("link", name="browser").first.click()
        expect(page.get_by_text(account_call["id"])).to_be_visible()
        expect(page.get_by_text("Your balance is $88.20.")).to_be_visible()
        page.get_by_role("button", name="Play", exact=True).click()
        expect(page.locator(".waveform .timer")).not_to_contain_text("0:00 /")
        answer = page.locator(".answer").filter(has_text=ZIP_CODE).last
        answer.get_by_text("Label", exact=True).click()
        answer.get_by_role("button", name="Save").click()
        expect(answer.get_by_text("Saved")).to_be_visible()
        page.get_by_role("link", name="Prompts").click()
        expect(page.get_by_role("row").filter(has_text="What is your account number?").first).to_be_visible()
        page.get_by_role("link", name="Answers", exact=True).click()
        page.get_by_role("combobox", name="Kind").select_option("Labelled")
        expect(page.get_by_label("Right value").first).to_have_value(ZIP_CODE)


def test_replay_finds_nothing_new_and_then_what_has_changed(server, account_call):
    status, output = replay(server, account_call["id"][:8], "app.py")
    assert (status, output.splitlines()[-1]) == (0, "Nothing differs."), output
    assert f"> {ACCOUNT}" in output

    (server.folder / "moved.csv").write_text(f"number,zip,balance\n{ACCOUNT},90210,88.20\n")
    (server.folder / "moved.py").write_text(APP.replace("accounts.csv", "moved.csv"))
    try:
        status, output = replay(server, account_call["id"], "moved.py")
    finally:
        (server.folder / "moved.csv").unlink()
    assert status == 3, output
    assert "- Your balance is $88.20." in output
    assert "+ That ZIP code doesn't match the account." in output
    with contextlib.closing(sqlite3.connect(server.folder / "cordboard-services.db")) as services:
        assert services.execute("SELECT count(*) FROM service_failures").fetchone() == (0,)
    assert replay(server, "f" * 20, "app.py") == (
        1,
        f"cordboard: there is no call '{'f' * 20}' in the records\n",
    )


def press_by_info(dialler, call, keys):
    for number, key in enumerate(keys, 10):
        request = call._request("INFO", number, f"info{number}", f"Signal={key}\r\nDuration=100\r\n")
        dialler.send(request.replace("application/sdp", "application/dtmf-relay"))
        for _ in range(10):
            dialler.tick()


def test_a_pin_is_found_nowhere(server, chromium, dialler):
    events = (server.folder / "events.txt").open("w")
    watcher = subprocess.Popen(
        [program("curl"), "-sN", "--noproxy", "*", f"{server.url}/api/events"], stdout=events
    )
    tones = np.concatenate([np.r_[key_tone(key, 100), silence(100)] for key in PIN])
    ways = {
        "by-voice": lambda call: call.say(np.r_[silence(3500), spoken(PIN)]),
        "by-event": lambda call: (call.say(silence(3500)), call.press(PIN)),
        "by-tone": lambda call: call.say(np.r_[silence(3500), tones]),
        "tone-ahead": lambda call: call.say(np.r_[silence(200), tones]),
        "by-info": lambda call: press_by_info(dialler, call, PIN),
    }

    def turn_count(caller):
        return sum(call["turn_count"] for call in server.api.get("calls", params={"search": caller}).json())

    try:
        calls = {way: dialler.dial("pin", way) for way in ways}
        dialler.run_until(lambda: all(call.target for call in calls.values()))
        for way, enter in ways.items():
            enter(calls[way])

        dialler.run_until(lambda: not calls["by-voice"].outbox and turn_count("by-voice"))
        calls["by-voice"].press("1")  # In case it is asked to confirm.
        dialler.run_until(lambda: all(call.ended for call in calls.values()))
        records = [record_from(server, way) for way in ways]
        chromium.will_say(silence(1000))
        with chromium.page(server.url) as page:
            call_id = dial(page, "pin")
            expect(page.get_by_text("Your PIN?")).to_be_visible()
            page.keyboard.type(PIN, delay=150)
            records.append(record(server, call_id))
            shown = page.content()
    finally:
        watcher.terminate()
        watcher.wait()
        events.close()

    for call in records:
        assert call["events"][-1]["detail"]["detail"]["right"] is True, call
        heard, played = recording(server, call)
        assert np.abs(played).max() > 0.05, "the greeting is recorded"
        assert np.abs(heard).max() < 0.003, call["caller"]
        assert np.abs(played[8 * call["turns"][0]["ended_ms"] :]).max() < 0.003, "the PIN is read back"
    texts = [shown, json.dumps(records), httpx2.get(f"{server.url}/metrics", trust_env=False).text]
    texts += [server.api.get(f"export/{name}.csv").text for name in ("calls", "turns")]
    texts += [file.read_bytes().decode("latin-1") for file in server.folder.iterdir() if file.is_file()]
    assert '"secret": true' in (server.folder / "events.txt").read_text()
    assert "INFO sip:" in texts[1]
    forms = [
        r"\W{0,3}".join(PIN),
        "four four one one",
        r"Signal=\d",
        base64.b64encode(PIN.encode()).decode()[:8],
    ]
    assert not [found for text in texts for found in re.findall("|".join(forms), text)]

    status, output = replay(server, records[1]["id"], "app.py")
    assert (status, "give its keys with --secret" in output) == (3, True), output
    status, output = replay(server, records[1]["id"], "app.py", "--secret", PIN)
    assert (status, PIN in output) == (0, False), output


def test_a_blocked_dialog_does_not_stop_a_browser_calls_audio(server, chromium, dialler):
    chromium.will_say(silence(1000))
    with chromium.page(server.url) as page:
        page.evaluate(
            """() => { const Peer = RTCPeerConnection;
                RTCPeerConnection = function (given) { return (window.peer = new Peer(given)); }; }"""
        )
        call_id = dial(page, "key")
        blocker = dialler.dial("blocker")
        dialler.run_until(lambda: blocker.received)
        blocker.press("1")
        dialler.run_until((server.folder / "blocking").exists)

        def heard(figure):
            reports = page.evaluate("async () => [...(await peer.getStats()).values()]")
            return sum(report[figure] for report in reports if report["type"] == "inbound-rtp")

        try:
            before = heard("packetsReceived")
            wait_for(lambda: heard("packetsReceived") > before + 50)
            assert heard("totalAudioEnergy") > 0
        finally:
            (server.folder / "unblock").touch()
        page.keyboard.press("Escape")
        assert record(server, call_id)["ended_by"] == "caller"


def test_a_browser_call_dials_and_transfers_by_sip_and_its_replay_calls_nobody(server, chromium):
    with chromium.page(server.url) as page:
        call = record(server, dial(page, "relay"))
    notes = {
        event["detail"]["kind"]: event["detail"]["detail"]
        for event in call["events"]
        if event["kind"] == "note"
    }
    assert (notes["asked"], notes["transfer"]["outcome"]) == ({"answer": "5"}, "answered")
    assert [record(server, child)["outbound"] for child in call["children"]] == [True, True]
    invitations = server.log().count("INVITE sip:desk")
    status, output = replay(server, call["id"], "app.py")
    assert (status, "Second leg" in output, "> 5" in output) == (0, True, True), output
    assert server.log().count("INVITE sip:desk") == invitations


def test_the_api_originates_a_call(server):
    placed = server.api.post("calls", json={"destination": "desk", "dialog": "key"})
    assert placed.status_code == 201
    assert record(server, placed.json()["id"])["turns"][0]["value"] == "5"
    assert server.api.post("calls", json={"destination": "900", "dialog": "key"}).status_code == 403


def test_a_refused_microphone_is_explained_and_the_keypad_still_works(server, chromium):
    with chromium.page(server.url, permissions=(), viewport={"width": 390, "height": 800}) as page:
        dial(page, "key")
        expect(page.get_by_role("alert")).to_contain_text("The microphone was refused")
        page.get_by_role("button", name="7").click()
        expect(page.locator(".answer").last).to_contain_text("7")
        expect(page.get_by_text("The dialog finished")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_an_operator_hangs_up_on_a_caller_whose_name_is_markup(server, chromium, dialler):
    call = dialler.dial("key", "%3Cimg%20src=x%3E")
    dialler.run_until(lambda: call.received)
    with chromium.page(f"{server.url}/#/live") as page:
        page.get_by_role("row").filter(has_text="<img src=x>").get_by_role("button", name="Hang up").click()
        dialler.run_until(lambda: call.got_bye)
        page.goto(f"{server.url}/#/calls/{record_from(server, '<img')['id']}")
        expect(page.get_by_role("heading", name="<img src=x>")).to_be_visible()
        expect(page.get_by_text("An operator hung up")).to_be_visible()
        expect(page.locator(".sip summary").first).to_contain_text("INVITE sip:key@")


def test_a_token_is_asked_for_and_an_insecure_origin_is_explained(chromium, tmp_path):
    token = "correct-horse-battery"
    with (
        Desk(tmp_path / "records.db", http={"token": token}) as desk,
        chromium.page(f"http://{INSECURE_HOST}:{desk.console.port}", permissions=()) as page,
    ):
        for typed, shown in [("wrong", "not this server's token"), (token, "HTTPS or localhost")]:
            page.get_by_label("Token").fill(typed)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text(shown)


def test_bad_offers_and_a_dead_gateway_leave_nothing_behind(server, chromium):
    for sdp in ["", "nonsense", "v=0\r\nm=audio x\r\n", "v=0\r\ns=-\r\nm=video 9 UDP/TLS/RTP/SAVPF 96\r\n"]:
        response = server.api.post("webrtc/calls", json={"dialog": "key", "sdp": sdp})
        assert response.status_code == 422 and "cannot answer this offer" in response.text, response.text
    with chromium.page(server.url) as page:
        call_id = dial(page, "key")
        next(child for child in server.processes() if "webrtc.gateway" in " ".join(child.cmdline())).kill()
        expect(page.get_by_text("the WebRTC gateway died")).to_be_visible()
        assert record(server, call_id)["ended_by"] == "server"
        dial(page, "key")
    wait_for(lambda: not server.api.get("status").json()["live_calls"])


def test_a_killed_server_keeps_the_turn_that_it_had_just_finished(tmp_path):
    with bank(tmp_path) as server, Dialler(server.sip_port) as dialler:
        call = dialler.dial("fatal")
        dialler.run_until(lambda: call.received)
        call.press("4")
        dialler.run_until(lambda: server.process.poll() == -signal.SIGKILL)
    with Desk(tmp_path / "cordboard-records.db") as desk:
        (call,) = wait_for(lambda: desk.get("calls"))
        call = desk.stored(call["id"], lambda call: call["ended_at"])
    assert (call["turns"][-1]["value"], call["end_reason"]) == ("4", "the server was lost")
