"""Pairs of UDP ports for RTP and RTCP."""

import errno
import secrets
import socket
import struct
import sys

from cordboard.server.media.messages import Address

MOST_TRIES = 1000  # Bounds what one call can take from a tick.
SO_TIMESTAMP = 29 if sys.platform == "linux" else 0x400  # Python does not name it.
EXPEDITED_FORWARDING = 0xB8  # The traffic class for telephony (RFC 4594).
_TIMEVAL = struct.Struct("@li")  # Microseconds fit the low half of their field.
_STAMP_BYTES = socket.CMSG_SPACE(16)


class PortRange:
    """Hands out ports in turn, so that a freed one rests while its last peer falls silent.

    Workers share the range: the kernel tells each which ports another has taken.
    """

    def __init__(self, even_ports: range) -> None:
        self._ports = even_ports
        self._next = secrets.randbelow(len(even_ports))

    def bind(self, host: str) -> tuple[socket.socket, socket.socket]:
        for _ in range(min(MOST_TRIES, len(self._ports))):
            self._next += 1
            port, pair = self._ports[self._next % len(self._ports)], list[socket.socket]()
            try:
                for number in (port, port + 1):
                    pair.append(_udp_socket(host))
                    pair[-1].bind((host, number))
                return pair[0], pair[1]
            except OSError as error:
                for unused in pair:
                    unused.close()
                if error.errno != errno.EADDRINUSE:
                    raise
        raise OSError(errno.EADDRINUSE, f"no free port in {self._ports[0]}-{self._ports[-1] + 1}")


def _udp_socket(host: str) -> socket.socket:
    if ":" in host:
        udp = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        udp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        udp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, EXPEDITED_FORWARDING)
    else:
        udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        udp.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, EXPEDITED_FORWARDING)
    udp.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
    udp.setblocking(False)
    return udp


def receive(udp: socket.socket) -> tuple[bytes, Address, float]:
    """Return a datagram, its source, and the Unix time of its arrival, which is up to a tick before now."""
    data, stamps, _, source = udp.recvmsg(1400, _STAMP_BYTES)
    seconds, microseconds = _TIMEVAL.unpack_from(stamps[0][2])
    return data, source[:2], seconds + microseconds * 1e-6
