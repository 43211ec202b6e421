"""WebRTC calls on one core: python tests/bench/browser_calls.py [--calls 25] [--seconds 30]

aiortc peers on loopback hear prompts and answer them in recorded speech.
All of the server's processes share one core.
"""

import argparse
import asyncio
import collections
import os
import socket
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import httpx2
import numpy as np
from aiortc import RTCBundlePolicy, RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from crowd import NOISE, PROMPT_END_FRAMES, load_cases

from cordboard.engine.g711 import PCMU
from cordboard.server.media import ports, rtp
from cordboard.server.webrtc import candidates
from cordboard.server.webrtc.relay import Relay
from dialler import SILENCE
from serving import serving

APP = """
from cordboard.dialogs import Digits, dialog

@dialog("load")
async def load(call):
    while True:
        await call.listen("Thank you for calling and please tell me the number on your statement.", Digits())
"""


class Browser:
    def __init__(self, answer, number):
        self.lateness_s = []
        self._answer, self._ticks, self._quiet = answer, 0, PROMPT_END_FRAMES
        self._speech = collections.deque()
        self._socket, self._rtcp = ports.PortRange(range(20000 + 20 * number, 30000, 2)).bind("127.0.0.1")
        self.peer = RTCPeerConnection(RTCConfiguration([], bundlePolicy=RTCBundlePolicy.MAX_BUNDLE))
        self.relay = Relay(self.peer.addTransceiver("audio"), self._socket.getsockname()[1])
        self.peer.createDataChannel("keys")

    async def dial(self, api):
        await self.peer.setLocalDescription(await self.peer.createOffer())
        response = await api.post(
            "webrtc/calls", json={"dialog": "load", "sdp": self.peer.localDescription.sdp}
        )
        self.id = response.raise_for_status().json()["id"]
        await self.peer.setRemoteDescription(RTCSessionDescription(response.json()["sdp"], "answer"))

    def tick(self):
        while self._has_packet():
            data, _, arrived_s = ports.receive(self._socket)
            packet = rtp.parse(data)
            self.lateness_s.append(arrived_s - packet.timestamp / 8000)
            self._quiet = self._quiet + 1 if packet.payload == SILENCE else 0
            if self._quiet == PROMPT_END_FRAMES:
                self._speech.extend(self._answer)
        frame = NOISE[self._ticks % len(NOISE)] + (self._speech.popleft() if self._speech else 0)
        header = rtp.HEADER.pack(0x80, 0, self._ticks & 0xFFFF, 160 * self._ticks, 1)
        self._socket.sendto(header + PCMU.encode(frame), ("127.0.0.1", self.relay.port))
        self._ticks += 1

    def _has_packet(self):
        try:
            return self._socket.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False


def cpu_by_role(server):
    seconds = collections.Counter()
    for process in server.processes():
        line = " ".join(process.cmdline())
        role = next((name for name in ("gateway", "worker", "writer", "serve ") if name in line), "other")
        seconds[role.replace("serve ", "control")] += sum(process.cpu_times()[:2])
    return seconds


async def measure(server, answers, calls, seconds):
    candidates.take_over_gathering()
    candidates.choose_addresses("", "127.0.0.1")
    browsers = []

    async def keep_time():
        due_s = time.monotonic()
        while True:
            due_s += 0.02
            await asyncio.sleep(due_s - time.monotonic())
            for browser in browsers:
                browser.tick()

    clock = asyncio.create_task(keep_time())
    async with httpx2.AsyncClient(base_url=f"{server.url}/api", timeout=60, trust_env=False) as api:
        for number in range(calls):
            browser = Browser(answers[number % len(answers)], number)
            await browser.dial(api)
            browsers.append(browser)
            await asyncio.sleep(8 / calls)
        await asyncio.sleep(2)
        before = cpu_by_role(server)
        await asyncio.sleep(0.2)  # To catch up after reading the counters.
        for browser in browsers:
            browser.lateness_s.clear()
        await asyncio.sleep(seconds)
        lateness_s = np.concatenate([np.subtract(b.lateness_s, min(b.lateness_s)) for b in browsers])
        used = cpu_by_role(server) - before
        clock.cancel()
        for browser in browsers:
            browser.relay.close()
            await browser.peer.close()
        turns = [turn for b in browsers for turn in (await api.get(f"calls/{b.id}")).json()["turns"]]
    cpu_ms = {role: 1000 * s / (seconds + 0.2) / calls for role, s in sorted(used.items())}
    print(
        f"{calls} calls: {lateness_s.size / (50 * seconds * calls):.1%} of packets came, "
        f"{np.mean(lateness_s <= 0.020):.2%} on time; "
        f"{sum(turn['status'] == 'match' for turn in turns)} of {len(turns)} turns matched\n"
        f"CPU {sum(cpu_ms.values()):.1f} ms a call-second "
        f"({', '.join(f'{role} {ms:.1f}' for role, ms in cpu_ms.items())}), "
        f"{sum(cpu_ms.values()) * calls / 1000:.0%} of a core"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=25)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--server-core", default="1")
    parser.add_argument("--caller-core", type=int, default=0)
    args = parser.parse_args()
    os.sched_setaffinity(0, {args.caller_core})
    with tempfile.TemporaryDirectory() as folder:
        answers = [audio for audio, expected in load_cases(Path(folder)) if isinstance(expected, str)]
        with serving(folder, APP, prefix=["taskset", "-c", args.server_core]) as server:
            asyncio.run(measure(server, answers, args.calls, args.seconds))


if __name__ == "__main__":
    main()
