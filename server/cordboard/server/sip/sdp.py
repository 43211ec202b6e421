"""Session descriptions, as far as an audio call needs them (RFC 8866)."""

import re
from dataclasses import dataclass, field

from cordboard.server.sip.fields import ParseError, number

_MEDIA = re.compile(r"([!-~]++) ++([0-9]++)(?:/[0-9]++)? ++([!-~]++) ++([ -~]++)")
_CONNECTION = re.compile(r"IN ++IP[46] ++\[?([A-Za-z0-9.:-]++)\]?(?:/.*)?", re.IGNORECASE)
_DIRECTIONS = ("sendrecv", "sendonly", "recvonly", "inactive")


@dataclass
class Media:
    """One `m=` section, with what it inherits from the session."""

    kind: str
    port: int
    protocol: str
    formats: list[str]
    host: str = ""
    direction: str = "sendrecv"
    attributes: list[tuple[str, str]] = field(default_factory=list)

    def values(self, name: str) -> list[str]:
        return [value for key, value in self.attributes if key == name]

    def lines(self) -> list[str]:
        first = f"m={self.kind} {self.port} {self.protocol} {' '.join(self.formats)}"
        attributes = [f"a={name}:{value}" if value else f"a={name}" for name, value in self.attributes]
        return [first, *attributes, f"a={self.direction}"] if self.port else [first]


def parse_sdp(body: bytes) -> list[Media]:
    lines = [line.strip() for line in body.decode(errors="replace").strip().splitlines()]
    if lines[:1] != ["v=0"]:
        raise ParseError("the SDP does not begin with v=0")
    session = current = Media("", 0, "", [])
    sections = []
    for line in lines:
        key, value = line[:2], line[2:].strip()
        if key == "m=":
            if not (found := _MEDIA.fullmatch(value)):
                raise ParseError("bad SDP media line")
            port = number(found[2], "SDP port", 65535)
            current = Media(found[1], port, found[3], found[4].split(), session.host, session.direction)
            sections.append(current)
        elif key == "c=":
            if not (found := _CONNECTION.fullmatch(value)):
                raise ParseError("bad SDP connection line")
            current.host = found[1]
        elif key == "a=" and value.lower() in _DIRECTIONS:
            current.direction = value.lower()
        elif key == "a=":
            name, _, rest = value.partition(":")
            current.attributes.append((name.lower(), rest.strip()))
    if any(section.port and not section.host for section in sections):
        raise ParseError("the SDP names no address")
    return sections


def write_sdp(sections: list[Media], host: str, session_id: int, version: int) -> bytes:
    address = f"IN {'IP6' if ':' in host else 'IP4'} {host}"
    lines = ["v=0", f"o=- {session_id} {version} {address}", "s=Cordboard", f"c={address}", "t=0 0"]
    return "\r\n".join([*lines, *(line for section in sections for line in section.lines()), ""]).encode()
