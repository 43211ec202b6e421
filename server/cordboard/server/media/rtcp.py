"""Sender and receiver reports (RFC 3550 §6.4)."""

import struct
from dataclasses import astuple, dataclass

from cordboard.server.media.rtp import VERSION_BITS, PacketError, Reception, difference

SENDER_REPORT, RECEIVER_REPORT, DESCRIPTION, GOODBYE = 200, 201, 202, 203
NTP_EPOCH_S = 2_208_988_800  # From 1900 to 1970.
_HEADER = struct.Struct("!BBHI")
_SENDER = struct.Struct("!QIII")
_BLOCK = struct.Struct("!IB3sIIII")


@dataclass(frozen=True)
class SenderInfo:
    ntp_time: int  # In 2^-32 s.
    timestamp: int
    packets: int
    octets: int


@dataclass(frozen=True)
class Block:
    """What the reporter has received from `ssrc`."""

    ssrc: int
    fraction_lost: int  # In 256ths, since the last report.
    lost: int
    highest: int
    jitter: int
    last_report: int  # When `ssrc` sent its last report, and how long ago that came; both in 2^-16 s.
    since_report: int


@dataclass(frozen=True)
class Report:
    ssrc: int
    sender: SenderInfo | None
    blocks: tuple[Block, ...]


def is_rtcp(data: bytes) -> bool:
    """Tell RTCP from RTP on a shared port (RFC 5761 §4)."""
    return len(data) > 1 and 192 <= data[1] <= 223


def parse(data: bytes) -> Report:
    """Read the report with which every compound packet begins."""
    try:
        flags, kind, words, ssrc = _HEADER.unpack_from(data)
        if flags & 0xC0 != VERSION_BITS or kind not in (SENDER_REPORT, RECEIVER_REPORT):
            raise PacketError("not an RTCP report")
        body = data[_HEADER.size : 4 * (words + 1)]
        sender = SenderInfo(*_SENDER.unpack_from(body)) if kind == SENDER_REPORT else None
        start = _SENDER.size if sender else 0
        rows = [_BLOCK.unpack_from(body, start + _BLOCK.size * index) for index in range(flags & 0x1F)]
    except struct.error as error:
        raise PacketError("shorter than its header says") from error
    blocks = (Block(row[0], row[1], int.from_bytes(row[2], signed=True), *row[3:]) for row in rows)
    return Report(ssrc, sender, tuple(blocks))


def serialize(report: Report, leaving: bool = False) -> bytes:
    body = _SENDER.pack(*astuple(report.sender)) if report.sender else b""
    for block in report.blocks:
        ssrc, fraction, lost, *rest = astuple(block)
        body += _BLOCK.pack(ssrc, fraction, lost.to_bytes(3, signed=True), *rest)
    name = b"\x01\x08%08x\0\0" % report.ssrc  # A CNAME that says nothing about the host (RFC 7022).
    parts = [(len(report.blocks), SENDER_REPORT if report.sender else RECEIVER_REPORT, body)]
    parts += [(1, DESCRIPTION, name)] + [(1, GOODBYE, b"")] * leaving
    return b"".join(
        _HEADER.pack(VERSION_BITS | count, kind, len(content) // 4 + 1, report.ssrc) + content
        for count, kind, content in parts
    )


def ntp_time(unix_s: float) -> int:
    return int((unix_s + NTP_EPOCH_S) * 2**32) % 2**64


def _middle(ntp: int) -> int:
    return ntp >> 16 & 0xFFFF_FFFF


class Reporter:
    """One call's exchange of reports. Times are Unix seconds."""

    def __init__(self, ssrc: int, reception: Reception) -> None:
        self.round_trip_ms: float | None = None
        self.lost_by_peer: int | None = None
        self._ssrc = ssrc
        self._reception = reception
        self._expected = self._received = 0  # At our last report.
        self._peer_sent = self._peer_arrived = 0

    def hear(self, report: Report, arrived_s: float) -> None:
        arrived = _middle(ntp_time(arrived_s))
        if report.sender:
            self._peer_sent, self._peer_arrived = _middle(report.sender.ntp_time), arrived
        for block in report.blocks:
            if block.ssrc == self._ssrc:
                self.lost_by_peer = max(0, block.lost)
                round_trip_ms = difference(arrived, block.last_report + block.since_report) * 1000 / 2**16
                if block.last_report and abs(round_trip_ms) < 10_000:  # Peers do send nonsense here.
                    self.round_trip_ms = max(0, round_trip_ms)

    def report(self, sender: SenderInfo | None, now_s: float) -> Report:
        reception = self._reception
        expected, received = reception.expected - self._expected, reception.received - self._received
        self._expected, self._received = reception.expected, reception.received
        if reception.ssrc is None or not received:
            return Report(self._ssrc, sender, ())
        block = Block(
            reception.ssrc,
            fraction_lost=256 * (expected - received) // expected if expected > received else 0,
            lost=min(reception.lost, 0x7F_FFFF),
            highest=reception.highest % 2**32,
            jitter=int(reception.jitter),
            last_report=self._peer_sent,
            since_report=(_middle(ntp_time(now_s)) - self._peer_arrived) % 2**32 if self._peer_sent else 0,
        )
        return Report(self._ssrc, sender, (block,))
