"""RTP packets (RFC 3550 §5.1), and the count of what a source has sent."""

import struct
from dataclasses import dataclass

from cordboard.engine.audio import RATE_HZ

HEADER = struct.Struct("!BBHII")
VERSION_BITS = 0x80
MAX_MISORDER = 100  # Further back than this, or further ahead than the next, a source has restarted (§A.1).
MAX_DROPOUT = 3000


class PacketError(Exception):
    """The peer's datagram is not what it should be."""


@dataclass(slots=True)
class Packet:
    payload_type: int
    marker: bool
    sequence: int
    timestamp: int
    ssrc: int
    payload: bytes


def parse(data: bytes) -> Packet:
    if len(data) < HEADER.size:
        raise PacketError("shorter than an RTP header")
    flags, kind, sequence, timestamp, ssrc = HEADER.unpack_from(data)
    payload = data[HEADER.size :] if flags == VERSION_BITS else _payload_among_extras(data)
    return Packet(kind & 0x7F, kind > 0x7F, sequence, timestamp, ssrc, payload)


def _payload_among_extras(data: bytes) -> bytes:
    if data[0] & 0xC0 != VERSION_BITS:
        raise PacketError("not RTP version 2")
    start = HEADER.size + 4 * (data[0] & 0x0F)  # Contributing sources.
    if data[0] & 0x10:  # A header extension, whose length is in words.
        start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4])
    end = len(data) - (data[-1] if data[0] & 0x20 else 0)  # Padding.
    if start > end:
        raise PacketError("shorter than its header says")
    return data[start:end]


def serialize(packet: Packet) -> bytes:
    kind = packet.payload_type | packet.marker << 7
    return HEADER.pack(VERSION_BITS, kind, packet.sequence, packet.timestamp, packet.ssrc) + packet.payload


def difference(later: int, earlier: int) -> int:
    """Subtract two timestamps, which wrap at 32 bits."""
    return (later - earlier + 0x8000_0000 & 0xFFFF_FFFF) - 0x8000_0000


class Reception:
    """Loss and jitter (RFC 3550 §A.1, §A.3, §A.8), carried across changes of source."""

    def __init__(self) -> None:
        self.ssrc: int | None = None
        self.highest = 0  # The highest sequence number, counting on past 16 bits.
        self.received = 0
        self.expected = 0
        self.jitter = 0.0  # In samples.
        self._transit = 0.0

    @property
    def lost(self) -> int:
        return max(0, self.expected - self.received)

    def count(self, packet: Packet) -> bool:
        """Return whether `packet` is the newest so far."""
        self.received += 1
        step = (packet.sequence - self.highest + 0x8000 & 0xFFFF) - 0x8000
        if packet.ssrc != self.ssrc or not -MAX_MISORDER <= step <= MAX_DROPOUT:
            self.ssrc, self.highest = packet.ssrc, packet.sequence
            self.expected += 1
        elif step > 0:
            self.highest += step
            self.expected += step
        else:
            return False
        return True

    def time(self, timestamp: int, arrived_s: float) -> None:
        transit = arrived_s * RATE_HZ - timestamp
        change = abs(transit - self._transit)
        self._transit = transit
        if change < RATE_HZ:  # More is a jump of the peer's clock, not the network's doing.
            self.jitter += (change - self.jitter) / 16
