"""Turn a clean clip into the features of a telephone call."""

import numpy as np
import soxr
from numpy.random import Generator
from scipy import signal

from cordboard.engine import line
from cordboard.engine.audio import RATE_HZ, Samples, frames, silence
from cordboard.engine.features import BANDS, SPEECH_LEVEL_DB, Matrix, log_mel, mel_power
from training.corpus import Clip


def trim(audio: Samples, depth_db: float) -> Samples:
    """Cut off the ends that are more than `depth_db` below the loudest frame."""
    rows = frames(audio)
    power = np.square(rows).mean(1)
    loud = np.flatnonzero(power >= power.max() * 10 ** (-depth_db / 10))
    return rows[loud[0] : loud[-1] + 1].ravel()


def _rows_at(matrix: Matrix, places: np.ndarray) -> Matrix:
    """Interpolate between rows."""
    part, whole = np.modf(places.clip(0, len(matrix) - 1.001))
    below, above = (matrix[whole.astype(int) + side] for side in (0, 1))
    return below + part.astype(np.float32)[:, None] * (above - below)


def _street(size: int, rng: Generator) -> Samples:
    """Sounds of different colours that come and go, and a clatter."""
    seconds, noise = np.arange(size) / RATE_HZ, np.zeros(size)
    for _ in range(3):
        source = line.equalize(line.coloured_noise(size, rng.uniform(-6, 0), rng), rng.normal(0, 7, 12))
        moments = np.cumsum(rng.exponential(rng.uniform(0.1, 1.5), 400))
        noise += line.at_level(source, -26) * 10 ** (np.interp(seconds, moments, rng.normal(0, 5, 400)) / 20)
    ringing = np.arange(RATE_HZ // 4) / RATE_HZ
    for start in rng.integers(size - ringing.size, size=rng.integers(60)):
        tones = np.sin(2 * np.pi * rng.uniform(300, 3900, (rng.integers(2, 12), 1)) * ringing).mean(0)
        noise[start : start + ringing.size] += (
            rng.exponential(0.5) * tones * np.exp(-ringing / rng.uniform(0.003, 0.05))
        )
    return noise.astype(np.float32)


class Augmenter:
    def __init__(self, speech: list[Clip], noise: list[Clip], rng: Generator) -> None:
        self._rng = rng
        size = 20 * RATE_HZ

        def talker() -> Samples:
            clips = (speech[i].audio for i in rng.integers(len(speech), size=8))
            return np.resize(np.concatenate([line.at_level(a, rng.uniform(-30, -24)) for a in clips]), size)

        crowds = [sum(talker() for _ in range(rng.integers(3, 12))) for _ in range(60)]
        self._talkers = [talker() for _ in range(60)]
        self._noises = [
            [clip.audio for clip in noise if np.abs(clip.pcm[::10]).mean() > 300],
            [signal.fftconvolve(crowd, line.room_response(600, -3, rng), "same") for crowd in crowds],
            [line.car_noise(size, rng) for _ in range(20)],
            [line.coloured_noise(size, rng.uniform(-6, 1), rng) for _ in range(30)],
            [_street(size, rng) for _ in range(40)],
        ]
        # Most of their power is rumble that the line cuts away. Filtered first, they bury far more speech.
        for kind in self._noises[2:]:
            kind += [line.band_pass(noise) for noise in kind]

    def noise(self) -> Samples:
        kind = self._noises[self._rng.choice(5, p=(0.24, 0.32, 0.18, 0.12, 0.14))]
        return kind[self._rng.integers(len(kind))]

    def call_audio(self, audio: Samples, warp: float = 0.1) -> Samples:
        """`warp` bounds the change of voice: pitch, formants and tempo move together by that share."""
        rng = self._rng
        if rng.random() < 0.7:
            audio = soxr.resample(audio, RATE_HZ * rng.uniform(1 - warp, 1 + warp), RATE_HZ, "LQ")
        audio = np.concatenate([silence(rng.uniform(20, 240)), audio, silence(rng.uniform(40, 280))])
        if rng.random() < 0.2:
            room = line.room_response(rng.uniform(100, 600), rng.uniform(2, 18), rng)
            audio = signal.fftconvolve(audio, room)[: audio.size]
        if rng.random() < 0.08:  # Someone across the room, or what is left of a prompt's echo.
            audio = line.add_noise(audio, self._talkers[rng.integers(60)], rng.uniform(14, 30), rng)
        for chance, least_db in ((0.56, -1), (0.08, 6)):
            if rng.random() < chance:
                audio = line.add_noise(audio, self.noise(), rng.triangular(least_db, 10, 38), rng)
        if rng.random() < 0.6:
            audio = line.equalize(audio, rng.normal(0, 4, 7) + rng.normal(0, 5) * np.linspace(-1, 1, 7))
        if rng.random() < 0.8:
            low_hz, high_hz = rng.choice([150, 200, 300, 300, 300, 400]), rng.choice([3000, 3400, 3400, 3700])
            audio = line.band_pass(audio, low_hz, high_hz, rng.choice([2, 4, 6, 8]))
        audio = line.at_level(audio, rng.uniform(-45, -10))
        audio = line.through_codec(audio, rng.choice(line.CODECS, p=(0.77, 0.13, 0.085, 0.015)))
        if rng.random() < 0.1:
            audio = line.lose_packets(audio, rng.uniform(0.01, 0.08), rng, conceal=rng.random() < 0.7)
        return audio

    def features(self, audio: Samples, warp: float, tempo: float) -> Matrix:
        rng = self._rng
        audio = line.at_level(self.call_audio(audio, warp), SPEECH_LEVEL_DB + rng.normal(0, 4))
        features = log_mel(mel_power(audio))
        features = _rows_at(features, np.arange(0, len(features) - 1, tempo))
        if rng.random() < 0.25:  # Another mouth: each formant moves by itself.
            shifts = np.interp(
                np.arange(BANDS), np.linspace(0, BANDS, 5), rng.normal(0, 1, 5) * [0, 1, 1, 1, 0]
            )
            features = _rows_at(features.T, np.arange(BANDS) + shifts).T
        if rng.random() < 0.25:
            low = rng.integers(BANDS)
            features[:, low : low + rng.integers(1, 7)] = features.mean()
        return features
