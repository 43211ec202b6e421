"""TCP, TLS and DNS."""

import asyncio
import contextlib
import socket
import ssl

import dns.asyncresolver
import dns.message
import dns.rrset
import pytest

from cordboard.dialogs.leg import Outcome
from cordboard.engine.errors import CordboardError
from cordboard.server.sip.locate import locate
from cordboard.server.sip.message import Framer, parse
from sip.certificates import write_certificate
from sip.rig import result, sdp, until


class Stream(asyncio.Protocol):
    """Puts a phone on a connection."""

    def __init__(self, phone):
        self.framer, self.messages, self.closed = Framer(), [], False
        phone.poll = lambda: parse(self.messages.pop(0)) if self.messages else None
        phone.send = lambda data: self.transport.write(data)

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.messages += self.framer.feed(data)

    def connection_lost(self, error):
        self.closed = True


async def connect(rig, tls=None):
    phone, transports = rig.phone(), rig.agent.endpoint.transports
    port = transports.tls_port if tls else transports.port
    connecting = asyncio.get_running_loop().create_connection(
        lambda: Stream(phone), "127.0.0.1", port, ssl=tls
    )
    return phone, (await result(asyncio.create_task(connecting)))[1]


def context(protocol, trusted=None, own=None):
    tls = ssl.SSLContext(protocol)
    if trusted:
        tls.load_verify_locations(trusted)
    if own:
        tls.load_cert_chain(own)
    return tls


async def test_a_call_over_tcp_is_ended_once_on_its_own_connection(rig):
    phone, stream = await connect(rig)
    phone.send(Framer.PING)
    _, leg = await rig.call(phone=phone)
    assert "transport=tcp" in leg.talk.contact
    await rig.clock.skip(40)
    leg.drop("done")
    assert (await phone.expect("BYE")).via.transport == "tcp"
    await rig.assert_clean()
    assert not await phone.waiting()
    stream.transport.close()


async def test_connections_are_limited_and_the_silent_or_garbled_are_closed(idle_rig):
    rig = await idle_rig.start("sip.max_connections = 2")
    (_, silent), (phone, garbled), (_, surplus) = [await connect(rig) for _ in range(3)]
    await until(lambda: surplus.closed)
    phone.send(b"GET / HTTP/1.1\r\nno colon\r\n\r\n")
    await until(lambda: garbled.closed)
    assert not silent.closed
    await rig.clock.skip(33)
    await until(lambda: silent.closed)


@pytest.mark.parametrize("shown", ["client.pem", None])
async def test_tls_clients_can_be_made_to_prove_themselves(idle_rig, tmp_path, shown):
    ours, _ = (write_certificate(tmp_path / name) for name in ("server.pem", "client.pem"))
    rig = await idle_rig.start('sip = { certificate = "server.pem", client_ca_file = "client.pem" }')
    with contextlib.suppress(*() if shown else (OSError,)):
        phone, stream = await connect(rig, context(ssl.PROTOCOL_TLS_CLIENT, ours, shown and tmp_path / shown))
        phone.uri = "sips:menu@cordboard.test"
        phone.request("INVITE", body=sdp())
        await until(lambda: stream.closed or len(stream.messages) == 2)
        stream.transport.abort()
    assert [leg.talk.contact[:6] for leg in rig.agent.legs.values()] == ["<sips:"] * bool(shown)


@pytest.mark.parametrize(
    ("certified", "trusted", "works"),
    [("127.0.0.1", True, True), ("127.0.0.9", True, False), ("127.0.0.1", False, False)],
)
async def test_a_tls_trunk_must_prove_its_name(idle_rig, tmp_path, caplog, certified, trusted, works):
    carrier = idle_rig.phone()
    tls = context(ssl.PROTOCOL_TLS_SERVER, own=write_certificate(tmp_path / "carrier.pem", certified))
    server = await asyncio.get_running_loop().create_server(lambda: Stream(carrier), "127.0.0.1", 0, ssl=tls)
    rig = await idle_rig.start(f"""
        [trunks.carrier]
        host = "127.0.0.1"
        port = {server.sockets[0].getsockname()[1]}
        transport = "tls"
        srtp = "required"
        dial = "611"
        {'ca_file = "carrier.pem"' * trusted}
    """)
    task = asyncio.create_task(rig.agent.originate("611"))
    if works:
        invite = await until(lambda: carrier.poll())
        assert invite.via.transport == "tls" and b"a=crypto:" in invite.body
        carrier.reply(invite, 486)
    assert await result(task) is (Outcome.BUSY if works else Outcome.FAILED)
    assert ("certificate verify failed" in caplog.text) != works
    server.close()


async def test_a_tls_trunk_takes_no_call_in_the_clear(idle_rig, monkeypatch):
    monkeypatch.setattr("cordboard.server.sip.trunk.LOOPBACK", ["::1"])
    rig = await idle_rig.start('trunks.carrier = { allow = "127.0.0.1", transport = "tls" }')
    assert (await rig.phone().invite(body=sdp())).status == 403


@pytest.mark.parametrize("kind", [socket.SOCK_DGRAM, socket.SOCK_STREAM])
async def test_a_port_in_use(idle_rig, kind):
    with socket.socket(type=kind) as taken:
        taken.bind(("127.0.0.1", 0))
        port = taken.getsockname()[1]
        with pytest.raises(CordboardError, match=f"SIP on 127.0.0.1:{port}: the port is in use"):
            await idle_rig.start(port=port)


async def test_srv_records_give_servers_by_priority(monkeypatch):
    class NameServer(asyncio.DatagramProtocol):
        def datagram_received(self, data, address):
            response = dns.message.make_response(dns.message.from_wire(data))
            records = ("20 0 5072 localhost.", "10 0 5071 localhost.")
            response.answer.append(dns.rrset.from_text("_sips._tcp.carrier.test.", 60, "IN", "SRV", *records))
            udp.sendto(response.to_wire(), address)

    udp, _ = await asyncio.get_running_loop().create_datagram_endpoint(NameServer, ("127.0.0.1", 0))
    resolver = dns.asyncresolver.Resolver(configure=False)
    resolver.port, resolver.nameservers = udp.get_extra_info("sockname")[1], ["127.0.0.1"]
    monkeypatch.setattr(dns.asyncresolver, "default_resolver", resolver)
    monkeypatch.setattr("cordboard.server.sip.locate.DNS_TIMEOUT_S", 60)
    peers = [str(peer) for peer in await locate("carrier.test", None, "tls") if peer.host == "127.0.0.1"]
    udp.close()
    assert peers == ["tls:127.0.0.1:5071", "tls:127.0.0.1:5072"]
