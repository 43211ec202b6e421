"""Sends a dialog's requests: finds the next hop, connects, and answers challenges."""

import asyncio
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

from cordboard.server.sip.dialog import Dialog
from cordboard.server.sip.digest import CREDENTIAL_HEADERS, credentials
from cordboard.server.sip.endpoint import Endpoint, OnNews, Outgoing
from cordboard.server.sip.fields import as_ip, sip_uri
from cordboard.server.sip.locate import locate
from cordboard.server.sip.message import NO_HEADERS, Headers, Request, Response
from cordboard.server.sip.trace import Trace
from cordboard.server.sip.transport import Peer
from cordboard.server.sip.trunk import Trunk

METHODS = ("INVITE", "ACK", "CANCEL", "BYE", "OPTIONS", "UPDATE", "INFO", "NOTIFY", "PRACK")
EXTENSIONS = ("timer", "100rel")
CAPABILITIES = {"allow": ", ".join(METHODS), "supported": ", ".join(EXTENSIONS)}
MOST_CHALLENGES = 3  # A proxy's, the far end's, and one stale nonce.


@dataclass
class Conversation:
    endpoint: Endpoint
    trunk: Trunk
    dialog: Dialog
    flow: Peer  # Where the first request came from, or went.
    user: str  # In our Contact.
    trace: Trace = field(default_factory=Trace)
    behind_nat: bool = False  # The peer's own idea of its address is of no use.

    @property
    def contact(self) -> str:
        host, port = self.endpoint.transports.advertised_to(self.flow)
        if self.flow.transport == "tls" and (
            self.dialog.asked_for_sips or self.dialog.next_hop.scheme == "sips"
        ):
            return f"<{sip_uri(self.user, host, port).replace('sip', 'sips', 1)}>"  # §12.1.1
        return f"<{sip_uri(self.user, host, port, self.flow.transport)}>"

    async def request(
        self,
        method: str,
        headers: Headers = NO_HEADERS,
        sdp: bytes = b"",
        on_news: OnNews | None = None,
        on_sent: Callable[[Outgoing], object] | None = None,
    ) -> Response:
        """Return the final response. Silence, or a failure to connect, reads as 408."""
        trunk = self.trunk.settings
        proof: dict[str, str] = {}
        for _ in range(MOST_CHALLENGES + 1):
            try:
                peer = await self._connect()
            except OSError as error:
                reason = f"Cannot Connect: {str(error) or 'timed out'}"
                return self.dialog.request(method, {"via": "SIP/2.0/UDP -"}).response(408, reason=reason)
            request = self.dialog.request(method, {**headers, **proof}, sdp)
            self.endpoint.add_via(request, peer)
            outgoing = Outgoing(self.endpoint, request, peer, self.trace, on_news)
            if on_sent:
                on_sent(outgoing)
            response = await asyncio.shield(outgoing.final)
            if response.status not in (401, 407) or not trunk.secret:
                break
            answers = credentials(
                request, response, trunk.auth_username or trunk.username or "", trunk.secret
            )
            challenges = " ".join(response.get(name) for name in CREDENTIAL_HEADERS).lower().replace('"', "")
            if not answers or (answers.keys() <= proof.keys() and "stale=true" not in challenges):
                break
            proof |= answers
        return response

    async def acknowledge(self, invite: Request, response: Response) -> None:
        """ACK a 2xx; a repeated one gets the same bytes (§13.2.2.4)."""
        try:
            peer = await self._connect()
        except OSError:
            return  # The peer will repeat its response, and in the end hang up.
        proof = {name: invite.headers[name] for name in CREDENTIAL_HEADERS.values() if name in invite.headers}
        ack = self.dialog.request("ACK", proof, cseq=invite.cseq[0])
        self.endpoint.add_via(ack, peer, f"{invite.via.branch}.{zlib.crc32(response.recipient.tag.encode())}")
        self.endpoint.send(ack, peer, self.trace)

    async def _connect(self) -> Peer:
        transports, hop = self.endpoint.transports, self.dialog.next_hop
        peer, name = self.flow, self.trunk.settings.host or self.flow.host
        if self.dialog.established and not self.behind_nat and not transports.is_connected(peer):
            # A call that began on TLS never leaves it, whatever the peer's Contact says.
            transport = "tls" if peer.transport == "tls" else hop.transport or "udp"
            if hop.host and transport in ("udp", "tcp", "tls") and (self.trunk.tls or transport != "tls"):
                found = await locate(hop.host, hop.port, transport)
                peer = next((one for one in found if transports.bound_for(one)), peer)
                peer = self.flow if peer == self.flow else peer  # It knows which address of ours to use.
                name = name if as_ip(hop.host) else hop.host
        await transports.connect(peer, self.trunk.tls, name)
        return peer
