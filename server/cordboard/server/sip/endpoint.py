"""Runs transactions on the event loop: matches messages to them, and keeps their timers."""

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from cordboard.server.sip.fields import ParseError, host_port, printable, quoted, split
from cordboard.server.sip.message import (
    MAX_MESSAGE_BYTES,
    NO_HEADERS,
    Headers,
    Message,
    Request,
    Response,
    parse,
    random_token,
)
from cordboard.server.sip.settings import SipSettings
from cordboard.server.sip.trace import Trace, redacted
from cordboard.server.sip.transaction import ClientTransaction, Due, ServerTransaction, Transaction
from cordboard.server.sip.transport import Peer, Transports

log = logging.getLogger(__name__)

MOST_TRANSACTIONS = 50_000  # Requests within calls get as many again, so that a flood spares them.


def now_ms() -> float:
    return 1000 * asyncio.get_running_loop().time()


class Refusal(Exception):
    """Raised by a request's handler, to answer it with an error."""

    def __init__(self, status: int, why: str = "", headers: Headers = NO_HEADERS) -> None:
        super().__init__(why)
        self.status, self.headers = status, headers


class _Running:
    """A transaction, with its peer and its timer."""

    def __init__(self, endpoint: Endpoint, transaction: Transaction, peer: Peer) -> None:
        self.peer = peer
        self.endpoint, self._transaction = endpoint, transaction
        self._timer: asyncio.TimerHandle | None = None

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def resend(self) -> None:
        if self._transaction.last_sent:
            self.endpoint.transports.send(self._transaction.last_sent, self.peer)

    def _schedule(self) -> None:
        self.stop()
        if (deadline_ms := self._transaction.deadline_ms) < math.inf:
            self._timer = asyncio.get_running_loop().call_at(deadline_ms / 1000, self._wake)

    def _wake(self) -> None:
        self._timer = None
        if self._transaction.handle_deadline(now_ms()) is Due.RESEND:
            self.resend()
            self._schedule()
        else:
            self._finish()

    def _finish(self) -> None:
        raise NotImplementedError


class Served(_Running):
    """What lingers of a request that we answer. It is small, since it outlives the call."""

    def __init__(self, endpoint: Endpoint, request: Request, peer: Peer) -> None:
        self.transaction = ServerTransaction(request.method, peer.reliable)
        super().__init__(endpoint, self.transaction, peer)
        self.key, self.invite_key = _server_key(request), _invite_key(request)
        self.on_cancel: Callable[[], object] | None = None
        self.on_ack: Callable[[Request | None], object] | None = None  # Given None when no ACK came.
        self.tag = ""

    def respond(self, response: Response) -> None:
        self.transaction.respond(response, now_ms())
        _log_message("to", self.peer, response)
        self.resend()
        self._schedule()
        if response.status >= 200:
            self.on_cancel = None

    def handle_ack(self, ack: Request | None) -> None:
        self.transaction.handle_ack()
        self._schedule()
        on_ack, self.on_ack = self.on_ack, None
        if on_ack:
            on_ack(ack)

    def _finish(self) -> None:
        self.handle_ack(None)
        self.stop()
        del self.endpoint.served[self.key]
        if self.endpoint.invites.get(self.invite_key) is self:
            del self.endpoint.invites[self.invite_key]


class Incoming:
    """A request that waits for its answer."""

    def __init__(self, request: Request, source: Peer, served: Served) -> None:
        self.request, self.source, self.served = request, source, served
        self._trace: Trace | None = None

    @property
    def status(self) -> int:
        """That of our last response, or 0."""
        return self.served.transaction.status

    def trace_to(self, trace: Trace) -> None:
        self._trace = trace
        trace.add(self.request, sent=False)

    def respond(self, status: int, headers: Headers = NO_HEADERS, sdp: bytes = b"") -> None:
        if self.status < 200:
            response = self.request.response(status, headers, sdp, self.served.tag)
            self.served.respond(response)
            if self._trace:
                self._trace.add(response, sent=True)

    def refuse(self, error: Refusal | ParseError) -> None:
        refusal = error if isinstance(error, Refusal) else Refusal(400, str(error))
        warning = {"warning": f"399 cordboard {quoted(printable(str(refusal)))}"} if str(refusal) else {}
        self.respond(refusal.status, {**refusal.headers, **warning})
        if self.request.method == "INVITE":
            caller, dialled = self.request.sender.uri.number, self.request.uri.number
            self.served.endpoint.complain(
                f"answered {refusal.status} to a call from {caller!r} to {dialled!r}", str(refusal)
            )


class Outgoing(_Running):
    """A request of ours. `final` is its first final response, or a 408 of our own making."""

    def __init__(
        self, endpoint: Endpoint, request: Request, peer: Peer, trace: Trace, on_news: OnNews | None
    ) -> None:
        self.transaction = ClientTransaction(request, peer.reliable, now_ms())
        super().__init__(endpoint, self.transaction, peer)
        self.request = request
        self.final: asyncio.Future[Response] = asyncio.get_running_loop().create_future()
        self._trace, self._on_news = trace, on_news
        self._cancelled = False
        endpoint.outgoing[request.via.branch, request.method] = self
        endpoint.send(request, peer, trace)
        self._schedule()

    def cancel(self) -> None:
        """Withdraw an INVITE, now or as soon as the peer has shown that it got it."""
        if not self._cancelled:
            self._cancelled = True
            self._send_cancel()

    def handle(self, response: Response) -> None:
        was_proceeding = self.transaction.proceeding
        news, ack = self.transaction.handle_response(response, now_ms())
        self._schedule()
        if news:
            self._trace.add(response, sent=False)
        if ack:
            self.endpoint.send(ack, self.peer, self._trace if news else None)
        if news and response.status >= 200 and not self.final.done():
            self.final.set_result(response)
        if self._cancelled and not was_proceeding:
            self._send_cancel()
        if news and self._on_news and response.status < 300:
            self._on_news(self, response)

    def _send_cancel(self) -> None:
        if self.transaction.proceeding and not self.final.done():
            cancel = self.request.companion("CANCEL", self.request.get("to"))
            Outgoing(self.endpoint, cancel, self.peer, self._trace, None)
            self.transaction.handle_cancel(now_ms())
            self._schedule()

    def _finish(self) -> None:
        del self.endpoint.outgoing[self.request.via.branch, self.request.method]
        if not self.final.done():
            self.final.set_result(self.request.response(408, reason="No Response"))


OnNews = Callable[[Outgoing, Response], object]  # Gets provisional responses, and every 2xx.


class Endpoint:
    def __init__(
        self, settings: SipSettings, admits: Callable[[Peer], bool], on_request: Callable[[Incoming], None]
    ) -> None:
        self.transports = Transports(settings, admits, self._receive)
        self.served: dict[tuple[object, ...], Served] = {}
        self.invites: dict[tuple[object, ...], Served] = {}
        self.outgoing: dict[tuple[str, str], Outgoing] = {}
        self.tasks: set[asyncio.Task[Any]] = set()
        self._admits, self._on_request = admits, on_request
        self._retry_after = {"retry-after": str(settings.retry_after_s)}
        self._quiet_until_ms: dict[str, float] = {}

    async def close(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        for running in (*self.served.values(), *self.outgoing.values()):
            running.stop()
        await self.transports.close()

    def spawn[T](self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._reap)
        return task

    def complain(self, what: str, why: str) -> None:
        """Log a refusal, but each kind only once a second, so that a flood does not fill the disk."""
        if now_ms() >= self._quiet_until_ms.get(why, 0):
            self._quiet_until_ms[why] = now_ms() + 1000
            log.warning("%.200s: %s", what, why)

    def add_via(self, request: Request, peer: Peer, branch: str = "") -> None:
        sent_by = host_port(*self.transports.advertised_to(peer))
        branch = branch or f"z9hG4bK{random_token()}"
        request.headers["via"] = [f"SIP/2.0/{peer.transport.upper()} {sent_by};rport;branch={branch}"]

    def send(self, message: Message, peer: Peer, trace: Trace | None = None) -> None:
        _log_message("to", peer, message)
        self.transports.send(bytes(message), peer)
        if trace:
            trace.add(message, sent=True)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("a SIP task failed", exc_info=task.exception())

    def _receive(self, data: bytes, source: Peer) -> None:
        try:
            message = parse(data)
            _log_message("from", source, message)
            if isinstance(message, Request):
                self._handle_request(message, source, len(data))
            elif outgoing := self.outgoing.get((message.via.branch, message.cseq[1])):
                outgoing.handle(message)
        except ParseError as error:
            log.debug("ignored a message from %s: %s", source, error)

    def _handle_request(self, request: Request, source: Peer, size: int) -> None:
        peer = _answer_address(request, source)
        invite = self.invites.get(_invite_key(request))
        admitted = self._admits(source)
        if request.method == "ACK":
            if invite and admitted and invite.transaction.status >= 200:
                invite.handle_ack(request)
        elif not admitted:
            self.complain(f"refused a request from {source}", "the address belongs to no trunk")
            self.send(request.response(403), peer)
        elif size > MAX_MESSAGE_BYTES:
            self.send(request.response(513), peer)
        elif served := self.served.get(_server_key(request)):
            served.resend()
        elif len(self.served) >= MOST_TRANSACTIONS * (2 if request.recipient.tag else 1):
            self.send(request.response(503, self._retry_after), peer)
        elif request.method == "INVITE" and invite and invite.transaction.status < 300:
            self.send(request.response(482), peer)  # The same call, by a second path (§8.2.2.2).
        else:
            self._serve(Incoming(request, source, Served(self, request, peer)), invite)

    def _serve(self, incoming: Incoming, invite: Served | None) -> None:
        served, method = incoming.served, incoming.request.method
        self.served[served.key] = served
        if method == "INVITE":
            self.invites[served.invite_key] = served
        try:
            if method != "CANCEL":
                self._on_request(incoming)
            elif not invite:
                raise Refusal(481)
            else:
                served.tag = invite.tag
                incoming.respond(200)
                if invite.on_cancel:
                    invite.on_cancel()
        except (Refusal, ParseError) as error:
            incoming.refuse(error)
        except Exception:
            log.exception("a SIP request could not be handled")
            incoming.respond(500)


def _server_key(request: Request) -> tuple[object, ...]:
    """More than the branch, which older peers do not make unique (§17.2.3)."""
    return request.via.branch, request.call_id, request.sender.tag, *request.cseq


def _invite_key(request: Request) -> tuple[object, ...]:
    """What an INVITE has in common with its CANCEL and with either kind of ACK."""
    return request.call_id, request.sender.tag, request.cseq[0]


def _answer_address(request: Request, source: Peer) -> Peer:
    """Note in the top Via where the request came from, and return where answers go (§18.2, RFC 3581)."""
    via = request.via
    symmetric = "rport" in via.parameters
    if symmetric or via.host != source.host:
        top, *others = split(request.get("via"))
        kept = [part for part in split(top, ";") if not part.lower().startswith(("rport", "received"))]
        notes = [f"received={source.host}"] + [f"rport={source.port}"] * symmetric
        request.headers["via"][:1] = [";".join(kept + notes), *others]
    return source if source.reliable or symmetric else replace(source, port=via.port or 5060)


def _log_message(direction: str, peer: Peer, message: Message) -> None:
    if log.isEnabledFor(logging.DEBUG):
        log.debug("%s %s\n%s", direction, peer, redacted(message))
