"""Text to audio by Piper, which is under the GPL: only the voice process imports this module."""

import functools
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from piper_tts import PiperConfig, PiperVoice, SynthesisConfig
from piper_tts.patch_voice_with_alignment import add_alignment_output

from cordboard.engine.audio import FRAME_SAMPLES, Samples, frames, resample, silence, speech_level_db
from cordboard.engine.errors import CordboardError

LEVEL_DB = -20.0  # Usual for prompts on a telephone line.
_PEAK = 0.9
_SILENCE_DB = 40  # Below the loudest frame.
# No random variation: pieces that are joined must match, and a test must hear the same on every run.
_MANNER = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)
# Voices learn from sentences, and some babble when given a lone word. So it is said after this, and cut out.
_BEFORE = "The answer that I get,"
# A piece that goes on is cut from before this, so it keeps the pace and pitch of running speech.
_AFTER = "times four."
_SHORT_PHONEMES = 16


@functools.cache
def _load(model: Path) -> PiperVoice:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # The arena would keep the memory of the longest sentence.
    try:
        config = PiperConfig.from_dict(json.loads(Path(f"{model}.json").read_bytes()))
        graph = onnx.load(model)
        if len(graph.graph.output) == 1:
            add_alignment_output(graph)
        session = onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        return PiperVoice(session, config)
    except Exception as error:  # onnxruntime's errors share no base class.
        raise CordboardError(f"cannot load the voice {model}: {' '.join(repr(error).split())}") from None


def _sentence(voice: PiperVoice, phonemes: list[str]) -> Samples:
    before = voice.phonemize(_BEFORE)[0] if len(phonemes) < _SHORT_PHONEMES else []
    after = [] if "".join(phonemes).rstrip()[-1:] in ",.?!" else [" ", *voice.phonemize(_AFTER)[0]]
    ids = voice.phonemes_to_ids(before + phonemes + after)
    audio, lengths = voice.phoneme_ids_to_audio(ids, _MANNER, include_alignments=True)
    assert lengths is not None
    starts = np.cumsum([0, *lengths])  # A phoneme has two ids, and the sentence two more at its start.
    end = starts[-2 * len(after)] if after else None
    return np.asarray(audio[starts[2 * len(before)] : end], np.float32)


def speak(model: Path, text: str) -> Samples:
    """Return `text` at the line's rate and level, with no silence at its ends."""
    voice = _load(model)
    chunks = [_sentence(voice, phonemes) for phonemes in voice.phonemize(text) if phonemes]
    if not chunks:
        return silence(0)
    audio = resample(np.concatenate(chunks), voice.config.sample_rate)
    power = np.square(frames(audio)).mean(axis=1)
    sound = np.flatnonzero(power >= power.max() * 10 ** (-_SILENCE_DB / 10))
    audio = audio[max(sound[0] - 1, 0) * FRAME_SAMPLES : (sound[-1] + 2) * FRAME_SAMPLES]
    gain = min(10 ** ((LEVEL_DB - speech_level_db(audio)) / 20), _PEAK / (np.abs(audio).max() + 1e-9))
    return audio * np.float32(gain)
