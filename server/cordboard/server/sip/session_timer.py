"""Session timers, which end a call whose other end has vanished (RFC 4028). No I/O and no clock."""

import math

from cordboard.server.sip.fields import number, with_parameters
from cordboard.server.sip.message import Message, Request, Response

MIN_SESSION_S = 90


def session_expires(message: Message) -> tuple[int | None, str]:
    """Return the interval that a message names, if any, and its refresher: `uac`, `uas` or nobody yet."""
    seconds, options = with_parameters(message.get("session-expires"))
    return number(seconds, "Session-Expires") if seconds else None, options.get("refresher", "").lower()


def min_session_s(message: Message) -> int:
    return number(with_parameters(message.get("min-se"))[0] or "0", "Min-SE")


def too_brief(request: Request) -> bool:
    interval_s = session_expires(request)[0]
    return interval_s is not None and interval_s < MIN_SESSION_S and request.lists("supported", "timer")


class SessionTimer:
    """At `deadline_ms`, refresh the session if `ours`; otherwise it has expired."""

    def __init__(self, interval_s: int) -> None:
        self.deadline_ms = math.inf
        self.ours = True
        self._interval_s = interval_s
        self._least_s = MIN_SESSION_S

    def request_headers(self) -> dict[str, str]:
        return {"session-expires": f"{self._interval_s};refresher=uac", "min-se": str(self._least_s)}

    def handle_request(self, request: Request, now_ms: float) -> dict[str, str]:
        """Take an INVITE or UPDATE that we accept, and return the headers for its 2xx (§9)."""
        interval_s, refresher = session_expires(request)
        supported = request.lists("supported", "timer") or request.lists("require", "timer")
        self._least_s = max(self._least_s, min_session_s(request))
        self._restart(interval_s, not (supported and interval_s and refresher != "uas"), now_ms)
        headers = {"session-expires": f"{self._interval_s};refresher={'uas' if self.ours else 'uac'}"}
        return headers | {"require": "timer"} if supported else headers

    def handle_response(self, response: Response, now_ms: float) -> None:
        """Take the final response to our INVITE or UPDATE (§7.2). A refusal still shows a live peer."""
        if response.ok:
            interval_s, refresher = session_expires(response)
            self._restart(interval_s, refresher != "uas", now_ms)
        elif response.status == 422 and min_session_s(response) > self._interval_s:
            self._interval_s = self._least_s = min_session_s(response)
            self.deadline_ms = now_ms
        else:  # Try again before the peer's own timer runs out.
            self.deadline_ms = now_ms + 1000 * self._interval_s / 8

    def _restart(self, interval_s: int | None, ours: bool, now_ms: float) -> None:
        self._interval_s = seconds = max(interval_s or self._interval_s, self._least_s)
        self.ours = ours
        self.deadline_ms = now_ms + 1000 * (seconds / 2 if ours else seconds - min(32, seconds / 3))  # §10
