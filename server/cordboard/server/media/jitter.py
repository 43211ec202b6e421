"""The jitter buffer: packets of any size and order go in, and one frame comes out on each tick."""

from collections.abc import Callable

import numpy as np

from cordboard.engine.audio import FRAME_SAMPLES, Samples, to_samples
from cordboard.engine.g711 import PCMU, Law
from cordboard.server.media.concealment import Concealer
from cordboard.server.media.rtp import Packet, difference

LONGEST_HOLE = to_samples(200)  # A packet further beyond what is waiting means that the clock jumped.
LONGEST_DELAY = to_samples(1000)  # Likewise for a packet this long overdue.
LONGEST_RESERVE = to_samples(200)
CAPACITY = to_samples(3000)
REVIEW_FRAMES = 100
CALM_REVIEWS = 10  # After this many with nothing late, a frame of the added reserve is given up.
QUIET_POWER, NOISY_POWER = 10 ** (-50 / 10), 10 ** (-30 / 10)  # The range of a line's background.
_PRESENT = memoryview(b"\1" * CAPACITY)


class JitterBuffer:
    """Audio is placed by its timestamp, so the delay is steady, as the echo canceller needs.

    The delay changes only to save audio that came late, or to shed delay that has proved needless.
    `on_slip` is told of each change, in samples added (+) or dropped (-).
    """

    def __init__(self, reserve_ms: int, on_slip: Callable[[int], object]) -> None:
        self.lost = True  # The last frame was concealed.
        self.late = 0  # Packets.
        self.concealer = Concealer()
        self._on_slip = on_slip
        self._least_reserve = self._reserve = -(-to_samples(reserve_ms) // FRAME_SAMPLES) * FRAME_SAMPLES
        self._law = PCMU
        self._codes = bytearray()
        self._present = bytearray()  # For each of `_codes`: 0 in a hole.
        self._ssrc: int | None = None
        self._cursor = 0  # The timestamp of `_codes[0]`.
        self._newest = 0  # The newest packet's timestamp.
        self._frames = 0
        self._calm_reviews = 0
        self._least_margin = CAPACITY  # By how much packets have been early since the last review.
        self._excess = 0  # Frames to shed.
        self._concealed = 0  # A bit for each recent frame, the latest lowest.

    def put(self, packet: Packet, law: Law, newest: bool) -> None:
        codes, payload = self._codes, packet.payload
        offset = difference(packet.timestamp, self._cursor)
        if packet.ssrc != self._ssrc or offset != len(codes):
            offset = self._place(packet, offset, newest)
        if offset < 0 or offset + len(payload) > CAPACITY:
            return
        if newest:
            self._newest, self._law = packet.timestamp, law
        if offset > len(codes):
            hole = bytes(offset - len(codes))
            codes += hole
            self._present += hole
        end = offset + len(payload)
        codes[offset:end] = payload
        self._present[offset:end] = _PRESENT[: len(payload)]
        if offset < self._least_margin:
            self._least_margin = offset

    def pop(self) -> Samples:
        self._frames += 1
        if not self._frames % REVIEW_FRAMES:
            self._review()
        if self._excess:
            self._shed()
        codes, concealer = self._codes, self.concealer
        self.lost = len(codes) < FRAME_SAMPLES or self._present.find(0, 0, FRAME_SAMPLES) >= 0
        if self.lost:
            frame = concealer.next_frame()
            if self._present.find(1, 0, FRAME_SAMPLES) >= 0:
                real = np.flatnonzero(np.frombuffer(self._present[:FRAME_SAMPLES], np.uint8))
                frame[real] = self._decode_next()[real]
        else:
            frame = self._decode_next()
            concealer.history.append(frame)
            concealer.missed = 0
        self._concealed = (self._concealed << 1 | self.lost) & 0xFF_FFFF
        self._advance()
        return frame

    def _decode_next(self) -> Samples:
        return self._law.decode(self._codes[:FRAME_SAMPLES])

    def _advance(self) -> None:
        del self._codes[:FRAME_SAMPLES], self._present[:FRAME_SAMPLES]
        self._cursor += FRAME_SAMPLES

    def _place(self, packet: Packet, offset: int, newest: bool) -> int:
        """Return where a packet goes that does not simply follow the last; below 0 if nowhere."""
        waiting = len(self._codes)
        # With packets of 30 ms, say, some must wait for the tick after the next.
        start = max(waiting, self._reserve + (FRAME_SAMPLES if len(packet.payload) % FRAME_SAMPLES else 0))
        if (
            packet.ssrc != self._ssrc
            or not -LONGEST_DELAY <= offset <= start + LONGEST_HOLE
            or (newest and difference(packet.timestamp, self._newest) <= 0)
        ):
            self._ssrc, self._cursor = packet.ssrc, packet.timestamp - start
            return start
        if offset >= 0:
            return offset
        if newest:  # We concealed while waiting for it: play it after all, and all that follows later.
            self.late += 1
            self._calm_reviews = 0
            return offset + self._delay(-(offset // FRAME_SAMPLES) * FRAME_SAMPLES)
        if self._was_concealed(offset):  # Overtaken, and too late to use: leave more room for the next.
            self.late += 1
            self._calm_reviews = 0
            if self._reserve < LONGEST_RESERVE:
                self._reserve += self._delay(FRAME_SAMPLES)
        return offset

    def _was_concealed(self, offset: int) -> bool:
        """A copy of a packet that was played in time is no sign of trouble."""
        return bool(self._concealed >> (-offset - 1) // FRAME_SAMPLES & 1)

    def _delay(self, samples: int) -> int:
        self._codes[:0] = self._present[:0] = bytes(samples)
        self._cursor -= samples
        self._excess = self._least_margin = 0
        self._on_slip(samples)
        return samples

    def _review(self) -> None:
        self._calm_reviews += 1
        if self._calm_reviews % CALM_REVIEWS == 0:
            self._reserve = max(self._least_reserve, self._reserve - FRAME_SAMPLES)
        spare = self._least_margin - self._reserve if self._least_margin < CAPACITY else 0
        # One spare frame is let be: a peer whose packets fall just at our tick would make us slip to and fro.
        self._excess = spare // FRAME_SAMPLES if spare >= 2 * FRAME_SAMPLES else 0
        self._least_margin = CAPACITY

    def _shed(self) -> None:
        """Drop frames that are no louder than the line's background, so that no speech is cut."""
        background = float(np.square(np.array(self.concealer.history)).mean(axis=1).min())
        quiet = min(max(2 * background, QUIET_POWER), NOISY_POWER)
        dropped = 0
        while self._excess and len(self._codes) >= 2 * FRAME_SAMPLES:
            if self._present[0] and np.square(self._decode_next()).mean() > quiet:
                break
            self._advance()
            self._excess -= 1
            dropped += FRAME_SAMPLES
        if dropped:
            self._least_margin = CAPACITY
            self._on_slip(-dropped)
