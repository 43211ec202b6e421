"""The stack that a user would otherwise assemble: SpeexDSP, webrtcvad and a tuned PocketSphinx.

It is given every advantage: it does no SIP, RTP or prompts, its decoder is loaded ahead and shared between
calls, and the decoder runs only from the voice detector's first word of an answer to its end.
"""

import ctypes
import time

import numpy as np
import pocketsphinx
import soxr
import webrtcvad

from cordboard.engine.audio import to_pcm16
from cordboard.engine.g711 import PCMU

DIGITS = dict(
    zip(
        ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "oh"],
        "01234567890",
        strict=True,
    )
)
TUNING = {"bestpath": False, "wip": 1e-3, "beam": 1e-80, "wbeam": 1e-60, "pbeam": 1e-80}
TAIL_SAMPLES = 4096  # To reach an echo as late as Cordboard's canceller does.
SET_ECHO_RATE = SET_ECHO_STATE = 24  # Requests of speex_echo_ctl and speex_preprocess_ctl.
PRE_ROLL_FRAMES, END_FRAMES = 10, 25

speex = ctypes.CDLL("libspeexdsp.so.1")
speex.speex_echo_state_init.restype = speex.speex_preprocess_state_init.restype = ctypes.c_void_p


def clean(sent, played):
    """Return the caller's frames without their echo, and which of them hold speech."""
    echo = ctypes.c_void_p(speex.speex_echo_state_init(160, TAIL_SAMPLES))
    suppressor = ctypes.c_void_p(speex.speex_preprocess_state_init(160, 8000))
    speex.speex_echo_ctl(echo, SET_ECHO_RATE, ctypes.byref(ctypes.c_int(8000)))
    speex.speex_preprocess_ctl(suppressor, SET_ECHO_STATE, echo)
    detector, output, cleaned, voiced = webrtcvad.Vad(2), ctypes.create_string_buffer(320), [], []
    for near, far in zip(sent, played, strict=True):
        speex.speex_echo_cancellation(echo, near, far, output)
        speex.speex_preprocess_run(suppressor, output)
        cleaned.append(output.raw)
        voiced.append(detector.is_speech(output.raw, 8000))
    speex.speex_preprocess_state_destroy(suppressor)
    speex.speex_echo_state_destroy(echo)
    return cleaned, voiced


def widen(pcm):
    """Turn 16-bit samples at 8 kHz into the bytes that PocketSphinx hears best."""
    wide = soxr.resample(pcm.astype(np.float32), 8000, 16000)
    wide[::2] *= 1.03  # Mirrors a little of the speech into the band that its model expects.
    wide[1::2] *= 0.97
    return to_pcm16(wide / 32768).tobytes()


def recognize(decoder, cleaned, voiced, start, expected):
    first = next((index for index in range(start, len(voiced)) if voiced[index]), start)
    last = next((index for index in range(first, len(voiced)) if not any(voiced[index:][:END_FRAMES])), first)
    pcm = np.frombuffer(b"".join(cleaned[first - PRE_ROLL_FRAMES : last + END_FRAMES]), np.int16)
    decoder.activate_search("word" if isinstance(expected, bool) else f"digits{len(expected)}")
    decoder.start_utt()
    decoder.process_raw(widen(pcm), full_utt=True)
    decoder.end_utt()
    words = decoder.hyp().hypstr.split() if decoder.hyp() else []
    return {"yes": True, "no": False}.get("".join(words), "".join(DIGITS.get(word, "") for word in words))


def measure(callers):
    """Return the CPU in ms for each second of the recorded calls, and the share of right answers."""
    decoder = pocketsphinx.Decoder(lm=None, loglevel="FATAL", **TUNING)
    head = f"#JSGF V1.0; grammar g; <d> = {' | '.join(DIGITS)}; public <answer> ="
    decoder.add_jsgf_string("word", f"{head} yes | no;")
    for length in range(1, 13):
        decoder.add_jsgf_string(f"digits{length}", f"{head} {'<d> ' * length};")
    cpu_s, frames, right = 0.0, 0, []
    for caller in callers:
        sent, played = (
            [to_pcm16(PCMU.decode(payload)).tobytes() for payload in side]
            for side in (caller.sent, caller.played)
        )
        began_s = time.process_time()
        cleaned, voiced = clean(sent, played)
        right += [recognize(decoder, cleaned, voiced, *answer) == answer[1] for answer in caller.answers]
        cpu_s += time.process_time() - began_s
        frames += len(sent)
    return 1000 * cpu_s / (frames / 50), np.mean(right)
