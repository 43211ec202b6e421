"""Offer and answer for one G.711 stream (RFC 3264), with keys by SDES (RFC 4568). No I/O."""

import base64
import re
import secrets
from dataclasses import replace

from cordboard.server.media.messages import SRTP_SUITES, Address, LawName, SrtpKeys, Stream
from cordboard.server.sip.fields import as_ip
from cordboard.server.sip.sdp import Media, parse_sdp, write_sdp
from cordboard.server.sip.settings import TrunkSettings

_LAWS: dict[str, LawName] = {"pcmu/8000": "PCMU", "pcma/8000": "PCMA"}
_EVENTS = "telephone-event/8000"
_MIRRORED = {"sendrecv": "sendrecv", "sendonly": "recvonly", "recvonly": "sendonly", "inactive": "inactive"}
_RTPMAP = re.compile(r"([0-9]{1,3}) ++(\S+?)(?:/1)?")
_RTCP = re.compile(r"([0-9]{1,5})(?: ++IN ++IP[46] ++(\S++))?")
# One 30-byte key, perhaps with a lifetime. Lines with an MKI, or that weaken the suite, are passed over.
_CRYPTO = re.compile(r"([0-9]{1,9}) ++(\w++) ++inline:([A-Za-z0-9+/]{40})(?:\|[0-9^]++)?(?: ++WSH=[0-9]++)?")


class NotAcceptable(Exception):
    """The peer's description is well formed, but has no stream that we can take."""


class Negotiation:
    """A description that is refused leaves the session as it was."""

    def __init__(self, host: str, port: int, trunk: TrunkSettings, signalling_host: str) -> None:
        self.signalling_host = signalling_host
        self._host, self._port, self._trunk = host, port, trunk
        self._key = secrets.token_bytes(30)
        self._session_id = secrets.randbits(31)
        self._version = 0
        self._sections: list[Media] = []

    @property
    def description(self) -> bytes:
        """What we last said, which as an offer changes nothing."""
        return write_sdp(self._sections, self._host, self._session_id, self._version)

    def offer(self) -> bytes:
        """Offer all that we can do; in a live call, under the numbers already in use (§8.3.2)."""
        if self._sections:
            return self._say([replace(s, direction="sendrecv") if s.port else s for s in self._sections])
        secure = self._trunk.srtp == "required"
        suites = {str(tag): suite for tag, suite in enumerate(SRTP_SUITES, 1)} if secure else {}
        protocol = "RTP/SAVP" if secure else "RTP/AVP"
        return self._say([self._audio(protocol, {0: "PCMU", 8: "PCMA"}, 101, suites, 20, "sendrecv")])

    def answer(self, offer: bytes) -> tuple[bytes, Stream]:
        offered = parse_sdp(offer)
        sections = [Media(section.kind, 0, section.protocol, section.formats[:1]) for section in offered]
        index, stream, suites = self._choose(offered, self._trunk.srtp != "off")
        direction = _MIRRORED[offered[index].direction]
        if not stream.sending:  # Also for `c=0.0.0.0`, the old way to hold (§8.4).
            direction = {"sendrecv": "recvonly", "sendonly": "inactive"}.get(direction, direction)
        laws = {stream.payload_type: stream.law}
        protocol = offered[index].protocol
        sections[index] = self._audio(protocol, laws, stream.event_type, suites, stream.packet_ms, direction)
        return self._say(sections), stream

    def take_answer(self, answer: bytes | None) -> Stream:
        if not answer:
            raise NotAcceptable("our offer got no answer")
        offered_keys = any(section.values("crypto") for section in self._sections)
        stream = self._choose(parse_sdp(answer), offered_keys)[1]
        if not stream.srtp and any("SAVP" in s.protocol for s in self._sections if s.port):
            raise NotAcceptable("the answer has no SRTP key")
        return stream

    def _say(self, sections: list[Media]) -> bytes:
        if sections != self._sections:
            self._sections = sections
            self._version += 1
        return self.description

    def _audio(
        self,
        protocol: str,
        laws: dict[int, LawName],
        event_type: int | None,
        suites: dict[str, str],
        packet_ms: int,
        direction: str,
    ) -> Media:
        formats = [str(payload_type) for payload_type in laws]
        attributes = [("rtpmap", f"{payload_type} {law}/8000") for payload_type, law in laws.items()]
        if event_type is not None:
            formats.append(str(event_type))
            attributes += [("rtpmap", f"{event_type} {_EVENTS}"), ("fmtp", f"{event_type} 0-15")]
        key = base64.b64encode(self._key).decode()
        attributes += [("crypto", f"{tag} {suite} inline:{key}") for tag, suite in suites.items()]
        attributes.append(("ptime", str(packet_ms)))
        return Media("audio", self._port, protocol, formats, self._host, direction, attributes)

    def _choose(self, sections: list[Media], srtp: bool) -> tuple[int, Stream, dict[str, str]]:
        """Return the first stream that we can take, with its place and its crypto line's tag and suite."""
        refusal = NotAcceptable("no audio stream")
        for index, section in enumerate(sections):
            if section.kind == "audio" and section.port:
                try:
                    suites, keys = self._keys(section, srtp)
                    return index, self._stream(section, keys), suites
                except NotAcceptable as error:
                    refusal = error
        raise refusal

    def _keys(self, section: Media, srtp: bool) -> tuple[dict[str, str], SrtpKeys | None]:
        if section.protocol not in ("RTP/AVP", "RTP/AVPF", "RTP/SAVP", "RTP/SAVPF"):
            raise NotAcceptable("the media is neither RTP nor SRTP with SDES keys")
        for line in section.values("crypto") if srtp else ():
            if (found := _CRYPTO.fullmatch(line)) and found[2] in SRTP_SUITES:
                return {found[1]: found[2]}, SrtpKeys(found[2], self._key, base64.b64decode(found[3]))
        if self._trunk.srtp == "required" or "SAVP" in section.protocol:
            raise NotAcceptable("no SRTP suite in common" if srtp else "SRTP is off")
        return {}, None

    def _stream(self, section: Media, keys: SrtpKeys | None) -> Stream:
        names = {"0": "pcmu/8000", "8": "pcma/8000"}
        names |= {m[1]: m[2].lower() for line in section.values("rtpmap") if (m := _RTPMAP.fullmatch(line))}
        formats = {int(text): names[text] for text in section.formats if text in names and int(text) < 128}
        laws = {payload_type: _LAWS[name] for payload_type, name in formats.items() if name in _LAWS}
        if not laws:
            raise NotAcceptable("neither PCMU nor PCMA")
        payload_type, law = next(iter(laws.items()))
        remote = self._address(section.host, section.port)
        rtcp = _RTCP.fullmatch(next(iter(section.values("rtcp")), ""))
        ptime = next(iter(section.values("ptime")), "")
        listening = remote is not None and section.direction in ("sendrecv", "recvonly")
        return Stream(
            remote,
            law,
            payload_type,
            receive=laws,
            event_type=next((number for number, name in formats.items() if name == _EVENTS), None),
            packet_ms=int(ptime) if ptime in ("10", "30", "40", "50", "60") else 20,
            sending=listening,
            held=not listening,
            srtp=keys,
            rtcp=self._address(rtcp[2] or section.host, int(rtcp[1])) if rtcp and remote else None,
            latching=self._trunk.latching,
            signalling_host=self.signalling_host,
        )

    def _address(self, host: str, port: int) -> Address | None:
        ip = as_ip(host)
        if ip is None:  # A name. It is most likely the peer's own, and latching mends the rest.
            host = self.signalling_host
        elif ip.is_unspecified:
            return None
        elif ip.is_multicast or (ip.version == 6) != (":" in self._host):
            raise NotAcceptable("the media address is multicast, or not of the signalling's IP version")
        else:
            host = str(ip)
        return (host, port) if 0 < port <= 65535 else None
