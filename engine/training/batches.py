"""Draw utterances from the stores and pack them end to end into batches of one fixed size."""

import collections
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from cordboard.engine import line
from cordboard.engine.audio import RATE_HZ, Samples, silence
from cordboard.engine.features import BANDS, SILENT, Matrix
from cordboard.engine.model_shape import EXTRA_HOPS, HOPS_PER_STEP
from training.augment import Augmenter, trim
from training.corpus import DIGITS, SYNTHETIC, Clip, kind_of, labels
from training.network import TILE_STEPS

BATCH_STEPS = 40 * TILE_STEPS  # 51 s.
# How often an utterance of each kind is drawn. Sentences are long, so they still make most of the audio.
DRAWS = {
    "sentence": 22,
    "untranscribed": 20,
    "word": 6,
    "digit": 6,
    "string": 3,
    "cut": 44,
    "piper": 3,
    "kokoro": 3,
    "noise": 2,
}
_MOST_OF_A_WORD = 1500
# Words said alone are slower than cut ones, and few. If tempo told them apart, any slow word would be heard
# as one of the few.
_TEMPOS = {"cut": (0.62, 1.1), "word": (0.9, 1.4), "digit": (0.8, 1.4)}


def without_margins(clip: Clip, margin_ms: float = 100) -> Samples:
    """Long silence at a clip's ends costs as much to train on as speech."""
    rows = np.square(clip.audio[: clip.pcm.size // 80 * 80].reshape(-1, 80)).mean(1)
    loud = np.flatnonzero(rows >= min(max(rows.max() / 3000, 4 * np.percentile(rows, 10)), rows.max() / 100))
    margin = int(margin_ms / 10)
    return clip.audio[80 * max(0, loud[0] - margin) : 80 * (loud[-1] + 1 + margin)]


Utterance = tuple[Matrix, list[int] | None, int]


@dataclass
class Batch:
    features: torch.Tensor
    spans: torch.Tensor
    starts: list[int]
    lengths: list[int]
    labels: list[list[int] | None]  # None where only a teacher knows.


def pack(utterances: list[Utterance], steps: int) -> Batch:
    """Lay out (features, labels, block length in steps) so that no utterance attends to another."""
    features = np.full((steps * HOPS_PER_STEP + EXTRA_HOPS, BANDS), SILENT, np.float16)
    spans = np.arange(steps) + np.array([[0], [1]])
    batch, at = Batch(torch.from_numpy(features), torch.from_numpy(spans), [], [], []), 0
    for rows, said, block in utterances:
        length = len(rows) // HOPS_PER_STEP
        features[2 + at * HOPS_PER_STEP :][: length * HOPS_PER_STEP] = rows[: length * HOPS_PER_STEP]
        spans[0, at : at + length] = at
        spans[1, at : at + length] = at + np.minimum((np.arange(length) // block + 1) * block, length)
        batch.starts.append(at)
        batch.lengths.append(length)
        batch.labels.append(said)
        at += length
    return batch


class Sampler:
    def __init__(self, clips: list[Clip], rng: Generator) -> None:
        self._rng = rng
        self._kinds, self._by_speaker = collections.defaultdict(list), collections.defaultdict(list)
        for clip in clips:
            self._kinds[kind_of(clip)].append(clip)
        lone = collections.defaultdict(list)
        for index in rng.permutation(len(clips)):
            clip = clips[index]
            if kind_of(clip) == "word" or clip.text in DIGITS:
                lone[clip.text, kind_of(clip) == "word"].append(clip)
                self._by_speaker[clip.speaker] += [clip] * (clip.speaker is not None)
        # No word may be so frequent that the model takes any lone word for it.
        self._kinds["word"] = [
            clip
            for (text, recorded_alone), same in lone.items()
            if recorded_alone and text not in DIGITS
            for clip in same[:_MOST_OF_A_WORD]
        ]
        digits = [lone[digit, False] + lone[digit, True] for digit in DIGITS if digit != "oh"]
        most = max(map(len, digits))
        self._kinds["digit"] = [same[i % len(same)] for same in digits if same for i in range(most)]
        self._kinds["string"] = self._kinds["digit"]
        self._queues: dict[str, list[int]] = collections.defaultdict(list)
        self.augmenter = Augmenter(self._kinds["sentence"], self._kinds["noise"], rng)

    def _next(self, kind: str) -> Clip:
        if not self._queues[kind]:
            self._queues[kind] = self._rng.permutation(len(self._kinds[kind])).tolist()
        return self._kinds[kind][self._queues[kind].pop()]

    def _draw(self, kind: str) -> tuple[Samples, str | None]:
        rng, clip = self._rng, self._next(kind)
        if kind == "noise":
            noise = clip.audio if rng.random() < 0.5 else self.augmenter.noise()
            return np.roll(noise, rng.integers(noise.size))[
                : rng.integers(RATE_HZ // 4, RATE_HZ * 3 // 2)
            ], ""
        if kind == "string":
            same = self._by_speaker[clip.speaker] or [clip]
            words = [same[i] for i in rng.integers(len(same), size=rng.integers(2, 6))]
            parts = [(trim(line.at_level(w.audio, -26), 32), silence(rng.exponential(80))) for w in words]
            return np.concatenate([part for pair in parts for part in pair]), " ".join(w.text for w in words)
        if (
            kind in ("word", "digit") and rng.random() < 0.4
        ):  # As a noise gate or silence suppression leaves it.
            return trim(clip.audio, rng.uniform(22, 38)), clip.text
        return without_margins(clip), clip.text

    def utterance(self) -> Utterance:
        kinds = [kind for kind in DRAWS if self._kinds[kind]]
        weights = np.array([DRAWS[kind] for kind in kinds])
        kind = self._rng.choice(kinds, p=weights / weights.sum())
        audio, text = self._draw(kind)
        tempo = self._rng.uniform(*_TEMPOS.get(kind, (0.88, 1.25)))
        features = self.augmenter.features(audio, 0.18 if kind in SYNTHETIC else 0.1, tempo)
        block = self._rng.integers(6, 32) if self._rng.random() < 0.4 else BATCH_STEPS
        return features, None if text is None else labels(text), block

    def batches(self, steps: int) -> Iterator[Batch]:
        waiting: list[Utterance] = []
        while True:
            while sum(len(rows) for rows, *_ in waiting) < (steps + BATCH_STEPS / 2) * HOPS_PER_STEP:
                waiting.append(self.utterance())
            room, taken, left = steps, [], []
            for utterance in waiting:
                length = len(utterance[0]) // HOPS_PER_STEP
                if length <= room:
                    taken.append(utterance)
                    room -= length
                elif length <= BATCH_STEPS:
                    left.append(utterance)
            waiting = left
            yield pack(taken, steps)
