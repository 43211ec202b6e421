"""The one object that the control process starts for HTTP, records, metrics and browser calls."""

import asyncio
import functools
import socket

from cordboard.dialogs.trace import Trace, Turn
from cordboard.server.media.messages import Tapped
from cordboard.server.media.pool import MediaPool
from cordboard.server.records.archive import Archive
from cordboard.server.records.facts import Ended, Fact, Started
from cordboard.server.records.link import WriterLink
from cordboard.server.records.recorder import CallRecorder
from cordboard.server.records.settings import RecordsSettings
from cordboard.server.web.call_routes import Service, Status, call_routes
from cordboard.server.web.exchange import Exchange
from cordboard.server.web.listener import Listener
from cordboard.server.web.live import LiveEvents
from cordboard.server.web.metrics import Metrics
from cordboard.server.web.record_routes import record_routes
from cordboard.server.web.settings import HttpSettings
from cordboard.server.web.site import VERSION, build_site
from cordboard.server.webrtc.calls import BrowserCalls


class Console:
    """Call every method on the event loop; none blocks."""

    def __init__(
        self, http: HttpSettings, records: RecordsSettings, exchange: Exchange, pool: MediaPool
    ) -> None:
        self.wants_audio = records.audio  # If so, pass each leg's tap to `tapped`.
        self.port = http.port  # The real one, once started.
        self._http = http
        self._records = records
        self._exchange = exchange
        self._node = socket.gethostname()
        self._calls: dict[str, CallRecorder] = {}
        self._hang_ups: set[asyncio.Task[bool]] = set()
        self._live = LiveEvents()
        self._writer = WriterLink(self._hang_up)
        self._metrics = Metrics(self._calls, pool, self._writer)
        self._browsers = BrowserCalls(http, pool, exchange)
        self._listener: Listener | None = None

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._http.host, self._http.host)
        scheme = "https" if self._http.certificate else "http"
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{self.port}"

    async def start(self) -> None:
        records = self._records.with_file_made()
        self._archive = Archive(records.url)
        api = [
            call_routes(self._exchange, self._browsers, self._live, self._archive, self._status),
            record_routes(self._archive, self._writer.settle),
        ]
        token = self._http.token.get_secret_value() if self._http.token else None
        self._listener = Listener(
            build_site(api, self._exchange.is_ready, self._metrics.registry, token), self._http
        )
        self.port = self._listener.port
        self._node += f":{self.port}"
        await self._writer.start(records, self._node)

    async def stop(self) -> None:
        """Call this after the last `ended`. It stores what is left."""
        if self._listener:
            await self._browsers.stop()
            self._live.close()
            await asyncio.gather(self._listener.stop(), self._writer.stop())
            self._archive.engine.dispose()
            self._listener = None

    def started(self, call: Started) -> None:
        """Call this as the leg's media starts, before its first trace event."""
        self._calls[call.id] = CallRecorder(call, self.wants_audio, functools.partial(self._emit, call.id))

    def observe(self, leg_id: str, trace: Trace) -> None:
        """The `Observer` to give to dialogs."""
        if recorder := self._calls.get(leg_id):
            recorder.observe(trace)
            if isinstance(trace, Turn):
                self._metrics.count_turn(recorder.call, trace)

    def tapped(self, leg_id: str, tapped: Tapped) -> None:
        if recorder := self._calls.get(leg_id):
            recorder.tapped(tapped)

    def ended(self, leg_id: str, how: Ended) -> None:
        """Call this once for each `started`, after the leg's last audio."""
        if recorder := self._calls.pop(leg_id, None):
            recorder.end(how)
            self._metrics.count_call(recorder.call, how, recorder.elapsed_ms)

    def _emit(self, leg_id: str, fact: Fact) -> None:
        self._writer.send(fact)
        self._live.publish(leg_id, fact)

    def _hang_up(self, leg_id: str) -> None:
        task = asyncio.create_task(self._exchange.hang_up(leg_id))
        self._hang_ups.add(task)
        task.add_done_callback(self._hang_ups.discard)

    def _status(self) -> Status:
        return Status(
            version=VERSION,
            node=self._node,
            ready=self._exchange.is_ready(),
            live_calls=len(self._calls),
            recording=self.wants_audio,
            records_fault=self._writer.fault,
            needs_token=self._http.token is not None,
            services=[Service(name=name, hint=hint) for name, hint in self._exchange.services().items()],
        )
