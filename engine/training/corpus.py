"""Decode a manifest's audio once into a store that training reads at random.

A manifest has a JSON object a line: `audio` (a path relative to it), `text` (null when untranscribed,
empty for noise), `speaker` and `corpus`.

    python -m training.corpus MANIFEST STORE
"""

import functools
import json
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

from cordboard.engine import lexicon, phones
from cordboard.engine.audio import RATE_HZ, Samples, from_pcm16, read_audio, to_pcm16
from cordboard.engine.errors import CordboardError

SYNTHETIC = ("piper", "kokoro")
DIGITS = ("zero", "oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


@dataclass(frozen=True)
class Entry:
    text: str | None
    speaker: str | None
    corpus: str


@dataclass(frozen=True)
class Clip(Entry):
    pcm: npt.NDArray[np.int16]

    @property
    def audio(self) -> Samples:
        return from_pcm16(np.asarray(self.pcm))

    @property
    def seconds(self) -> float:
        return self.pcm.size / RATE_HZ

    @property
    def held_out(self) -> bool:
        """One named speaker in sixteen is never trained on; checkpoints and thresholds are chosen on them."""
        return self.speaker is not None and zlib.crc32(self.speaker.encode()) % 16 == 0


@functools.cache
def _usual(word: str) -> phones.Pronunciation:
    is_letter = len(word) == 1 and word != "a"
    return next(iter(lexicon.pronounce(f"{word}." if is_letter else word)), ())


def labels(text: str) -> list[int]:
    return phones.units(_usual(word) for word in text.split())


def kind_of(clip: Clip) -> str:
    if not clip.text:
        return "untranscribed" if clip.text is None else "noise"
    if clip.corpus in (*SYNTHETIC, "cut"):
        return clip.corpus
    return "sentence" if " " in clip.text else "word"


def write_store(store: Path, clips: Iterable[tuple[Entry, Samples]]) -> None:
    """Append to the store. It is readable after every clip, so a slow source can be stopped at any time."""
    store.mkdir(parents=True, exist_ok=True)
    with (store / "audio.pcm").open("ab") as pcm, (store / "index.jsonl").open("a", buffering=1) as index:
        for count, (entry, audio) in enumerate(clips, 1):
            start = pcm.tell() // 2
            pcm.write(to_pcm16(audio * (0.9 / max(0.01, float(np.abs(audio).max())))).tobytes())
            pcm.flush()
            print(json.dumps({**asdict(entry), "start": start, "size": audio.size}), file=index)
            if count % 1000 == 0:
                print(f"{store}: {count} clips", flush=True)


def read_stores(stores: Iterable[Path]) -> list[Clip]:
    clips = []
    for store in stores:
        rows = [json.loads(line) for line in (store / "index.jsonl").read_text().splitlines()]
        pcm = np.asarray(np.memmap(store / "audio.pcm", np.int16, "r"))
        clips += [
            Clip(row["text"], row["speaker"], row["corpus"], pcm[row["start"] : row["start"] + row["size"]])
            for row in rows
        ]
    return clips


def _decode(manifest: Path) -> Iterator[tuple[Entry, Samples]]:
    for row in map(json.loads, manifest.read_text().splitlines()):
        try:
            audio = read_audio(manifest.parent / row["audio"])
        except CordboardError as error:
            print(f"left out: {error}", file=sys.stderr)
            continue
        if audio.size > RATE_HZ // 10:
            yield Entry(row["text"], row["speaker"], row["corpus"]), audio


if __name__ == "__main__":
    write_store(Path(sys.argv[2]), _decode(Path(sys.argv[1])))
