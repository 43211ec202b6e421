import subprocess

import numpy as np
import pytest
import soundfile

from cordboard.engine import g711, lexicon
from cordboard.engine.audio import from_pcm16, read_audio, speech_level_db
from cordboard.engine.errors import CordboardError
from cordboard.engine.features import BAND_SHARES, mel_power
from needs import program


@pytest.mark.parametrize(("law", "kind"), [(g711.PCMU, "ul"), (g711.PCMA, "al")])
def test_g711_decodes_as_sox_does_and_encodes_to_the_nearest_level(law, kind):
    codes = bytes(range(256))
    command = [program("sox"), "-t", kind, "-r", "8000", "-", "-t", "s16", "-"]
    theirs = subprocess.run(command, input=codes, capture_output=True, check=True).stdout
    assert np.array_equal(law.decode(codes), from_pcm16(np.frombuffer(theirs, np.int16)))
    samples = from_pcm16(np.arange(-32768, 32768, 7, dtype=np.int16))
    nearest = np.abs(samples[:, None] - law.levels).min(1)
    assert np.array_equal(np.abs(law.decode(law.encode(samples)) - samples), nearest)


@pytest.mark.parametrize(
    ("name", "rate_hz", "channels"),
    [
        ("a.wav", 44100, 2),
        ("a.flac", 16000, 1),
        ("a.mp3", 22050, 2),
        ("a.ogg", 48000, 1),
        ("a.aiff", 8000, 3),
    ],
)
def test_any_usual_sound_file_is_read_as_8_khz_mono(tmp_path, name, rate_hz, channels):
    tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(rate_hz) / rate_hz)
    soundfile.write(tmp_path / name, np.tile(tone[:, None], channels), rate_hz)
    audio = read_audio(tmp_path / name)
    assert np.abs(np.fft.rfft(audio, 8000)).argmax() == 440
    assert speech_level_db(audio) == pytest.approx(-13.5, abs=0.7)


@pytest.mark.parametrize("name", ["voice memo.m4a", "browser.webm"])
def test_what_phones_and_browsers_record_is_read(tmp_path, name):
    subprocess.run(
        [program("ffmpeg"), "-v", "error", "-f", "lavfi", "-i", "sine=440:d=1", tmp_path / name], check=True
    )
    assert np.abs(np.fft.rfft(read_audio(tmp_path / name), 8000)).argmax() == 440


def test_band_powers_add_up_to_the_level():
    noise = np.random.default_rng(0).normal(0, 0.1, 80_000).astype(np.float32)
    assert (mel_power(noise) @ BAND_SHARES).mean() == pytest.approx(0.01, rel=0.05)


def test_pronunciations_come_from_the_dictionary_or_are_guessed():
    assert lexicon.pronounce("zero") == [lexicon.parse_phones(way) for way in ("Z IH R OW", "Z IY R OW")]
    assert lexicon.pronounce("a.") == [lexicon.parse_phones("EY1")]
    assert "blimpton" not in lexicon.dictionary()
    assert lexicon.parse_phones("B L IH M P T AH N") in lexicon.pronounce("blimpton")
    with pytest.raises(CordboardError, match="XX in"):
        lexicon.parse_phones("K XX")
