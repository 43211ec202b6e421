"""The control process: starts the parts in order, says what to dial, and stops them in order."""

import asyncio
import contextlib
import gc
import logging
import signal
from collections.abc import Awaitable, Mapping

from cordboard.dialogs.app import Dialog
from cordboard.dialogs.voice import Voice
from cordboard.server.media.pool import MediaPool
from cordboard.server.settings import Settings
from cordboard.server.switchboard import Switchboard

log = logging.getLogger(__name__)


async def serve(settings: Settings, dialogs: Mapping[str, Dialog]) -> None:
    """Serve until a signal: SIGTERM lets live calls finish, and SIGINT or a second SIGTERM does not."""
    async with contextlib.AsyncExitStack() as stack:
        voice = stack.enter_context(contextlib.closing(Voice(settings.voice)))
        pool = MediaPool(settings.media)
        board = Switchboard(settings, dialogs, voice, pool)
        signals: asyncio.Queue[int] = asyncio.Queue()
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, signals.put_nowait, stop)

        stack.push_async_callback(pool.stop)
        await board.console.start()
        stack.push_async_callback(board.console.stop)
        signalled = asyncio.create_task(signals.get())
        await _race(_warm(pool, voice, dialogs), asyncio.shield(signalled))
        if signalled.done():
            return
        await board.agent.start()  # Last: no call comes before it can be served at full speed.
        stack.push_async_callback(board.agent.close)
        stack.push_async_callback(board.clear)
        gc.freeze()  # Or each full collection would walk all the libraries, while callers wait.
        board.open = True
        print(_greeting(board), flush=True)

        number = await signalled
        board.open = False
        if number == signal.SIGTERM:
            log.info("Taking no more calls, and waiting for %d to end", len(board.legs))
            await _race(_drain(board), signals.get(), asyncio.sleep(settings.media.drain_s))


async def prepare(settings: Settings, dialogs: Mapping[str, Dialog]) -> None:
    """Fill the caches, so that the first real start is a warm one."""
    pool = MediaPool(settings.media)
    with contextlib.closing(Voice(settings.voice)) as voice:
        try:
            await _warm(pool, voice, dialogs)
        finally:
            await pool.stop()


async def _warm(pool: MediaPool, voice: Voice, dialogs: Mapping[str, Dialog]) -> None:
    await _race(pool.start(), voice.prepare(dialogs.values()), until=asyncio.FIRST_EXCEPTION)


async def _drain(board: Switchboard) -> None:
    await board.agent.drain()
    await board.idle()


async def _race(*work: Awaitable[object], until: str = asyncio.FIRST_COMPLETED) -> None:
    """Wait for the first to end, or with `until` for all; stop the others, and raise the first error."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=until)
    finally:
        for task in tasks:
            task.cancel()
    for task in done:
        task.result()


def _greeting(board: Switchboard) -> str:
    addresses = {f"sip:{name}@{board.agent.address}": hint for name, hint in board.services().items()}
    width = max(map(len, addresses))
    lines = [f"  {address:{width}}  {hint}".rstrip() for address, hint in addresses.items()]
    return "\n".join(
        ["Cordboard is ready. Dial:", *lines, f"or call from the console at {board.console.url}"]
    )
