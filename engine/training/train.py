"""Train an acoustic model. Run the same command again to resume; stores may be added on the way.

python -m training.train RUN STORE... --minutes N [--start-from WEIGHTS] [--teacher WEIGHTS]
"""

import argparse
import copy
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from cordboard.engine import line
from cordboard.engine.features import SPEECH_LEVEL_DB, log_mel, mel_power
from cordboard.engine.model_shape import HOPS_PER_STEP
from training.batches import BATCH_STEPS, Batch, Sampler, pack
from training.corpus import Clip, kind_of, labels, read_stores
from training.network import SHAPES, TILE_STEPS, AcousticModel, from_weights, from_whisper

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
UPDATE_STEPS = BATCH_STEPS * (8 if ON_GPU else 2)
WARM_UP_UPDATES = 100
SAVE_EVERY_MINUTES = 8


class _Batches(IterableDataset):
    def __init__(self, clips: list[Clip], seed: int) -> None:
        self._clips, self._seed = clips, seed

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        rng = np.random.default_rng([self._seed, worker.id if worker else 0])
        return Sampler(self._clips, rng).batches(UPDATE_STEPS)


def _scores(model: AcousticModel, batch: Batch) -> Tensor:
    # bf16 is several times faster where the processor has it, and many times slower where it does not.
    with torch.autocast(DEVICE, torch.bfloat16, enabled=ON_GPU or torch.cpu._is_avx512_bf16_supported()):
        return model(batch.features.to(DEVICE), batch.spans.to(DEVICE))


def _ctc(scores: Tensor, batch: Batch) -> Tensor:
    """Return the negative log probability of all the transcripts."""
    rows = [row for row in zip(batch.starts, batch.lengths, batch.labels, strict=True) if row[2] is not None]
    starts, lengths, said = zip(*rows, strict=True)
    steps = (torch.arange(max(lengths))[:, None] + torch.tensor(starts)).clamp(max=len(scores) - 1)
    targets = torch.tensor([unit for units in said for unit in units], dtype=torch.long, device=DEVICE)
    padded = scores.index_select(0, steps.ravel().to(DEVICE)).reshape(*steps.shape, -1)
    sizes = tuple(map(len, said))
    return torch.nn.functional.ctc_loss(padded, targets, lengths, sizes, reduction="sum", zero_infinity=True)


def _disagreement(scores: Tensor, teacher: AcousticModel, batch: Batch) -> Tensor:
    """A teacher says at each step how likely every rival phone is, which a transcript does not."""
    with torch.no_grad():
        wanted = _scores(teacher, batch)
    return (wanted.exp() * (wanted - scores)).sum()


def _phones(batch: Batch) -> int:
    return sum(len(said or ()) for said in batch.labels)


def _held_out_batches(clips: list[Clip], sampler: Sampler) -> dict[str, list[Batch]]:
    batches = {}
    for kind, count, group in (("sentence", 200, 10), ("word", 400, 50), ("cut", 600, 50)):
        chosen = [clip for clip in clips if clip.held_out and kind_of(clip) == kind]
        utterances = []
        for clip in chosen[:: max(1, len(chosen) // count)][:count]:
            audio = line.at_level(sampler.augmenter.call_audio(clip.audio, 0), SPEECH_LEVEL_DB)
            utterances.append((log_mel(mel_power(audio)), labels(clip.text), BATCH_STEPS))
        groups = [utterances[i : i + group] for i in range(0, len(utterances), group)]
        tiles = [sum(len(rows) for rows, *_ in g) // HOPS_PER_STEP // TILE_STEPS + 1 for g in groups]
        batches[kind] = [pack(g, size * TILE_STEPS) for g, size in zip(groups, tiles, strict=True)]
    return batches


@torch.no_grad()
def _held_out_loss(model: AcousticModel, batches: list[Batch]) -> float:
    return sum(_ctc(_scores(model, b), b).item() for b in batches) / max(1, sum(map(_phones, batches)))


def _optimizer(model: AcousticModel) -> torch.optim.Optimizer:
    """A group's `pace` multiplies the learning rate."""
    groups = {
        "new": {"params": [], "pace": 3},
        "matrix": {"params": [], "pace": 1, "weight_decay": 0.05},
        "rest": {"params": [], "pace": 1},
    }
    for name, parameter in model.named_parameters():
        is_new = "position_bias" in name or "head" in name
        groups["new" if is_new else "matrix" if parameter.ndim == 2 else "rest"]["params"].append(parameter)
    return torch.optim.AdamW(list(groups.values()), betas=(0.9, 0.98), weight_decay=0, fused=True)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("run", type=Path, help="a folder for the checkpoint and the averaged weights")
    add("stores", type=Path, nargs="+")
    add("--minutes", type=float, required=True, help="of training, over which the rate falls to zero")
    add("--rate", type=float, default=2e-4, help="the peak learning rate")
    add("--whisper", choices=SHAPES, default="tiny", help="the encoder to start from")
    add("--start-from", type=Path, help="weights to go on from, in place of Whisper's")
    add("--teacher", type=Path, help="weights of a model to imitate, also on untranscribed speech")
    add("--trust", type=float, default=0.7, help="the teacher's share of the loss")
    add("--workers", type=int, default=0, help="processes that make batches; a GPU needs a dozen or more")
    return parser.parse_args()


def main() -> None:
    args = _arguments()
    args.run.mkdir(parents=True, exist_ok=True)
    checkpoint = args.run / "checkpoint.pt"
    saved = torch.load(checkpoint, DEVICE) if checkpoint.exists() else {"updates": 0, "seconds": 0.0}
    updates, seconds = saved["updates"], saved["seconds"]

    clips = [clip for clip in read_stores(args.stores) if clip.text is not None or args.teacher]
    training = [clip for clip in clips if not clip.held_out]
    workers = {"num_workers": args.workers, "multiprocessing_context": "fork"} if args.workers else {}
    batches = iter(DataLoader(_Batches(training, updates + 1), batch_size=None, **workers))
    held_out = _held_out_batches(clips, Sampler(training, np.random.default_rng(0)))

    if args.start_from:
        model = from_weights(args.start_from).to(DEVICE)
    else:
        model = from_whisper(args.whisper, next(batches).features[:2403]).to(DEVICE)
    teacher = from_weights(args.teacher).to(DEVICE) if args.teacher else None
    average, optimizer = copy.deepcopy(model), _optimizer(model)
    parts = {"model": model, "average": average, "optimizer": optimizer}
    if updates:
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    forward = model if ON_GPU else torch.compile(model, dynamic=False)  # A GPU waits for its batches anyway.

    def report(moment: str) -> None:
        losses = ", ".join(f"{kind}s {_held_out_loss(average, b):.3f}" for kind, b in held_out.items())
        print(f"{moment}; held-out loss: {losses}", flush=True)

    def save() -> None:
        states = {name: part.state_dict() for name, part in parts.items()}
        torch.save({"updates": updates, "seconds": seconds} | states, args.run / "partial.pt")
        (args.run / "partial.pt").replace(checkpoint)
        save_file({n: t.half().cpu() for n, t in states["average"].items()}, args.run / "weights.safetensors")
        report("saved")

    report("starting")
    stopping: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stopping.append(number))
    recent, began, done = [], time.monotonic() - seconds, seconds / 60 / args.minutes
    while done < 1 and not stopping:
        batch, updates = next(batches), updates + 1
        scores = _scores(forward, batch)
        loss = _ctc(scores, batch)
        recent.append(loss.item() / max(1, _phones(batch)))
        if teacher:
            loss = torch.lerp(loss, _disagreement(scores, teacher, batch), args.trust)
        (loss / UPDATE_STEPS).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        for group in optimizer.param_groups:
            group["lr"] = args.rate * min(updates / WARM_UP_UPDATES, 1.01 - done) * group["pace"]
        optimizer.step()
        optimizer.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_(
                [*average.parameters()], [*model.parameters()], max(0.005, min(1, 10 / updates))
            )
        seconds = time.monotonic() - began
        before, done = done, seconds / 60 / args.minutes
        if int(50 * done) > int(50 * before):
            hours = updates * UPDATE_STEPS / 25 / 3600
            print(f"{done:.0%}: {hours:.1f} hours heard, loss {np.mean(recent):.3f} a phone", flush=True)
            recent = []
        saves = args.minutes / SAVE_EVERY_MINUTES
        if int(saves * done) > int(saves * before) or done >= 1 or stopping:
            save()


if __name__ == "__main__":
    main()
