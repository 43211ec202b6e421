"""The values inside SIP headers: lists, parameters, URIs, addresses and Via (RFC 3261 §25)."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import quote, unquote

# An unclosed quotation runs to the end, so that no input makes these patterns search twice.
_QUOTED = r'"(?:\\.|[^"\\])*+"?'
_ITEM = {mark: re.compile(rf"(?:{_QUOTED}|<[^<>]*+>|[^{mark}])++") for mark in ",;"}
_HOST_PORT = r"(\[[0-9A-Fa-f:.]++\]|[A-Za-z0-9._-]++)(?:\s*+:\s*+([0-9]++))?"
_SIP_URI = re.compile(rf"(?:([^@:]*+)(?::[^@]*+)?@)?{_HOST_PORT}(;[^?]*+)?(?:\?.*)?")
_ANY_URI = re.compile(r'([A-Za-z][A-Za-z0-9+.-]*+):([^\x00-\x20<>"]++)')
_NAME_ADDRESS = re.compile(rf'({_QUOTED}|[^<"]*+)\s*+<([^<>]*+)>(.*)')
_VIA = re.compile(rf"SIP\s*+/\s*+2\.0\s*+/\s*+([^\s/]++)\s++{_HOST_PORT}\s*+(;.*)?", re.IGNORECASE)


class ParseError(Exception):
    """What the peer sent is malformed. The message never quotes it, since it may hold a secret."""


def number(text: str, what: str, most: int = 2**32 - 1) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 30 and int(text) <= most):
        raise ParseError(f"bad {what}")
    return int(text)


def split(text: str, mark: str = ",") -> list[str]:
    """Split at commas or semicolons, but not inside quotation marks or angle brackets."""
    return [item for found in _ITEM[mark].findall(text) if (item := found.strip())]


def unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:].removesuffix('"')) if text.startswith('"') else text


def quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def parameters(text: str, mark: str = ";") -> dict[str, str]:
    pairs = (item.partition("=") for item in split(text, mark))
    return {name.strip().lower(): unquoted(value.strip()) for name, _, value in pairs}


def with_parameters(text: str) -> tuple[str, dict[str, str]]:
    """Read a value such as `refer;id=2`."""
    value, _, rest = text.partition(";")
    return value.strip().lower(), parameters(rest)


def printable(text: str) -> str:
    """Make a peer's text fit for a log line or a database column."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def host_port(host: str, port: int | None = None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def sip_uri(user: str, host: str, port: int | None = None, transport: str = "udp") -> str:
    """Write a URI. `user` is escaped, so no text can break out of it."""
    return (
        f"sip:{quote(user, safe='+*') + '@' if user else ''}{host_port(host, port)}"
        f"{'' if transport == 'udp' else ';transport=' + transport}"
    )


def _port(text: str | None) -> int | None:
    return number(text, "port", 65535) if text else None


@dataclass(frozen=True, slots=True)
class Uri:
    text: str
    scheme: str
    user: str  # Unescaped. For `tel:`, the number.
    host: str  # Empty unless the scheme is `sip` or `sips`.
    port: int | None
    parameters: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Uri:
        if not (whole := _ANY_URI.fullmatch(text)):
            raise ParseError("bad URI")
        scheme = whole[1].lower()
        if scheme not in ("sip", "sips"):
            return cls(text, scheme, unquote(whole[2]), "", None, {})
        if not (found := _SIP_URI.fullmatch(whole[2])):
            raise ParseError("bad SIP URI")
        user, host, port, rest = found.groups("")
        return cls(text, scheme, unquote(user), host.strip("[]").lower(), _port(port), parameters(rest))

    @property
    def number(self) -> str:
        """The user part without such parameters as `;npdi` that carriers add to it."""
        return printable(self.user.partition(";")[0])

    @property
    def transport(self) -> str | None:
        return "tls" if self.scheme == "sips" else self.parameters.get("transport", "").lower() or None


@dataclass(frozen=True, slots=True)
class Address:
    name: str
    uri: Uri
    parameters: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Address:
        if found := _NAME_ADDRESS.fullmatch(text):
            name, uri, rest = found.groups()
        else:
            name, (uri, _, rest) = "", text.partition(";")
        return cls(unquoted(name.strip()), Uri.parse(uri.strip()), parameters(rest))

    @property
    def tag(self) -> str:
        return self.parameters.get("tag", "")


@dataclass(frozen=True, slots=True)
class Via:
    transport: str
    host: str
    port: int | None
    parameters: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Via:
        if not (found := _VIA.fullmatch(text)):
            raise ParseError("bad Via")
        transport, host, port, rest = found.groups("")
        return cls(transport.lower(), host.strip("[]").lower(), _port(port), parameters(rest))

    @property
    def branch(self) -> str:
        return self.parameters.get("branch", "")
