"""What a telephone line does to speech, simulated from a seed for training, tests and benchmarks."""

import functools
import io
from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np
import soundfile
from numpy.random import Generator
from scipy import signal

from cordboard.engine import g711
from cordboard.engine.audio import (
    FRAME_MS,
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
_LOW_RATE_CODECS: dict[str, dict[str, object]] = {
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
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * shape / shape.max(), size)
    return at_level(noise.astype(np.float32), -26)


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


@dataclass(frozen=True)
class Conditions:
    """What is wrong with a line; by default, nothing but its codec."""

    echo_loss_db: float | None = None  # How much quieter the prompt comes back; None for no echo.
    echo_delay_ms: float = 100
    speakerphone: bool = False  # The echo passes a strained loudspeaker and a room, not a hybrid.
    drift_ppm: float = 0  # How fast the echo's delay grows.
    jump_at_ms: float = 0  # The echo's delay grows by `jump_ms` at this time, unannounced.
    jump_ms: float = 0
    noise_db: float | None = None  # In dBFS.
    clip_db: float = 0  # The peak, in dBFS, at which the caller's end overloads.
    codec: Literal["pcmu", "pcma"] = "pcmu"
    loss: float = 0  # The share of packets lost, each way.
    jitter: float = 0  # The share of frames at which the jitter buffer adds or drops one.


@dataclass(frozen=True)
class Arrival:
    """A received frame, with what the jitter buffer would tell the channel about it."""

    frame: Samples
    lost: bool = False
    slip: int = 0


class Line:
    """A line that carries a call frame by frame. `noise` is looped; it is pink where none is given."""

    def __init__(self, conditions: Conditions, seed: int = 0, noise: Samples | None = None) -> None:
        self._conditions = conditions
        self._rng = rng = np.random.default_rng(seed)
        self._law = _LAWS[conditions.codec]
        self._echo = None if conditions.echo_loss_db is None else _Echo(conditions, rng)
        self._noise = np.zeros((1, FRAME_SAMPLES), np.float32)
        if conditions.noise_db is not None:
            noise = band_pass(coloured_noise(8 * RATE_HZ, -3, rng) if noise is None else noise)
            gain = 10 ** (conditions.noise_db / 20) / float(noise.std())
            self._noise = frames(np.roll(noise, rng.integers(noise.size)) * gain)
        self._count = 0
        self._buffer: deque[Samples] = deque()
        self._last = np.zeros(FRAME_SAMPLES, np.float32)

    def carry(self, said: Samples | None, played: Samples | None) -> Arrival:
        """Take a frame from the caller and one from the server, None for silence; return what arrives."""
        conditions = self._conditions
        lost_out, lost_in, jitter = self._rng.random(3)
        frame = self._noise[self._count % len(self._noise)]
        self._count += 1
        if said is not None:
            frame = frame + said
        if self._echo:
            arrived = None if played is None or lost_out < conditions.loss else self._coded(played)
            frame = frame + self._echo.reflect(arrived)
        if conditions.clip_db:
            frame = frame.clip(-(peak := 10 ** (conditions.clip_db / 20)), peak)
        self._buffer.append(self._coded(frame))

        slip = 0
        if jitter < conditions.jitter:
            slip = FRAME_SAMPLES if len(self._buffer) == 1 else -FRAME_SAMPLES
        if slip < 0:
            self._buffer.popleft()
        if slip <= 0:
            frame = self._buffer.popleft()
        lost = bool(slip > 0 or lost_in < conditions.loss)
        self._last = self._last * np.float32(0.7) if lost else frame
        return Arrival(self._last, lost, slip)

    def _coded(self, frame: Samples) -> Samples:
        return self._law.decode(self._law.encode(frame))


class _Echo:
    _REACH = 16  # Of the interpolation between samples.

    def __init__(self, conditions: Conditions, rng: Generator) -> None:
        self._conditions = conditions
        ringing = rng.standard_normal(96) * np.exp(-np.arange(96) / rng.uniform(3, 14))
        response = band_pass(np.pad(ringing, (0, 64)).astype(np.float32), order=2)
        if conditions.speakerphone:
            response = np.convolve(response, room_response(rng.uniform(150, 400), rng.uniform(3, 12), rng))
        # The loss holds for the spectrum of speech in the telephone band.
        hz = np.fft.rfftfreq(4096, 1 / RATE_HZ)
        speech = (hz > 300) / (1 + (hz / 600) ** 3)
        gain = np.sqrt(np.average(np.abs(np.fft.rfft(response, 4096)) ** 2, weights=speech))
        self._response = response * np.float32(10 ** (-(conditions.echo_loss_db or 0) / 20) / gain)
        self._drive = rng.uniform(1, 2.5) if conditions.speakerphone else 0
        longest_ms = conditions.echo_delay_ms + max(conditions.jump_ms, 0) + 200  # With room to drift.
        self._sent = np.zeros(to_samples(longest_ms), np.float32)
        self._arrived = np.zeros(response.size - 1 + FRAME_SAMPLES, np.float32)
        self._now_ms = 0

    def reflect(self, played: Samples | None) -> Samples:
        conditions = self._conditions
        played = np.zeros(FRAME_SAMPLES, np.float32) if played is None else played
        self._sent = np.concatenate((self._sent[FRAME_SAMPLES:], played))
        jump_ms = conditions.jump_ms if self._now_ms >= conditions.jump_at_ms else 0
        delay = (
            (conditions.echo_delay_ms + jump_ms + self._now_ms * conditions.drift_ppm / 1e6) * RATE_HZ / 1000
        )
        self._now_ms += FRAME_MS
        frame = self._delayed(delay)
        if self._drive:
            frame = np.asarray(np.tanh(self._drive * frame) / self._drive, np.float32)
        self._arrived = np.concatenate((self._arrived[FRAME_SAMPLES:], frame))
        return np.convolve(self._arrived, self._response, "valid")

    def _delayed(self, delay: float) -> Samples:
        reach = self._REACH
        whole, part = divmod(min(max(delay, reach), self._sent.size - 2 * FRAME_SAMPLES), 1)
        start = self._sent.size - FRAME_SAMPLES - int(whole)
        if not part:
            return self._sent[start : start + FRAME_SAMPLES]
        offsets = np.arange(-reach, reach + 1) - part
        taps = np.sinc(offsets) * np.cos(np.pi * offsets / (2 * reach + 2)) ** 2
        return np.convolve(
            self._sent[start - reach : start + FRAME_SAMPLES + reach], taps.astype(np.float32), "valid"
        )
