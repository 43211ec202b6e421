"""The addresses that browser calls use."""

import asyncio
import re
import socket

import pytest
from aioice import stun

from cordboard.server.records.child import Child
from cordboard.server.web.settings import HttpSettings
from cordboard.server.webrtc import candidates

OFFER = f"""v=0
o=- 1 1 IN IP4 127.0.0.1
s=-
t=0 0
m=audio 9 UDP/TLS/RTP/SAVPF 111 0
c=IN IP4 0.0.0.0
a=mid:0
a=sendrecv
a=rtcp-mux
a=rtpmap:111 opus/48000/2
a=rtpmap:0 PCMU/8000
a=ice-ufrag:test
a=ice-pwd:{"p" * 22}
a=fingerprint:sha-256 {":".join(["00"] * 32)}
a=setup:actpass
"""


async def test_a_stun_server_is_asked_only_when_it_is_configured():
    loop, gateway = asyncio.get_running_loop(), await Child.start("cordboard.server.webrtc.gateway")
    answers = (value async for _, kind, value in gateway.messages() if kind in ("answer", "refused"))

    def offer(name, *ice_servers):
        servers = HttpSettings(ice_servers=ice_servers).ice_configuration()
        gateway.send(
            [name, "open", {"host": "127.0.0.1", "ice_servers": servers, "sdp": OFFER, "port": port}]
        )

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.setblocking(False)
        port = server.getsockname()[1]
        try:
            offer("plain")
            plain = (await anext(answers))["sdp"]
            offer("behind-nat", {"url": f"stun:127.0.0.1:{port}"})
            data, source = await asyncio.wait_for(loop.sock_recvfrom(server, 2048), 60)
            reply = stun.Message(
                stun.Method.BINDING, stun.Class.RESPONSE, stun.parse_message(data).transaction_id
            )
            reply.attributes["XOR-MAPPED-ADDRESS"] = ("127.0.0.2", 4000)
            server.sendto(bytes(reply), source)
            mapped = (await anext(answers))["sdp"]
        finally:
            await gateway.stop()
    assert re.findall(r"rtpmap:(.*)\r", plain) == ["0 PCMU/8000"]
    assert re.findall(r"(\S+) \d+ typ (\w+)", plain) == [("127.0.0.1", "host")]
    assert "127.0.0.2 4000 typ srflx" in mapped


@pytest.mark.parametrize(
    ("host", "offered", "ours", "kept"),
    [
        ("127.0.0.1", ["127.0.0.1", "192.0.2.2", "a.local"], ["127.0.0.1"], ["127.0.0.1"]),
        ("127.0.0.1", ["192.0.2.2", "198.51.100.7"], ["127.0.0.1", "192.0.2.2"], ["192.0.2.2"]),
        ("127.0.0.1", ["a.local"], ["127.0.0.1"], []),
        ("192.0.2.2", ["198.51.100.7", "a.local"], ["192.0.2.2"], ["198.51.100.7"]),
        ("0.0.0.0", [], ["127.0.0.1", "192.0.2.2", "192.0.2.3"], []),
    ],
)
def test_a_loopback_server_keeps_browser_calls_on_this_machine(monkeypatch, host, offered, ours, kept):
    monkeypatch.setattr(candidates, "_interfaces", lambda **_: ["192.0.2.2", "192.0.2.3"])
    lines = ["v=0", *(f"a=candidate:1 1 udp 1 {address} 9 typ host" for address in offered)]
    offer = candidates.choose_addresses("\r\n".join(lines), host)
    assert re.findall(r"udp 1 (\S+)", offer) == kept
    assert candidates._chosen.get() == ours
