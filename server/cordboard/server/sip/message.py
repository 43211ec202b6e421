"""SIP requests and responses, from and to bytes (RFC 3261 §7)."""

import re
import secrets
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from cordboard.server.sip.fields import Address, ParseError, Uri, Via, number, split, with_parameters

MAX_MESSAGE_BYTES = 32_768
SDP = "application/sdp"

Headers = Mapping[str, str | list[str]]  # By lower-case name.
NO_HEADERS: Headers = {}

REASONS = {
    100: "Trying",
    200: "OK",
    400: "Bad Request",
    403: "Forbidden",
    404: "Not Found",
    405: "Method Not Allowed",
    408: "Request Timeout",
    415: "Unsupported Media Type",
    416: "Unsupported URI Scheme",
    420: "Bad Extension",
    422: "Session Interval Too Small",
    481: "Call/Transaction Does Not Exist",
    482: "Loop Detected",
    487: "Request Terminated",
    488: "Not Acceptable Here",
    491: "Request Pending",
    500: "Server Internal Error",
    503: "Service Unavailable",
    513: "Message Too Large",
    603: "Decline",
}
_LONG_NAMES = {
    "b": "referred-by",
    "c": "content-type",
    "e": "content-encoding",
    "f": "from",
    "i": "call-id",
    "k": "supported",
    "l": "content-length",
    "m": "contact",
    "o": "event",
    "r": "refer-to",
    "s": "subject",
    "t": "to",
    "u": "allow-events",
    "v": "via",
    "x": "session-expires",
    "y": "identity",
}
_SPELLINGS = {
    name.lower(): name for name in ("Call-ID", "CSeq", "Min-SE", "RAck", "RSeq", "WWW-Authenticate")
}
_TOKEN = r"[A-Za-z0-9.!%*_+`'~-]++"
_REQUEST_LINE = re.compile(rf"({_TOKEN}) (\S++) (?i:SIP)/2\.0 *+")
_STATUS_LINE = re.compile(r"(?i:SIP)/2\.0 ([1-6][0-9][0-9])(?: ([^\r]*+))?")
_HEADER = re.compile(rf"({_TOKEN})[ \t]*+:([^\r]*+)")
_CSEQ = re.compile(rf"([0-9]++)\s++({_TOKEN})")
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")


def random_token() -> str:
    return secrets.token_hex(8)


@dataclass
class Message:
    headers: dict[str, list[str]]  # By lower-case long name.
    body: bytes

    def get(self, name: str) -> str:
        return self.headers.get(name, [""])[0]

    def items(self, name: str) -> list[str]:
        """Return a list-valued header's items, whether they came on one line or on several."""
        return [item for line in self.headers.get(name, ()) for item in split(line)]

    def lists(self, name: str, token: str) -> bool:
        return any(item.lower() == token.lower() for item in self.items(name))

    @cached_property
    def via(self) -> Via:
        return Via.parse(next(iter(split(self.get("via"))), ""))

    @cached_property
    def sender(self) -> Address:
        return Address.parse(self.get("from"))

    @cached_property
    def recipient(self) -> Address:
        return Address.parse(self.get("to"))

    @cached_property
    def cseq(self) -> tuple[int, str]:
        if not (found := _CSEQ.fullmatch(self.get("cseq"))):
            raise ParseError("bad CSeq")
        return number(found[1], "CSeq"), found[2]

    @property
    def call_id(self) -> str:
        return self.get("call-id")

    def contact(self) -> Uri | None:
        contacts = self.items("contact")
        return Address.parse(contacts[0]).uri if contacts else None

    def content(self, wanted_type: str) -> bytes | None:
        """Return the body, or the part of a multipart body, that has this type."""
        kind, options = with_parameters(self.get("content-type"))
        if not (kind.startswith("multipart/") and options.get("boundary")):
            return self.body if self.body and kind == wanted_type else None
        for part in (b"\n" + self.body).split(b"\n--" + options["boundary"].encode())[1:]:
            head, *body = _BLANK_LINE.split(part.removesuffix(b"\r"), maxsplit=1)
            if body and with_parameters(_parse_head(head)[1].get("content-type", [""])[0])[0] == wanted_type:
                return body[0]
        return None

    @property
    def start_line(self) -> str:
        raise NotImplementedError

    def head_lines(self) -> list[str]:
        lines = [self.start_line]
        for name, values in self.headers.items():
            lines += [f"{_SPELLINGS.get(name) or name.title()}: {value}" for value in values]
        return lines

    def __bytes__(self) -> bytes:
        lines = self.head_lines()
        if any("\r" in line or "\n" in line for line in lines):
            raise ValueError("a SIP header holds a line break")
        return "\r\n".join([*lines, f"Content-Length: {len(self.body)}", "", ""]).encode() + self.body


@dataclass
class Response(Message):
    status: int
    reason: str

    @property
    def start_line(self) -> str:
        return f"SIP/2.0 {self.status} {self.reason}"

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


@dataclass
class Request(Message):
    method: str
    uri: Uri

    @property
    def start_line(self) -> str:
        return f"{self.method} {self.uri.text} SIP/2.0"

    def response(
        self, status: int, headers: Headers = NO_HEADERS, sdp: bytes = b"", tag: str = "", reason: str = ""
    ) -> Response:
        """Build a response (§8.2.6). With no `tag` it gets one that is the same for a repeated request."""
        copied = {name: self.headers.get(name, []) for name in ("via", "from", "to", "call-id", "cseq")}
        if status > 100 and not self.recipient.tag:
            tag = tag or f"{zlib.crc32((self.call_id + self.via.branch).encode()):x}"
            copied["to"] = [f"{self.get('to')};tag={tag}"]
        return Response(_complete({**copied, **headers}, sdp), sdp, status, reason or REASONS[status])

    def companion(self, method: str, to: str) -> Request:
        """Build the CANCEL, or the ACK of a refusal, that shares this INVITE's branch (§9.1, §17.1.1.3)."""
        headers = {name: self.headers.get(name, []) for name in ("via", "route", "from", "call-id")}
        return make_request(method, self.uri, {**headers, "to": to, "cseq": f"{self.cseq[0]} {method}"})


def make_request(method: str, uri: Uri, headers: Headers, sdp: bytes = b"") -> Request:
    return Request(_complete({"via": [], "max-forwards": "70", **headers}, sdp), sdp, method, uri)


def _complete(headers: Headers, sdp: bytes) -> dict[str, list[str]]:
    lines = {name: [value] if isinstance(value, str) else list(value) for name, value in headers.items()}
    return lines | {"content-type": [SDP]} if sdp else lines


def _parse_head(head: bytes) -> tuple[str, dict[str, list[str]]]:
    text = re.sub(r"\n[ \t]++", " ", head.decode(errors="replace").replace("\r\n", "\n"))
    start_line, *lines = text.split("\n")
    headers: dict[str, list[str]] = {}
    for line in lines:
        if not (found := _HEADER.fullmatch(line)):
            raise ParseError("bad header line")
        name = found[1].lower()
        headers.setdefault(_LONG_NAMES.get(name, name), []).append(found[2].strip(" \t"))
    return start_line, headers


def parse(data: bytes) -> Request | Response:
    """Read one whole message. Those headers that every message needs are checked here."""
    head, *rest = _BLANK_LINE.split(data.lstrip(b"\r\n"), maxsplit=1)
    if not rest:
        raise ParseError("the headers do not end")
    start_line, headers = _parse_head(head)
    length = number(headers.pop("content-length", [str(len(rest[0]))])[0], "Content-Length", len(rest[0]))
    message: Request | Response
    if found := _STATUS_LINE.fullmatch(start_line):
        message = Response(headers, rest[0][:length], int(found[1]), found[2] or "")
    elif found := _REQUEST_LINE.fullmatch(start_line):
        message = Request(headers, rest[0][:length], found[1], Uri.parse(found[2]))
        if message.cseq[1] != message.method:
            raise ParseError("CSeq names another method")
    else:
        raise ParseError("bad start line")
    if not all((message.via, message.sender, message.recipient, message.cseq, message.call_id)):
        raise ParseError("no Call-ID")
    return message


class Framer:
    """Cuts a TCP or TLS stream into messages (§18.3). After a `ParseError` the stream is of no more use."""

    PING = b"\r\n\r\n"  # A keep-alive, to be answered with one line end (RFC 5626 §3.5.1).

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._searched = 0
        self._length: int | None = None

    def feed(self, data: bytes) -> list[bytes]:
        self._buffer += data
        messages = []
        while (length := self._next_length()) and length <= len(self._buffer):
            messages.append(bytes(self._buffer[:length]))
            del self._buffer[:length]
            self._searched, self._length = 0, None
        return messages

    def _next_length(self) -> int | None:
        if self._length is None:
            if end := _BLANK_LINE.search(self._buffer, self._searched):
                headers = _parse_head(bytes(self._buffer[: end.start()]).lstrip(b"\r\n"))[1]
                self._length = end.end() + number(headers.get("content-length", ["0"])[0], "Content-Length")
            self._searched = max(0, len(self._buffer) - len(self.PING))
        if (self._length or len(self._buffer)) > MAX_MESSAGE_BYTES:
            raise ParseError(f"a message is over {MAX_MESSAGE_BYTES} bytes")
        return self._length
