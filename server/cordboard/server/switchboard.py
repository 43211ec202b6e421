"""Puts each answered call through to its dialog, and tells the log and the records about it."""

import asyncio
import dataclasses
from collections.abc import Coroutine, Mapping

from cordboard.dialogs.app import Dialog
from cordboard.dialogs.demonstration import DemonstrationLeg
from cordboard.dialogs.leg import Leg, Outcome
from cordboard.dialogs.runner import run_dialog
from cordboard.dialogs.trace import Note, Trace
from cordboard.dialogs.voice import Voice
from cordboard.server import call_log
from cordboard.server.media.leg import MediaLeg
from cordboard.server.media.pool import MediaPool
from cordboard.server.records.facts import Ended, Party, Started
from cordboard.server.settings import Settings
from cordboard.server.sip.agent import Agent
from cordboard.server.sip.leg import SipLeg
from cordboard.server.web.console import Console

LAST_WORDS_S = 5  # How long a dialog may go on after its call has ended, and still be heard by the records.


class Switchboard:
    def __init__(
        self, settings: Settings, dialogs: Mapping[str, Dialog], voice: Voice, pool: MediaPool
    ) -> None:
        self.open = False  # For new calls.
        self.legs: dict[str, MediaLeg] = {}
        self.agent = Agent(settings, pool, dialogs.__contains__, self._answer)
        self.console = Console(settings.http, settings.records, self, pool)
        self._settings = settings
        self._dialogs = dialogs
        self._voice = voice
        self._pool = pool
        self._tasks: set[asyncio.Task[None]] = set()

    def is_ready(self) -> bool:
        return self.open and not self._pool.full

    def services(self) -> Mapping[str, str]:
        return {name: dialog.hint for name, dialog in self._dialogs.items()}

    async def answer_browser(self, leg: MediaLeg, dialog: str) -> None:
        await self._answer(leg, dialog)

    async def originate(self, destination: str, dialog: str) -> str | Outcome:
        leg = await self.agent.originate(destination)
        if isinstance(leg, Outcome):
            return leg
        self._connect(leg, dialog, outbound=True)
        return leg.id

    async def dial(self, parent: MediaLeg, destination: str, ring_s: float) -> MediaLeg | Outcome:
        return await self.agent.originate(destination, ring_s, parent=parent)

    async def hang_up(self, leg_id: str) -> bool:
        if leg := self.legs.get(leg_id):
            leg.drop("hung up from the console", Party.OPERATOR)
        return leg is not None

    async def idle(self) -> None:
        """Return once every call has ended and been reported."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def clear(self) -> None:
        """Hang up on everyone. Dialogs get a moment to finish what they do after a call."""
        for leg in list(self.legs.values()):
            leg.drop("the server stopped")
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=LAST_WORDS_S + 1)
        for task in self._tasks:
            task.cancel()

    async def _answer(self, leg: MediaLeg, dialog: str) -> None:
        await asyncio.wait([self._connect(leg, dialog)])

    def _connect(self, leg: MediaLeg, dialog: str, outbound: bool = False) -> asyncio.Task[None]:
        conversation = self._spawn(self._converse(leg, self._dialogs[dialog]))
        self._follow(leg, dialog, conversation, outbound)
        return conversation

    async def _converse(self, leg: MediaLeg, dialog: Dialog) -> None:
        line: Leg = leg if self.agent.has_trunks else DemonstrationLeg(leg, self._voice)
        await run_dialog(dialog, line, self._voice, self._observe, fallback=self._settings.fallback)

    def _follow(
        self,
        leg: MediaLeg,
        dialog: str,
        conversation: asyncio.Task[None],
        outbound: bool,
        parent: str | None = None,
    ) -> None:
        transport = "sip" if isinstance(leg, SipLeg) else "webrtc"
        started = Started(leg.id, transport, dialog, leg.caller, leg.dialled, outbound, parent)
        self.legs[leg.id] = leg
        call_log.started(started)
        self.console.started(started)
        leg.on_second_leg = lambda second: self._follow(second, dialog, conversation, True, leg.id)
        leg.media.on_prompt_stopped = lambda stopped: self.console.observe(
            leg.id, Note("barge-in", {"played_ms": stopped.played_ms})
        )
        if self.console.wants_audio:
            leg.media.tap(lambda tapped: self.console.tapped(leg.id, tapped))
        self._spawn(self._report_end(leg, conversation))

    async def _report_end(self, leg: MediaLeg, conversation: asyncio.Task[None]) -> None:
        """The record stays open for what the dialog notes after the hang-up, such as a bill."""
        await (leg.wait_ended() if isinstance(leg, SipLeg) else leg.gone.wait())
        stats = await leg.media.close()
        await asyncio.wait([conversation], timeout=LAST_WORDS_S)
        figures = dataclasses.asdict(stats) | {"loss_percent": 100 * stats.loss}
        how = Ended(
            leg.ended_by,
            leg.end_reason,
            {name: figure for name, figure in figures.items() if figure is not None},
            leg.trace if isinstance(leg, SipLeg) else (),
        )
        del self.legs[leg.id]
        call_log.ended(leg.id, how, stats)
        self.console.ended(leg.id, how)

    def _observe(self, leg_id: str, trace: Trace) -> None:
        call_log.observe(leg_id, trace)
        self.console.observe(leg_id, trace)

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
