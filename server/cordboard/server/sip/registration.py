"""Keeps a trunk registered (RFC 3261 §10.2)."""

import asyncio
import logging
import random

from cordboard.server.sip.conversation import Conversation
from cordboard.server.sip.dialog import Dialog
from cordboard.server.sip.endpoint import Endpoint
from cordboard.server.sip.fields import Address, ParseError, number, printable, sip_uri
from cordboard.server.sip.message import Framer, Response
from cordboard.server.sip.trunk import Trunk

log = logging.getLogger(__name__)

FIRST_RETRY_S = 4
LONGEST_RETRY_S = 600
KEEP_ALIVE_S = 25  # Under the 30 s for which a strict NAT remembers a UDP flow.


def retry_s(failures: int) -> float:
    """Back off, at random so that many nodes do not all return at once (as in RFC 5626 §4.5)."""
    return min(FIRST_RETRY_S << min(failures - 1, 20), LONGEST_RETRY_S) * random.uniform(0.5, 1)


class Registration:
    def __init__(self, endpoint: Endpoint, trunk: Trunk) -> None:
        self._endpoint, self._trunk = endpoint, trunk
        self._user = trunk.settings.username or ""
        address = f"<{sip_uri(self._user, trunk.domain)}>"
        self._dialog = Dialog(address, address, trunk.uri(""))
        self._asked_s = trunk.settings.register_s
        self._bound: Conversation | None = None
        self._keeper = endpoint.spawn(self._keep())

    async def withdraw(self) -> None:
        self._keeper.cancel()
        talk, self._bound = self._bound, None
        if talk:
            await talk.request("REGISTER", {"contact": talk.contact, "expires": "0"})

    async def _keep(self) -> None:
        failures = 0
        while True:
            try:
                talk, granted_s = await self._register()
            except (ConnectionError, ParseError) as error:
                self._bound = None
                wait_s = retry_s(failures := failures + 1)
                log.warning(
                    "trunk %s is not registered: %s; next try in %.0f s", self._trunk.name, error, wait_s
                )
                await asyncio.sleep(wait_s)
                continue
            if not self._bound:
                log.info("trunk %s is registered at %s for %d s", self._trunk.name, talk.flow, granted_s)
            self._bound, failures = talk, 0
            await self._hold_flow(talk, max(granted_s / 2, granted_s - 60))

    async def _register(self) -> tuple[Conversation, int]:
        failure = f"{self._trunk.settings.host} has no address"
        for peer in await self._trunk.locate():
            talk = Conversation(self._endpoint, self._trunk, self._dialog, peer, self._user)
            response = await self._send(talk)
            if response.status == 423:
                self._asked_s = number(response.get("min-expires"), "Min-Expires")
                response = await self._send(talk)
            if response.ok:
                return talk, max(1, self._granted_s(response, talk))
            failure = f"{response.status} {printable(response.reason)}"
            if response.status in (401, 403, 407):
                raise ConnectionError(f"{failure} (check the username and password)")
        raise ConnectionError(failure)

    async def _send(self, talk: Conversation) -> Response:
        return await talk.request("REGISTER", {"contact": talk.contact, "expires": str(self._asked_s)})

    def _granted_s(self, response: Response, talk: Conversation) -> int:
        """The response lists every binding of the account; only ours counts (§10.2.4)."""
        ours = Address.parse(talk.contact).uri
        contacts = [Address.parse(item) for item in response.items("contact")]
        mine = [c for c in contacts if (c.uri.host, c.uri.port or 5060) == (ours.host, ours.port)]
        # A registrar that mends NAT rewrites our contact, and then the shortest time is the safe one.
        times = [c.parameters["expires"] for c in mine or contacts if "expires" in c.parameters]
        return min(
            number(text, "Expires") for text in times or [response.get("expires") or str(self._asked_s)]
        )

    async def _hold_flow(self, talk: Conversation, seconds: float) -> None:
        """Keep the way back through NAT open. Return early if its connection is lost."""
        transports = self._endpoint.transports
        while seconds > 0:
            await asyncio.sleep(min(seconds, KEEP_ALIVE_S))
            seconds -= KEEP_ALIVE_S
            if talk.flow.reliable and not transports.is_connected(talk.flow):
                return
            if seconds > 0:
                transports.send(Framer.PING, talk.flow)
