"""A helper process that is spoken to in lines of JSON."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from collections.abc import AsyncIterator
from typing import Any

UNREAD_BYTES = 32 << 20  # What may wait for a process that is starting, or stuck.
LINE_BYTES = 1 << 20
PARTING_S = 20


class Child:
    """It is to end when its input does. Unlike a worker's `Link`, `send` hands a message to the kernel at
    once, so that it arrives even if we are killed the next instant."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout

    @property
    def pid(self) -> int:
        return self._process.pid

    @classmethod
    async def start(cls, module: str) -> Child:
        pipe = asyncio.subprocess.PIPE
        # In a group of its own, it is spared the Ctrl-C or the kill that is meant for ours.
        return cls(
            await asyncio.create_subprocess_exec(
                sys.executable,
                "-P",
                "-m",
                module,
                stdin=pipe,
                stdout=pipe,
                limit=LINE_BYTES,
                process_group=0,
            )
        )

    def send(self, message: object) -> bool:
        """Return False if the process is not reading."""
        if self._input.is_closing() or self._input.transport.get_write_buffer_size() > UNREAD_BYTES:
            return False
        self._input.write(json.dumps(message).encode() + b"\n")
        return True

    async def messages(self) -> AsyncIterator[Any]:
        """Yield what the process says, until it has ended."""
        async for line in self._output:
            if line.endswith(b"\n"):
                yield json.loads(line)
        await self._process.wait()

    async def stop(self) -> None:
        self._input.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), PARTING_S)
        if self._process.returncode is None:
            self._process.kill()
            await self._process.wait()


def stay_until_input_ends() -> None:
    """In the helper process: systemd sends SIGTERM to all of us at once, while calls are still draining."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def report(message: object) -> None:
    """In the helper process, speak to its parent, if that is still alive."""
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(message).encode() + b"\n")
