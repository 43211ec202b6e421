"""Other echo cancellers, behind the interface of ours."""

import ctypes
import weakref

import numpy as np
import pywebrtc_audio

from cordboard.engine.audio import FRAME_MS, FRAME_SAMPLES, RATE_HZ, from_pcm16, silence, to_pcm16, to_samples
from cordboard.engine.channel import Channel
from cordboard.engine.echo import EchoCanceller

SILENCE = silence(FRAME_MS)


class Peer:
    def slip(self, samples):
        """Neither can be told."""

    def process(self, heard, played, lost=False):
        return self.cancel(heard, SILENCE if played is None else played)


class Speex(Peer):
    """SpeexDSP with a tail that covers the longest delay, and its suppressor for the residue."""

    def __init__(self):
        self._library = library = ctypes.CDLL("libspeexdsp.so.1")
        library.speex_echo_state_init.restype = library.speex_preprocess_state_init.restype = ctypes.c_void_p
        self._echo = ctypes.c_void_p(library.speex_echo_state_init(FRAME_SAMPLES, to_samples(640)))
        self._suppressor = ctypes.c_void_p(library.speex_preprocess_state_init(FRAME_SAMPLES, RATE_HZ))
        set_sampling_rate = set_echo_state = 24
        library.speex_echo_ctl(self._echo, set_sampling_rate, ctypes.byref(ctypes.c_int(RATE_HZ)))
        library.speex_preprocess_ctl(self._suppressor, set_echo_state, self._echo)
        weakref.finalize(self, library.speex_echo_state_destroy, self._echo)
        weakref.finalize(self, library.speex_preprocess_state_destroy, self._suppressor)

    def cancel(self, heard, played):
        heard, played, left = to_pcm16(heard), to_pcm16(played), np.empty(FRAME_SAMPLES, np.int16)
        self._library.speex_echo_cancellation(self._echo, heard.ctypes, played.ctypes, left.ctypes)
        self._library.speex_preprocess_run(self._suppressor, left.ctypes)
        return from_pcm16(left)


class Aec3(Peer):
    def __init__(self):
        self.cancel = pywebrtc_audio.AudioProcessor(RATE_HZ, echo_cancellation=True).process


CANCELLERS = {"Cordboard": EchoCanceller, "SpeexDSP": Speex, "AEC3": Aec3}


class Behind(EchoCanceller):
    """Takes a peer's output for an echo-free line, so that one rule stops prompts for all."""

    def __init__(self, peer):
        super().__init__()
        self._peer = peer
        self._since_first_sound = self._frames_played = 1000  # No echo is awaited.

    def _search(self, sent):
        pass

    def process(self, heard, played, lost=False):
        return super().process(self._peer.process(heard, played), None if played is None else SILENCE, lost)


def channel_with(canceller):
    channel = Channel()
    if canceller is not EchoCanceller:
        channel._ear.canceller = Behind(canceller())
    return channel
