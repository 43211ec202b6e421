"""Which address is the peer's, when its SDP may be wrong (RFC 7362)."""

import ipaddress

from cordboard.server.media.messages import Address, Stream
from cordboard.server.media.rtp import Packet
from cordboard.server.media.settings import Latching

HANDOVER_S = 3  # After a re-INVITE, the old source may go on for this long before the new one starts.


def _plain(host: str) -> str:
    """Spell a host as the socket does, so that the two compare."""
    return str(ipaddress.ip_address(host))


class Latch:
    """Settles on one source for each offer and answer. From then on, no other is heard.

    The SDP's own address is always believed, even over a source that had been settled on.
    """

    def __init__(self) -> None:
        self.source: Address | None = None  # Whom we hear.
        self.destination: Address | None = None
        self._promised: Address | None = None
        self._hosts: set[str] | None = set()  # Who may be settled on; None is anyone.
        self._follow = False
        self._armed = False
        self._moving = False  # The SDP has named a new address.
        self._handover_s = 0
        self._candidates: dict[Address, tuple[int, int]] = {}

    @property
    def moved(self) -> bool:
        return self.destination != self._promised

    def arm(self, stream: Stream) -> None:
        promised = (_plain(stream.remote[0]), stream.remote[1]) if stream.remote else None
        self._moving = promised != self._promised or (self._moving and self._armed)
        if promised != self._promised:
            self.destination = self._promised = promised
        self._follow = stream.latching != Latching.OFF
        self._hosts = None if stream.latching == Latching.ANY else {promised[0]} if promised else set()
        if self._hosts is not None and self._follow and stream.signalling_host:
            self._hosts.add(_plain(stream.signalling_host))
        self._armed = promised is not None
        self._handover_s = HANDOVER_S

    def pass_second(self, heard: bool) -> None:
        """If the old source outlasts the handover, it is the new one as well."""
        if self._armed and self.source and heard:
            self._handover_s -= 1
            if self._handover_s <= 0 or self.source == self._promised:
                self._settle(self.source)

    def admits(self, source: Address, packet: Packet, quiet: bool) -> bool:
        """Judge a sound packet from elsewhere than `self.source`; `quiet` says that that has stopped."""
        if source != self._promised:
            if not self._armed or not (self._hosts is None or source[0] in self._hosts):
                return False
            if not (self._moving or quiet):  # A mere session refresh gives nobody a way in.
                return False
            # One stray packet is not a stream: it takes two in sequence (RFC 3550 §A.1).
            if self._candidates.get(source) != (packet.ssrc, packet.sequence - 1 & 0xFFFF):
                if len(self._candidates) >= 8:
                    self._candidates.clear()
                self._candidates[source] = (packet.ssrc, packet.sequence)
                return False
        self._settle(source)
        return True

    def _settle(self, source: Address) -> None:
        self.source, self._armed = source, False
        if self._follow and self._promised:
            self.destination = source
        self._candidates.clear()
