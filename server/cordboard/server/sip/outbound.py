"""Placing a call: ringing, reliable provisional responses, forks, failover and giving up."""

import asyncio
import logging
from dataclasses import replace
from typing import Any

from cordboard.dialogs.leg import Outcome
from cordboard.server.media.leg import MediaLeg
from cordboard.server.sip.conversation import CAPABILITIES, Conversation
from cordboard.server.sip.endpoint import Outgoing
from cordboard.server.sip.fields import number, printable
from cordboard.server.sip.leg import SipLeg
from cordboard.server.sip.message import SDP, Request, Response
from cordboard.server.sip.trace import public_headers
from cordboard.server.sip.transfer import outcome_of
from cordboard.server.sip.transport import Peer

log = logging.getLogger(__name__)

FAILOVER_S = 4  # A server that has let four copies of an INVITE go by is down.


class Branch:
    """One device that the INVITE reached."""

    def __init__(self, talk: Conversation) -> None:
        self.talk = talk
        self.answer: bytes | None = None
        self.rseq: int | None = None
        self.accepted = False


class Attempt:
    """Outlives the wait for it, since a call that we gave up on may still be answered."""

    def __init__(self, leg: SipLeg, peers: list[Peer]) -> None:
        self._leg, self._origin = leg, leg.talk
        self._branches: dict[tuple[int, str], Branch] = {}
        self._invites: list[Outgoing] = []
        self._winner: Branch | None = None
        self._outcome: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._origin.endpoint.spawn(self._try_each(peers))

    async def outcome(self, ring_s: float, parent: MediaLeg | None) -> Outcome:
        ends: list[asyncio.Future[Any]] = [
            asyncio.create_task(leg.gone.wait()) for leg in (self._leg, parent) if leg
        ]
        try:
            await asyncio.wait([self._outcome, *ends], timeout=ring_s, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._leg.drop("the call was given up")
            raise
        finally:
            for end in ends:
                end.cancel()
            if self._reached and not self._leg.gone.is_set():
                self._settle(Outcome.NO_ANSWER, "no answer")
            self._fail(Outcome.FAILED, self._leg.end_reason or "no response")
        return self._outcome.result()

    @property
    def _reached(self) -> bool:
        """Whether the server that we are trying now has shown any sign of life."""
        return any(invite.transaction.proceeding for invite in self._invites)

    def _settle(self, outcome: Outcome, reason: str) -> None:
        if self._outcome.done():
            return
        self._outcome.set_result(outcome)
        self._leg.settle(self._winner is not None)
        if outcome is not Outcome.ANSWERED:
            self._leg.drop(reason)
        for invite in self._invites:
            invite.cancel()

    async def _try_each(self, peers: list[Peer]) -> None:
        reason = "no response"
        for peer in peers:
            while self._invites:
                self._invites.pop().cancel()
            sending = self._origin.endpoint.spawn(self._invite(replace(self._origin, flow=peer)))
            await asyncio.wait([sending], timeout=None if peer is peers[-1] else FAILOVER_S)
            if sending.done() or self._reached:
                response = await sending
                reason = f"{response.status} {printable(response.reason)}"
                if response.ok:
                    return
                if response.status != 503 and (response.status != 408 or self._reached):
                    return self._fail(outcome_of(response.status), reason)
            if self._outcome.done():
                return
        self._fail(Outcome.FAILED, reason)

    def _fail(self, outcome: Outcome, reason: str) -> None:
        if outcome is Outcome.FAILED and not self._outcome.done():
            log.warning("call %s to %s failed: %s", self._leg.id, self._leg.dialled, reason)
        self._settle(outcome, reason)

    async def _invite(self, talk: Conversation) -> Response:
        def note(invite: Outgoing) -> None:
            self._invites.append(invite)
            if self._outcome.done():
                invite.cancel()

        # No Session-Expires of ours, so no peer can find it too short; the 2xx or our default sets it.
        headers = {"contact": talk.contact, **CAPABILITIES}
        return await talk.request("INVITE", headers, self._leg.negotiation.offer(), self._handle, note)

    def _handle(self, invite: Outgoing, response: Response) -> None:
        if response.status == 100 or not (response.ok or response.recipient.tag):
            return
        dialog = self._origin.dialog.established_by(response)
        key = response.cseq[0], response.recipient.tag
        branch = self._branches.setdefault(
            key, Branch(replace(self._origin, dialog=dialog, flow=invite.peer))
        )
        branch.answer = response.content(SDP) or branch.answer
        if response.ok:
            first, branch.accepted = not branch.accepted, True
            if first:  # The 2xx has the last word on the route (§13.2.2.4).
                branch.talk.dialog.target, branch.talk.dialog.routes = dialog.target, dialog.routes
            self._origin.endpoint.spawn(self._acknowledge(branch, invite.request, response, first))
            if first and not self._outcome.done() and not self._leg.gone.is_set():
                self._connect(branch, response)
        elif response.lists("require", "100rel"):  # RFC 3262 §4.
            rseq = number(response.get("rseq"), "RSeq")
            if branch.rseq in (None, rseq - 1):
                branch.rseq = rseq
                if not self._winner:
                    self._leg.talk = branch.talk  # So that an early UPDATE is answered.
                rack = {"rack": f"{rseq} {invite.request.get('cseq')}"}
                self._origin.endpoint.spawn(branch.talk.request("PRACK", rack))

    def _connect(self, branch: Branch, response: Response) -> None:
        leg = self._leg
        self._winner, leg.talk = branch, branch.talk
        leg.headers = public_headers(response)
        leg.negotiation.signalling_host = branch.talk.flow.host
        leg.take_response(response)
        if not leg.updated_early:
            leg.take_answer(response, branch.answer)
        self._settle(Outcome.FAILED if leg.gone.is_set() else Outcome.ANSWERED, leg.end_reason)

    async def _acknowledge(self, branch: Branch, invite: Request, response: Response, first: bool) -> None:
        await branch.talk.acknowledge(invite, response)
        if first and branch is not self._winner:
            await branch.talk.request("BYE")
