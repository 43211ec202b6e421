"""From a host name to the addresses to try, in order (RFC 3263 §4.2)."""

import asyncio
import contextlib
import socket

import dns.asyncresolver
import dns.exception
from dns.rdtypes.IN.SRV import SRV

from cordboard.server.sip.fields import as_ip
from cordboard.server.sip.transport import Peer

_SERVICES = {"udp": "_sip._udp", "tcp": "_sip._tcp", "tls": "_sips._tcp"}
DNS_TIMEOUT_S = 3


async def locate(host: str, port: int | None, transport: str) -> list[Peer]:
    """Return no address if the name has none just now."""
    usual_port = 5061 if transport == "tls" else 5060
    if ip := as_ip(host):
        return [Peer(transport, str(ip), port or usual_port)]
    targets = [(host, port or usual_port)]
    if not port and host != "localhost":
        with contextlib.suppress(dns.exception.DNSException):
            name = f"{_SERVICES[transport]}.{host}"
            answer = await dns.asyncresolver.resolve(name, "SRV", lifetime=DNS_TIMEOUT_S)
            ordered = answer.rrset.processing_order() if answer.rrset else []  # By priority and weight.
            records = [record for record in ordered if isinstance(record, SRV)]
            targets = [(record.target.to_text(omit_final_dot=True), record.port) for record in records]
    peers: list[Peer] = []
    for name, number in targets:
        with contextlib.suppress(OSError, UnicodeError):
            found = await asyncio.get_running_loop().getaddrinfo(name, number, type=socket.SOCK_DGRAM)
            peers += [Peer(transport, str(address[0]), number) for *_, address in found]
    return list(dict.fromkeys(peers))
