"""Places many short SIPp calls, and shows what they leave behind in the server.

python tests/bench/sip_churn.py --calls 10000 --rate 100
python tests/bench/sip_churn.py --calls 1000 --rate 50 --loss 10
"""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import psutil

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
MOST_WORKER_MB = 20  # For a higher peak of calls at once.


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


def cpu_s(process):
    return sum(process.cpu_times()[:2])


def census(server, processes, lossy):
    time.sleep(LINGER_S * (2 if lossy else 1))  # A call whose ACK and BYE were both lost times out twice.
    figures = {}
    for name, process in processes.items():
        figures[f"{name}_sockets"] = len(process.net_connections("all"))
        figures[f"{name}_mb"] = round(process.memory_info().rss / 2**20, 1)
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
        processes = {"control": psutil.Process(server.pid), "worker": server.workers()[0]}
        place(server, "ask", args.warm_up, args.rate, args.loss)
        before = census(server, processes, args.loss)
        began = {name: cpu_s(one) for name, one in processes.items()}
        good, failed = place(server, "ask", args.calls, args.rate, args.loss)
        cost = {
            name: round(1000 * (cpu_s(one) - began[name]) / args.calls, 2) for name, one in processes.items()
        }
        after = census(server, processes, args.loss)
        complaints = re.findall(r"(?:WARNING|ERROR) .*", server.log())
    print(f"{good} calls completed and {failed} failed; CPU ms a call: {cost}")
    for name in before:
        print(f"{name:16} {before[name]:>10} -> {after[name]}")
    print(*complaints[:5], sep="\n")
    leaked = any(after[name] > before[name] for name in MUST_NOT_GROW)
    grown = after["python_blocks"] - before["python_blocks"] > 3000 + MOST_BLOCKS_A_CALL * args.calls
    grown |= after["worker_mb"] > before["worker_mb"] + MOST_WORKER_MB
    return 1 if failed or leaked or grown else 0


if __name__ == "__main__":
    sys.exit(main())
