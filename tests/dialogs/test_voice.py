import asyncio
import contextlib
import os
import subprocess
import sys

import numpy as np
import pytest

from cordboard.dialogs import Choice, Digits, dialog
from cordboard.dialogs.process import Process
from cordboard.dialogs.voice import DEFAULT_VOICE, Voice, find_model
from cordboard.engine import lexicon
from cordboard.engine.audio import silence, write_audio
from cordboard.engine.errors import CordboardError
from cordboard.engine.offline import recognize


@dialog("fixed")
async def fixed(call):
    await call.say("This sentence is in the source.")


class Counting(Voice):
    def __init__(self, name=None):
        super().__init__(name)
        self.spoken = []

    async def speak(self, text):
        self.spoken.append(text)
        return await super().speak(text)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CORDBOARD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


async def test_only_the_source_is_stored_and_a_secret_is_not_kept_at_all(cache):
    known, passing, secret = "This sentence is in the source.", "from a database", "open sesame"
    with contextlib.closing(Counting()) as voice:
        voice.expect(fixed)
        for _ in range(2):
            first, *_ = await asyncio.gather(*map(voice.render, [known, known, passing]))
            await voice.render(secret, secret=True)
    assert voice.spoken == [known, passing, secret, secret]
    assert sum(path.is_file() for path in cache.rglob("*")) == 1
    with contextlib.closing(Counting()) as restarted:
        restarted.expect(fixed)
        assert await restarted.render(known) == pytest.approx(first, abs=1e-4)
    assert restarted.spoken == []


async def test_digits_joined_from_pieces_are_understood_between_a_file_and_a_recording(tmp_path):
    write_audio(tmp_path / "pause.wav", silence(500))
    with contextlib.closing(Voice()) as voice:
        digits = await voice.render("4125550198")
        audio = await voice.render([tmp_path / "pause.wav", "4125550198", np.zeros(4000)])
        with pytest.raises(CordboardError, match=r"cannot read .*missing.wav"):
            await voice.render(tmp_path / "missing.wav")
    assert audio.size >= digits.size + 8000
    assert recognize(audio, Digits(10)).value == "4125550198"


async def test_a_voice_that_cannot_be_loaded_gives_one_line(tmp_path, cache):
    with pytest.raises(CordboardError, match=r"cannot load the voice .* a folder with one NAME.onnx"):
        Voice(str(tmp_path))
    (tmp_path / "cut.onnx").write_bytes(b"cut short")
    (tmp_path / "cut.onnx.json").symlink_to(f"{find_model(DEFAULT_VOICE)}.json")
    with contextlib.closing(Voice(str(tmp_path))) as voice, pytest.raises(CordboardError) as raised:
        await voice.prepare([fixed])
    assert "cannot load the voice" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_fetched_voice_needs_no_network_and_piper_stays_in_its_own_process():
    find_model(DEFAULT_VOICE)
    program = """
import asyncio, socket, sys
from cordboard.dialogs.voice import Voice
def refuse(*_): raise SystemExit("the network was used")
socket.getaddrinfo = socket.socket.connect = refuse
voice = Voice()
assert asyncio.run(voice.render("no network")).size
voice.close()
assert "piper_tts" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


async def test_a_large_grammar_is_compiled_elsewhere_and_then_found_on_disk(cache, monkeypatch):
    names = [word for word in lexicon.dictionary() if word.isalpha()][:5200]
    monkeypatch.setattr("cordboard.engine.network.compile_network", None)
    with contextlib.closing(Voice()) as voice:
        network, _ = await voice.compile(Choice(names))
    assert network.vocabulary_size >= 5000
    monkeypatch.setattr(Choice, "voice_graph", None)
    with contextlib.closing(Voice()) as restarted:
        assert (await restarted.compile(Choice(names)))[0].digest == network.digest


async def test_a_child_process_that_dies_is_replaced():
    with contextlib.closing(Process("os:getpid")) as process:
        first = await process.call()
        os.kill(first, 9)
        os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
        assert await process.call() != first
