"""The SIP user agent: decides which calls to take, places others, and keeps trunks registered."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable

from cordboard.dialogs.leg import Outcome
from cordboard.server.media.leg import MediaLeg
from cordboard.server.media.pool import MediaPool, Overloaded
from cordboard.server.settings import Settings
from cordboard.server.sip.conversation import CAPABILITIES, EXTENSIONS, METHODS, Conversation
from cordboard.server.sip.dialog import Dialog
from cordboard.server.sip.endpoint import Endpoint, Incoming, Refusal, now_ms
from cordboard.server.sip.fields import Address, ParseError, as_ip, host_port, sip_uri
from cordboard.server.sip.leg import SipLeg
from cordboard.server.sip.message import SDP, Request
from cordboard.server.sip.outbound import Attempt
from cordboard.server.sip.registration import Registration
from cordboard.server.sip.trace import public_headers
from cordboard.server.sip.trunk import DialPlan

log = logging.getLogger(__name__)

LOOK_UP_S = 60
CLOSE_S = 3  # For the last BYEs and un-registrations to be answered.


class Agent:
    """`on_call` gets each answered call and its dialog's name. The call is hung up when it returns."""

    def __init__(
        self,
        settings: Settings,
        pool: MediaPool,
        has_dialog: Callable[[str], bool],
        on_call: Callable[[SipLeg, str], Awaitable[None]],
    ) -> None:
        self.settings = settings
        self.plan = DialPlan(settings, has_dialog)
        self.endpoint = Endpoint(settings.sip, self.plan.admits, self._handle)
        self.legs: dict[str, SipLeg] = {}  # By id, until the last SIP message of each.
        self._pool, self._on_call = pool, on_call
        self._dialogs: dict[tuple[str, str], SipLeg] = {}  # By Call-ID and our tag.
        self._calls: set[asyncio.Task[None]] = set()
        self._registrations: list[Registration] = []
        self._look_ups: asyncio.Task[None] | None = None
        self._draining = False
        self._half_open = 0
        self._rate_debt_until_ms = 0.0

    @property
    def port(self) -> int:
        return self.endpoint.transports.port

    @property
    def address(self) -> str:
        """The host and port to dial."""
        host = self.settings.sip.advertise or self.settings.sip.bind[0]
        loopback = "::1" if host.version == 6 else "127.0.0.1"
        return host_port(loopback if host.is_unspecified else str(host), self.port)

    @property
    def has_trunks(self) -> bool:
        return bool(self.settings.trunks or self.settings.destinations)

    async def start(self) -> None:
        await self._look_up()
        await self.endpoint.transports.start()
        self._look_ups = self.endpoint.spawn(self._keep_looking_up())
        self._registrations = [
            Registration(self.endpoint, t) for t in self.plan.trunks if t.settings.registers
        ]

    async def drain(self) -> None:
        """Refuse new calls, and return when the last live one has ended."""
        self._stop_taking_calls()
        while self._calls or any(not leg.gone.is_set() for leg in self.legs.values()):
            await asyncio.sleep(0.05)

    async def close(self) -> None:
        self._stop_taking_calls()
        if self._look_ups:
            self._look_ups.cancel()
        for leg in list(self.legs.values()):
            leg.drop("the server is stopping")
        if self.endpoint.tasks:
            await asyncio.wait(self.endpoint.tasks, timeout=CLOSE_S)
        await self.endpoint.close()

    async def originate(
        self, destination: str, ring_s: float = 30, caller: str | None = None, parent: MediaLeg | None = None
    ) -> SipLeg | Outcome:
        """Place a call. With a `parent`, the two can be bridged, and ringing stops when the parent ends."""
        found = self.plan.destination(destination, parent.talk.trunk if isinstance(parent, SipLeg) else None)
        if not found:
            return Outcome.NOT_ALLOWED
        trunk, transports = found.trunk, self.endpoint.transports
        peers = [peer for peer in await trunk.locate() if transports.bound_for(peer)]
        try:
            if not peers or (self._draining and not parent):
                raise Overloaded("the server is draining" if peers else "its host has no usable address")
            host = transports.bound_for(peers[0]) or ""
            media = await self._pool.open(parent.media if parent else None, host=host)
        except Overloaded as error:
            log.warning("cannot call %s: %s", found.uri.number, error)
            return Outcome.FAILED
        number = caller if caller and re.fullmatch(r"\+?[0-9]{1,20}", caller) else None
        user = trunk.settings.caller_id or trunk.settings.username or number or "cordboard"
        domain = trunk.domain if trunk.name else transports.advertised_to(peers[0])[0]
        dialog = Dialog(f"<{sip_uri(user, domain)}>", f"<{found.uri.text}>", found.uri)
        talk = Conversation(self.endpoint, trunk, dialog, peers[0], user)
        leg = self._remember(SipLeg(self, talk, media, user, found.uri.number, {}))
        # The offer names one address of ours, so failover stays within its IP version.
        attempt = Attempt(leg, [peer for peer in peers if transports.bound_for(peer) == host])
        outcome = await attempt.outcome(ring_s, parent)
        return leg if outcome is Outcome.ANSWERED else outcome

    def forget(self, leg: SipLeg) -> None:
        if self.legs.pop(leg.id, None):
            del self._dialogs[leg.call_id, leg.talk.dialog.local_tag]

    def _remember(self, leg: SipLeg) -> SipLeg:
        self.legs[leg.id] = self._dialogs[leg.call_id, leg.talk.dialog.local_tag] = leg
        return leg

    def _stop_taking_calls(self) -> None:
        self._draining = True
        for registration in self._registrations:
            self.endpoint.spawn(registration.withdraw())

    async def _look_up(self) -> None:
        hosted = [trunk for trunk in self.plan.trunks if trunk.settings.host]
        for trunk, peers in zip(hosted, await asyncio.gather(*(t.locate() for t in hosted)), strict=True):
            if not peers:
                log.warning("trunk %s: DNS has no address for %s", trunk.name, trunk.settings.host)

    async def _keep_looking_up(self) -> None:
        while True:
            await asyncio.sleep(LOOK_UP_S)
            await self._look_up()

    def _handle(self, incoming: Incoming) -> None:
        """The checks come in the order of RFC 3261 §8.2."""
        request = incoming.request
        if request.method not in METHODS and not (request.method == "REFER" and request.recipient.tag):
            raise Refusal(405, headers={"allow": CAPABILITIES["allow"]})
        if request.uri.scheme not in ("sip", "sips", "tel"):
            raise Refusal(416, "the address is not sip, sips or tel")
        if unknown := [item for item in request.items("require") if item.lower() not in EXTENSIONS]:
            raise Refusal(420, "an unknown extension is required", {"unsupported": ", ".join(unknown)})
        if request.recipient.tag or request.method not in ("INVITE", "OPTIONS"):
            leg = self._dialogs.get((request.call_id, request.recipient.tag))
            if not leg or leg.talk.dialog.remote_tag != request.sender.tag:
                raise Refusal(481, "there is no such call")
            leg.handle(incoming)
        elif self._draining:
            raise self._unavailable("the server is draining")
        elif request.method == "OPTIONS":  # 200 even when full, or a dispatcher would shun us for long.
            incoming.respond(200, {**CAPABILITIES, "accept": SDP})
        else:
            self._admit(incoming)

    def _admit(self, incoming: Incoming) -> None:
        invite, source, limits = incoming.request, incoming.source, self.settings.sip
        if not (trunk := self.plan.trunk_for(invite, source)):
            raise Refusal(403, "the address belongs to no trunk")
        if self._half_open >= limits.max_half_open:
            raise self._unavailable("too many calls await their ACK")
        # Each call runs up a debt of time, and a second's worth of calls may come at once.
        debt_until_ms = max(self._rate_debt_until_ms, now_ms()) + 1000 / limits.max_calls_per_second
        if debt_until_ms > now_ms() + 1000.001:  # The fraction allows for rounding.
            raise self._unavailable("too many calls a second")
        dialled, dialog = self.plan.route(invite, trunk)
        if not dialog:
            raise Refusal(404, "no dialog has that name or number")
        behind_nat = as_ip(invite.via.host) not in (None, as_ip(source.host))
        talk = Conversation(
            self.endpoint, trunk, Dialog.answering(invite), source, dialog, behind_nat=behind_nat
        )
        self._rate_debt_until_ms = debt_until_ms
        self._half_open += 1
        incoming.served.tag = talk.dialog.local_tag
        incoming.served.on_cancel = lambda: incoming.respond(487)
        incoming.trace_to(talk.trace)
        incoming.respond(100)
        self._calls.add(call := self.endpoint.spawn(self._serve(incoming, talk, dialled, dialog)))
        call.add_done_callback(self._calls.discard)

    async def _serve(self, incoming: Incoming, talk: Conversation, dialled: str, dialog: str) -> None:
        leg = None
        try:
            try:
                leg = await self._answer(incoming, talk, dialled)
                if not leg or incoming.status != 200:
                    return
                await asyncio.shield(leg.confirmed)
            finally:
                self._half_open -= 1
                incoming.respond(500)  # Only if a fault of ours has left it unanswered.
            await self._on_call(leg, dialog)  # Even if it is over already, so that it gets its record.
        finally:
            if leg:
                await leg.hang_up()

    async def _answer(self, incoming: Incoming, talk: Conversation, dialled: str) -> SipLeg | None:
        invite = incoming.request
        try:
            media = await self._pool.open(host=self.endpoint.transports.bound_for(talk.flow) or "")
        except Overloaded as error:
            incoming.refuse(self._unavailable(str(error)))
            return None
        leg = self._remember(SipLeg(self, talk, media, _caller(invite), dialled, public_headers(invite)))
        try:
            if incoming.status < 200:  # It may have been cancelled meanwhile.
                leg.accept(incoming)
        except (Refusal, ParseError) as error:
            incoming.refuse(error)
        finally:
            if incoming.status != 200:
                leg.settle(False)
        return leg

    def _unavailable(self, why: str) -> Refusal:
        return Refusal(503, why, {"retry-after": str(self.settings.sip.retry_after_s)})


def _caller(invite: Request) -> str:
    """Prefer the identity that the trunk vouches for (RFC 3325) to the one that the caller claims."""
    try:
        return Address.parse(invite.items("p-asserted-identity")[0]).uri.number
    except IndexError, ParseError:
        return invite.sender.uri.number
