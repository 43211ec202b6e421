"""What a telephone line does to speech, simulated from a seed for training, tests and benchmarks."""

import functools
import io

import numpy as np
import soundfile
from numpy.random import Generator
from scipy import signal

from cordboard.engine import g711
from cordboard.engine.audio import (
    FRAME_SAMPLES,
    RATE_HZ,
    Samples,
    frames,
    from_pcm16,
    speech_level_db,
    to_pcm16,
    to_samples,
)

_LAWS = {"pcmu": g711.PCMU, "pcma": g711.PCMA}
_LOW_RATE_CODECS = {
    "gsm": {"format": "WAV", "subtype": "GSM610"},
    "opus": {"format": "OGG", "subtype": "OPUS", "compression_level": 0.995},  # About 7 kbit/s.
}
CODECS = (*_LAWS, *_LOW_RATE_CODECS)


def at_level(audio: Samples, level_db: float) -> Samples:
    return audio * np.float32(10 ** ((level_db - speech_level_db(audio)) / 20))


@functools.cache
def _band_filter(low_hz: int, high_hz: int, order: int) -> Samples:
    return np.asarray(
        signal.butter(order, (low_hz, high_hz), "bandpass", fs=RATE_HZ, output="sos"), np.float32
    )


def band_pass(audio: Samples, low_hz: int = 300, high_hz: int = 3400, order: int = 4) -> Samples:
    return np.asarray(signal.sosfilt(_band_filter(low_hz, high_hz, order), audio), np.float32)


def equalize(audio: Samples, gains_db: Samples) -> Samples:
    """Apply gains spaced evenly from 0 Hz to 4 kHz: two of them make a tilt, more a microphone."""
    response = 10 ** (np.interp(np.linspace(0, 1, 33), np.linspace(0, 1, len(gains_db)), gains_db) / 20)
    taps = np.roll(np.fft.irfft(response), 16)[:33] * np.hanning(33)
    return np.convolve(audio, taps.astype(np.float32), "same")


def room_response(decay_ms: float, direct_db: float, rng: Generator) -> Samples:
    """Return a direct path `direct_db` above reflections that fall by 60 dB in `decay_ms`."""
    size = to_samples(decay_ms)
    response = rng.standard_normal(size) * 10 ** (-3 * np.arange(size) / size)
    response[: to_samples(3)] = 0
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(response, np.float32)


def coloured_noise(size: int, slope_db_per_octave: float, rng: Generator) -> Samples:
    shape = np.maximum(np.fft.rfftfreq(size, 1 / RATE_HZ), 50) ** (slope_db_per_octave / 6.02)
    return at_level(
        np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * shape / shape.max(), size), -26
    ).astype(np.float32)


def car_noise(size: int, rng: Generator) -> Samples:
    """Road rumble that swells and fades, and the harmonics of an engine whose speed wanders."""
    seconds = np.arange(size) / RATE_HZ
    road = coloured_noise(size, rng.uniform(-9, -5), rng) * (1 + 0.25 * np.sin(rng.uniform(0.5, 3) * seconds))
    phase = np.cumsum(rng.uniform(50, 110) * (1 + 0.05 * np.sin(rng.uniform(0.3, 1) * seconds))) / RATE_HZ
    engine = sum(rng.uniform(0, 0.03) / k * np.sin(2 * np.pi * k * phase) for k in range(1, 9))
    return np.asarray(road + engine, np.float32)


def add_noise(audio: Samples, noise: Samples, snr_db: float, rng: Generator) -> Samples:
    """Mix in a random stretch of `noise`, its mean power `snr_db` below the speech level."""
    start = rng.integers(noise.size)
    stretch = noise.take(np.arange(start, start + audio.size), mode="wrap")
    gain = 10 ** ((speech_level_db(audio) - snr_db) / 20) / np.sqrt(np.square(stretch).mean() + 1e-12)
    return audio + stretch * np.float32(gain)


def through_codec(audio: Samples, codec: str) -> Samples:
    """Encode and decode with one of `CODECS`."""
    if law := _LAWS.get(codec):
        return law.decode(law.encode(audio))
    file = io.BytesIO()
    soundfile.write(file, to_pcm16(audio), RATE_HZ, **_LOW_RATE_CODECS[codec])
    file.seek(0)
    return from_pcm16(soundfile.read(file, audio.size, dtype="int16")[0])


def lose_packets(audio: Samples, loss: float, rng: Generator, conceal: bool = False) -> Samples:
    """Silence a share of the frames, or fill each with a fading copy of the one before."""
    rows = frames(audio)
    for lost in np.flatnonzero(rng.random(len(rows)) < loss):
        rows[lost] = 0.7 * rows[lost - 1] if conceal and lost else np.zeros(FRAME_SAMPLES)
    return rows.ravel()[: audio.size]
