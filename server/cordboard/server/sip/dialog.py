"""A SIP dialog: who the two ends are, and how a request gets from ours to theirs (RFC 3261 §12)."""

from dataclasses import dataclass, field, replace

from cordboard.server.sip.fields import Address, ParseError, Uri
from cordboard.server.sip.message import NO_HEADERS, Headers, Request, Response, make_request, random_token


@dataclass
class Dialog:
    """Also serves before a dialog exists, for the first INVITE and for REGISTER."""

    local: str  # Our address, without its tag.
    remote: str  # Theirs, with its tag once that is known.
    target: Uri
    call_id: str = field(default_factory=lambda: random_token() + random_token())
    local_tag: str = field(default_factory=random_token)
    remote_tag: str = ""
    routes: list[Uri] = field(default_factory=list)
    local_cseq: int = 0
    remote_cseq: int = -1
    established: bool = False
    asked_for_sips: bool = False

    @classmethod
    def answering(cls, invite: Request) -> Dialog:
        if not (target := invite.contact()) or not target.host:
            raise ParseError("no SIP address in Contact")
        return cls(
            local=invite.get("to"),
            remote=invite.get("from"),
            target=target,
            call_id=invite.call_id,
            remote_tag=invite.sender.tag,
            routes=_route_set(invite),
            remote_cseq=invite.cseq[0],
            asked_for_sips=invite.uri.scheme == "sips",
            established=True,
        )

    def established_by(self, response: Response) -> Dialog:
        """Return the dialog that a response to our first INVITE makes; a forked INVITE makes several."""
        return replace(
            self,
            remote=response.get("to"),
            remote_tag=response.recipient.tag,
            target=response.contact() or self.target,
            routes=_route_set(response)[::-1],
            established=True,
        )

    @property
    def next_hop(self) -> Uri:
        return self.routes[0] if self.routes else self.target

    def retarget(self, message: Request | Response) -> None:
        """Follow the Contact of a re-INVITE or UPDATE, or of its 2xx. The route set never changes (§12.2)."""
        if (contact := message.contact()) and contact.host:
            self.target = contact

    def in_order(self, request: Request) -> bool:
        newer = request.cseq[0] > self.remote_cseq
        self.remote_cseq = max(self.remote_cseq, request.cseq[0])
        return newer

    def request(self, method: str, headers: Headers = NO_HEADERS, sdp: bytes = b"", cseq: int = 0) -> Request:
        """Build the next request, which still lacks its Via. Only an ACK gives `cseq`: its INVITE's."""
        if not cseq:
            cseq = self.local_cseq = self.local_cseq + 1
        uri, routes = self.target, self.routes
        if routes and "lr" not in routes[0].parameters:  # A strict router (§12.2.1.1).
            uri, routes = routes[0], [*routes[1:], self.target]
        identity: Headers = {
            "route": [f"<{route.text}>" for route in routes],
            "from": f"{self.local};tag={self.local_tag}",
            "to": self.remote,
            "call-id": self.call_id,
            "cseq": f"{cseq} {method}",
        }
        return make_request(method, uri, {**identity, **headers}, sdp)


def _route_set(message: Request | Response) -> list[Uri]:
    return [Address.parse(route).uri for route in message.items("record-route")]
