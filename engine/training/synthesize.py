"""Synthesize what recorded corpora lack: letters, digit strings and lone words of a wide vocabulary.

python -m training.synthesize {piper,kokoro} STORE --minutes N [--kokoro-voices FOLDER]
"""

import argparse
import json
import random
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from piper_tts import PiperConfig, PiperVoice, SynthesisConfig

from cordboard.engine import lexicon
from cordboard.engine.audio import Samples, resample
from cordboard.engine.grammar.numerals import ONES, TENS
from cordboard.engine.phones import PHONES
from training.corpus import DIGITS, Entry, write_store

Speaker = Callable[[list[str], str], Samples]  # Words, and the mark between them.

# The default prompt voice and two more are left out, so that simulated callers can use unheard voices.
PIPER_VOICES = ("john", "kristin", "bryce")
NUMBERS = (*ONES[10:20], *TENS.values(), "hundred", "thousand", "double", "triple")
ANSWERS = ["yes", "no", "yeah", "nope", "yep", "okay", "correct", "wrong", "sure", "um", "uh", "hello"]
_SYMBOLS = "ɑː æ ʌ ɔː aʊ aɪ b tʃ d ð ɛ ɜː eɪ f ɡ h ɪ iː dʒ k l m n ŋ oʊ ɔɪ p ɹ s ʃ t θ ʊ uː v w j z ʒ"  # noqa: RUF001
_IPA = dict(zip(PHONES, _SYMBOLS.split(), strict=True)) | {"AH0": "ə", "ER0": "ɚ", "IY0": "i"}


def _ipa(words: list[str], mark: str) -> str:
    """Voices get the dictionary's phones, not spelling, so that the label is what they say."""
    stress = {"1": "ˈ", "2": "ˌ"}  # noqa: RUF001
    said = (
        "".join(
            stress.get(phone[-1], "") + _IPA.get(phone, _IPA[phone.rstrip("012")])
            for phone in lexicon.dictionary()[word].partition("#")[0].split()
        )
        for word in words
    )
    return f"{mark} ".join(said) + random.choice("....?!,")


def _script(vocabulary: list[str], letters_share: float) -> list[str]:
    if random.random() < letters_share:
        alphabet = "abcdefghijklmnopqrstuvwxyzbdpvtgzmnfs"  # The ones that are confused, twice.
        return [f"{letter}." for letter in random.choices(alphabet, k=random.randint(1, 8))]
    source, most = random.choices(
        [(DIGITS, 7), (DIGITS + NUMBERS, 4), (ANSWERS, 1), (vocabulary, 2)], [2, 1, 1, 9]
    )[0]
    return random.choices(source, k=random.randint(1, most))


def _session(path: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def _piper() -> Speaker:
    voices = []
    for name in PIPER_VOICES:
        model = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
        config = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{model}.json")).read_text())
        session = _session(hf_hub_download("rhasspy/piper-voices", model))
        voices.append(PiperVoice(session=session, config=PiperConfig.from_dict(config)))

    def speak(words: list[str], mark: str) -> Samples:
        voice = random.choice(voices)
        manner = SynthesisConfig(length_scale=random.uniform(0.9, 1.4))
        audio = voice.phoneme_ids_to_audio(voice.phonemes_to_ids(list(_ipa(words, mark))), manner)
        return resample(audio, voice.config.sample_rate)

    return speak


def _kokoro(folder: Path) -> Speaker:
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    session = _session(hf_hub_download(repository, "onnx/model.onnx"))
    ids = json.loads(Path(hf_hub_download(repository, "tokenizer.json")).read_text())["model"]["vocab"]
    styles = [np.fromfile(path, np.float32).reshape(-1, 1, 256) for path in sorted(folder.glob("*.bin"))]

    def speak(words: list[str], mark: str) -> Samples:
        tokens = [ids[symbol] for symbol in _ipa(words, mark)]
        first, second = (style[len(tokens)] for style in random.sample(styles, 2))
        inputs = {
            "input_ids": np.array([[0, *tokens, 0]]),
            "style": first + random.uniform(-0.1, 0.5) * (second - first),  # A blend is a new speaker.
            "speed": np.float32([random.uniform(0.85, 1.15)]),
        }
        return resample(session.run(None, inputs)[0].ravel(), 24000)

    return speak


def _clips(
    name: str, speak: Speaker, minutes: float, letters_share: float
) -> Iterator[tuple[Entry, Samples]]:
    vocabulary = [word for word in lexicon.dictionary() if re.fullmatch("[a-z]{2,9}", word)]
    vocabulary += [word for word in vocabulary if len(word) <= 4] * 8
    stop_at = time.monotonic() + 60 * minutes
    while time.monotonic() < stop_at:
        words = _script(vocabulary, letters_share)
        yield Entry(" ".join(words), None, name), speak(words, random.choice(["", ",", ",", "."]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["piper", "kokoro"])
    parser.add_argument("store", type=Path)
    parser.add_argument("--minutes", type=float, required=True, help="how long to run")
    parser.add_argument("--letters-share", type=float, default=0.3)
    parser.add_argument("--kokoro-voices", type=Path, help="a folder of Kokoro's .bin style files")
    args = parser.parse_args()
    speaker = _piper() if args.engine == "piper" else _kokoro(args.kokoro_voices)
    write_store(args.store, _clips(args.engine, speaker, args.minutes, args.letters_share))
