"""`cordboard adapt`: learn from two thirds of the recordings, and keep the result if it wins on the rest."""

import argparse
import random
import tempfile
from pathlib import Path

from cordboard.engine import adaptation
from cordboard.engine.adapting import learn
from cordboard.engine.errors import CordboardError
from cordboard.engine.evaluation import count_errors, try_all
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.labelled import read_labelled
from cordboard.server.commands.evaluate import add_recordings_arguments, describe

_FEWEST_ANSWERS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recordings_arguments(parser)
    parser.add_argument("--output", type=Path, default=Path("adaptation.npz"), help="default: %(default)s")


def run(args: argparse.Namespace) -> None:
    grammar = load_grammar(args.grammar)
    recordings = read_labelled(args.labels, grammar)
    if (answers := sum(bool(recording.words) for recording in recordings)) < _FEWEST_ANSWERS:
        raise CordboardError(
            f"{args.labels} has {answers} answers in the grammar; {_FEWEST_ANSWERS} are needed"
        )
    random.Random(0).shuffle(recordings)
    held_out, taught = recordings[: len(recordings) // 3], recordings[len(recordings) // 3 :]
    adaptation.use(None)
    before, learnt = count_errors(try_all(held_out, grammar)), learn(taught)
    with tempfile.TemporaryDirectory() as folder:
        learnt.save(on_trial := Path(folder, "adaptation.npz"))
        adaptation.use(on_trial)
        after = count_errors(try_all(held_out, grammar))
        adaptation.use(None)
    print(f"Learnt from {len(taught)} recordings and tried on the other {len(held_out)}.")
    print(f"Before: {describe(before)}\nAfter:  {describe(after)}")
    if after.total < before.total:
        learnt.save(args.output)
        print(f"Wrote {args.output}. Use it with --adaptation {args.output}")
    else:
        print("It made no fewer errors than the shipped model, so nothing was written.")
