"""Many plain SIP calls from one thread, on loopback: just enough of a telephone to load and stop a server."""

import contextlib
import itertools
import re
import secrets
import select
import time
from collections import deque

from cordboard.engine.audio import frames
from cordboard.engine.g711 import PCMU
from cordboard.server.media import ports, rtp
from cordboard.server.media.keys import event_payloads

HOST = "127.0.0.1"
SILENCE = b"\xff" * 160
RESEND_S = 0.5


def header(message, name):
    found = re.search(rf"(?im)^{name}: *(.*?)\r$", message)
    return found[1] if found else None


class Call:
    """`status` is the final answer to its INVITE. `received` holds (Unix time, packet) pairs."""

    def __init__(self, dialler, name, caller):
        self.id, self.caller = secrets.token_hex(8), caller
        self.status = self.response = self.target = None
        self.ended = self.got_bye = False
        self.received, self.outbox = [], deque()
        self.socket, self._rtcp = dialler.ports.bind(HOST)
        self._dialler, self._ticks = dialler, 0
        self._uri = f"sip:{name}@{HOST}:{dialler.server_port}"
        self._to, self._route = f"<{self._uri}>", None
        lines = [f"v=0\r\no=- 1 1 IN IP4 {HOST}\r\ns=-\r\nc=IN IP4 {HOST}\r\nt=0 0"]
        lines += [
            f"m=audio {self.socket.getsockname()[1]} RTP/AVP 0 101",
            "a=rtpmap:101 telephone-event/8000\r\n",
        ]
        self._ask(self._request("INVITE", 1, "invite", "\r\n".join(lines)))

    @property
    def audio(self):
        return PCMU.decode(b"".join(packet.payload for _, packet in self.received))

    @property
    def unbroken(self):
        return {b.timestamp - a.timestamp for (_, a), (_, b) in itertools.pairwise(self.received)} == {160}

    def say(self, audio):
        self.outbox += [(0, None, PCMU.encode(frame)) for frame in frames(audio)]

    def press(self, keys):
        for key in keys:
            start = self._ticks + len(self.outbox)
            self.outbox += [
                (101, start, part) if part else (0, None, SILENCE) for part in event_payloads(key)
            ]

    def hang_up(self):
        self.target = None
        self._ask(self._request("BYE", 2, "bye"))

    def vanish(self):
        """Go without a word, as a telephone does whose cable is pulled."""
        self.ended, self.target = True, None
        self._dialler.forget(self)
        self.socket.close()
        self._rtcp.close()

    def tick(self):
        if self._unanswered and time.monotonic() > self._resend_at:
            self._ask(self._unanswered)
        if self.target:
            kind, start, payload = self.outbox.popleft() if self.outbox else (0, None, SILENCE)
            stamp = 160 * (self._ticks if start is None else start)
            head = rtp.HEADER.pack(0x80, kind, self._ticks & 0xFFFF, stamp, 1)
            self.socket.sendto(head + payload, self.target)
            self._ticks += 1

    def receive(self):
        data, source, arrived_s = ports.receive(self.socket)
        if source == self.target:
            self.received.append((arrived_s, rtp.parse(data)))

    def handle(self, message):
        if message.startswith("BYE"):
            self.got_bye = True
            self.vanish()
        elif not message.startswith("SIP/2.0") or (status := int(message.split()[1])) < 200:
            pass
        elif header(message, "cseq").endswith("BYE"):
            self.vanish()
        elif header(message, "cseq").endswith("INVITE"):
            self._to = header(message, "to")
            if status == 200:
                self._uri = re.search("<(.*)>", header(message, "contact"))[1]
                self._route = header(message, "record-route")
            self._dialler.send(self._request("ACK", 1, "ack" if status == 200 else "invite"))
            if not self.status:
                self.status, self.response, self._unanswered = status, message, None
                if status == 200:
                    self.target = (HOST, int(re.search(r"m=audio (\d+)", message)[1]))
                else:
                    self.vanish()

    def _ask(self, request):
        self._unanswered, self._resend_at = request, time.monotonic() + RESEND_S
        self._dialler.send(request)

    def _request(self, method, number, branch, sdp=""):
        here = f"{HOST}:{self._dialler.socket.getsockname()[1]}"
        lines = [
            f"{method} {self._uri} SIP/2.0",
            f"Via: SIP/2.0/UDP {here};branch=z9hG4bK{self.id}{branch}",
            f"From: <sip:{self.caller}@{HOST}>;tag={self.id}",
            f"To: {self._to}",
            f"Call-ID: {self.id}",
            f"CSeq: {number} {method}",
            f"Contact: <sip:{self.caller}@{here}>",
            "Max-Forwards: 70",
            *[f"Route: {self._route}"] * bool(self._route),
            *["Content-Type: application/sdp"] * bool(sdp),
            f"Content-Length: {len(sdp)}",
        ]
        return "\r\n".join([*lines, "", sdp])


class Dialler:
    """Nothing happens between calls of `tick` or `run_until`."""

    def __init__(self, server_port):
        self.server_port = server_port
        self.ports = ports.PortRange(range(20000, 30000, 2))
        self.socket, self._spare = self.ports.bind(HOST)
        self.calls = {}  # The live ones, by Call-ID.
        self._by_socket, self._poll = {}, select.poll()
        self._due_s = time.monotonic()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for call in list(self.calls.values()):
            call.vanish()
        self.socket.close()
        self._spare.close()

    def dial(self, name, caller="5550100"):
        call = Call(self, name, caller)
        self.calls[call.id] = self._by_socket[call.socket.fileno()] = call
        self._poll.register(call.socket, select.POLLIN)
        return call

    def forget(self, call):
        self._poll.unregister(call.socket)
        del self.calls[call.id], self._by_socket[call.socket.fileno()]

    def send(self, message):
        self.socket.sendto(message.encode(), (HOST, self.server_port))

    def tick(self):
        """Wait for the next 20 ms, take what has come, and send a packet on each call."""
        self._due_s = max(self._due_s + 0.02, time.monotonic() - 1)
        time.sleep(max(0, self._due_s - time.monotonic()))
        while readable := self._poll.poll(0):
            for descriptor, _ in readable:
                self._by_socket[descriptor].receive()
        with contextlib.suppress(BlockingIOError):
            while message := self.socket.recv(65536).decode():
                if message.startswith("BYE"):
                    copied = re.findall(r"(?im)^(?:via|from|to|call-id|cseq):.*\n", message)
                    self.send(f"SIP/2.0 200 OK\r\n{''.join(copied)}Content-Length: 0\r\n\r\n")
                if call := self.calls.get(header(message, "call-id")):
                    call.handle(message)
        for call in self.calls.values():
            call.tick()

    def answered(self, name):
        """Place a call, and return it once its first prompt can be heard."""
        call = self.dial(name)
        self.run_until(lambda: call.ended or abs(call.audio).max(initial=0) > 0.02)
        assert call.status == 200
        return call

    def finish(self, call, keys="1234"):
        """Press the keys that make the dialog hang up."""
        call.press(keys)
        self.run_until(lambda: call.ended)
        assert call.got_bye

    def run_until(self, condition, timeout_s=60):
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline_s, "gave up waiting"
            self.tick()
