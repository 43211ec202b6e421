"""The one audio format inside Cordboard: mono float32 in [-1, 1] at 8 kHz, in frames of 20 ms."""

import math
from pathlib import Path

import numpy as np
import numpy.typing as npt
import soundfile
import soxr

from cordboard.engine.errors import CordboardError

Samples = npt.NDArray[np.float32]

RATE_HZ = 8000
FRAME_MS = 20
FRAME_SAMPLES = RATE_HZ * FRAME_MS // 1000


def to_samples(ms: float) -> int:
    return round(ms * RATE_HZ / 1000)


def to_ms(samples: int) -> int:
    return round(samples * 1000 / RATE_HZ)


def silence(ms: float) -> Samples:
    return np.zeros(to_samples(ms), np.float32)


def to_pcm16(audio: Samples) -> npt.NDArray[np.int16]:
    return np.rint(audio * 32768).clip(-32768, 32767).astype(np.int16)


def from_pcm16(pcm: npt.NDArray[np.int16]) -> Samples:
    return pcm.astype(np.float32) / np.float32(32768)


def resample(audio: Samples, from_hz: float) -> Samples:
    return audio if from_hz == RATE_HZ else np.asarray(soxr.resample(audio, from_hz, RATE_HZ), np.float32)


def frames(audio: Samples) -> Samples:
    """Return `audio` with a frame in each row, the last one filled up with silence."""
    filling = np.zeros(-audio.size % FRAME_SAMPLES, audio.dtype)
    return np.concatenate([audio, filling]).reshape(-1, FRAME_SAMPLES)


def speech_level_db(audio: Samples) -> float:
    """Return the level, in dBFS, of the frames within 15 dB of the loudest, so that pauses do not count."""
    power = np.square(frames(audio)).mean(axis=1)
    return 10 * math.log10(power[power >= power.max() / 32].mean() + 1e-12)


def read_audio(path: str | Path) -> Samples:
    """Read a sound file of any usual format, rate and channel count."""
    import av  # Slow to import, and calls have no use for it.

    try:
        # Given an open file and no protocols, FFmpeg cannot be led to a URL or another file by a playlist.
        with (
            Path(path).open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as container,
        ):
            if not container.streams.audio:
                raise CordboardError(f"cannot read {path} as audio: it has no sound track")
            converter = av.AudioResampler("fltp")
            parts = [part for frame in container.decode(audio=0) for part in converter.resample(frame)]
    except av.FFmpegError as error:
        raise CordboardError(f"cannot read {path} as audio: {error.strerror}") from error
    except OSError as error:
        raise CordboardError(f"cannot read {path}: {error.strerror}") from error
    if not parts:
        return silence(0)
    return resample(np.concatenate([part.to_ndarray().mean(axis=0) for part in parts]), parts[0].sample_rate)


def write_audio(path: str | Path, audio: Samples) -> None:
    soundfile.write(path, to_pcm16(audio), RATE_HZ)
