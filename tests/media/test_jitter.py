import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cordboard.engine.g711 import PCMU
from cordboard.server.media.jitter import CAPACITY, JitterBuffer
from cordboard.server.media.rtp import Packet, Reception


def noise(seconds, level=0.2, seed=0):
    return PCMU.decode(PCMU.encode(np.random.default_rng(seed).normal(0, level, int(8000 * seconds))))


def stream(audio, packet_ms=20, at_ms=0, sequence=65500, timestamp=2**32 - 4000, ssrc=1):
    """Return (arrival in ms, packet) pairs whose numbers soon wrap."""
    size = 8 * packet_ms
    payloads = [PCMU.encode(audio[start : start + size]) for start in range(0, audio.size, size)]
    return [
        (
            at_ms + n * packet_ms,
            Packet(0, False, (sequence + n) % 2**16, (timestamp + n * size) % 2**32, ssrc, p),
        )
        for n, p in enumerate(payloads)
    ]


class Playout:
    def __init__(self, arrivals, after_ms=300):
        self.slips, frames, lost = [], [], []
        self.buffer, reception = JitterBuffer(20, self.slips.append), Reception()
        waiting = sorted(arrivals, key=lambda arrival: arrival[0])
        for now_ms in range(0, int(waiting[-1][0]) + after_ms, 20):
            while waiting and waiting[0][0] <= now_ms:
                packet = waiting.pop(0)[1]
                self.buffer.put(packet, PCMU, reception.count(packet))
            frames.append(self.buffer.pop())
            lost.append(self.buffer.lost)
        self.frames, self.lost = np.array(frames), np.array(lost)

    def start_ms(self, audio):
        """Return when `audio` came out, whole and unchanged."""
        return self.frames.tobytes().index(audio.tobytes()) / 4 / 8


@pytest.mark.parametrize("packet_ms", [10, 20, 30, 40, 50, 60])
@pytest.mark.parametrize("phase_ms", [0, 1, 9, 11, 19])
def test_packets_of_any_length_come_out_unchanged(packet_ms, phase_ms):
    audio = noise(6)
    playout = Playout(stream(audio, packet_ms, phase_ms))
    assert playout.start_ms(audio) <= 60
    assert playout.slips == []


def test_reordering_and_copies_within_the_reserve_do_no_harm():
    audio = noise(2)
    arrivals = [(at + (0, 20, -1)[n % 3], p) for n, (at, p) in enumerate(stream(audio))]
    playout = Playout(arrivals + [(at + 100, packet) for at, packet in arrivals])
    assert playout.start_ms(audio) == 20
    assert (playout.slips, playout.buffer.late) == ([], 0)


def test_a_lost_packet_is_filled_with_the_pitch_and_moves_nothing():
    time = np.arange(8000) / 8000
    vowel = PCMU.decode(PCMU.encode(sum(0.2 / k * np.sin(2 * np.pi * 127 * k * time) for k in (1, 2, 3))))
    arrivals = stream(vowel)
    del arrivals[20]
    playout = Playout(arrivals)
    missing = vowel[3200:3360]
    assert np.square(playout.frames[21] - missing).sum() < np.square(missing).sum() / 30
    assert np.flatnonzero(playout.lost[1:51]).tolist() == [20]
    assert playout.start_ms(vowel[3360:]) == 440


def test_suppressed_silence_sounds_like_the_line_and_keeps_the_delay():
    audio = np.concatenate([noise(1, 0.001), noise(2), noise(1, seed=1)])
    arrivals = stream(audio)
    resumed = [
        (at, Packet(0, False, (p.sequence - 100) % 2**16, p.timestamp, 1, p.payload)) for at, p in arrivals
    ]
    playout = Playout(arrivals[:50] + resumed[150:])
    assert playout.frames[60:150].std() == pytest.approx(0.001, rel=0.3)
    assert playout.start_ms(audio[24000:]) == 3020
    assert playout.slips == []


def test_a_stall_of_the_network_loses_nothing_and_its_delay_is_shed_in_silence():
    first, second = noise(3), noise(1, seed=1)
    arrivals = stream(np.concatenate([first, noise(4, 0.001), second]))
    playout = Playout([(max(at, 1400) if at >= 1000 else at, packet) for at, packet in arrivals])
    assert playout.frames[~playout.lost].tobytes().startswith(first.tobytes())
    assert playout.start_ms(second) == 7020
    assert playout.slips[0] == 8 * 380
    assert sum(playout.slips) == 0


def test_the_delay_grows_to_fit_a_jittery_line():
    audio, rng = noise(20), np.random.default_rng(1)
    playout = Playout([(at + rng.uniform(0, 90), packet) for at, packet in stream(audio)])
    assert playout.start_ms(audio[5 * 8000 :]) <= 5000 + 160
    assert len(playout.slips) <= 4


@pytest.mark.parametrize("ppm", [-500, 500])
def test_a_drifting_clock_costs_few_slips_and_builds_no_delay(ppm):
    word = noise(0.5)
    arrivals = stream(np.concatenate([noise(190, 0.001), word]))
    playout = Playout([(at * (1 + ppm / 1e6), packet) for at, packet in arrivals])
    assert 0 <= playout.start_ms(word) - 190_000 * (1 + ppm / 1e6) <= 80
    assert len(playout.slips) <= 5


@pytest.mark.parametrize(
    "change",
    [
        {"ssrc": 2, "sequence": 10, "timestamp": 50},  # A PBX has transferred the call.
        {"sequence": 10, "timestamp": 50},
        {"sequence": 1020, "timestamp": 900_000},
        {"sequence": 1050, "timestamp": 108_000 + 4000},
        {"sequence": 1050, "timestamp": 108_000 - 1600},
        {"sequence": 1050, "timestamp": 3_000_000_000},
    ],
)
def test_after_a_jump_the_caller_is_heard_at_once(change):
    before, after = noise(1), noise(1, seed=1)
    playout = Playout(stream(before, sequence=1000, timestamp=100_000) + stream(after, at_ms=1000, **change))
    assert playout.start_ms(np.concatenate([before, after])) == 20


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 1000),
            st.builds(
                Packet,
                st.just(0),
                st.booleans(),
                st.integers(0, 200),
                st.integers(0, 20_000) | st.integers(0, 2**32 - 1),
                st.integers(1, 2),
                st.integers(0, 1388).map(bytes),
            ),
        ),
        max_size=40,
    )
)
def test_no_packets_keep_a_sound_stream_from_being_heard_afterwards(rubbish):
    audio = noise(0.2)
    playout = Playout(rubbish + stream(audio, at_ms=1100 + CAPACITY // 8, ssrc=3))
    assert playout.frames.shape[1:] == (160,)
    assert np.abs(playout.frames).max() <= 1.1
    assert playout.start_ms(audio) <= 1100 + CAPACITY // 8 + 200
