"""Whom we take calls from, which dialog a number reaches, and where calls may go."""

import re
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network

from cordboard.engine.errors import CordboardError
from cordboard.server.settings import Settings
from cordboard.server.sip.fields import ParseError, Uri, sip_uri
from cordboard.server.sip.locate import locate
from cordboard.server.sip.message import Request
from cordboard.server.sip.settings import SipSettings, TrunkSettings
from cordboard.server.sip.transport import Peer, with_certificates

LOOPBACK = ("127.0.0.0/8", "::1")
REMEMBER_S = 3600  # DNS may give only some of a carrier's addresses each time.
_NUMBER = re.compile(r"\+?[0-9*#]{1,32}")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9._-]{0,63}")


class Trunk:
    """A peer from the settings. Loopback, and a destination that is a SIP address, get one with no name."""

    def __init__(self, name: str | None, settings: TrunkSettings, sip: SipSettings) -> None:
        self.name, self.settings = name, settings
        self.domain = (settings.domain or settings.host or "").lower()
        self.tls = None
        if settings.transport == "tls" or sip.certificate:
            self.tls = with_certificates(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), sip, settings.ca_file)
            if not settings.ca_file:
                self.tls.load_default_certs()
        self._found_at: dict[str, float] = {}

    def admits(self, source: Peer) -> bool:
        if self.settings.transport == "tls" and source.transport != "tls":
            return False
        if source.host in self._found_at:
            return True
        ip = ip_address(source.host)
        return any(ip in network for network in self.settings.allow)

    async def locate(self) -> list[Peer]:
        """Look the host up. Its addresses may call us from then on."""
        settings, now = self.settings, time.monotonic()
        peers = await locate(settings.host, settings.port, settings.transport) if settings.host else []
        if peers:
            self._found_at = {host: at for host, at in self._found_at.items() if now - at < REMEMBER_S}
            self._found_at |= {peer.host: now for peer in peers}
        return peers

    def uri(self, user: str) -> Uri:
        port = None if self.settings.domain else self.settings.port
        return Uri.parse(sip_uri(user, self.domain, port, self.settings.transport))


@dataclass(frozen=True)
class Destination:
    trunk: Trunk
    uri: Uri


class DialPlan:
    """Raises `CordboardError` for settings that are well formed but cannot work."""

    def __init__(self, settings: Settings, has_dialog: Callable[[str], bool]) -> None:
        self._settings, self._has_dialog = settings, has_dialog
        self.trunks = [Trunk(name, trunk, settings.sip) for name, trunk in settings.trunks.items()]
        loopback = TrunkSettings(allow=[ip_network(network) for network in LOOPBACK])
        self._sources = [*self.trunks, Trunk(None, loopback, settings.sip)]
        self.named = {name: self._named_destination(name, to) for name, to in settings.destinations.items()}
        used = {f"routes.{number}": dialog for number, dialog in settings.routes.items()}
        used |= {f"trunks.{name}.dialog": t.dialog for name, t in settings.trunks.items() if t.dialog}
        for key, dialog in used.items():
            if not has_dialog(dialog):
                raise CordboardError(f"{key}: there is no dialog named {dialog!r}")

    def admits(self, source: Peer) -> bool:
        """A named destination may speak in calls that we placed to it, though it may not call us."""
        return any(trunk.admits(source) for trunk in self._sources) or any(
            destination.trunk.admits(source) for destination in self.named.values()
        )

    def trunk_for(self, invite: Request, source: Peer) -> Trunk | None:
        """Two accounts at one carrier are told apart by the user that they registered."""
        trunks = [trunk for trunk in self._sources if trunk.admits(source)]
        return min(trunks, key=lambda trunk: trunk.settings.username != invite.uri.number, default=None)

    def route(self, invite: Request, trunk: Trunk) -> tuple[str, str | None]:
        """Return what was dialled, and its dialog. A registrar leaves the number in To alone."""
        numbers = [invite.uri.number]
        if trunk.settings.registers and invite.uri.number == trunk.settings.username:
            numbers.insert(0, invite.recipient.uri.number)
        routes = self._settings.routes
        for number in numbers:
            if number in routes or self._has_dialog(number):
                return numbers[0], routes.get(number, number)
        matches = (dialog for n in numbers for pattern, dialog in routes.items() if fnmatchcase(n, pattern))
        return numbers[0], next(matches, trunk.settings.dialog)

    def destination(self, text: str, preferred: Trunk | None = None) -> Destination | None:
        """Return where `text` leads, if it is on the allow-list. It may have come from a caller."""
        for name, destination in self.named.items():
            if text in (name, self._settings.destinations[name]):
                return self.named.get(text, destination)
        user = _user_part(text)
        for trunk in sorted(self.trunks, key=lambda trunk: trunk is not preferred) if user else ():
            if any(fnmatchcase(user, pattern) for pattern in trunk.settings.dial):
                prefix = trunk.settings.dial_prefix if user.isdigit() else ""
                return Destination(trunk, trunk.uri(prefix + user))
        return None

    def _named_destination(self, name: str, text: str) -> Destination:
        hosted = [trunk for trunk in self.trunks if trunk.settings.host]
        if user := _user_part(text):
            if not hosted:
                raise CordboardError(f"destinations.{name}: {text} needs a trunk with a `host` to go by")
            trunk = min(hosted, key=lambda t: not any(fnmatchcase(user, p) for p in t.settings.dial))
            return Destination(trunk, trunk.uri(user))
        try:
            uri = Uri.parse(text)
            direct = TrunkSettings.model_validate(
                {"host": uri.host, "port": uri.port, "transport": uri.transport or "udp"}
            )
        except ParseError, ValueError:
            raise CordboardError(f"destinations.{name}: {text!r} is not a number or a SIP address") from None
        for trunk in hosted:
            if trunk.domain == uri.host and uri.port in (None, trunk.settings.port):
                return Destination(trunk, uri)
        return Destination(Trunk(None, direct, self._settings.sip), uri)


def _user_part(text: str) -> str:
    """Return a plain name, or a number without its punctuation, or else nothing."""
    number = re.sub(r"[ ().-]", "", text)
    return number if _NUMBER.fullmatch(number) else text if _NAME.fullmatch(text) else ""
