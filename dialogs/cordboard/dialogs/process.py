"""A child process for slow work, so that it cannot hold up calls. It ends with its parent's pipe."""

import asyncio
import contextlib
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cordboard.engine.errors import CordboardError


class Process:
    """Runs one function, named as `module:function`, for one request at a time. It starts on first use."""

    def __init__(self, function: str) -> None:
        self._function = function
        self._child: subprocess.Popen[bytes] | None = None
        self._queue = ThreadPoolExecutor(1)  # A thread, so that it serves any event loop.

    async def call(self, *arguments: object) -> Any:
        return await asyncio.wrap_future(self._queue.submit(self._exchange, arguments))

    def close(self) -> None:
        self._queue.shutdown(wait=False, cancel_futures=True)
        self._stop()

    def _exchange(self, arguments: tuple[object, ...]) -> object:
        if self._child is None or self._child.poll() is not None:
            self._stop()
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as it; it.serve({self._function!r})"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # Ctrl-C is for the parent, which may still have calls to finish. A session of its own would
                # do that too, but Linux shares a core evenly between sessions, however nice they are.
                process_group=0,
            )
        requests, replies = self._child.stdin, self._child.stdout
        assert requests and replies
        try:
            requests.write(pickle.dumps(arguments))
            requests.flush()
            reply = pickle.load(replies)
        except OSError, ValueError, EOFError, pickle.UnpicklingError:
            self._stop()
            raise CordboardError(f"the process for {self._function} ended unexpectedly") from None
        if isinstance(reply, CordboardError):
            raise reply
        return reply

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()
            with contextlib.suppress(OSError), child:  # Closes its pipes and waits for it.
                pass


def serve(name: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A service manager signals all at once, while calls drain.
    os.nice(10)  # On a shared core, audio comes first.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not get among the replies.
    function = pkgutil.resolve_name(name)
    with contextlib.suppress(EOFError, BrokenPipeError), replies:
        while True:
            arguments = pickle.load(sys.stdin.buffer)
            try:
                reply = function(*arguments)
            except CordboardError as error:
                reply = error
            replies.write(pickle.dumps(reply))
            replies.flush()
