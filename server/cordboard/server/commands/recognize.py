"""`cordboard recognize`: each file is one listening turn."""

import argparse
import dataclasses
import json

from cordboard.engine.audio import read_audio
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.offline import recognize
from cordboard.engine.result import Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--grammar", required=True, help="a built-in, such as builtin:digits, or a file")
    parser.add_argument("--json", action="store_true", help="print a JSON object for each file")
    parser.add_argument("files", nargs="+", metavar="FILE")


def run(args: argparse.Namespace) -> None:
    grammar = load_grammar(args.grammar)
    for file in args.files:
        result = recognize(read_audio(file), grammar)
        if args.json:
            fields = dataclasses.asdict(result)
            shown = {
                name: fields[name] for name in ("status", "value", "text", "confidence", "accepted", "nbest")
            }
            print(json.dumps({"file": file, **shown}, default=str), flush=True)
        elif result.status is Status.MATCH:
            print(f'{file}: {result.value} ("{result.text}", confidence {result.confidence:.2f})', flush=True)
        else:
            print(f"{file}: {result.status}", flush=True)
