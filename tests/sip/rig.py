"""A real agent on loopback with a clock that the test turns, and a phone that says just what it is told."""

import asyncio
import itertools
import re
import socket
import time

from cordboard.server.media.messages import Close, MediaStats, Press, Stream
from cordboard.server.media.pool import Overloaded
from cordboard.server.media.session import MediaSession
from cordboard.server.settings import load_settings
from cordboard.server.sip.agent import Agent
from cordboard.server.sip.fields import host_port
from cordboard.server.sip.message import Response, parse

KEY = "WVNfX19zZW1jdGwgKCkgewkyMjA7fQp9CnVubGVz"
_serial = itertools.count(1)


def sdp(*attributes, host="127.0.0.1", formats="0 8 101", protocol="RTP/AVP", port=40000):
    family = "IP6" if ":" in host else "IP4"
    lines = ["v=0", f"o=- 1 1 IN {family} {host}", "s=-", f"c=IN {family} {host}", "t=0 0"]
    lines += [f"m=audio {port} {protocol} {formats}", "a=rtpmap:101 telephone-event/8000"]
    return "\r\n".join([*lines, *(f"a={attribute}" for attribute in attributes), ""])


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


async def until(condition):
    deadline = time.monotonic() + 20
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        await settle()
        time.sleep(0.0005)
    return value


async def result(task):
    await until(task.done)
    return task.result()


class Clock:
    """Stops the event loop's time, but for `skip`."""

    def __init__(self):
        self.now = 1000.0
        asyncio.get_running_loop().time = lambda: self.now

    async def skip(self, seconds):
        step = 0.25 if seconds <= 100 else seconds / 400
        end = self.now + seconds
        await settle()
        while self.now < end:
            self.now = min(self.now + step, end)
            await settle()


class Pool:
    """Stands in for the media workers, and notes what they were told."""

    def __init__(self):
        self.sessions, self.told = {}, []
        self.full = False
        self.gate = asyncio.Event()
        self.gate.set()

    async def open(self, near=None, *, host):
        await self.gate.wait()
        if self.full:
            raise Overloaded("every media worker is full")
        number = next(_serial)
        self.sessions[number] = session = MediaSession(self, number)
        session.port = 30000
        return session

    def send(self, number, request):
        self.told.append(request)
        if isinstance(request, Close):
            self.sessions.pop(number).handle(MediaStats())

    @property
    def stream(self):
        return [request for request in self.told if isinstance(request, Stream)][-1]

    @property
    def keys(self):
        return "".join(request.key for request in self.told if isinstance(request, Press))


class Rig:
    def __init__(self, folder):
        self.folder, self.clock, self.pool = folder, Clock(), Pool()
        self.calls, self.phones, self.agent = [], [], None

    async def start(self, settings="", port=0):
        (path := self.folder / "cordboard.toml").write_text(settings)
        loaded = load_settings(path, sip={"port": port, "tls_port": 0})
        self.agent = Agent(loaded, self.pool, {"menu", "account"}.__contains__, self._on_call)
        await self.agent.start()
        return self

    async def _on_call(self, leg, dialog):
        self.calls.append((leg, dialog))
        await leg.gone.wait()

    def phone(self, host="127.0.0.1"):
        self.phones.append(Phone(self, host))
        return self.phones[-1]

    async def call(self, *headers, phone=None, body=None):
        """Return a phone in an established call, and our leg of it."""
        phone, before = phone or self.phone(), len(self.calls)
        assert (await phone.invite(*headers, body=body or sdp())).status == 200
        await until(lambda: len(self.calls) > before)
        return phone, self.calls[-1][0]

    async def assert_clean(self):
        await self.clock.skip(70)
        endpoint = self.agent.endpoint
        assert not (self.agent.legs or self.pool.sessions)
        assert not (endpoint.served or endpoint.invites or endpoint.outgoing)
        assert len(endpoint.tasks) == 1  # It looks up the trunks' addresses.

    async def stop(self):
        if self.agent:
            closing = asyncio.create_task(self.agent.close())
            await self.clock.skip(4)
            await result(closing)
        for phone in self.phones:
            phone.socket.close()


class Phone:
    def __init__(self, rig, host):
        self.rig, self.host = rig, host
        self.socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind((host, 0))
        self.socket.setblocking(False)
        self.port = self.socket.getsockname()[1]
        self.address = self.sent_by = host_port(host, self.port)
        self.contact = f"<sip:alice@{self.address}>"
        self.branch = "z9hG4bK0"
        self.new_call()

    def new_call(self, user="menu"):
        self.call_id, self.cseq, self.uri = f"call-{next(_serial)}", 0, f"sip:{user}@cordboard.test"
        self.local, self.remote = '"Alice" <sip:4125550100@phone.test>;tag=alice', f"<{self.uri}>"

    def send(self, data):
        host = "::1" if ":" in self.host else "127.0.0.1"
        self.socket.sendto(data if isinstance(data, bytes) else data.encode(), (host, self.rig.agent.port))

    def compose(self, method, *headers, body="", kind="application/sdp"):
        if method not in ("ACK", "CANCEL"):
            self.cseq += 1
        if method != "CANCEL":
            self.branch = f"z9hG4bK{next(_serial)}"
        lines = [
            f"{method} {self.uri} SIP/2.0",
            f"Via: SIP/2.0/UDP {self.sent_by};rport;branch={self.branch}",
            f"From: {self.local}",
            f"To: {self.remote}",
            f"Call-ID: {self.call_id}",
            f"CSeq: {self.cseq} {method}",
            f"Contact: {self.contact}",
        ]
        return _whole([*lines, *headers], body, kind)

    def request(self, method, *headers, **content):
        self.last = self.compose(method, *headers, **content)
        self.send(self.last)

    async def ask(self, method, *headers, **content):
        self.request(method, *headers, **content)
        return await self.final()

    async def invite(self, *headers, answer="", **content):
        response = await self.ask("INVITE", *headers, **content)
        if response.ok:
            self.remote = response.get("to")
        self.request("ACK", body=answer)
        await settle()
        return response

    def reply(self, request, status, *headers, body="", tag="alice"):
        to = request.get("to") + ("" if request.recipient.tag or status == 100 else f";tag={tag}")
        lines = [f"SIP/2.0 {status} Because", *(f"Via: {via}" for via in request.headers["via"]), f"To: {to}"]
        lines += [f"{name}: {request.get(name)}" for name in ("from", "call-id", "cseq")]
        self.send(_whole([*lines, *headers, f"Contact: {self.contact}"], body, "application/sdp"))
        if request.method == "INVITE":
            self.call_id, self.local, self.remote = request.call_id, to, request.get("from")

    def poll(self):
        try:
            return parse(self.socket.recv(65536))
        except BlockingIOError:
            return None

    async def waiting(self):
        await settle()
        return list(iter(self.poll, None))

    async def expect(self, what):
        """Return the next message, which must have this method or status."""
        message = await until(self.poll)
        assert (message.status if isinstance(message, Response) else message.method) == what, bytes(message)
        return message

    async def final(self):
        while (response := await until(self.poll)).status < 200:
            pass
        return response


def _whole(lines, body, kind):
    body = body if isinstance(body, bytes) else body.encode()
    lines += [f"Content-Type: {kind}"] * bool(body) + [f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode() + body


def sdp_version(message):
    return int(re.search(rb"o=\S+ \d+ (\d+)", message.body)[1])
