"""SRTP contexts for keys exchanged by SDES (RFC 3711, RFC 4568)."""

from pylibsrtp import Policy, Session

from cordboard.server.media.messages import SrtpKeys

_PROFILES = {
    "AES_CM_128_HMAC_SHA1_80": Policy.SRTP_PROFILE_AES128_CM_SHA1_80,
    "AES_CM_128_HMAC_SHA1_32": Policy.SRTP_PROFILE_AES128_CM_SHA1_32,
}


class Srtp:
    def __init__(self, keys: SrtpKeys, earlier: Srtp | None = None) -> None:
        """A direction whose key is unchanged keeps its context, and with it the count of sequence wraps."""
        self.keys = keys
        same_suite = earlier if earlier and earlier.keys.suite == keys.suite else None
        self.outgoing: Session = (
            same_suite.outgoing
            if same_suite and same_suite.keys.ours == keys.ours
            else self._context(keys.ours, Policy.SSRC_ANY_OUTBOUND)
        )
        self.incoming: Session = (
            same_suite.incoming
            if same_suite and same_suite.keys.theirs == keys.theirs
            else self._context(keys.theirs, Policy.SSRC_ANY_INBOUND)
        )

    def _context(self, key: bytes, direction: int) -> Session:
        return Session(Policy(key, ssrc_type=direction, srtp_profile=_PROFILES[self.keys.suite]))
