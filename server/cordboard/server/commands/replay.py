"""`cordboard replay`: run a recorded call against today's dialog and model, and show what differs."""

import argparse
import asyncio
import contextlib
import re
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path

import sqlalchemy as sa

from cordboard.dialogs.app import Dialog, load_app
from cordboard.dialogs.demonstration import DemonstrationLeg
from cordboard.dialogs.leg import Leg, Outcome
from cordboard.dialogs.local import LocalExchange
from cordboard.dialogs.runner import run_dialog
from cordboard.dialogs.services import load_services
from cordboard.dialogs.trace import Trace
from cordboard.dialogs.voice import Prompt, Voice
from cordboard.engine.audio import Samples, silence
from cordboard.engine.errors import CordboardError
from cordboard.server.records.archive import Archive
from cordboard.server.records.database import cause
from cordboard.server.records.replay import ReplayLeg
from cordboard.server.records.transcript import compare
from cordboard.server.records.views import CallDetail, CallFilter
from cordboard.server.settings import Settings, load_settings

DIFFERS = 3  # The exit status; 1 and 2 are errors.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("call", metavar="CALL", help="the call's id, or its first characters as the log shows them")
    add("app", nargs="?", type=Path, metavar="APP.py", help="your dialogs (default: the ready-made services)")
    add("--settings", type=Path, metavar="FILE", help="the settings that the server runs with")
    add("--secret", action="append", default=[], metavar="KEYS", help="keys to press at the next secret turn")


def run(args: argparse.Namespace) -> int:
    settings = load_settings(args.settings)
    if not all(re.fullmatch(r"[0-9*#A-D]+", keys) for keys in args.secret):
        raise CordboardError("--secret takes keypad keys, such as 1234")
    if (file := settings.records.file) and not file.is_file():
        raise CordboardError(f"there are no call records at {file}; run this where the server runs")
    archive = Archive(settings.records.url)
    try:
        call = _find(archive, args.call)
    except sa.exc.SQLAlchemyError as error:
        raise CordboardError(f"cannot read the call records: {cause(error)}") from error
    folder = args.settings.parent if args.settings else Path()
    dialogs = load_app(args.app) if args.app else load_services(settings.services, folder)
    if call.dialog not in dialogs:
        raise CordboardError(f"the call ran the dialog {call.dialog}; name the APP.py that has it")
    differences = 0
    for leg in asyncio.run(_replay(archive, call, dialogs, settings, deque(args.secret))):
        print(f"{'Second leg' if leg.call.parent else 'Call'} {leg.call.id} (- then, + today)")
        signed = compare(leg.call, leg.today)
        for sign, line in signed:
            print(sign, _printable(line.text) + line.remark)
        if changed := sum(sign != " " for sign, _ in signed):
            differences += changed
            if leg.stopped:
                print(f"The replay stops here: {_printable(leg.stopped)}.")
    print(f"{differences} lines differ." if differences else "Nothing differs.")
    return DIFFERS if differences else 0


def _find(archive: Archive, start: str) -> CallDetail:
    found = [
        call for call in archive.calls(CallFilter(search=start[:200]), None, 500) if call.id.startswith(start)
    ]
    if len(found) > 1:
        raise CordboardError(f"several calls' ids begin with {start!r}")
    if not found or not (call := archive.call(found[0].parent or found[0].id)):
        raise CordboardError(f"there is no call {start!r} in the records")
    if not call.recorded and any(turn.status != "noinput" and not turn.by_keypad for turn in call.turns):
        raise CordboardError(f"the call {call.id} has no audio; to keep it, set audio = true under [records]")
    return call


class _Mute(Voice):
    """The prompts that the caller heard, and that the line echoed, come from the recording."""

    async def render(self, prompt: Prompt, secret: bool = False) -> Samples:
        return silence(0)


async def _replay(
    archive: Archive, call: CallDetail, dialogs: Mapping[str, Dialog], settings: Settings, secrets: deque[str]
) -> list[ReplayLeg]:
    for dialog in dialogs.values():
        if dialog.start:
            dialog.start()
    exchange = LocalExchange(lambda _: Outcome.FAILED)
    first = ReplayLeg(exchange, archive, call, secrets)

    def legs() -> list[ReplayLeg]:
        return [leg for leg in (first, *first.second_legs) if isinstance(leg, ReplayLeg)]

    def observe(leg_id: str, trace: Trace) -> None:
        next((leg for leg in legs() if leg.id == leg_id), first).recorder.observe(trace)

    with contextlib.closing(_Mute(settings.voice)) as voice, _nothing_committed():
        line: Leg = DemonstrationLeg(first, voice) if first.met_demonstration_party else first
        serving = asyncio.create_task(
            run_dialog(dialogs[call.dialog], line, voice, observe, fallback=settings.fallback)
        )
        serving.add_done_callback(exchange.stir)
        await exchange.run_until(serving.done)
        await serving
    return legs()


@contextlib.contextmanager
def _nothing_committed() -> Iterator[None]:
    """Undo what dialogs write through SQLAlchemy, so that a replay bills nobody a second time."""

    def undo(connection: sa.Connection) -> None:
        connection.connection.rollback()

    sa.event.listen(sa.Engine, "commit", undo)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, "commit", undo)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "\ufffd" for character in text)
