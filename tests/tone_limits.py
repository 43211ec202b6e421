"""Key tones made from the numbers in ITU-T Q.23 and Q.24, apart from the detector's own tables."""

import numpy as np

from cordboard.engine.audio import RATE_HZ, silence, to_samples
from cordboard.engine.line import through_codec

ROWS = {"123A": 697, "456B": 770, "789C": 852, "*0#D": 941}
COLUMNS_HZ = (1209, 1336, 1477, 1633)


def tone(rng, key, ms=40, levels_db=(-16, -16), detunings=(0, 0)):
    """Levels are in dBFS, which is 6 dB below dBm0; the low tone comes first."""
    row = next(row for row in ROWS if key in row)
    seconds = np.arange(to_samples(ms)) / RATE_HZ
    parts = zip((ROWS[row], COLUMNS_HZ[row.index(key)]), levels_db, detunings, strict=True)
    return sum(
        2**0.5 * 10 ** (db / 20) * np.sin(2 * np.pi * (hz * (1 + off) * seconds + rng.random()))
        for hz, db, off in parts
    ).astype(np.float32)


def presses_at_the_limits(rng, count=12):
    """Return keys and their sound, with every limit met at once: time, level, twist, frequency and noise."""
    keys = "".join(rng.choice(list("".join(ROWS)), count // 2).repeat(2))
    twist_db, weaker_db = rng.choice([8, 0, -4]), rng.choice([-31, -18])
    levels_db = weaker_db + max(twist_db, 0), weaker_db + max(-twist_db, 0)
    sounds = [silence(rng.uniform(0, 20))]
    for key in keys:
        press = tone(rng, key, rng.choice([40, 40, 53, 200]), levels_db, rng.choice([-0.015, 0.015], 2))
        if press.size > to_samples(100):
            gap = to_samples(rng.uniform(50, 140))
            press[gap : gap + to_samples(10)] = 0
        sounds += press, silence(40)
    audio = np.concatenate(sounds)
    noise = rng.normal(0, 10 ** ((max(levels_db) - 15) / 20), audio.size).astype(np.float32)
    return keys, through_codec(audio + noise, "pcmu")
