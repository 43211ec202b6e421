"""`cordboard call`: try a dialog from the terminal, as the simulated caller."""

import argparse
import re
import sys
from pathlib import Path

from cordboard.dialogs.app import load_app
from cordboard.dialogs.services import load_services
from cordboard.dialogs.testing import NOISY_ECHOING, Caller, Conditions, Ending
from cordboard.engine.errors import CordboardError
from cordboard.server.settings import load_settings

_HELP = (
    "Type words to say them, 123# to press keys, @FILE to play a recording, or nothing to keep silent.\n"
    "Words are spoken by a synthetic voice to the real recognizer. Ctrl-D hangs up."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="APP.py|SERVICE", help="your dialogs, or the name of a ready-made service")
    add("name", nargs="?", metavar="NAME", help="which dialog, if APP.py has several")
    add("--settings", type=Path, metavar="FILE", help="for its voice and its [services] table")
    add("--number", default="2025550100", help="the caller's number (default: %(default)s)")
    add("--noisy", action="store_true", help="call over a noisy, echoing line")


def run(args: argparse.Namespace) -> int:
    settings = load_settings(args.settings)
    if args.name or args.target.endswith(".py"):
        dialogs, name = load_app(args.target), args.name
    else:
        folder = args.settings.parent if args.settings else Path()
        dialogs, name = load_services(settings.services, folder), args.target
    if name is None and len(dialogs) == 1:
        [name] = dialogs
    if name not in dialogs:
        lacking = f"there is no dialog named {name}" if name else "name a dialog"
        raise CordboardError(f"{lacking}; choose from {', '.join(dialogs)}")
    print(_HELP)
    with Caller(
        dialogs[name],
        number=args.number,
        line=NOISY_ECHOING if args.noisy else Conditions(),
        prompt_voice=settings.voice,
        fallback=settings.fallback,
        demonstration=True,
        may_crash=True,
    ) as caller:
        while caller.question() is not None:
            _show(caller)
            try:
                _answer(caller, input("> ").strip())
            except EOFError:
                print()
                caller.hang_up()
            except CordboardError as error:
                print(error, file=sys.stderr)
        ending = caller.finish()
        _show(caller)
    print(f"The call has ended: {ending}.")
    return int(ending is Ending.CRASHED)


def _answer(caller: Caller, typed: str) -> None:
    if not sys.stdin.isatty():
        print(typed)
    if not typed:
        caller.keep_silent()
    elif re.fullmatch("[0-9*#]+", typed):
        caller.press(typed)
    else:
        caller.say(Path(typed[1:]).expanduser() if typed.startswith("@") else typed)


def _show(caller: Caller) -> None:
    for line in caller.transcript:
        if not line.startswith(("caller says", "caller presses")):
            print(line.removeprefix("caller hears: "))
    caller.transcript.clear()
