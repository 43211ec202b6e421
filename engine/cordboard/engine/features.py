"""Whisper's log-mel spectrum, computed straight from 8 kHz audio. Training and recognition share it."""

import numpy as np
import numpy.typing as npt

from cordboard.engine.audio import RATE_HZ, Samples

Matrix = npt.NDArray[np.float32]

WINDOW_SAMPLES = 200
HOP_SAMPLES = 80
BANDS = 63  # Those of Whisper's 80 bands that begin below 4 kHz.
SPEECH_LEVEL_DB = -22.0  # Where the model expects speech.
_FLOOR = 10**-6.0  # Mel power; fixed, where Whisper's depends on the loudest moment of the whole clip.
SILENT = -0.5  # The feature value of the floor.


def _filter_bank() -> Matrix:
    """Slaney's mel scale: linear to 1 kHz (15 mel), then 27 steps to each factor of 6.4."""
    mel = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 82)[: BANDS + 2]
    edges_hz = np.where(mel < 15, mel * 200 / 3, 1000 * 6.4 ** ((mel - 15) / 27))
    bins_hz = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / RATE_HZ)
    bands = [
        np.interp(bins_hz, edges_hz[i : i + 3], [0, 2 / (edges_hz[i + 2] - edges_hz[i]), 0])
        for i in range(BANDS)
    ]
    return 4 * np.array(bands, np.float32).T  # Half the samples in a window give a quarter of the power.


_FILTER_BANK = np.ascontiguousarray(_filter_bank())
_WINDOW = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32)
# Band powers times these add up to the audio's mean square.
BAND_SHARES = np.linalg.lstsq(_FILTER_BANK, np.ones(len(_FILTER_BANK), np.float32))[0] * np.float32(
    2 / WINDOW_SAMPLES / np.square(_WINDOW).sum()
)


def mel_power(audio: Samples) -> Matrix:
    """Return a row of band powers for every whole window in `audio`."""
    shape, stride = ((audio.size - WINDOW_SAMPLES) // HOP_SAMPLES + 1, WINDOW_SAMPLES), audio.strides[0]
    windows = np.lib.stride_tricks.as_strided(audio, shape, (HOP_SAMPLES * stride, stride))
    # Only a transform that is scaled stays in single precision, so the window makes up for the scale.
    spectrum = np.fft.rfft(windows * (WINDOW_SAMPLES * _WINDOW), norm="forward")
    power: Matrix = (np.square(spectrum.real) + np.square(spectrum.imag)) @ _FILTER_BANK
    return power


def log_mel(power: Matrix) -> Matrix:
    return np.asarray(np.log10(power + _FLOOR) / 4 + 1, np.float32)
