"""Train an acoustic model. Run the same command again to resume; stores may be added on the way.

python -m training.train RUN STORE... --minutes N [--start-from WEIGHTS] [--teacher WEIGHTS]
"""

import argparse
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from cordboard.engine.model_shape import INNER_WIDTH, LAYERS, WIDTH
from training.batches import Batch
from training.corpus import read_stores
from training.learner import DEVICE, Learner, compiled
from training.lessons import UPDATE_STEPS, held_out_lessons, lessons, training_batches
from training.network import WHISPERS, AcousticModel, Shape, from_state, from_weights, from_whisper, shrunk

SAVE_EVERY_MINUTES = 8


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("run", type=Path, help="a folder for the checkpoint and the averaged weights")
    add("stores", type=Path, nargs="+")
    add("--minutes", type=float, required=True, help="of training, over which the rate falls to zero")
    add("--rate", type=float, default=2e-4, help="the peak learning rate")
    add("--dropout", type=float, default=0.05)
    add("--whisper", choices=WHISPERS, default="tiny", help="the encoder to start from")
    add("--start-from", type=Path, help="weights to go on from, in place of Whisper's")
    add("--teacher", type=Path, help="weights of a model to imitate, also on untranscribed speech")
    add("--trust", type=float, default=0.6, help="the teacher's share of the loss")
    add("--workers", type=int, default=0, help="processes that make batches; a GPU needs a dozen or more")
    return parser.parse_args()


def _first_model(args: argparse.Namespace, batches: Iterator[Batch]) -> AcousticModel:
    """A model of the shipped width is cut down to the shipped shape. Wider ones can only teach."""
    batch = next(batches)
    features, shipped = batch.features.float(), Shape(WIDTH, INNER_WIDTH, (1,) * LAYERS)
    model = from_weights(args.start_from) if args.start_from else from_whisper(args.whisper, features[:2403])
    if model.width == WIDTH and model.shape != shipped:
        return shrunk(model, shipped, features, batch.spans)
    return model


def main() -> None:
    args = _arguments()
    args.run.mkdir(parents=True, exist_ok=True)
    checkpoint = args.run / "checkpoint.pt"
    saved = torch.load(checkpoint, "cpu") if checkpoint.exists() else {"updates": 0, "seconds": 0.0}
    clips = [clip for clip in read_stores(args.stores) if clip.text is not None or args.teacher]
    batches = training_batches(clips, saved["updates"] + 1, args.workers)
    held_out = held_out_lessons(clips)

    model = from_state(saved["model"]) if saved["updates"] else _first_model(args, batches)
    learner = Learner(model, args.rate, args.trust, args.dropout)
    if saved["updates"]:
        learner.restore(saved)
    supply = lessons(batches, compiled(from_weights(args.teacher).to(DEVICE)) if args.teacher else None)

    def report(moment: str) -> None:
        losses = ", ".join(f"{kind}s {learner.loss_on(some):.3f}" for kind, some in held_out.items())
        print(f"{moment}; held-out loss: {losses}", flush=True)

    def save() -> None:
        torch.save(learner.state() | {"seconds": seconds}, args.run / "partial.pt")
        (args.run / "partial.pt").replace(checkpoint)
        learner.write_weights(args.run / "weights.safetensors")
        report("saved")

    report("starting")
    stopping: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stopping.append(number))
    seconds = saved["seconds"]
    recent, began, done = [], time.monotonic() - seconds, seconds / 60 / args.minutes
    while done < 1 and not stopping:
        recent.append(learner.learn(next(supply), done))
        seconds = time.monotonic() - began
        before, done = done, seconds / 60 / args.minutes
        if int(50 * done) > int(50 * before):
            hours, loss = learner.updates * UPDATE_STEPS / 25 / 3600, torch.stack(recent).mean()
            print(f"{done:.0%}: {hours:.1f} hours heard, loss {loss:.3f} a phone", flush=True)
            recent = []
        saves = args.minutes / SAVE_EVERY_MINUTES
        if int(saves * done) > int(saves * before) or done >= 1 or stopping:
            save()


if __name__ == "__main__":
    main()
