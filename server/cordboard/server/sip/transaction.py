"""SIP transactions, without I/O or a clock of their own (RFC 3261 §17, as amended by RFC 6026).

Each says when it wants to be woken, in `deadline_ms`, and its methods return what to do.
"""

import enum
import math

from cordboard.server.sip.message import Request, Response

T1_MS = 500
T2_MS = 4000
T4_MS = 5000
GIVE_UP_MS = 64 * T1_MS


class Due(enum.Enum):
    RESEND = enum.auto()  # Send `last_sent` again.
    TIMED_OUT = enum.auto()  # The peer never answered, and the transaction is over.
    FORGET = enum.auto()  # No more duplicates can come.


class Transaction:
    """The timers that both sides share: repeat at doubling intervals, give up, or linger for duplicates."""

    def __init__(self, reliable: bool) -> None:
        self._reliable = reliable  # TCP or TLS.
        self.last_sent = b""
        self._resend_at_ms = self._end_at_ms = math.inf
        self._interval_ms, self._longest_ms = T1_MS, T2_MS
        self._end = Due.FORGET

    @property
    def deadline_ms(self) -> float:
        return min(self._resend_at_ms, self._end_at_ms)

    def handle_deadline(self, now_ms: float) -> Due:
        if self._resend_at_ms >= self._end_at_ms or now_ms >= self._end_at_ms:
            return self._end
        self._interval_ms = min(2 * self._interval_ms, self._longest_ms)
        self._resend_at_ms = now_ms + self._interval_ms
        return Due.RESEND

    def _await_peer(self, now_ms: float, repeats: bool, longest_ms: int = T2_MS) -> None:
        self._interval_ms, self._longest_ms = T1_MS, longest_ms
        self._resend_at_ms = now_ms + T1_MS if repeats else math.inf
        self._end_at_ms, self._end = now_ms + GIVE_UP_MS, Due.TIMED_OUT

    def _linger(self, until_ms: float) -> None:
        self._resend_at_ms, self._end_at_ms, self._end = math.inf, until_ms, Due.FORGET


class ClientTransaction(Transaction):
    def __init__(self, request: Request, reliable: bool, now_ms: float) -> None:
        super().__init__(reliable)
        self.last_sent = bytes(request)
        self.proceeding = False  # A provisional response has come, so CANCEL may be sent (§9.1).
        self._request = request
        self._invite = request.method == "INVITE"
        self._final: Response | None = None
        self._await_peer(now_ms, not reliable, GIVE_UP_MS if self._invite else T2_MS)

    def handle_response(self, response: Response, now_ms: float) -> tuple[bool, Request | None]:
        """Return whether the response is news to the sender, and the ACK to send if it is a refusal."""
        if response.status < 200:
            if not self._final and not self.proceeding:
                self.proceeding = True
                if self._invite:
                    self._resend_at_ms = self._end_at_ms = math.inf
                self._interval_ms = T2_MS
            return not self._final, None
        first = not self._final
        if first:
            self._final = response
            wait_ms = GIVE_UP_MS if self._invite else T4_MS
            self._linger(now_ms + (0 if self._reliable and not (self._invite and response.ok) else wait_ms))
        if not self._invite:
            return first, None
        if response.ok:  # Each 2xx needs an ACK from its dialog, and a forked call has several.
            return True, None
        return first, self._request.companion("ACK", response.get("to"))

    def handle_cancel(self, now_ms: float) -> None:
        """A cancelled INVITE whose final response never comes must still end (§9.1)."""
        if not self._final:
            self._await_peer(now_ms, repeats=False)


class ServerTransaction(Transaction):
    """A duplicate of the request is answered with `last_sent`."""

    def __init__(self, method: str, reliable: bool) -> None:
        super().__init__(reliable)
        self.status = 0
        self._invite = method == "INVITE"

    def respond(self, response: Response, now_ms: float) -> None:
        self.status, self.last_sent = response.status, bytes(response)
        if response.status < 200:
            return
        if self._invite:  # A 2xx is repeated even over TCP, since a later hop may be UDP (§13.3.1.4).
            self._await_peer(now_ms, repeats=response.ok or not self._reliable)
        else:
            self._linger(now_ms + (0 if self._reliable else GIVE_UP_MS))

    def handle_ack(self) -> None:
        if self.status >= 200:
            self._linger(self._end_at_ms)
