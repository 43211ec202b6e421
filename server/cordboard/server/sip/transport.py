"""SIP over UDP, TCP and TLS, on IPv4 and IPv6 (RFC 3261 §18)."""

import asyncio
import contextlib
import errno
import logging
import os
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from ipaddress import ip_address

from cordboard.engine.errors import CordboardError
from cordboard.server.sip.fields import ParseError, host_port
from cordboard.server.sip.message import Framer
from cordboard.server.sip.settings import SipSettings

log = logging.getLogger(__name__)

CONNECT_S = 5
FIRST_MESSAGE_S = 32  # A connection that says nothing for this long gives up its place.
MOST_UNSENT_BYTES = 1 << 20
UDP_BUFFER_BYTES = 1 << 22  # Rides out a burst of calls; the system may grant less.


@dataclass(frozen=True, slots=True)
class Peer:
    transport: str  # "udp", "tcp" or "tls".
    host: str  # Numeric.
    port: int
    bound: str = field(default="", compare=False)  # Which of our addresses its datagram came to.

    @property
    def reliable(self) -> bool:
        return self.transport != "udp"

    def __str__(self) -> str:
        return f"{self.transport}:{host_port(self.host, self.port)}"


def server_tls(settings: SipSettings) -> ssl.SSLContext | None:
    if not settings.certificate:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if settings.client_ca_file:
        context.verify_mode = ssl.CERT_REQUIRED
    return with_certificates(context, settings, settings.client_ca_file)


def with_certificates(
    context: ssl.SSLContext, settings: SipSettings, ca_file: os.PathLike[str] | None
) -> ssl.SSLContext:
    """Load our own certificate, if there is one, and the authorities that we trust."""
    file = ca_file
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
        if file := settings.certificate:
            context.load_cert_chain(file, settings.private_key, password="")
    except OSError as error:
        raise CordboardError(f"cannot load {file} as a PEM certificate or its key: {error}") from error
    return context


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, bound: str, on_message: Callable[[bytes, Peer], None]) -> None:
        self._bound, self._on_message = bound, on_message

    def datagram_received(self, data: bytes, address: tuple[str, int]) -> None:
        self._on_message(data, Peer("udp", address[0], address[1], self._bound))


class Transports:
    def __init__(
        self, settings: SipSettings, admits: Callable[[Peer], bool], on_message: Callable[[bytes, Peer], None]
    ) -> None:
        self.port = self.tls_port = 0
        self._settings, self._admits, self._on_message = settings, admits, on_message
        self._hosts = [str(host) for host in settings.bind]
        self._tls = server_tls(settings)
        self._udp: dict[str, asyncio.DatagramTransport] = {}
        self._servers: list[asyncio.Server] = []
        self._connections: dict[Peer, asyncio.StreamWriter] = {}
        self._connecting: dict[Peer, asyncio.Task[None]] = {}
        self._readers: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        for tries_left in reversed(range(1 if self._settings.port else 20)):
            try:
                return await self._listen()
            except CordboardError:  # A port that is free for TCP may be taken for UDP.
                await self.close()
                if not tries_left:
                    raise

    async def close(self) -> None:
        for server in self._servers:
            server.close()
        for udp in self._udp.values():
            udp.close()
        self._servers, self._udp = [], {}
        for task in (tasks := [*self._connecting.values(), *self._readers]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.sleep(0)  # The sockets close on the loop's next round.

    def bound_for(self, peer: Peer) -> str | None:
        """Return the address of ours from which to reach `peer`, if there is one of its IP version."""
        if peer.bound:
            return peer.bound
        theirs = ip_address(peer.host)
        ours = [host for host in self._settings.bind if host.version == theirs.version]
        return str(min(ours, key=lambda host: host.is_loopback != theirs.is_loopback)) if ours else None

    def advertised_to(self, peer: Peer) -> tuple[str, int]:
        """Return the address and port that go in Via, Contact and SDP."""
        host = self.bound_for(peer) or self._hosts[0]
        public = self._settings.advertise
        if public and (public.version == 6) == (":" in host):
            host = str(public)
        elif host in ("0.0.0.0", "::"):
            with _socket(host, socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
                probe.connect((peer.host, peer.port))  # Sends nothing; it asks the routing table.
                host = probe.getsockname()[0]
        return host, self.tls_port or self._settings.tls_port if peer.transport == "tls" else self.port

    def is_connected(self, peer: Peer) -> bool:
        return peer in self._connections

    async def connect(self, peer: Peer, tls: ssl.SSLContext | None, name: str) -> None:
        """Make `send` possible, or raise OSError. A TLS peer must prove that it is `name`."""
        if not self.bound_for(peer):
            raise OSError("sip.bind has no address of that IP version")
        if peer.reliable and peer not in self._connections:
            if peer not in self._connecting:
                self._connecting[peer] = task = asyncio.create_task(self._connect(peer, tls, name))
                task.add_done_callback(lambda _: self._connecting.pop(peer))
            await asyncio.shield(self._connecting[peer])

    def send(self, data: bytes, peer: Peer) -> None:
        """What cannot be sent is lost, and the transaction's timer tells."""
        if not peer.reliable:
            if udp := self._udp.get(self.bound_for(peer) or ""):
                udp.sendto(data, (peer.host, peer.port))
        elif (writer := self._connections.get(peer)) and not writer.is_closing():
            writer.write(data)
            if writer.transport.get_write_buffer_size() > MOST_UNSENT_BYTES:
                writer.transport.abort()

    async def _listen(self) -> None:
        self.port, self.tls_port = self._settings.port, self._settings.tls_port if self._tls else 0
        for host in self._hosts:
            self.port = await self._serve("tcp", host, self.port)
            udp = _bound_socket(host, self.port, socket.SOCK_DGRAM)
            udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, UDP_BUFFER_BYTES)
            self._udp[host], _ = await asyncio.get_running_loop().create_datagram_endpoint(
                partial(_Datagrams, host, self._on_message), sock=udp
            )
            if self._tls:
                self.tls_port = await self._serve("tls", host, self.tls_port)

    async def _serve(self, transport: str, host: str, port: int) -> int:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            address = writer.get_extra_info("peername")
            peer = Peer(transport, address[0], address[1], host) if address else None
            if peer and self._admits(peer) and len(self._readers) < self._settings.max_connections:
                self._start_reading(peer, reader, writer, accepted=True)
            else:
                writer.transport.abort()

        listener = _bound_socket(host, port, socket.SOCK_STREAM)
        self._servers.append(await asyncio.start_server(accept, sock=listener))
        return int(listener.getsockname()[1])

    async def _connect(self, peer: Peer, tls: ssl.SSLContext | None, name: str) -> None:
        async with asyncio.timeout(CONNECT_S):
            reader, writer = await asyncio.open_connection(
                peer.host,
                peer.port,
                local_addr=(self.bound_for(peer), 0),
                ssl=tls if peer.transport == "tls" else None,
                server_hostname=name if peer.transport == "tls" else None,
            )
        self._start_reading(peer, reader, writer, accepted=False)

    def _start_reading(
        self, peer: Peer, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, accepted: bool
    ) -> None:
        def forget(task: asyncio.Task[None]) -> None:
            self._readers.discard(task)
            if self._connections.get(peer) is writer:
                del self._connections[peer]
            writer.transport.abort()

        self._connections[peer] = writer
        self._readers.add(task := asyncio.create_task(self._read(peer, reader, writer, accepted)))
        task.add_done_callback(forget)

    async def _read(
        self, peer: Peer, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, accepted: bool
    ) -> None:
        framer = Framer()
        try:
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            async with asyncio.timeout(FIRST_MESSAGE_S) as patience:
                if accepted and self._tls and peer.transport == "tls":
                    await writer.start_tls(self._tls)
                while data := await reader.read(65536):
                    for message in framer.feed(data):
                        patience.reschedule(None)
                        if message != Framer.PING:
                            self._on_message(message, peer)
                        elif accepted:
                            self.send(b"\r\n", peer)
        except (OSError, ParseError) as error:
            level = logging.WARNING if isinstance(error, ssl.SSLError | ParseError) else logging.DEBUG
            log.log(level, "closed the connection with %s: %s", peer, error)


def _socket(host: str, kind: socket.SocketKind) -> socket.socket:
    return socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, kind)


def _bound_socket(host: str, port: int, kind: socket.SocketKind) -> socket.socket:
    bound = _socket(host, kind)
    try:
        if ":" in host:
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        if kind == socket.SOCK_STREAM:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((host, port))
    except OSError as error:
        bound.close()
        cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise CordboardError(f"cannot listen for SIP on {host_port(host, port)}: {cause}") from error
    return bound
