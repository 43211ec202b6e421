"""The control process's end of the writer process."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable
from typing import Any

from cordboard.server.records.child import Child
from cordboard.server.records.facts import Fact
from cordboard.server.records.settings import RecordsSettings

log = logging.getLogger(__name__)

RESTART_PAUSE_S = 1


class WriterLink:
    def __init__(self, hang_up: Callable[[str], object]) -> None:
        self.fault: str | None = None  # Why nothing can be stored just now.
        self.waiting = 0  # Facts held back by that fault.
        self.dropped = 0
        self._settled = asyncio.Event()
        self._hang_up = hang_up
        self._dropped_by_writer = 0
        self._stopping = False

    async def start(self, settings: RecordsSettings, node: str) -> None:
        self._setup = {"url": settings.url, "keep_days": settings.keep_days, "node": node}
        await self._spawn()
        self._keeper = asyncio.create_task(self._keep())

    async def stop(self) -> None:
        self._stopping = True
        await self._child.stop()
        await self._keeper
        if self.waiting:
            log.error("%d entries of the call records could not be stored", self.waiting)

    async def settle(self) -> None:
        """Wait until the tables are there, or it is known why they are not."""
        await self._settled.wait()

    def send(self, fact: Fact) -> None:
        self.dropped += not self._child.send(fact)

    async def _spawn(self) -> None:
        self._child = await Child.start("cordboard.server.records.writer")
        with contextlib.suppress(OSError):  # It can wait, and calls cannot.
            os.setpriority(os.PRIO_PROCESS, self._child.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)
        self._child.send(self._setup)
        self._dropped_by_writer = 0

    async def _keep(self) -> None:
        while True:
            async for report in self._child.messages():
                for call_id in report.get("hang_up", ()):
                    self._hang_up(call_id)
                if "state" in report:
                    self._note(report["state"])
            if self._stopping:
                return
            self._note({"fault": "their writer died", "waiting": 0, "dropped": self._dropped_by_writer})
            await self._spawn()  # At once, so that there is a pipe for new facts to wait in.
            await asyncio.sleep(RESTART_PAUSE_S)
            if self._stopping:
                await self._child.stop()

    def _note(self, state: dict[str, Any]) -> None:
        if state["fault"] and state["fault"] != self.fault:
            log.error("calls go on, but their records wait in memory: %s", state["fault"])
        elif self.fault and not state["fault"]:
            log.warning("call records are being stored again")
        if state["dropped"] and not self._dropped_by_writer:
            log.error("some entries of the call records are being dropped")
        self.fault, self.waiting = state["fault"], state["waiting"]
        self.dropped += state["dropped"] - self._dropped_by_writer
        self._dropped_by_writer = state["dropped"]
        self._settled.set()
