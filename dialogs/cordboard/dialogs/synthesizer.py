"""Text to audio by Piper, which is under the GPL: only the voice process imports this module."""

import functools
import json
from pathlib import Path

import numpy as np
import onnxruntime
from piper import PiperConfig, PiperVoice, SynthesisConfig

from cordboard.engine.audio import FRAME_SAMPLES, Samples, frames, resample, silence, speech_level_db
from cordboard.engine.errors import CordboardError

LEVEL_DB = -20.0  # Usual for prompts on a telephone line.
_PEAK = 0.9
_SILENCE_DB = 40  # Below the loudest frame.
# No random variation: pieces that are joined must match, and a test must hear the same on every run.
_MANNER = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)


@functools.cache
def _load(model: Path) -> PiperVoice:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # The arena would keep the memory of the longest sentence.
    try:
        config = PiperConfig.from_dict(json.loads(Path(f"{model}.json").read_bytes()))
        return PiperVoice(onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"]), config)
    except Exception as error:  # onnxruntime's errors share no base class.
        raise CordboardError(f"cannot load the voice {model}: {' '.join(repr(error).split())}") from None


def speak(model: Path, text: str) -> Samples:
    """Return `text` at the line's rate and level, with no silence at its ends."""
    voice = _load(model)
    chunks = [chunk.audio_float_array for chunk in voice.synthesize(text, _MANNER)]
    if not chunks:
        return silence(0)
    audio = resample(np.concatenate(chunks), voice.config.sample_rate)
    power = np.square(frames(audio)).mean(axis=1)
    sound = np.flatnonzero(power >= power.max() * 10 ** (-_SILENCE_DB / 10))
    audio = audio[max(sound[0] - 1, 0) * FRAME_SAMPLES : (sound[-1] + 2) * FRAME_SAMPLES]
    gain = min(10 ** ((LEVEL_DB - speech_level_db(audio)) / 20), _PEAK / (np.abs(audio).max() + 1e-9))
    return audio * np.float32(gain)
