"""The ready-made services, called by real programs."""

import json
from urllib.request import urlopen

import numpy as np
import pytest

from cordboard.engine.audio import FRAME_SAMPLES, frames, read_audio
from cordboard.engine.grammar.choice import Choice
from cordboard.engine.offline import recognize
from needs import shared
from serving import serving
from sip.peers import baresip, sipp

BALANCES = {
    "2683027": ("738.25", "seven hundred thirty eight dollars and twenty five cents"),
    "4222089": ("738.49", "seven hundred thirty eight dollars and forty nine cents"),
    "4411724": ("238.25", "two hundred thirty eight dollars and twenty five cents"),
    "2684678": ("764.25", "seven hundred sixty four dollars and twenty five cents"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("services")
    rows = [f"{number},15217,{amount}," for number, (amount, _) in BALANCES.items()]
    (folder / "accounts.csv").write_text("\n".join(["number,zip,balance,address", *rows]))
    with serving(folder, settings='services.accounts = "accounts.csv"') as server:
        yield server


def speech(name):
    return read_audio(shared(f"speech/{name}.wav"))


def questions(events):
    for line in events:
        event = json.loads(line[5:]) if line.startswith(b"data:") else {}
        if event.get("type") == "ended":
            return
        if event.get("type") == "prompt" and event["listening"]:
            yield event["text"]


def last_seconds_of_sound(audio, seconds):
    end = np.flatnonzero(np.abs(frames(audio)).max(axis=1) > 0.01)[-1]
    return audio[max(0, end - round(50 * seconds)) * FRAME_SAMPLES :]


def test_baresip_speaks_an_account_and_its_zip_code_and_hears_the_balance(server, tmp_path):
    answers = {
        "What is your account number?": "digit-strings/audio/0028",
        "And your five-digit ZIP code?": "digit-strings/audio/0002",
    }
    with baresip(tmp_path) as phone, urlopen(f"{server.url}/api/events", timeout=120) as events:
        phone.command("dial", f"sip:account@127.0.0.1:{server.sip_port}")
        for prompt in questions(events):  # The events say only when to speak; each answer is given once.
            phone.say(speech("yes-no/audio/0000" if prompt.startswith("I heard") else answers.pop(prompt)))
        phone.event("CALL_CLOSED")
    assert not answers
    balances = Choice({number: f"your balance is {words}" for number, (_, words) in BALANCES.items()})
    assert recognize(last_seconds_of_sound(phone.heard(), 7), balances).value == "2683027"
    server.wait_for_log("ended by the dialog")


@pytest.mark.parametrize("transport", ["u1", "t1"])
def test_sipp_completes_50_calls(server, tmp_path, transport):
    target = f"127.0.0.1:{server.sip_port}"
    with sipp(
        tmp_path, "uac", target, "-s", "menu", "-t", transport, "-m", 50, "-r", 20, "-d", 500
    ) as counts:
        assert counts() == (50, 0)
    assert "ERROR" not in server.log()
