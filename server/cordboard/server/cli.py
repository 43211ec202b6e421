"""The `cordboard` command."""

import argparse
import importlib
import os
import sys
from importlib.metadata import version
from pathlib import Path

from cordboard.engine.errors import CordboardError
from cordboard.server.scratch import provide_caches

COMMANDS = {
    "serve": "answer calls",
    "check": "check settings and dialogs without serving",
    "call": "try a dialog from the terminal",
    "new": "write a starter dialog and its test",
    "recognize": "recognize recorded answers",
    "grammar": "try a grammar on typed text and look for entries that sound alike",
    "evaluate": "measure errors on labelled recordings and suggest thresholds",
    "adapt": "adapt the recognizer to labelled recordings",
    "replay": "run a recorded call against today's dialog and model",
}
_ADAPTABLE = ("serve", "call", "recognize", "evaluate", "replay")


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # The arrays here are small: BLAS threads would only spin on cores that carry calls.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    provide_caches()
    parser = argparse.ArgumentParser(prog="cordboard", description="A telephone voice-response server.")
    parser.add_argument("--version", action="version", version=f"cordboard {version('cordboard')}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if argv[:1] == [name]:  # Importing the others would only slow the start.
            module = importlib.import_module(f"cordboard.server.commands.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run, adaptation=None)
            if name in _ADAPTABLE:
                subparser.add_argument("--adaptation", type=Path, help="a file that `cordboard adapt` wrote")
    args = parser.parse_args(argv)
    try:
        if args.adaptation:
            importlib.import_module("cordboard.engine.adaptation").use(args.adaptation)
        return args.run(args) or 0
    except CordboardError as error:
        print(f"cordboard: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
