"""A call's audio, put together again."""

import io
import wave
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cordboard.engine.audio import FRAME_MS, RATE_HZ, Samples, frames, to_ms, to_pcm16, to_samples
from cordboard.engine.g711 import PCMU
from cordboard.server.records.archive import Archive
from cordboard.server.records.views import StoredTurn

LEAD_MS = 400  # Kept before and after the speech of an answer.
ECHO_LEARNING_MS = 10_000
WINDOW_MS = 60_000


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


def as_wav(audio: Samples) -> bytes:
    return _wav_header(1, audio.size) + to_pcm16(audio).tobytes()


def recording_as_wav(archive: Archive, call_id: str, samples: int) -> Iterator[bytes]:
    """Yield the first `samples` of both channels, a minute at a time: a bridged call can last for hours."""
    yield _wav_header(2, samples)
    for start_ms in range(0, to_ms(samples), WINDOW_MS):
        end_ms = min(start_ms + WINDOW_MS, to_ms(samples))
        window = load_recording(archive, call_id, start_ms, end_ms)
        both = to_pcm16(np.column_stack([window.heard, window.played]).ravel()).tobytes()
        yield both.ljust(4 * to_samples(end_ms - start_ms), b"\0")


def _wav_header(channels: int, samples: int) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((channels, 2, RATE_HZ, samples, "NONE", ""))
        sound.writeframesraw(b"")
        return file.getvalue()  # Closing sets the length to what was really written.
