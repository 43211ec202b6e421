"""Keys as RTP events (RFC 4733), and counting each press once."""

import struct
from collections import deque
from collections.abc import Iterator

from cordboard.engine.audio import FRAME_SAMPLES, to_samples
from cordboard.server.media.rtp import Packet, difference

KEYS = "0123456789*#ABCD"  # By event number.
EVENT = struct.Struct("!BBH")
END = 0x80
SAME_PRESS = to_samples(50)  # Nobody presses a key twice within this time.
LONG_PRESS = 0xFFFF - to_samples(500)  # A press longer than the duration field goes on in a new segment.
SENT_PRESS_FRAMES, SENT_PAUSE_FRAMES = 5, 2
SENT_VOLUME = 10  # In -dBm0.
TWIN_WAIT_FRAMES = 150  # SIP INFO is sent when the key is let go, perhaps long after its first RTP event.


class KeyEvents:
    """Finds the presses among event packets, each at the first of its packets that arrives."""

    def __init__(self) -> None:
        self._seen: deque[tuple[int, int, int]] = deque(maxlen=16)  # Source, timestamp and event.
        self._duration = 0
        self._ended = True

    def hear(self, packet: Packet, newest: bool) -> str | None:
        if len(packet.payload) < EVENT.size:
            return None
        event, flags, duration = EVENT.unpack_from(packet.payload)
        if event >= len(KEYS):
            return None
        identity, end = (packet.ssrc, packet.timestamp, event), bool(flags & END)
        if identity in self._seen:
            if identity != self._seen[-1] or not newest:
                return None
            pressed = self._ended and packet.marker and not end  # The peer's clock stood still.
        else:
            pressed = not self._continues(packet, event, end, duration)
            self._seen.append(identity)
        self._ended = end or (self._ended and not pressed)
        self._duration = duration
        return KEYS[event] if pressed else None

    def _continues(self, packet: Packet, event: int, end: bool, duration: int) -> bool:
        """Relays restamp packets, so a new timestamp is not always a new press."""
        if not self._seen:
            return False
        ssrc, timestamp, last_event = self._seen[-1]
        if (ssrc, last_event) != (packet.ssrc, event):
            return False
        since = difference(packet.timestamp, timestamp)
        if abs(since) < SAME_PRESS:
            return True
        if self._ended or packet.marker or since > self._duration + SAME_PRESS:
            return False
        return duration >= self._duration or self._duration > LONG_PRESS


def event_payloads(key: str) -> Iterator[bytes | None]:
    """Yield what to send on each tick of one press; None in the pause after it."""
    event = KEYS.index(key)
    for frames in range(1, SENT_PRESS_FRAMES):
        yield EVENT.pack(event, SENT_VOLUME, frames * FRAME_SAMPLES)
    yield from [EVENT.pack(event, END | SENT_VOLUME, SENT_PRESS_FRAMES * FRAME_SAMPLES)] * 3  # §2.5.1.4
    yield from [None] * SENT_PAUSE_FRAMES


class Twins:
    """Pairs each press with its copy, for peers that send keys both in the media and by signalling."""

    def __init__(self) -> None:
        self._single: deque[tuple[str, bool, int]] = deque(maxlen=32)

    def is_new(self, key: str, signalled: bool, frame: int) -> bool:
        for press in self._single:
            if press[:2] == (key, not signalled) and frame - press[2] <= TWIN_WAIT_FRAMES:
                self._single.remove(press)
                return False
        self._single.append((key, signalled, frame))
        return True
