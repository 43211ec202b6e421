"""Handing a caller over by REFER, and learning how it went (RFC 3515, RFC 5589)."""

import asyncio
import re

from cordboard.dialogs.leg import HungUp, Outcome
from cordboard.server.sip.conversation import Conversation
from cordboard.server.sip.endpoint import Outgoing, Refusal
from cordboard.server.sip.fields import Uri, with_parameters
from cordboard.server.sip.message import Request

TRANSFER_S = 120  # The longest that we wait to hear how the new call went.
_STATUS = re.compile(rb"\s*+SIP/2\.0 ++([1-6][0-9][0-9])")


def outcome_of(status: int) -> Outcome:
    if 200 <= status < 300:
        return Outcome.ANSWERED
    if status in (486, 600):
        return Outcome.BUSY
    if status in (408, 480, 487):
        return Outcome.NO_ANSWER
    return Outcome.REFUSED if status in (403, 433, 603, 607, 608) else Outcome.FAILED


class Transfer:
    def __init__(self, talk: Conversation, target: Uri) -> None:
        self._talk = talk
        self._accepted = False
        self._id = ""
        self._outcome: asyncio.Future[Outcome | None] = asyncio.get_running_loop().create_future()
        talk.endpoint.spawn(self._refer(target))

    async def outcome(self) -> Outcome:
        await asyncio.wait([self._outcome], timeout=TRANSFER_S)
        self._settle(Outcome.NO_ANSWER)
        if outcome := self._outcome.result():
            return outcome
        raise HungUp

    def handle_end(self, by_peer: bool) -> None:
        self._settle(Outcome.HANDED_OFF if self._accepted and by_peer else None)

    def handle_notify(self, notify: Request) -> None:
        event, options = with_parameters(notify.get("event"))
        if event != "refer" or options.get("id", self._id) != self._id:
            raise Refusal(481)
        self._accepted = True  # A NOTIFY may overtake the 202.
        found = _STATUS.match(notify.body)
        if found and int(found[1]) >= 200:
            self._settle(outcome_of(int(found[1])))
        elif with_parameters(notify.get("subscription-state"))[0] == "terminated":
            self._settle(Outcome.FAILED)

    async def _refer(self, target: Uri) -> None:
        def note_id(outgoing: Outgoing) -> None:
            self._id = str(outgoing.request.cseq[0])

        def note_acceptance(outgoing: Outgoing, _: object) -> None:
            self._accepted |= outgoing.final.done()  # At once, as the BYE may be right behind.

        contact = self._talk.contact
        headers = {"refer-to": f"<{target.text}>", "referred-by": contact, "contact": contact}
        response = await self._talk.request("REFER", headers, on_news=note_acceptance, on_sent=note_id)
        if not response.ok:
            self._settle(Outcome.REFUSED if response.status in (403, 603) else Outcome.FAILED)

    def _settle(self, outcome: Outcome | None) -> None:
        if not self._outcome.done():
            self._outcome.set_result(outcome)
