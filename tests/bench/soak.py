"""A long run with abrupt hang-ups and garbage on loopback: python tests/bench/soak.py [--minutes 30]

It fails if memory grows, a port or a file stays open, or a call's record is missing or unfinished.
"""

import argparse
import contextlib
import random
import socket
import sqlite3
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

from crowd import APP, Crowd, load_cases

from serving import serving, wait_for

SETTINGS = "media.timeout_s = 5"
SAMPLE_S = 10
MOST_GROWTH_MB = 10  # From the run's second quarter to its last.
STARTS = (
    b"",
    b"\x80\x00",
    b"\x80\x65",
    b"\x81\xc8",
    b"INVITE sip:load@127.0.0.1 SIP/2.0\r\n",
    b"SIP/2.0 200 ",
)


def disturb(crowd, stranger, rng):
    """On each tick: garbage to the SIP port and to one call; a third of calls are cut short."""
    stranger.sendto(
        rng.choice(STARTS) + rng.randbytes(rng.randrange(600)), ("127.0.0.1", crowd.dialler.server_port)
    )
    calls = [caller.call for caller in crowd.callers if caller.call.target]
    if calls:
        call = rng.choice(calls)
        port = call.target[1] + rng.randrange(2)
        sender = call.socket if rng.random() < 0.05 else stranger
        sender.sendto(rng.choice(STARTS) + rng.randbytes(rng.randrange(300)), ("127.0.0.1", port))
        if rng.random() < len(calls) / 4000:
            rng.choice([call.hang_up, call.vanish])()


def held_open(server):
    """Return its UDP ports, and its workers' file descriptors."""
    ports = sum(len(process.net_connections("udp")) for process in server.processes())
    return ports, sum(worker.num_fds() for worker in server.workers())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--calls", type=int, default=50, help="at once")
    args = parser.parse_args()
    rng, memory_mb = random.Random(0), []
    with tempfile.TemporaryDirectory() as folder, socket.socket(type=socket.SOCK_DGRAM) as stranger:
        cases = load_cases(Path(folder))
        with serving(folder, APP, SETTINGS) as server:
            before, crowd = held_open(server), Crowd(server.sip_port, cases)
            crowd.size = args.calls
            for _ in range(round(60 * args.minutes / SAMPLE_S)):
                for _ in range(50 * SAMPLE_S):
                    crowd.tick()
                    disturb(crowd, stranger, rng)
                crowd.reset()
                memory_mb.append(sum(process.memory_info().rss for process in server.processes()) / 1e6)
            crowd.size = 0
            while crowd.callers:
                crowd.tick()
            with contextlib.suppress(AssertionError):  # It is reported below.
                wait_for(lambda: server.log().count(" ended by ") >= crowd.answered)
            after = held_open(server)
        with contextlib.closing(sqlite3.connect(Path(folder, "cordboard-records.db"))) as records:
            endings = dict(records.execute("SELECT ended_by, count(*) FROM calls GROUP BY 1"))
        errors = server.log().count(" ERROR ")
    quarters = [np.median(quarter) for quarter in np.array_split(memory_mb, 4)]
    print(f"{crowd.answered} calls answered; records by who ended them: {endings}; {errors} errors logged")
    print(f"Memory by quarter: {', '.join(f'{mb:.0f}' for mb in quarters)} MB")
    print(f"UDP ports and workers' files: {before} before, {after} after")
    recorded = None not in endings and sum(endings.values()) == crowd.answered
    return int(
        not (recorded and after == before and not errors and quarters[3] - quarters[1] < MOST_GROWTH_MB)
    )


if __name__ == "__main__":
    sys.exit(main())
