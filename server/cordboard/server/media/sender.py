"""Our RTP stream: one source and one clock for the whole call, whatever is or is not being played."""

import secrets
from collections import deque

import numba
import numpy as np
import numpy.typing as npt

from cordboard.engine.audio import FRAME_SAMPLES, Samples, to_samples
from cordboard.engine.g711 import PCMA, PCMU
from cordboard.server.media.keys import event_payloads
from cordboard.server.media.messages import Stream
from cordboard.server.media.rtcp import SenderInfo, ntp_time
from cordboard.server.media.rtp import HEADER, VERSION_BITS

LAWS = {"PCMU": PCMU, "PCMA": PCMA}
MOST_WAITING_TICKS = 500  # Keys that would be sent later than this are dropped.


class Sender:
    def __init__(self) -> None:
        self.ssrc = secrets.randbits(32)
        self.packets = 0
        self._octets = 0
        self._sequence = secrets.randbits(15)  # A wrap before SRTP's first packet arrives would be fatal.
        self._timestamp = secrets.randbits(31)  # That of `_waiting[0]`.
        self._waiting = b""
        self._marker = 0x80
        self._events: deque[bytes | None] = deque()
        self._event_timestamp: int | None = None
        self._encoded = np.zeros(FRAME_SAMPLES, np.uint8)
        self.configure(Stream(None))

    def configure(self, stream: Stream) -> None:
        law = LAWS[stream.law]
        self._codes, self._silence = law.codes, law.encode(np.zeros(FRAME_SAMPLES, np.float32))
        self._payload_type, self._event_type = stream.payload_type, stream.event_type
        self._packet_samples = to_samples(min(max(stream.packet_ms, 10), 60))

    def press(self, key: str) -> None:
        if len(self._events) < MOST_WAITING_TICKS:
            self._events.extend(event_payloads(key))

    def skip(self, frames: int) -> None:
        """Let the clock run on without sending."""
        self._timestamp += len(self._waiting) + frames * FRAME_SAMPLES
        self._waiting, self._marker = b"", 0x80

    def pack(self, frame: Samples | None) -> list[bytes]:
        """Return the packets that are due, given the next frame; None is silence."""
        if self._events and (packet := self._pack_event()):
            return [packet]
        if frame is None:
            self._waiting += self._silence
        else:
            _encode(frame, self._codes, self._encoded)
            self._waiting += self._encoded.tobytes()
        packets, size = [], self._packet_samples
        while len(self._waiting) >= size:
            payload, self._waiting = self._waiting[:size], self._waiting[size:]
            packets.append(self._packet(self._marker | self._payload_type, self._timestamp, payload))
            self._timestamp += size
            self._marker = 0
        return packets

    def info(self, now_s: float) -> SenderInfo:
        timestamp = self._timestamp + len(self._waiting)
        return SenderInfo(ntp_time(now_s), timestamp % 2**32, self.packets % 2**32, self._octets % 2**32)

    def _pack_event(self) -> bytes | None:
        payload = self._events.popleft()
        if payload is None or self._event_type is None:
            self._event_timestamp = None
            return None
        kind = self._event_type
        if self._event_timestamp is None:
            self._event_timestamp, kind = self._timestamp, kind | 0x80
        self.skip(1)
        return self._packet(kind, self._event_timestamp, payload)

    def _packet(self, kind: int, timestamp: int, payload: bytes) -> bytes:
        self.packets += 1
        self._octets += len(payload)
        sequence = self._sequence + self.packets & 0xFFFF
        return HEADER.pack(VERSION_BITS, kind, sequence, timestamp & 0xFFFF_FFFF, self.ssrc) + payload


@numba.njit("void(Array(float32, 1, 'A', readonly=True), uint8[::1], uint8[::1])", cache=True)
def _encode(frame: Samples, codes: npt.NDArray[np.uint8], encoded: npt.NDArray[np.uint8]) -> None:
    """`Law.encode` in one call; in NumPy it would cost as much as all the rest of a packet."""
    for index in range(min(frame.size, encoded.size)):
        encoded[index] = codes[min(max(round(frame[index] * 32768), -32768), 32767) & 0xFFFF]
