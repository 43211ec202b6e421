"""`cordboard evaluate`: error rates, confusions, a plot and suggested thresholds."""

import argparse
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from cordboard.engine.errors import CordboardError
from cordboard.engine.evaluation import (
    THRESHOLDS,
    Errors,
    Outcome,
    confusions,
    count_errors,
    suggest_bands,
    try_all,
)
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.labelled import read_labelled
from cordboard.engine.result import Bands

_CONFUSIONS_SHOWN = 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recordings_arguments(parser)
    parser.add_argument(
        "--plot", type=Path, metavar="FILE.svg", help="draw false accepts against false rejects"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_recordings_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--grammar", required=True, help="a built-in, such as builtin:digits, or a file")
    parser.add_argument(
        "labels", type=Path, help="a .csv or .jsonl with audio, said and expect, or a folder with labels.csv"
    )


def run(args: argparse.Namespace) -> None:
    grammar = load_grammar(args.grammar)
    outcomes = try_all(read_labelled(args.labels, grammar), grammar)
    bands, confused = suggest_bands(outcomes), confusions(outcomes).most_common()
    if args.json:
        report = dataclasses.asdict(count_errors(outcomes)) | {
            "suggested": dataclasses.asdict(bands),
            "confusions": [{"said": said, "heard": heard, "count": n} for (said, heard), n in confused],
        }
        print(json.dumps(report))
    else:
        print(f"At the default threshold, {Bands().reject}:\n  {describe(count_errors(outcomes))}")
        print(f"Suggested: Bands(reject={bands.reject}, accept={bands.accept})")
        print(f"  {describe(count_errors(outcomes, bands.reject))}")
        print("Confusions:" if confused else "No confusions.")
        for (said, heard), count in confused[:_CONFUSIONS_SHOWN]:
            print(f"  {count:4}  {said or '(no answer)'} -> {heard or '(nothing)'}")
    if args.plot:
        try:
            args.plot.write_text(_plot(outcomes), encoding="utf-8")
        except OSError as error:
            raise CordboardError(f"cannot write {args.plot}: {error.strerror}") from error


def describe(errors: Errors) -> str:
    answers, others = max(1, errors.answers), max(1, errors.non_answers)
    return (
        f"of {errors.answers} answers, {errors.rejected} rejected ({errors.rejected / answers:.1%}) and"
        f" {errors.misheard} misheard ({errors.misheard / answers:.1%}); of {errors.non_answers} other"
        f" recordings, {errors.false_accepts} accepted ({errors.false_accepts / others:.1%})"
    )


def _plot(outcomes: Sequence[Outcome]) -> str:
    def percents(threshold: float) -> tuple[float, float]:
        errors = count_errors(outcomes, threshold)
        wrong = errors.false_accepts + errors.misheard
        return 100 * wrong / len(outcomes), 100 * errors.rejected / max(1, errors.answers)

    curve = [percents(threshold) for threshold in THRESHOLDS]
    right, top = (5 * (int(max(axis)) // 5 + 1) for axis in zip(*curve, strict=True))

    def at(x: float, y: float) -> tuple[int, int]:
        return round(70 + 480 * x / right), round(380 - 350 * y / top)

    parts = []
    for fifth in range(6):
        x, y = at(right * fifth / 5, top * fifth / 5)
        parts.append(f'<path d="M{x} 30V380M70 {y}H550" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="398">{right * fifth // 5}</text>')
        parts.append(f'<text x="55" y="{y + 4}">{top * fifth // 5}</text>')
    points = " ".join("{},{}".format(*at(*point)) for point in curve)
    parts.append(f'<polyline points="{points}" fill="none" stroke="#1f5fa8" stroke-width="2"/>')
    for threshold in (0.1, Bands().reject, Bands().accept):
        x, y = at(*percents(threshold))
        parts.append(f'<circle cx="{x}" cy="{y}" r="4"/><text x="{x + 18}" y="{y - 8}">{threshold}</text>')
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 600 440" font-family="sans-serif"'
        f' font-size="13" text-anchor="middle"><rect width="600" height="440" fill="white"/>{"".join(parts)}'
        '<text x="310" y="18">Errors as the confidence threshold moves</text>'
        '<text x="310" y="425">False accepts: wrong matches, % of recordings</text>'
        '<text transform="translate(22 205) rotate(-90)">False rejects, % of answers</text></svg>\n'
    )
