"""Places many short SIPp calls, and shows what they leave behind in the server (Linux).

python tests/bench/sip_churn.py --calls 10000 --rate 100
python tests/bench/sip_churn.py --calls 1000 --rate 50 --loss 10
"""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from serving import serving
from sip.peers import sipp

APP = """
import asyncio, gc, sys
from cordboard.dialogs import Call, YesNo, dialog

@dialog("ask")
async def ask(call: Call) -> None:
    await call.listen("Shall I put you through?", YesNo())
    await call.pause(100)

@dialog("census")
async def census(call: Call) -> None:
    gc.collect()
    kinds = [type(thing).__name__ for thing in gc.get_objects()]
    call.note(
        "census",
        tasks=len(asyncio.all_tasks()),
        legs=kinds.count("SipLeg"),
        transactions=kinds.count("Served") + kinds.count("Outgoing"),
        python_blocks=sys.getallocatedblocks(),
    )
    await call.pause(100)
"""
LINGER_S = 36  # Transactions are remembered for 32 s, in case of duplicates.
MUST_NOT_GROW = ("tasks", "legs", "transactions", "control_sockets", "worker_sockets")
MOST_BLOCKS_A_CALL = 1  # A leaked leg is hundreds; caches that fill once are allowed a few thousand in all.


def place(server, dialog, calls, rate, loss=0):
    arguments = [
        f"127.0.0.1:{server.sip_port}",
        "-s",
        dialog,
        "-m",
        calls,
        "-r",
        rate,
        "-l",
        calls,
        "-d",
        500,
    ]
    with sipp(server.folder / "sipp", "call", *arguments, *(["-lost", loss] if loss else [])) as counts:
        return counts(calls / rate + 300)


def cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def census(server, pids):
    time.sleep(LINGER_S)
    figures = {}
    for name, pid in pids.items():
        files = [str(file.resolve()) for file in Path(f"/proc/{pid}/fd").iterdir()]
        figures[f"{name}_sockets"] = sum("socket:" in file for file in files)
        resident = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        figures[f"{name}_mb"] = round(int(resident[1]) / 1024, 1)
    place(server, "census", 1, 10)
    return figures | json.loads(re.findall(r" census (\{.*)", server.log())[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--rate", type=int, default=100, help="calls a second")
    parser.add_argument("--loss", type=int, default=0, help="percent of SIP messages, in each direction")
    parser.add_argument("--warm-up", type=int, default=1000, help="calls before the first count")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, serving(folder, APP) as server:
        pids = {"control": server.pid, "worker": server.workers()[0]}
        place(server, "ask", args.warm_up, args.rate, args.loss)
        before = census(server, pids)
        began = {name: cpu_s(pid) for name, pid in pids.items()}
        good, failed = place(server, "ask", args.calls, args.rate, args.loss)
        cost = {name: round(1000 * (cpu_s(pid) - began[name]) / args.calls, 2) for name, pid in pids.items()}
        after = census(server, pids)
        complaints = re.findall(r"(?:WARNING|ERROR) .*", server.log())
    print(f"{good} calls completed and {failed} failed; CPU ms a call: {cost}")
    for name in before:
        print(f"{name:16} {before[name]:>10} -> {after[name]}")
    print(*complaints[:5], sep="\n")
    leaked = any(after[name] > before[name] for name in MUST_NOT_GROW)
    grown = after["python_blocks"] - before["python_blocks"] > 3000 + MOST_BLOCKS_A_CALL * args.calls
    return 1 if failed or leaked or grown else 0


if __name__ == "__main__":
    sys.exit(main())
