"""Two nodes with one PostgreSQL, behind Kamailio's dispatcher."""

import json
from pathlib import Path
from urllib.request import urlopen

from postgres import running_postgres
from serving import serving, wait_for
from sip.peers import free_port, kamailio, sipp

DISPATCHER = Path(__file__).with_name("dispatcher.cfg")
APP = """
from cordboard.dialogs import Call, dialog

@dialog("wait")
async def wait(call: Call) -> None:
    await call.pause(600)
"""


def test_one_node_is_killed_and_only_its_own_calls_are_lost(tmp_path):
    port = free_port()

    def calls(name, count, hold_ms):
        arguments = [
            "-s",
            "wait",
            "-m",
            count,
            "-l",
            count,
            "-r",
            20,
            "-d",
            hold_ms,
            "-max_non_invite_retrans",
            3,
        ]
        return sipp(
            tmp_path / name, "call", f"127.0.0.1:{port}", *arguments, "-default_behaviors", "all,-bye"
        )

    def started(node):
        return node.log().count("sip call from")

    def recorded():
        with urlopen(f"{survivor.url}/api/calls?limit=100") as response:
            return len(json.load(response))

    with running_postgres() as postgres:
        env = {"CORDBOARD_RECORDS_URL": postgres.new_database()}
        with (
            serving(tmp_path / "a", APP, env=env) as victim,
            serving(tmp_path / "b", APP, env=env) as survivor,
        ):
            nodes = tmp_path / "dispatcher.list"
            nodes.write_text("".join(f"1 sip:127.0.0.1:{node.sip_port}\n" for node in (victim, survivor)))
            script = f'#!define NODES "{nodes}"\n{DISPATCHER.read_text()}'
            with kamailio(tmp_path / "proxy", port, script), calls("old", 20, 10_000) as old:
                wait_for(lambda: started(victim) + started(survivor) == recorded() == 20, "both nodes' calls")
                lost = started(victim)
                victim.process.kill()
                with calls("new", 40, 200) as new:
                    assert new() == (40, 0)
                assert 0 < lost < 20 and old() == (20 - lost, lost)
            wait_for(lambda: survivor.log().count("ended by the caller: BYE") == 60 - lost, survivor.log)
            wait_for(lambda: recorded() == 60, "every call's record")
