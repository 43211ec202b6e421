"""The media workers, as the control process sees them."""

import asyncio
import dataclasses
import itertools
import logging
import socket
import subprocess
import sys
import weakref

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.messages import Command, Listen
from cordboard.server.media.link import Link
from cordboard.server.media.messages import Failed, Keep, Load, MediaStats, Open, Report, Request, Run
from cordboard.server.media.session import MediaSession
from cordboard.server.media.settings import MediaSettings

__all__ = ["MediaPool", "MediaSession", "Overloaded"]

log = logging.getLogger(__name__)

FULL = 0.9  # Of a core. The rest is for the moments when many callers speak at once.
SWAMPED = 0.97  # In a second this busy, answers wait for the model.
YOUNG_COST = 0.8  # Of a call whose caller has not yet spoken, against the usual.
MEMORY_S = 8  # About a turn. Callers who came together also speak together, so one second says little.
FEW_CALLS = 40  # The load of fewer says little about the cost of one more.
SILENT_S = 30  # A worker reports every second; after this long without a report it is stuck.
RESTART_PAUSE_S = 2


class Overloaded(Exception):
    """There is no room for another call just now. The message says why."""


class WorkerProcess:
    def __init__(self, settings: MediaSettings) -> None:
        self.sessions: dict[int, MediaSession] = {}
        self.load = Load()
        self.ready = False
        self._busy = self._calls = 0.0  # Averages.
        self._loop = asyncio.get_running_loop()
        self._started: asyncio.Future[str | None] = self._loop.create_future()
        self._gone = asyncio.Event()
        self._watchdog: asyncio.TimerHandle | None = None
        self._numbers = itertools.count(1)
        self._tokens: dict[int, int] = {}  # By the `id` of what the worker keeps a copy of.
        ours, theirs = socket.socketpair()
        with theirs:
            module = "cordboard.server.media.worker"
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno()), settings.model_dump_json()],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for the control process, which ends calls in good order.
            )
        self._link: Link[tuple[int, Request], list[tuple[int, Report]]] = Link(
            ours, lambda reports: self._loop.call_soon_threadsafe(self._handle, reports)
        )

    @property
    def strained(self) -> bool:
        behind = self.load.busy > (FULL / 2 if self.load.late > 0.1 else SWAMPED)
        return behind or len(self.sessions) * self._busy / max(self._calls, FEW_CALLS) >= FULL

    async def started(self) -> None:
        if failure := await asyncio.shield(self._started):
            raise CordboardError(f"a media worker could not start: {failure}")

    async def ended(self) -> int:
        await self._gone.wait()
        return await asyncio.to_thread(self.process.wait)

    def stop(self) -> None:
        if self.ready:
            self._link.close()
        else:
            self.process.kill()

    def open(self, host: str) -> MediaSession:
        number = next(self._numbers)
        self.sessions[number] = session = MediaSession(self, number)
        self.send(number, Open(host))
        return session

    def send(self, number: int, request: Request) -> None:
        self._link.send((number, request))

    def pack(self, serial: int, command: Command) -> Run:
        if not isinstance(command, Listen):
            return Run(serial, command)
        network = None if command.network is None else self._token(command.network)
        bare = dataclasses.replace(command, network=None, keys=WordGraph())
        return Run(serial, bare, network, self._token(command.keys))

    def _token(self, value: object) -> int:
        """Send `value` unless the worker has it already. The worker's copy lives as long as ours."""
        if id(value) not in self._tokens:
            self._tokens[id(value)] = next(self._numbers)
            self.send(self._tokens[id(value)], Keep(value))
            weakref.finalize(value, self._forget, id(value))
        return self._tokens[id(value)]

    def _forget(self, identity: int) -> None:
        token = self._tokens.pop(identity)
        if self.ready:
            self.send(token, Keep(None))

    def _handle(self, reports: list[tuple[int, Report]] | None) -> None:
        if reports is None:
            self._bury()
            return
        for number, report in reports:
            if isinstance(report, Load):
                self._hear_load(report)
            elif session := self.sessions.get(number):
                if isinstance(report, MediaStats):
                    del self.sessions[number]
                # A fault in one call's callback must not lose the other calls' reports.
                self._loop.call_soon(session.handle, report)
            elif isinstance(report, Failed) and not self._started.done():
                self._started.set_result(report.reason)

    def _hear_load(self, load: Load) -> None:
        self.load = load
        self._busy += (load.busy - self._busy) / MEMORY_S
        self._calls += (load.calls - (1 - YOUNG_COST) * load.young - self._calls) / MEMORY_S
        if not self._started.done():
            self.ready = True
            self._started.set_result(None)
        if self._watchdog:
            self._watchdog.cancel()
        self._watchdog = self._loop.call_later(SILENT_S, self.process.kill)

    def _bury(self) -> None:
        self.ready = False
        if self._watchdog:
            self._watchdog.cancel()
        if not self._started.done():
            self._started.set_result("it ended at once")
        while self.sessions:
            _, session = self.sessions.popitem()
            self._loop.call_soon(session.handle, Failed("the media worker died"))
            self._loop.call_soon(session.handle, MediaStats())
        self._gone.set()


class MediaPool:
    def __init__(self, settings: MediaSettings) -> None:
        self.settings = settings
        self.workers: list[WorkerProcess] = []
        self._keepers: list[asyncio.Task[None]] = []

    @property
    def ready(self) -> bool:
        return any(worker.ready for worker in self.workers)

    @property
    def full(self) -> bool:
        """Whether `open` would refuse a new call."""
        return not self._with_room()

    @property
    def calls(self) -> int:
        return sum(len(worker.sessions) for worker in self.workers)

    async def start(self) -> None:
        """Return when every worker has loaded and warmed the engine."""
        self.workers = [WorkerProcess(self.settings) for _ in range(self.settings.workers)]
        for worker in self.workers:
            await worker.started()
        self._keepers = [asyncio.create_task(self._keep(index)) for index in range(len(self.workers))]

    async def stop(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        for worker in self.workers:
            worker.stop()
        for worker in self.workers:
            await worker.ended()

    async def open(self, near: MediaSession | None = None, *, host: str = "127.0.0.1") -> MediaSession:
        """Bind a pair of ports on `host`, or raise `Overloaded`. Only `near` can be bridged with it.

        A second leg is let past the limits, since it serves a caller who is already here.
        """
        choices = [near.worker] if near and near.worker.ready else self._with_room()
        if not choices:
            raise Overloaded("every media worker is full" if self.ready else "no media worker is running")
        session = min(choices, key=lambda worker: len(worker.sessions)).open(host)
        try:
            await session.settled.wait()
            if session.failure:
                raise Overloaded(session.failure)
        except BaseException:
            session.stop()
            raise
        return session

    def _with_room(self) -> list[WorkerProcess]:
        limit = self.settings.calls_per_worker
        return [w for w in self.workers if w.ready and len(w.sessions) < limit and not w.strained]

    async def _keep(self, index: int) -> None:
        while True:
            worker = self.workers[index]
            status = await worker.ended()
            log.error("media worker %d ended with status %d; starting another", worker.process.pid, status)
            self.workers[index] = worker = WorkerProcess(self.settings)
            try:
                await worker.started()
            except CordboardError as error:
                log.error("%s", error)
                await asyncio.sleep(RESTART_PAUSE_S)
