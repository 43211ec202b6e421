"""`cordboard recognize`: each file is one listening turn."""

import argparse
import json
import sys

from cordboard.engine.audio import read_audio
from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.offline import recognize
from cordboard.engine.result import Result, Status, value_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--grammar", required=True, help="a built-in, such as builtin:digits, or a file")
    parser.add_argument("--json", action="store_true", help="print a JSON object for each file")
    parser.add_argument("files", nargs="+", metavar="FILE")


def run(args: argparse.Namespace) -> int:
    grammar, unreadable = load_grammar(args.grammar), False
    for file in args.files:
        try:
            audio = read_audio(file)
        except CordboardError as error:
            print(f"cordboard: {error}", file=sys.stderr)
            unreadable = True
            continue
        result = recognize(audio, grammar)
        print(_as_json(file, result) if args.json else f"{file}: {_as_text(result)}", flush=True)
    return int(unreadable)


def _as_json(file: str, result: Result[object]) -> str:
    fields = {name: getattr(result, name) for name in ("status", "value", "text", "confidence", "accepted")}
    nbest = [vars(c) | {"words": [vars(word) for word in c.words]} for c in result.nbest]
    return json.dumps({"file": file, **fields, "nbest": nbest}, default=str)


def _as_text(result: Result[object]) -> str:
    if result.status is not Status.MATCH:
        return result.status
    return f'{value_text(result.value)} ("{result.text}", confidence {result.confidence:.2f})'
