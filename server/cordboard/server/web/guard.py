"""Who may ask what. Every request passes through here first."""

import hmac
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cordboard.server.web.settings import is_loopback

COOKIE = "cordboard_session"
BODY_BYTES = 64 << 10
HEADERS = {
    "content-security-policy": (
        "default-src 'self'; media-src 'self' blob:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_HOST = re.compile(r"(?:\[([0-9a-f:]+)\]|([\w.-]+))(?::\d+)?")


def session_cookie(token: str) -> str:
    """Browsers send a cookie to every port of a host, so it is not the token itself."""
    return hmac.new(token.encode(), b"console session", "sha256").hexdigest()


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                cache = "no-cache" if _is_page(scope["path"]) else "no-store"
                MutableHeaders(scope=message).update(HEADERS | {"cache-control": cache})
            await send(message)

        app = self._app
        if refusal := self._refusal(HTTPConnection(scope)):
            status, detail = refusal
            app = JSONResponse(
                {"detail": detail}, status, {"www-authenticate": "Bearer"} if status == 401 else None
            )
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        if "transfer-encoding" in headers:
            return 411, "a request's body needs a Content-Length"
        if int(headers.get("content-length", 0)) > BODY_BYTES:
            return 413, f"a request's body may have {BODY_BYTES} bytes at most"
        if path == "/ready":
            return None
        if not self._token and not _is_meant_for_loopback(request):
            return (
                403,
                "without a token, the console answers only at localhost, 127.0.0.1 or [::1], and to no proxy",
            )
        if _is_page(path):  # These hold no data, and other sites may link to them.
            return None
        if _is_from_another_site(request):
            return 403, "another site's page may not use this server"
        if self._token and not _has_token(request, self._token):
            return 401, "this needs the server's token"
        return None


def _is_page(path: str) -> bool:
    return path == "/" or path.startswith("/static/")


def _is_meant_for_loopback(request: HTTPConnection) -> bool:
    """A page whose own name has been pointed at 127.0.0.1 still sends that name."""
    host = _HOST.fullmatch(request.headers.get("host", "").lower())
    proxied = "forwarded" in request.headers or "x-forwarded-for" in request.headers
    return bool(host and is_loopback(host[1] or host[2]) and not proxied)


def _is_from_another_site(request: HTTPConnection) -> bool:
    """Browsers say so outright, but only to secure origins; programs send neither header."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _has_token(request: HTTPConnection, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return hmac.compare_digest(given.strip().encode(), token.encode())
    return hmac.compare_digest(request.cookies.get(COOKIE, "").encode(), session_cookie(token).encode())
