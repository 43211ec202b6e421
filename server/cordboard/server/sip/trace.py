"""A call's SIP messages, as they may be logged and stored."""

import re
import time
from dataclasses import replace

from cordboard.server.records.facts import SipMessage
from cordboard.server.sip.digest import CREDENTIAL_HEADERS
from cordboard.server.sip.fields import ParseError, printable
from cordboard.server.sip.message import SDP, Message

MOST_MESSAGES = 100
MOST_CHARACTERS = 4000
_SDP_KEY = re.compile(r"(inline:|^k=|^a=key-mgmt:).*", re.IGNORECASE | re.MULTILINE)
_URI_PASSWORD = re.compile(r"(sips?:[^@:\s<>]{0,100}+:)[^@\s<>]{1,100}+@", re.IGNORECASE)


def public_headers(message: Message) -> dict[str, str]:
    return {
        name: _URI_PASSWORD.sub(r"\1...@", printable(", ".join(values)))
        for name, values in message.headers.items()
        if name not in CREDENTIAL_HEADERS.values()
    }


def redacted(message: Message) -> str:
    """Keep no body but SDP and transfer progress: any other, such as an INFO's, may hold a caller's keys."""
    hidden = {name: ["..."] for name in CREDENTIAL_HEADERS.values() if name in message.headers}
    try:
        body = message.content(SDP) or message.content("message/sipfrag") or b""
    except ParseError:
        body = b""
    head = replace(message, headers=message.headers | hidden).head_lines()
    text = "\n".join(map(printable, [*head, "", *body.decode(errors="replace").splitlines()]))
    return _URI_PASSWORD.sub(r"\1...@", _SDP_KEY.sub(r"\1...", text))[:MOST_CHARACTERS].rstrip()


class Trace:
    """Keeps a long call's first and last messages. Retransmissions are left out."""

    def __init__(self) -> None:
        self.messages: list[SipMessage] = []
        self._began = time.monotonic()

    def add(self, message: Message, sent: bool) -> None:
        if len(self.messages) == MOST_MESSAGES:
            del self.messages[MOST_MESSAGES // 2]
        at_ms = round(1000 * (time.monotonic() - self._began))
        self.messages.append(SipMessage(at_ms, sent, redacted(message)))
