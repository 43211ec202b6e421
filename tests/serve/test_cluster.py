"""Two nodes behind Kamailio with the files of docker/cluster, and their records in one PostgreSQL."""

import contextlib
import json
import socket
import subprocess
import urllib.request
from pathlib import Path

import psutil

from dialler import Dialler
from needs import program
from postgres import running_postgres
from serving import serving, wait_for

APP = Path(__file__).with_name("app.py")
CONFIGURATION = Path(__file__).parents[2] / "docker/cluster/kamailio.cfg"


@contextlib.contextmanager
def dispatching(folder, nodes):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "nodes.list").write_text("".join(f"1 sip:127.0.0.1:{node.sip_port} 8\n" for node in nodes))
    options = ["-f", CONFIGURATION, "-Y", folder]
    options += ["-A", f"LISTEN=udp:127.0.0.1:{port}", "-A", f'NODES="{folder}/nodes.list"']
    with subprocess.Popen([program("kamailio"), "-DD", "-E", *options], start_new_session=True) as proxy:
        try:
            yield port  # Callers repeat their INVITE until it listens.
        finally:
            proxy.terminate()


def calls_shown_by(node):
    with urllib.request.urlopen(f"{node.url}/api/calls", timeout=60) as response:
        return json.load(response)


def test_when_a_node_dies_new_calls_all_succeed_and_the_others_calls_are_untouched(tmp_path):
    with contextlib.ExitStack() as stack:
        env = {"CORDBOARD_RECORDS_URL": stack.enter_context(running_postgres()).new_database()}
        doomed, spared = (stack.enter_context(serving(tmp_path / name, APP, env=env)) for name in "ab")
        dialler = stack.enter_context(Dialler(stack.enter_context(dispatching(tmp_path, [doomed, spared]))))
        before = [dialler.answered("code") for _ in range(10)]
        untouched = [call for call in before if f":{spared.sip_port}" in call.response]
        assert 3 <= len(untouched) <= 7
        dialler.run_until(lambda: len({call["node"] for call in calls_shown_by(spared)}) == 2)

        left_behind = doomed.processes()
        doomed.process.kill()
        after = [dialler.dial("code") for _ in range(10)]
        dialler.run_until(lambda: all(call.status for call in after))
        assert {call.status for call in after} == {200}
        for call in untouched + after:
            call.press("1234")
        dialler.run_until(lambda: all(call.got_bye for call in untouched + after))
        assert all(call.unbroken for call in untouched)
        assert spared.log().count("-> '1234'") == len(untouched + after)
        wait_for(
            lambda: sum(c["ended_by"] == "dialog" for c in calls_shown_by(spared)) == len(untouched + after)
        )
        doomed.process.wait()
        wait_for(lambda: all(map(is_gone, left_behind)), "the dead node's other processes to end")


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
