"""Cut words and short phrases out of recorded sentences: real voices, a wide vocabulary, and no context.

python -m training.cut NEW_STORE STORE...
"""

import collections
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cordboard.engine import evidence, weighing
from cordboard.engine.acoustic import score_recording
from cordboard.engine.audio import Samples
from cordboard.engine.features import HOP_SAMPLES
from cordboard.engine.model_shape import HOPS_PER_STEP
from training.corpus import DIGITS, Clip, Entry, kind_of, labels, read_stores, write_store

_DIP_DB = 17  # How far the level must fall between two words for a cut to be clean.
_SHORTEST_HOPS, _LONGEST_HOPS, _MARGIN_HOPS = 28, 130, 20
_COMMON = 40  # Cuts of one text, beyond which it is taken ever more seldom.


def _word_steps(audio: Samples, words: list[str]) -> list[tuple[int, int]] | None:
    """Return the steps of each word's first and last phones; None if the transcript does not fit."""
    said = [labels(word) for word in words]
    units = np.array([unit for word in said for unit in word], np.int32)
    owners = np.repeat(np.arange(len(words)), [len(word) for word in said])
    states, gains = evidence.align(
        units, np.zeros_like(units), weighing.weigh(score_recording(audio).log_probabilities)
    )
    steps = np.flatnonzero((states % 2 == 1) & (states < 2 * units.size))
    if not all(said) or np.unique(states[steps]).size < units.size or gains.sum() < -1.5 * units.size:
        return None
    return [tuple(steps[owners[states[steps] // 2] == word][[0, -1]]) for word in range(len(words))]


def _pieces(clip: Clip) -> Iterator[tuple[str, Samples]]:
    words, audio = clip.text.split(), clip.audio
    steps = _word_steps(audio, words)
    if steps is None:
        return
    hops = np.pad(np.diff(audio), (0, 9 * HOP_SAMPLES - audio.size % HOP_SAMPLES + 1)).reshape(
        -1, HOP_SAMPLES
    )
    level_db = 10 * np.log10(np.convolve(np.square(hops).mean(1), [0.25, 0.5, 0.25], "same") + 1e-10)
    firsts, lasts = (np.array(steps) * HOPS_PER_STEP).T
    gaps = zip([0, *(lasts + 1)], [*(firsts + 1), level_db.size], strict=True)
    borders = [low + int(level_db[low:high].argmin()) for low, high in gaps]
    for first in range(len(words)):
        for stop in range(first + 1, min(first + 3, len(words)) + 1):
            low = max(borders[first], firsts[first] - _MARGIN_HOPS)
            high = min(borders[stop], lasts[stop - 1] + 2 * _MARGIN_HOPS)
            if _SHORTEST_HOPS <= high - low <= _LONGEST_HOPS and (
                level_db[low:high].max() - level_db[[low, high]].max() >= _DIP_DB
            ):
                piece = audio[low * HOP_SAMPLES : high * HOP_SAMPLES].copy()
                fade = np.linspace(0, 1, HOP_SAMPLES)
                piece[:HOP_SAMPLES] *= fade
                piece[-HOP_SAMPLES:] *= fade[::-1]
                yield " ".join(words[first:stop]), piece
                break


def _cuts(clips: list[Clip]) -> Iterator[tuple[Entry, Samples]]:
    taken = collections.Counter[str]()
    for clip in random.sample(clips, len(clips)):
        for text, audio in _pieces(clip):
            rare = text in DIGITS or random.random() * taken[text] < _COMMON
            if rare and (" " not in text or random.random() < 0.35):
                taken[text] += 1
                yield Entry(text, clip.speaker, "cut"), audio


if __name__ == "__main__":
    random.seed(0)
    sentences = [clip for clip in read_stores(map(Path, sys.argv[2:])) if kind_of(clip) == "sentence"]
    write_store(Path(sys.argv[1]), _cuts(sentences))
