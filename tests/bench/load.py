"""How many SIP calls one core carries: python tests/bench/load.py [--calls 20 100 200 300]

All of the server's processes share one core, and the callers have another. The first level is the baseline.
A level is carried if no call is refused, 99.9% of packets leave within 20 ms of their time, the 95th
percentile of the answer delay grows by under 100 ms, and no more than 2% more of the answers are wrong.
"""

import argparse
import collections
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

import peer_stack
from crowd import APP, Crowd, load_cases

from serving import serving

RAMP_S = 12


def cpu_by_role(server):
    seconds, workers = collections.Counter(), server.workers()
    for process in server.processes():
        role = "control" if process.pid == server.pid else "media" if process in workers else "other"
        seconds[role] += sum(process.cpu_times()[:2])
    return seconds


def memory_mb(server):
    return sum(process.memory_full_info().pss for process in server.processes()) / 1e6


def measure(server, crowd, calls, seconds):
    crowd.size = calls
    crowd.run(RAMP_S)
    cpu_before = cpu_by_role(server)
    crowd.run(0.5)  # To catch up after reading the counters.
    crowd.reset()
    began_s = time.time()
    crowd.run(seconds)
    for caller in crowd.callers:
        caller.settle()
    call_seconds = crowd.frames / 50 * (seconds + 0.5) / seconds
    lateness_s, right = np.concatenate(crowd.lateness_s), collections.defaultdict(list)
    for at_s, case, is_right in map(json.loads, (server.folder / "results.jsonl").read_text().splitlines()):
        if at_s > began_s - RAMP_S:
            right[case].append(is_right)
    return {
        "calls": crowd.frames / 50 / seconds,
        "speech": crowd.spoken_frames / crowd.frames,
        "refused": crowd.refused,
        "on time": np.mean(lateness_s <= 0.020),
        "delays_s": crowd.delays_s,
        "right": {case: np.mean(answers) for case, answers in right.items()},
        "cpu_ms": {role: 1000 * s / call_seconds for role, s in (cpu_by_role(server) - cpu_before).items()},
        "memory_mb": memory_mb(server),
    }


def report(level, base, idle_mb):
    cases = level["right"].keys() & base["right"].keys()
    right, base_right = (np.mean([each["right"][case] for case in cases]) for each in (level, base))
    # The levels hold different numbers of each answer, and a doubtful answer is rightly waited on for longer.
    usual_s = {answer: np.median(delays_s) for answer, delays_s in base["delays_s"].items()}
    added_ms, base_added_ms = (
        1000
        * np.percentile(
            [s - usual for answer, usual in usual_s.items() for s in each["delays_s"][answer]], 95
        )
        for each in (level, base)
    )
    carried = (
        not level["refused"]
        and level["on time"] >= 0.999
        and added_ms < base_added_ms + 100
        and right >= base_right - 0.02
    )
    roles = ", ".join(f"{role} {ms:.2f}" for role, ms in sorted(level["cpu_ms"].items()))
    print(
        f"{level['calls']:4.0f} calls: {'' if carried else 'NOT '}carried; {level['refused']} refused, "
        f"{level['on time']:.2%} of packets on time, answer delay p95 {added_ms - base_added_ms:+.0f} ms, "
        f"{right:.1%} right (baseline {base_right:.1%}), speech {level['speech']:.0%} of the time\n"
        f"      CPU {sum(level['cpu_ms'].values()):.2f} ms a call-second ({roles}); "
        f"{(level['memory_mb'] - idle_mb) / level['calls']:.2f} MB a call",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, nargs="+", default=[20, 100, 150, 200, 250, 300])
    parser.add_argument("--seconds", type=int, default=40, help="at each level, after a ramp")
    parser.add_argument("--server-core", default="1")
    parser.add_argument("--caller-core", type=int, default=0)
    args = parser.parse_args()
    os.sched_setaffinity(0, {args.caller_core})
    with tempfile.TemporaryDirectory() as folder:
        cases = load_cases(Path(folder))
        options = {"settings": "media.calls_per_worker = 2000", "prefix": ["taskset", "-c", args.server_core]}
        with serving(folder, APP, **options):
            pass  # The first start fills the caches.
        began_s = time.monotonic()
        with serving(folder, APP, **options) as server:
            ready_s, cpu_s = time.monotonic() - began_s, cpu_by_role(server).total()
            time.sleep(5)  # The voice loads in the background.
            idle_mb = memory_mb(server)
            print(f"Ready in {ready_s:.1f} s ({cpu_s:.1f} s of CPU), with {idle_mb:.0f} MB", flush=True)
            crowd, levels = Crowd(server.sip_port, cases), []
            for calls in args.calls:
                crowd.recording = not levels
                levels.append(measure(server, crowd, calls, args.seconds))
                report(levels[-1], levels[0], idle_mb)
    if crowd.recorded:  # It takes whole calls, of about 30 s.
        cpu_ms, right = peer_stack.measure(crowd.recorded)
        print(f"SpeexDSP, webrtcvad, PocketSphinx: CPU {cpu_ms:.2f} ms a call-second, {right:.1%} right")


if __name__ == "__main__":
    main()
