"""One call's audio, as the control process sees it."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from cordboard.dialogs.leg import HungUp
from cordboard.engine.messages import Command, PromptStopped, Reply
from cordboard.server.media.messages import (
    Bridge,
    Cancel,
    Close,
    Failed,
    Happened,
    MediaStats,
    Opened,
    Press,
    Report,
    Request,
    StartTap,
    Stream,
    Tapped,
)

if TYPE_CHECKING:
    from cordboard.server.media.pool import WorkerProcess


class MediaSession:
    """Made by `MediaPool.open`. Whoever opened it must `close` it, also after `on_failure`."""

    def __init__(self, worker: WorkerProcess, number: int) -> None:
        self.worker = worker
        self.port = 0  # RTP's; RTCP's is the next.
        self.failure: str | None = None  # Such as a media timeout, or the worker's death.
        self.on_failure: Callable[[str], object] | None = None
        self.on_prompt_stopped: Callable[[PromptStopped], object] | None = None
        self.settled = asyncio.Event()  # Set once there is a `port` or a `failure`.
        self._number = number
        self._on_tapped: Callable[[Tapped], object] | None = None
        self._serial = 0
        self._reply: asyncio.Future[Reply] | None = None
        self._closing = False
        self._stats: asyncio.Future[MediaStats] = asyncio.get_running_loop().create_future()

    def configure(self, stream: Stream) -> None:
        """Start the audio, or change it. Each call arms latching again."""
        self._send(stream)

    async def run(self, command: Command) -> Reply:
        """Carry out one command, in place of any that is still running, which is then cancelled."""
        if self._closing or self.failure:
            raise HungUp
        if self._reply:
            self._reply.cancel()
        self._serial += 1
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._reply = reply
        self._send(self.worker.pack(self._serial, command))
        try:
            return await reply
        except asyncio.CancelledError:
            if self._reply is reply:
                self._send(Cancel())
            raise
        finally:
            if self._reply is reply:
                self._reply = None

    def press(self, key: str) -> None:
        """Give a key from SIP INFO or a data channel. If it also comes in the media, it counts once."""
        self._send(Press(key))

    def bridge(self, other: MediaSession | None) -> None:
        """Let two parties hear each other, until either is closed or None is given."""
        if other and other.worker is not self.worker:
            raise ValueError("only a session that was opened near this one can be bridged with it")
        self._send(Bridge(other._number if other else None))

    def tap(self, on_tapped: Callable[[Tapped], object]) -> None:
        """Get both directions' audio from now on, the last of it before `close` returns."""
        self._on_tapped = on_tapped
        self._send(StartTap())

    def stop(self) -> None:
        """Begin to close, without waiting."""
        self._send(Close())
        self._closing = True
        self._abandon_command()

    async def close(self) -> MediaStats:
        """Free the ports. It may be called again."""
        self.stop()
        return await asyncio.shield(self._stats)

    def handle(self, report: Report) -> None:
        match report:
            case Happened(serial, event) if serial == self._serial:
                if isinstance(event, PromptStopped):
                    if self.on_prompt_stopped:
                        self.on_prompt_stopped(event)
                elif self._reply and not self._reply.done():
                    self._reply.set_result(event)
            case Tapped() if self._on_tapped:
                self._on_tapped(report)
            case Opened(port):
                self.port = port
                self.settled.set()
            case Failed(reason) if not self.failure:
                self.failure = reason
                self.settled.set()
                self._abandon_command()
                if self.on_failure and not self._closing:
                    self.on_failure(reason)
            case MediaStats():
                self._stats.set_result(report)
                self.on_failure = self.on_prompt_stopped = self._on_tapped = None

    def _abandon_command(self) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(HungUp())

    def _send(self, request: Request) -> None:
        if not self._closing and not self._stats.done():
            self.worker.send(self._number, request)
