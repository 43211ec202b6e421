"""The writer process: facts come on its standard input, and reports leave on its standard output.

Being a process, it outlives a killed server for long enough to store what it was told, and a slow database
costs the calls nothing.
"""

import json
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from cordboard.engine.errors import CordboardError
from cordboard.server.records.child import report, stay_until_input_ends
from cordboard.server.records.database import cause, migrate, open_database
from cordboard.server.records.facts import Fact
from cordboard.server.records.store import Store

GATHER_S = 0.2  # The pause after a write, so that a busy server's facts share transactions.
POLL_S = 1
ALIVE_S = 5
DEAD_AFTER_S = 30
PURGE_S = 60
BATCH_FACTS = 2000
BACKLOG_BYTES = 256 << 20
AUDIO_BACKLOG_BYTES = BACKLOG_BYTES // 2  # Audio gives way first.


class Backlog:
    """Facts that are not stored yet. One thread fills it and another empties it."""

    def __init__(self) -> None:
        self.lines: deque[tuple[int, bytes]] = deque()
        self.news = threading.Event()
        self.closed = threading.Event()
        self.dropped = 0
        self._bytes_in = self._bytes_out = 0

    def fill(self, lines: Iterable[bytes]) -> None:
        for number, line in enumerate(lines, 1):
            limit = AUDIO_BACKLOG_BYTES if line.startswith(b'["audio"') else BACKLOG_BYTES
            if self._bytes_in - self._bytes_out > limit or not line.endswith(b"\n"):
                self.dropped += 1
                continue
            self._bytes_in += len(line)
            self.lines.append((number, line))
            self.news.set()
        self.closed.set()
        self.news.set()

    def oldest(self, count: int) -> list[tuple[int, Fact]]:
        return [(number, json.loads(line)) for number, line in map(self.lines.__getitem__, range(count))]

    def remove(self, count: int) -> None:
        self._bytes_out += sum(len(self.lines.popleft()[1]) for _ in range(count))


class Writer:
    def __init__(self, url: str, keep_days: float, node: str, backlog: Backlog) -> None:
        self._engine = open_database(url)
        self._store = Store(self._engine, node)
        self._keep_days = keep_days
        self._backlog = backlog
        self._due_s: dict[str, float] = {}
        self._working = False
        self._refused = 0
        self._state: object = None

    def run(self) -> None:
        while True:
            last_round = self._backlog.closed.is_set()
            self._backlog.news.clear()
            fault = None
            try:
                self._work()
                if last_round:
                    self._store.leave()
            except (sa.exc.SQLAlchemyError, CordboardError) as error:
                fault, self._working = cause(error), False
            dropped = self._backlog.dropped + self._refused
            state = {"fault": fault, "waiting": len(self._backlog.lines) if fault else 0, "dropped": dropped}
            if state != self._state:
                report({"state": state})
                self._state = state
            if last_round:
                return
            self._backlog.closed.wait(POLL_S if fault else GATHER_S)
            self._backlog.news.wait(POLL_S - GATHER_S)

    def _work(self) -> None:
        if not self._working:
            migrate(self._engine)
            # The others may have been cut off as we were: give them time to show that they are alive.
            self._due_s = {"nodes": time.monotonic() + DEAD_AFTER_S}
            self._working = True
        if self._is_due("alive", ALIVE_S) or self._backlog.lines:
            self._write(min(len(self._backlog.lines), BATCH_FACTS))
        while len(self._backlog.lines) >= (1 if self._backlog.closed.is_set() else BATCH_FACTS):
            self._write(min(len(self._backlog.lines), BATCH_FACTS))
        if self._is_due("hang-ups", POLL_S) and (wanted := self._store.wanted_hang_ups()):
            report({"hang_up": wanted})
        if self._is_due("nodes", ALIVE_S):
            self._store.forget_nodes(datetime.now(UTC) - timedelta(seconds=DEAD_AFTER_S))
        if self._keep_days and self._is_due("purge", PURGE_S) and self._store.purge(self._keep_days):
            del self._due_s["purge"]
            self._backlog.news.set()

    def _write(self, count: int) -> None:
        try:
            self._store.write(self._backlog.oldest(count))
        except sa.exc.DataError, sa.exc.IntegrityError:
            if count > 1:  # Find the fact that the database will never take, and keep the rest.
                self._write(count // 2)
                self._write(count - count // 2)
                return
            self._refused += count
        self._backlog.remove(count)

    def _is_due(self, chore: str, every_s: float) -> bool:
        if due := time.monotonic() >= self._due_s.get(chore, 0):
            self._due_s[chore] = time.monotonic() + every_s
        return due


def main() -> None:
    stay_until_input_ends()
    backlog = Backlog()
    writer = Writer(**json.loads(sys.stdin.buffer.readline()), backlog=backlog)
    threading.Thread(target=backlog.fill, args=[sys.stdin.buffer], daemon=True).start()
    writer.run()


if __name__ == "__main__":
    main()
