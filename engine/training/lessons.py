"""Keep a learner supplied: fresh batches from worker processes, and earlier ones while it would wait."""

import collections
import queue
import random
import threading
from collections.abc import Iterator

import numpy as np
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from cordboard.engine import line
from cordboard.engine.features import SPEECH_LEVEL_DB, log_mel, mel_power
from cordboard.engine.model_shape import HOPS_PER_STEP
from training.batches import BATCH_STEPS, Batch, Sampler, pack
from training.corpus import Clip, kind_of, labels
from training.learner import ON_GPU, Lesson
from training.network import TILE_STEPS, AcousticModel

UPDATE_STEPS = BATCH_STEPS * (8 if ON_GPU else 2)
_REMEMBERED = (50, 2000)  # The least and most lessons among which one is repeated.


class _Batches(IterableDataset):
    def __init__(self, clips: list[Clip], seed: int) -> None:
        self._clips, self._seed = clips, seed

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        rng = np.random.default_rng([self._seed, worker.id if worker else 0])
        return Sampler(self._clips, rng).batches(UPDATE_STEPS)


def training_batches(clips: list[Clip], seed: int, workers: int) -> Iterator[Batch]:
    apart = {"num_workers": workers, "multiprocessing_context": "fork", "in_order": False} if workers else {}
    dataset = _Batches([clip for clip in clips if not clip.held_out], seed)
    return iter(DataLoader(dataset, batch_size=None, **apart))


def lessons(batches: Iterator[Batch], teacher: AcousticModel | None) -> Iterator[Lesson]:
    """A GPU learns faster than processors simulate calls."""
    return _with_repeats(batches, teacher) if ON_GPU else (Lesson(batch, teacher) for batch in batches)


def _with_repeats(batches: Iterator[Batch], teacher: AcousticModel | None) -> Iterator[Lesson]:
    ready, earlier = queue.Queue(8), collections.deque(maxlen=_REMEMBERED[1])

    def fetch() -> None:
        for batch in batches:
            ready.put(batch)

    fetcher = threading.Thread(target=fetch, daemon=True)
    fetcher.start()
    while fetcher.is_alive():
        if not ready.empty() or len(earlier) < _REMEMBERED[0]:
            earlier.append(Lesson(ready.get(timeout=300), teacher))
            yield earlier[-1]
        else:
            yield random.choice(earlier)
    raise RuntimeError("The batches have stopped coming")


def held_out_lessons(clips: list[Clip]) -> dict[str, list[Lesson]]:
    """The same simulated calls in every run on the same stores."""
    augmenter, made = Sampler(clips, np.random.default_rng(0)).augmenter, {}
    for kind, count, group in (("sentence", 400, 20), ("word", 1000, 100), ("cut", 2000, 100)):
        chosen = [clip for clip in clips if clip.held_out and kind_of(clip) == kind]
        utterances = []
        for clip in chosen[:: max(1, len(chosen) // count)][:count]:
            audio = line.at_level(augmenter.call_audio(clip.audio, 0), SPEECH_LEVEL_DB)
            utterances.append((log_mel(mel_power(audio)), labels(clip.text), BATCH_STEPS))
        groups = [utterances[i : i + group] for i in range(0, len(utterances), group)]
        tiles = [sum(len(rows) for rows, *_ in g) // HOPS_PER_STEP // TILE_STEPS + 1 for g in groups]
        made[kind] = [Lesson(pack(g, size * TILE_STEPS)) for g, size in zip(groups, tiles, strict=True)]
    return made
