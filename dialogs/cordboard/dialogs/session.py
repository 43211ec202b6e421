"""What the parties to one dialog share, and the watch that is kept on silence between its steps."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from cordboard.dialogs.leg import HungUp
from cordboard.dialogs.secrecy import Secrets
from cordboard.dialogs.trace import Observer
from cordboard.dialogs.voice import Voice

HOLD_AFTER_S = 2.0
HOLD_AGAIN_S = 8.0
STUCK_AFTER_S = 60.0


class Holding:
    """Speaks to a party whom the dialog has left in silence."""

    def __init__(self, speak: Callable[[bool], Awaitable[None]]) -> None:
        self._speak = speak  # Takes whether this is the first phrase of the wait.
        self._timer: asyncio.TimerHandle | None = None
        self._phrase: asyncio.Task[None] | None = None

    def begin(self, first: bool = True) -> None:
        def start_phrase() -> None:
            self._phrase = asyncio.create_task(self._say(first))

        delay_s = HOLD_AFTER_S if first else HOLD_AGAIN_S
        self._timer = asyncio.get_running_loop().call_later(delay_s, start_phrase)

    async def end(self) -> None:
        """Let a phrase that has begun finish."""
        if self._phrase and not self._phrase.done():
            await asyncio.wait([self._phrase])
        self.cancel()

    def cancel(self) -> None:
        for pending in (self._timer, self._phrase):
            if pending:
                pending.cancel()
        self._timer = self._phrase = None

    async def _say(self, first: bool) -> None:
        with contextlib.suppress(HungUp):
            await self._speak(first)
            self.begin(first=False)


class Session:
    def __init__(self, voice: Voice, observer: Observer) -> None:
        self.voice = voice
        self.observer = observer
        self.secrets = Secrets()
        self._users: dict[Holding | None, int] = {None: 0}  # For each party, the steps that have its line.
        self._deadline: asyncio.Timeout | None = None

    def join(self, holding: Holding) -> Holding:
        self._users[holding] = 0
        holding.begin()
        return holding

    def close(self) -> None:
        for holding in filter(None, self._users):
            holding.cancel()
        self._users.clear()

    @contextlib.asynccontextmanager
    async def watched(self) -> AsyncIterator[None]:
        """Raise `TimeoutError` in a dialog that has had nothing to do with any party for too long."""
        try:
            async with asyncio.timeout(STUCK_AFTER_S) as self._deadline:
                yield
        finally:
            self._deadline = None

    @contextlib.asynccontextmanager
    async def using(self, holding: Holding | None) -> AsyncIterator[None]:
        """Take a party's line for one step of the dialog; with None, the step takes nobody's."""
        if holding not in self._users:  # A task that has outlived its dialog.
            raise HungUp
        self._count(holding, +1)
        try:
            if holding:
                await holding.end()
            yield
        finally:
            if holding in self._users and self._count(holding, -1) == 0 and holding:
                holding.begin()

    def _count(self, holding: Holding | None, change: int) -> int:
        self._users[holding] += change
        if self._deadline and not self._deadline.expired():
            idle = not any(self._users.values())
            self._deadline.reschedule(asyncio.get_running_loop().time() + STUCK_AFTER_S if idle else None)
        return self._users[holding]
