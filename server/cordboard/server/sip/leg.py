"""One SIP call, from its answer to its BYE."""

import asyncio
import logging
import random
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from cordboard.dialogs.leg import HungUp, Leg, Outcome
from cordboard.server.media.leg import MediaLeg
from cordboard.server.media.session import MediaSession
from cordboard.server.records.facts import Party, SipMessage
from cordboard.server.sip.conversation import CAPABILITIES, Conversation
from cordboard.server.sip.endpoint import Incoming, Outgoing, Refusal, now_ms
from cordboard.server.sip.fields import ParseError
from cordboard.server.sip.message import SDP, Message, Request, Response
from cordboard.server.sip.negotiation import Negotiation, NotAcceptable
from cordboard.server.sip.session_timer import MIN_SESSION_S, SessionTimer, min_session_s, too_brief
from cordboard.server.sip.transaction import GIVE_UP_MS
from cordboard.server.sip.transfer import Transfer

if TYPE_CHECKING:
    from cordboard.server.sip.agent import Agent

log = logging.getLogger(__name__)

KEYS = "0123456789*#ABCD"  # In the order of their event codes (RFC 4733 §3.2).
BYE_WAIT_S = 2
_SIGNAL = re.compile(rb"^[ \t]*+(?:signal[ \t]*+=[ \t]*+)?(1[0-5]|[0-9*#A-D])[ \t\r]*+$", re.I | re.M)


class SipLeg(MediaLeg):
    def __init__(
        self,
        agent: Agent,
        talk: Conversation,
        media: MediaSession,
        caller: str,
        dialled: str,
        headers: Mapping[str, str],
    ) -> None:
        super().__init__(media, caller, dialled, headers)
        self.talk = talk
        self.call_id = talk.dialog.call_id
        host, _ = talk.endpoint.transports.advertised_to(talk.flow)
        self.negotiation = Negotiation(host, media.port, talk.trunk.settings, talk.flow.host)
        self.session_timer = SessionTimer(agent.settings.sip.session_s)
        loop = asyncio.get_running_loop()
        # True once there is a call that a BYE would end, and False if there never will be.
        self.confirmed: asyncio.Future[bool] = loop.create_future()
        self.updated_early = False  # An UPDATE has outdated the answer in a provisional response.
        self._agent = agent
        self._placed = not talk.dialog.established
        self._offering = False  # Our offer awaits its answer, so the peer's would be glare.
        self._peer_updates = False
        self._transfer: Transfer | None = None
        self._bye: asyncio.Task[None] | None = None
        self._session_deadline: asyncio.TimerHandle | None = None
        self._limit = loop.call_later(agent.settings.sip.max_call_s, self.drop, "the call reached its limit")

    @property
    def trace(self) -> list[SipMessage]:
        return self.talk.trace.messages

    async def wait_ended(self) -> None:
        """Also waits a little for the answer to our BYE, so that the trace is whole."""
        await self.gone.wait()
        if self._bye:
            await asyncio.wait([self._bye], timeout=BYE_WAIT_S)

    async def transfer(self, destination: str) -> Outcome:
        await self.pause(0)
        if not (found := self._agent.plan.destination(destination, self.talk.trunk)):
            return Outcome.NOT_ALLOWED
        self._transfer = Transfer(self.talk, found.uri)
        outcome = await self._transfer.outcome()
        if outcome is Outcome.ANSWERED:
            self.drop("transferred", Party.DIALOG)
        return outcome

    async def dial(self, destination: str, ring_s: float) -> Leg | Outcome:
        await self.pause(0)
        result = await self._agent.originate(destination, ring_s, self.caller, parent=self)
        if isinstance(result, SipLeg):
            self.adopt(result)
        elif self.gone.is_set():
            raise HungUp
        return result

    def end(self, reason: str, by: Party = Party.CALLER) -> None:
        super().end(reason, by)
        self._limit.cancel()
        if self._session_deadline:
            self._session_deadline.cancel()
        if self._transfer:
            self._transfer.handle_end(by is Party.CALLER)

    def disconnect(self) -> None:
        self._bye = self.talk.endpoint.spawn(self._say_bye())

    def settle(self, confirmed: bool) -> None:
        if not self.confirmed.done():
            self.confirmed.set_result(confirmed)

    def handle(self, incoming: Incoming) -> None:
        """Answer a request within the dialog, or raise `Refusal` or `ParseError`."""
        request = incoming.request
        incoming.trace_to(self.talk.trace)
        if not self.talk.dialog.in_order(request):
            raise Refusal(500, "the CSeq is out of order", {"retry-after": "1"})
        match request.method:
            case "BYE":
                incoming.respond(200)
                self.settle(False)
                self.end("BYE")
                if not self._bye:
                    self._agent.forget(self)
            case "NOTIFY" if self._transfer:
                self._transfer.handle_notify(request)
            case _ if self.gone.is_set():
                raise Refusal(481, "the call has ended")
            case "INVITE" | "UPDATE":
                self.accept(incoming)
            case "INFO":
                body = request.content("application/dtmf-relay") or request.content("application/dtmf")
                if found := _SIGNAL.search(body or b""):
                    self.media.press(KEYS[int(found[1])] if found[1].isdigit() else found[1].decode().upper())
            case "REFER":
                raise Refusal(603, "only a dialog may transfer a call")
            case "NOTIFY" | "PRACK":
                raise Refusal(481)
        incoming.respond(200, CAPABILITIES if request.method == "OPTIONS" else {})

    def accept(self, incoming: Incoming) -> None:
        """Send the 200 for an INVITE, a re-INVITE or an UPDATE."""
        request = incoming.request
        offer = request.content(SDP)
        if request.body and not offer and not request.get("content-type").lower().startswith("multipart/"):
            raise Refusal(415, "the body is not SDP", {"accept": f"{SDP}, multipart/mixed"})
        if too_brief(request):
            raise Refusal(422, "the session timer is too short", {"min-se": str(MIN_SESSION_S)})
        if self._offering and (offer or request.method == "INVITE"):
            raise Refusal(491, "both ends made an offer at once")
        request.contact()  # Whatever is malformed must show before anything changes.
        min_session_s(request)
        sdp = b""
        if offer:
            try:
                sdp, stream = self.negotiation.answer(offer)
            except NotAcceptable as error:
                raise Refusal(488, str(error)) from None
            self.media.configure(stream)
            self.updated_early = not self.confirmed.done()
        elif request.method == "INVITE":
            sdp, self._offering = self.negotiation.offer(), True
        headers = self.session_timer.handle_request(request, now_ms())
        if request.method == "INVITE":
            incoming.served.on_ack = lambda ack: self._handle_ack(ack, holds_answer=not offer)
        if not request.recipient.tag:
            headers["record-route"] = ", ".join(request.items("record-route"))
        self._note_peer(request)
        headers = {name: value for name, value in headers.items() if value}
        incoming.respond(200, {"contact": self.talk.contact, **CAPABILITIES, **headers}, sdp)

    def take_answer(self, message: Message, early_answer: bytes | None = None) -> None:
        """Start or change the media by the peer's answer. With a bad one, only BYE is left (§13.2.2.4)."""
        try:
            self.media.configure(self.negotiation.take_answer(message.content(SDP) or early_answer))
        except (NotAcceptable, ParseError) as error:
            log.warning("call %s: %s", self.id, error)
            self.drop(str(error))

    def take_response(self, response: Response) -> None:
        """Take the final response to our INVITE or UPDATE."""
        try:
            self.session_timer.handle_response(response, now_ms())
            self._note_peer(response)
        except ParseError as error:
            self.drop(f"the peer's response is malformed: {error}")

    def _note_peer(self, message: Request | Response) -> None:
        if isinstance(message, Request) or message.ok:
            self.talk.dialog.retarget(message)
        if "allow" in message.headers:
            self._peer_updates = message.lists("allow", "UPDATE")
        if self._session_deadline:
            self._session_deadline.cancel()
        if not self.gone.is_set():
            when = self.session_timer.deadline_ms / 1000
            self._session_deadline = asyncio.get_running_loop().call_at(when, self._handle_session_deadline)

    def _handle_ack(self, ack: Request | None, holds_answer: bool) -> None:
        if ack:
            self.talk.trace.add(ack, sent=False)
            if holds_answer:
                self._offering = False
                self.take_answer(ack)
        elif not self.gone.is_set():
            log.warning(
                "call %s: no ACK from %s, which most likely cannot reach %s; behind NAT, check sip.advertise",
                *(self.id, self.talk.flow, self.talk.contact),
            )
            self.drop("no ACK")
        self.settle(True)

    def _handle_session_deadline(self) -> None:
        if self.session_timer.ours:
            self.talk.endpoint.spawn(self._refresh())
        else:
            self.drop("the session expired")

    async def _refresh(self) -> None:
        """Check that the peer is still there (RFC 4028 §7.4)."""
        deadline_ms = self.session_timer.deadline_ms
        while not self.gone.is_set() and self.session_timer.deadline_ms == deadline_ms:
            updates = self._peer_updates
            response = None if self._offering else await self._send_refresh()
            if not response or response.status == 491:  # Glare (RFC 3261 §14.1).
                await asyncio.sleep(random.uniform(2.1, 4) if self._placed else random.uniform(0, 2))
            elif response.status in (408, 481):
                self.drop("the session refresh failed")
            elif updates and response.status in (405, 501):
                self._peer_updates = False
            else:
                return self.take_response(response)

    async def _send_refresh(self) -> Response:
        def acknowledge(outgoing: Outgoing, response: Response) -> None:
            if response.ok:
                if response is outgoing.final.result():  # At once: the peer's own offer may be right behind.
                    self._offering = False
                self.talk.endpoint.spawn(self.talk.acknowledge(outgoing.request, response))

        def limit(outgoing: Outgoing) -> None:  # After a 100, an INVITE has no timer of its own.
            asyncio.get_running_loop().call_later(GIVE_UP_MS / 1000, outgoing.cancel)

        headers = {"contact": self.talk.contact, **CAPABILITIES, **self.session_timer.request_headers()}
        if self._peer_updates:
            return await self.talk.request("UPDATE", headers)
        self._offering = True
        response = await self.talk.request(
            "INVITE", headers, self.negotiation.description, acknowledge, limit
        )
        self._offering = False
        if response.ok and response.body and not self.gone.is_set():
            self.take_answer(response)
        return response

    async def _say_bye(self) -> None:
        try:
            if await asyncio.shield(self.confirmed):  # No BYE may go before the ACK has come (§15).
                await self.talk.request("BYE")
        finally:
            self._agent.forget(self)
