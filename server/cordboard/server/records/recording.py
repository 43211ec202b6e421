"""A call's audio, put together again."""

import io
from dataclasses import dataclass

import numpy as np
import soundfile

from cordboard.engine.audio import FRAME_MS, RATE_HZ, Samples, frames, to_pcm16, to_samples
from cordboard.engine.g711 import PCMU
from cordboard.server.records.archive import Archive
from cordboard.server.records.views import StoredTurn

LEAD_MS = 400  # Kept before and after the speech of an answer.
ECHO_LEARNING_MS = 10_000


@dataclass(frozen=True)
class Recording:
    heard: Samples  # From the caller, with the line's echo in it.
    played: Samples
    marks: list[tuple[int, str, int]]  # A frame of the call, what happened at it, and a value.


def load_recording(archive: Archive, call_id: str, start_ms: int = 0, end_ms: int | None = None) -> Recording:
    """Stretches that were never stored come back as silence, so that times stay true."""
    start, end = to_samples(start_ms), None if end_ms is None else to_samples(end_ms)
    chunks = archive.audio_chunks(call_id, start, end)
    origin = min(start, chunks[0]["first_sample"]) if chunks else start
    size = chunks[-1]["first_sample"] + len(chunks[-1]["data"]) // 2 - origin if chunks else 0
    both = np.zeros((size, 2), np.float32)
    for chunk in chunks:
        stretch = PCMU.decode(chunk["data"]).reshape(-1, 2)
        both[chunk["first_sample"] - origin :][: len(stretch)] = stretch
    heard, played = both[start - origin : None if end is None else end - origin].T
    return Recording(
        heard.copy(), played.copy(), [tuple(mark) for chunk in chunks for mark in chunk["marks"]]
    )


def load_answer(archive: Archive, turn: StoredTurn) -> Samples:
    """Return a spoken answer as the recognizer heard it: without the echo of the prompt."""
    from cordboard.engine.echo import EchoCanceller  # It brings numba, which little else here needs.

    begin_ms = max((turn.speech_start_ms or 0) - LEAD_MS, 0)
    from_ms = max(begin_ms - ECHO_LEARNING_MS, 0) // FRAME_MS * FRAME_MS
    end_ms = min((turn.speech_end_ms or turn.ended_ms) + LEAD_MS, turn.ended_ms)
    recording = load_recording(archive, turn.call_id, from_ms, end_ms)
    canceller = EchoCanceller()
    cleaned = frames(recording.heard)
    for heard, played in zip(cleaned, frames(recording.played), strict=True):
        heard[:] = canceller.process(heard.copy(), played if played.any() else None)
    return cleaned.ravel()[to_samples(begin_ms - from_ms) : recording.heard.size]


def as_wav(*channels: Samples) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, np.column_stack([to_pcm16(c) for c in channels]), RATE_HZ, format="WAV")
    return file.getvalue()
