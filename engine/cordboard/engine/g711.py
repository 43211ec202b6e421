"""The two telephone companding laws (ITU-T G.711), as look-up tables."""

import numpy as np
import numpy.typing as npt

from cordboard.engine.audio import Samples, from_pcm16, to_pcm16


class Law:
    """`levels` maps a byte to its sample; `codes` maps a 16-bit sample, read as unsigned, to its byte."""

    def __init__(self, name: str, pcm_by_code: npt.NDArray[np.int64]) -> None:
        self.name = name
        self.levels = from_pcm16(pcm_by_code.astype(np.int16))
        order = np.argsort(pcm_by_code, kind="stable")
        borders = (pcm_by_code[order][1:] + pcm_by_code[order][:-1]) / 2
        every_sample = np.arange(65536, dtype=np.uint16).view(np.int16)
        self.codes = order[np.searchsorted(borders, every_sample, side="right")].astype(np.uint8)

    def encode(self, audio: Samples) -> bytes:
        return self.codes.take(to_pcm16(audio).view(np.uint16)).tobytes()

    def decode(self, payload: bytes | bytearray) -> Samples:
        return self.levels.take(np.frombuffer(payload, np.uint8))


def _mu_law() -> Law:
    code = np.arange(256) ^ 0xFF
    magnitude = ((((code & 15) << 3) + 132) << (code >> 4 & 7)) - 132
    return Law("PCMU", np.where(code & 128, -magnitude, magnitude))


def _a_law() -> Law:
    code = np.arange(256) ^ 0x55
    segment, step = code >> 4 & 7, ((code & 15) << 4) + 8
    magnitude = np.where(segment, (step + 256) << np.maximum(segment - 1, 0), step)
    return Law("PCMA", np.where(code & 128, magnitude, -magnitude))


PCMU = _mu_law()
PCMA = _a_law()
