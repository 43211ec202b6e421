"""`cordboard serve` as its operator meets it: start, log, limits, faults and stop."""

import json
import re
import signal
import socket
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import psutil
import pytest

from dialler import Dialler, header
from serving import Server, serving, wait_for

APP = Path(__file__).with_name("app.py")


def readiness(server):
    try:
        with urllib.request.urlopen(f"{server.url}/ready", timeout=60) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = "[media]\ncalls_per_worker = 2\n[records]\naudio = true"
    with serving(tmp_path_factory.mktemp("serve"), APP, settings, ["--log-level", "debug"]) as server:
        yield server


@pytest.fixture
def dialler(server):
    with Dialler(server.sip_port) as dialler:
        yield dialler
    wait_for(lambda: server.log().count(" sip call from ") == server.log().count(" ended by "), server.log)


def test_it_says_what_to_dial_and_is_ready(server):
    assert re.search(rf"sip:code@127.0.0.1:{server.sip_port} +Give four digits.\n", server.log())
    assert readiness(server) == 200


def test_a_call_logs_a_line_for_its_turn_and_ends_after_its_last_words(server, dialler):
    call = dialler.answered("code")
    dialler.finish(call)
    name = server.wait_for_log(r"INFO (\w{8}) 'Your code\?' -> '1234' \(keypad")[1]
    server.wait_for_log(rf"{name} ended by the dialog: .*\(0.0% loss")
    assert f"{name} sip call from '5550100', dialog code" in server.log()
    assert np.abs(call.audio[-8000:]).max() > 0.02
    assert not call.audio[-320:].any()


def test_a_pin_is_nowhere_with_logging_at_debug(server, dialler):
    dialler.finish(dialler.answered("pin"), "8675309")
    name = server.wait_for_log(r"(\w{8}) 'Your code\?' -> a secret \(keypad")[1]
    server.wait_for_log(f"{name} ended by")
    wait_for(lambda: any(name.encode() in file.read_bytes() for file in server.folder.glob("*records.db*")))
    assert not [
        file for file in server.folder.rglob("*") if file.is_file() and b"8675309" in file.read_bytes()
    ]


def test_calls_beyond_the_limit_get_503_and_live_ones_go_on(server, dialler):
    live = [dialler.answered("code"), dialler.answered("code")]
    extra = [dialler.dial("code") for _ in range(20)]
    dialler.run_until(lambda: all(call.status for call in extra))
    assert {(call.status, header(call.response, "retry-after")) for call in extra} == {(503, "5")}
    assert readiness(server) == 503
    for call in live:
        dialler.finish(call)
        assert call.unbroken
    wait_for(lambda: readiness(server) == 200)


def test_a_dialog_that_blocks_does_not_stop_the_audio(dialler):
    call = dialler.dial("stuck")
    dialler.run_until(lambda: call.ended)
    assert len(call.received) >= 100
    assert call.unbroken


def test_a_dead_worker_hangs_up_its_calls_and_is_replaced(server, dialler):
    call = dialler.answered("code")
    server.workers()[0].kill()
    dialler.run_until(lambda: call.got_bye)
    server.wait_for_log("ended by the server: the media worker died")
    wait_for(lambda: readiness(server) == 200)
    dialler.finish(dialler.answered("code"))


def test_sigterm_lets_live_calls_finish_and_refuses_new_ones(tmp_path):
    arguments = ["--workers", "2", "--log-format", "json"]
    with serving(tmp_path, APP, arguments=arguments) as server, Dialler(server.sip_port) as dialler:
        call, processes = dialler.answered("code"), server.processes()
        assert len(server.workers()) == 2
        for process in processes:  # As systemd does.
            process.terminate()
        server.wait_for_log("waiting for 1 to end")
        late = dialler.dial("code")
        dialler.run_until(lambda: late.status)
        assert (late.status, readiness(server)) == (503, 503)
        dialler.finish(call)
        assert server.process.wait(60) == 0
        assert psutil.wait_procs(processes, 60)[1] == []
    lines = [json.loads(line) for line in server.log().splitlines() if line.startswith("{")]
    assert any("'1234'" in line["message"] and line["call"] for line in lines)


@pytest.mark.parametrize(
    ("number", "settings"), [(signal.SIGINT, ""), (signal.SIGTERM, "media.drain_s = 0.2")]
)
def test_ctrl_c_and_the_end_of_draining_hang_up_in_good_order(tmp_path, number, settings):
    with serving(tmp_path, APP, settings) as server, Dialler(server.sip_port) as dialler:
        call = dialler.answered("code")
        server.process.send_signal(number)
        dialler.run_until(lambda: call.got_bye)
        assert server.process.wait(60) == 0
    assert "ended by the server: the server stopped" in server.log()
    assert "Traceback" not in server.log()


def complaint(folder, **options):
    server = Server(folder, **{"app": APP} | options)
    try:
        assert server.process.wait(600) == 1
    finally:
        server.process.kill()
    (line,) = [line for line in server.log().splitlines() if " INFO " not in line]
    return line


@pytest.mark.parametrize(
    ("option", "kind"), [("--sip-port", socket.SOCK_DGRAM), ("--http-port", socket.SOCK_STREAM)]
)
def test_a_port_in_use_gets_one_line(tmp_path, option, kind):
    with socket.socket(type=kind) as taken:
        taken.bind(("127.0.0.1", 0))
        port = str(taken.getsockname()[1])
        assert re.match(f"cordboard: .*{port}.*in use", complaint(tmp_path, arguments=[option, port]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"app": "import cordboard\ndef broken(:\n"}, "app.py, line 2: SyntaxError"),
        ({"app": None, "arguments": ["missing.py"]}, "cannot read missing.py: No such file"),
        ({"arguments": ["--workers", "0"]}, "media.workers: "),
        ({"settings": "voice = 'no/such/folder'"}, "cannot load the voice no/such/folder"),
        ({"settings": "voice = 'torn.onnx'"}, "cannot load the voice .*torn.onnx"),
    ],
)
def test_what_cannot_be_loaded_gets_one_line(tmp_path, options, cause):
    (tmp_path / "torn.onnx").write_text("not a model")
    (tmp_path / "torn.onnx.json").write_text("{}")
    assert re.match(f"cordboard: .*{cause}", complaint(tmp_path, **options))
