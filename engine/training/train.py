"""Train the acoustic model. Run the same command again to resume; stores may be added on the way.

python -m training.train RUN STORE... --steps N [--start-from WEIGHTS]
"""

import argparse
import copy
import itertools
import signal
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from cordboard.engine import line
from cordboard.engine.features import SPEECH_LEVEL_DB, log_mel, mel_power
from cordboard.engine.model_shape import HOPS_PER_STEP
from training.batches import BATCH_STEPS, Batch, Sampler, pack
from training.corpus import Clip, kind_of, labels, read_stores
from training.network import TILE_STEPS, AcousticModel, from_whisper

WARM_UP_STEPS = 100
BATCHES_PER_UPDATE = 2
SAVE_EVERY = 300


def _precision() -> torch.autocast:
    """bf16 is several times faster where the processor has it, and many times slower where it does not."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def _ctc(scores: Tensor, batch: Batch) -> Tensor:
    """Return each utterance's negative log probability."""
    steps = (torch.arange(max(batch.lengths))[:, None] + torch.tensor(batch.starts)).clamp(
        max=len(scores) - 1
    )
    targets = torch.tensor([unit for said in batch.labels for unit in said], dtype=torch.long)
    sizes = [len(said) for said in batch.labels]
    padded = scores.index_select(0, steps.ravel()).reshape(*steps.shape, -1)
    return torch.nn.functional.ctc_loss(
        padded, targets, batch.lengths, sizes, reduction="none", zero_infinity=True
    )


def _held_out_batches(clips: list[Clip], sampler: Sampler) -> dict[str, list[Batch]]:
    batches = {}
    for kind, count, group in (("sentence", 60, 3), ("word", 400, 20), ("cut", 400, 20)):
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
    with _precision():
        total = sum(_ctc(model(b.features, b.spans), b).sum().item() for b in batches)
    return total / max(1, sum(len(said) for b in batches for said in b.labels))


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a folder for the checkpoint and the averaged weights")
    parser.add_argument("stores", type=Path, nargs="+")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rate", type=float, default=2e-4, help="the peak learning rate")
    parser.add_argument("--start-from", type=Path, help="weights to go on from, in place of Whisper's")
    args = parser.parse_args()
    args.run.mkdir(parents=True, exist_ok=True)
    checkpoint = args.run / "checkpoint.pt"
    saved = torch.load(checkpoint) if checkpoint.exists() else {"step": 0}

    clips = read_stores(args.stores)
    training = [clip for clip in clips if not clip.held_out]
    held_out = _held_out_batches(clips, Sampler(training, np.random.default_rng(0)))
    rng = np.random.default_rng(saved["step"] + 1)
    batches = Sampler(training, rng).batches()

    model = (
        AcousticModel() if saved["step"] or args.start_from else from_whisper(next(batches).features[:2403])
    )
    if args.start_from:
        model.load_state_dict(load_file(args.start_from))
    average, optimizer = copy.deepcopy(model), _optimizer(model)
    parts = {"model": model, "average": average, "optimizer": optimizer}
    if saved["step"]:
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    forward = torch.compile(model, dynamic=False)

    stopping: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stopping.append(number))
    recent, since = [], time.monotonic()
    for step, batch in zip(range(saved["step"] + 1, args.steps + 1), batches, strict=False):
        rate = args.rate * min(step / WARM_UP_STEPS, 1.01 - step / args.steps)
        with _precision():
            scores = forward(batch.features, batch.spans)
        loss = _ctc(scores, batch).sum()
        recent.append(loss.item() / len(list(itertools.chain(*batch.labels))))
        (loss / BATCH_STEPS).backward()
        if step % BATCHES_PER_UPDATE == 0:
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
            for group in optimizer.param_groups:
                group["lr"] = rate * group["pace"]
            optimizer.step()
            optimizer.zero_grad()
        if step % 4 == 0:
            torch._foreach_lerp_(
                [p.data for p in average.parameters()],
                [p.data for p in model.parameters()],
                max(0.015, 4 / step),
            )
        if step % 50 == 0:
            pace = (time.monotonic() - since) / len(recent)
            speed = (
                f"{BATCH_STEPS / 25 / pace:.0f}x real time, {(args.steps - step) * pace / 60:.0f} min left"
            )
            print(f"step {step}/{args.steps}: loss {np.mean(recent):.3f} a phone, {speed}", flush=True)
            recent, since = [], time.monotonic()
        if step % SAVE_EVERY == 0 or step == args.steps or stopping:
            torch.save(
                {"step": step} | {n: p.state_dict() for n, p in parts.items()}, args.run / "partial.pt"
            )
            (args.run / "partial.pt").replace(checkpoint)
            save_file(
                {n: t.half() for n, t in average.state_dict().items()}, args.run / "weights.safetensors"
            )
            report = ", ".join(f"{kind}s {_held_out_loss(average, b):.3f}" for kind, b in held_out.items())
            print(f"step {step}: saved; held-out loss: {report}", flush=True)
        if stopping:
            break


if __name__ == "__main__":
    main()
