"""One call's RTP and RTCP: datagrams on one side, frames and keys on the other."""

import contextlib
import socket
import time
from collections.abc import Callable

import pylibsrtp

from cordboard.engine.audio import RATE_HZ, Samples
from cordboard.engine.g711 import PCMA, PCMU, Law
from cordboard.server.media import ports, rtcp, rtp
from cordboard.server.media.jitter import JitterBuffer
from cordboard.server.media.keys import EVENT, KeyEvents
from cordboard.server.media.latch import Latch
from cordboard.server.media.messages import Address, MediaStats, Stream
from cordboard.server.media.sender import LAWS, Sender
from cordboard.server.media.srtp import Srtp

COMFORT_NOISE = 13  # Payload types (RFC 3551 §6).
FIRST_DYNAMIC = 96
REPORT_EVERY_S = 5
MOST_REPORTS_A_SECOND = 8
_BAD_PACKET = (rtp.PacketError, pylibsrtp.Error)


class Connection:
    def __init__(
        self,
        sockets: tuple[socket.socket, socket.socket],
        jitter: JitterBuffer,
        on_key: Callable[[str], object],
    ) -> None:
        self.socket, self._rtcp_socket = sockets
        self.sender = Sender()
        self.silent_s = 0  # Since the peer's last RTP or RTCP.
        self._jitter = jitter
        self._on_key = on_key
        self._stream = Stream(None)
        self._laws: dict[int, Law] = {}
        self._srtp: Srtp | None = None
        self._latch = Latch()
        self._keys = KeyEvents()
        self._reception = rtp.Reception()
        self._reporter = rtcp.Reporter(self.sender.ssrc, self._reception)
        self._rtcp_source: Address | None = None
        self._refused = 0
        self._seconds = 0
        self._received_before = 0

    def configure(self, stream: Stream) -> None:
        self._stream = stream
        named = {**stream.receive, stream.payload_type: stream.law}
        self._laws = {0: PCMU, 8: PCMA} | {number: LAWS[name] for number, name in named.items()}
        self._srtp = Srtp(stream.srtp, self._srtp) if stream.srtp else None
        self._latch.arm(stream)
        self.sender.configure(stream)
        self._rtcp_source = None
        self.silent_s = 0

    def send(self, frame: Samples | None) -> None:
        destination = self._latch.destination
        if not (destination and self._stream.sending):
            self.sender.skip(1)
            return
        for packet in self.sender.pack(frame):
            try:  # noqa: SIM105 (`suppress` would double the cost.)
                self.socket.sendto(self._srtp.outgoing.protect(packet) if self._srtp else packet, destination)
            except OSError:
                pass  # A full queue or no route is loss like any other; the media timeout ends a dead call.

    def receive(self) -> None:
        """Take one datagram from the RTP socket."""
        try:
            data, source, arrived_s = ports.receive(self.socket)
            if rtcp.is_rtcp(data):
                self._hear_report(data, source, arrived_s)
                return
            packet = rtp.parse(self._srtp.incoming.unprotect(data) if self._srtp else data)
        except OSError:
            return
        except _BAD_PACKET:
            self._refused += 1
            return
        law = self._laws.get(packet.payload_type)
        if source != self._latch.source and not (
            (law or self._is_event(packet) or packet.payload_type == COMFORT_NOISE)
            and self._latch.admits(source, packet, quiet=self._jitter.concealer.missed >= 2)
        ):
            self._refused += 1
            return
        newest = self._reception.count(packet)
        if law:
            self._reception.time(packet.timestamp, arrived_s)
            self._jitter.put(packet, law, newest)
        elif self._is_event(packet):
            if key := self._keys.hear(packet, newest):
                self._on_key(key)
        elif packet.payload_type == COMFORT_NOISE:
            self._jitter.concealer.hear_comfort_noise(packet.payload)

    def pass_second(self) -> None:
        heard = self._reception.received > self._received_before
        self._received_before = self._reception.received
        self.silent_s = 0 if heard else self.silent_s + 1
        self._latch.pass_second(heard)
        with contextlib.suppress(OSError):  # Nothing more is waiting.
            for _ in range(MOST_REPORTS_A_SECOND):
                try:
                    self._hear_report(*ports.receive(self._rtcp_socket))
                except _BAD_PACKET:
                    self._refused += 1
        self._seconds += 1
        if self._seconds % REPORT_EVERY_S == REPORT_EVERY_S // 2:  # The first comes in half the time (§6.2).
            self._send_report()

    def close(self) -> MediaStats:
        if self.sender.packets:
            self._send_report(leaving=True)
        self.socket.close()
        self._rtcp_socket.close()
        return MediaStats(
            received=self._reception.received,
            lost=self._reception.lost,
            late=self._jitter.late,
            refused=self._refused,
            sent=self.sender.packets,
            jitter_ms=round(self._reception.jitter * 1000 / RATE_HZ, 1),
            round_trip_ms=self._reporter.round_trip_ms,
            lost_by_peer=self._reporter.lost_by_peer,
        )

    def _is_event(self, packet: rtp.Packet) -> bool:
        """Peers confuse their own number for events with ours, so the size counts too."""
        return packet.payload_type == self._stream.event_type or (
            packet.payload_type >= FIRST_DYNAMIC and len(packet.payload) == EVENT.size
        )

    def _hear_report(self, data: bytes, source: Address, arrived_s: float) -> None:
        report = rtcp.parse(self._srtp.incoming.unprotect_rtcp(data) if self._srtp else data)
        peer = self._latch.source or self._latch.destination
        if not peer or source[0] != peer[0] or self._reception.ssrc not in (None, report.ssrc):
            raise rtp.PacketError("a stranger's report")
        self.silent_s = 0
        self._rtcp_source = self._rtcp_source or source
        self._reporter.hear(report, arrived_s)

    def _send_report(self, leaving: bool = False) -> None:
        stream, peer = self._stream, self._latch.destination
        if not (peer and stream.remote):
            return
        if stream.rtcp == stream.remote:
            udp, destination = self.socket, peer
        elif self._latch.moved:
            udp, destination = self._rtcp_socket, self._rtcp_source or (peer[0], peer[1] + 1)
        else:
            udp, destination = self._rtcp_socket, stream.rtcp or (peer[0], peer[1] + 1)
        now_s = time.time()
        report = self._reporter.report(self.sender.info(now_s) if stream.sending else None, now_s)
        data = rtcp.serialize(report, leaving)
        with contextlib.suppress(OSError, OverflowError):  # The latter for the port above 65535.
            udp.sendto(self._srtp.outgoing.protect_rtcp(data) if self._srtp else data, destination)
