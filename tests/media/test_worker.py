"""A worker with the real engine and real sockets, ticked by hand so that nothing depends on the clock."""

import contextlib
import os
import random
import socket
import weakref

import numpy as np
import pylibsrtp
import pytest

from cordboard.engine.audio import from_pcm16, silence
from cordboard.engine.engine import Engine
from cordboard.engine.g711 import PCMA, PCMU
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.messages import Heard, Listen, Play, Played, Timers
from cordboard.server.media import messages, rtcp, rtp
from cordboard.server.media.keys import KeyEvents, event_payloads
from cordboard.server.media.messages import SRTP_SUITES, Failed, Happened, MarkKind, SrtpKeys, Stream, Tapped
from cordboard.server.media.settings import Latching, MediaSettings
from cordboard.server.media.worker import Pacer, Worker

NOISE = PCMU.decode(PCMU.encode(np.random.default_rng(0).normal(0, 0.1, 8000)))


class Peer:
    """A far end that sends one packet on each tick."""

    def __init__(self, port, host, ssrc):
        self.socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind((host, 0))
        self.socket.setblocking(False)
        self.address = self.socket.getsockname()[:2]
        self.target = ("::1" if ":" in host else "127.0.0.1", port)
        self.protect = self.unprotect = bytes
        self.law, self.ssrc, self.ticks, self.talking = PCMU, ssrc, 0, True
        self.waiting, self.packets, self.reports = [], [], []

    def say(self, audio):
        kind = 0 if self.law is PCMU else 8
        self.waiting += [(kind, None, self.law.encode(frame)) for frame in audio.reshape(-1, 160)]

    def press(self, keys, payload_type=101):
        for key in keys:
            start = self.ticks + len(self.waiting)
            self.waiting += [(payload_type, start, payload) for payload in event_payloads(key) if payload]

    def tick(self):
        if self.talking:
            if not self.waiting:
                self.say(silence(20))
            kind, start, payload = self.waiting.pop(0)
            stamp = 160 * (self.ticks if start is None else start)
            packet = rtp.Packet(kind, False, self.ticks, stamp, self.ssrc, payload)
            self.socket.sendto(self.protect(rtp.serialize(packet)), self.target)
        self.ticks += 1
        with contextlib.suppress(BlockingIOError):
            while data := self.socket.recv(2000):
                if rtcp.is_rtcp(data):
                    self.reports.append(data)
                else:
                    self.packets.append(rtp.parse(self.unprotect(data)))

    def got(self, audio):
        audible = (packet.payload for packet in self.packets if packet.payload_type < 96)
        return self.law.encode(audio) in b"".join(audible)


class Rig:
    def __init__(self, **settings):
        self.worker = Worker(Engine(), MediaSettings(**settings))
        self.peers, self.ports = [], {}

    def open(self, number=1, host="127.0.0.1", **stream):
        """Open a tapped call to a new peer. RTCP shares its port, so that none goes to a neighbour's."""
        self.worker.handle(number, messages.Open(host))
        self.ports[number] = self.worker.reports[-1][1].port
        self.worker.handle(number, messages.StartTap())
        peer = self.peer(number, host)
        self.configure(peer.address, number, **stream)
        return peer

    def peer(self, number=1, host="127.0.0.1"):
        self.peers.append(Peer(self.ports[number], host, ssrc=len(self.peers) + 1))
        return self.peers[-1]

    def configure(self, address, number=1, **stream):
        self.worker.handle(number, Stream(address, rtcp=address, **stream))

    def run(self, command):
        self.worker.handle(1, messages.Run(1, command))

    def listen(self, **options):
        keys = WordGraph.of_phrases([list("1234"), list("55")])
        self.worker.handle(9, messages.Keep(keys))
        listen = Listen(silence(0), None, timers=Timers(no_input_ms=60_000), **options)
        self.worker.handle(1, messages.Run(1, listen, None, 9))

    def tick(self, count=1):
        for _ in range(count):
            for peer in self.peers:
                peer.tick()
            self.worker.step()
            self.worker.send()

    def reports(self, kind, number=1):
        return [
            report for whose, report in self.worker.reports if whose == number and isinstance(report, kind)
        ]

    def replies(self):
        return [happened.event for happened in self.reports(Happened)]

    def close(self, number=1):
        self.worker.handle(number, messages.Close())
        return self.worker.reports[-1][1]

    def heard(self, audio):
        """Close the call, and tell whether the engine was given `audio`."""
        self.close()
        return (
            audio.tobytes() in from_pcm16(np.concatenate([t.heard for t in self.reports(Tapped)])).tobytes()
        )


@pytest.fixture
def make_rig():
    rigs = []
    yield lambda **settings: rigs.append(Rig(**settings)) or rigs[-1]
    for rig in rigs:
        for number in rig.ports:
            rig.close(number)
        for peer in rig.peers:
            peer.socket.close()


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
@pytest.mark.parametrize(("law", "payload_type"), [(PCMU, 0), (PCMA, 8)])
@pytest.mark.parametrize("packet_ms", [10, 20, 30, 60])
def test_audio_goes_both_ways(rig, host, law, payload_type, packet_ms):
    peer = rig.open(host=host, law=law.name, payload_type=payload_type, packet_ms=packet_ms)
    peer.law = law
    peer.say(NOISE)
    rig.run(Play(NOISE[::-1] * 8))  # It clips.
    rig.tick(60)
    assert peer.got(NOISE[::-1] * 8)
    assert {(p.payload_type, len(p.payload)) for p in peer.packets} == {(payload_type, 8 * packet_ms)}
    assert rig.replies() == [Played(1000)]
    assert rig.heard(law.decode(law.encode(NOISE)))


def test_our_timestamps_follow_one_clock_through_prompts_pauses_and_hold(rig):
    peer, arrivals = rig.open(), {}
    for tick in range(200):
        match tick:
            case 0 | 70 | 150:
                rig.run(Play(NOISE))
            case 80:
                rig.worker.handle(1, messages.Cancel())
            case 100 | 130:
                rig.configure(peer.address, sending=tick == 130, held=tick == 100)
        rig.tick()
        arrivals |= {packet.timestamp: tick for packet in peer.packets[len(arrivals) :]}
    assert len({timestamp - 160 * tick for timestamp, tick in arrivals.items()}) == 1
    assert [p.sequence - peer.packets[0].sequence for p in peer.packets] == list(range(169))
    assert [n for n, p in enumerate(peer.packets) if p.marker] == [0, 100]


def test_stalls_cause_no_drift():
    now_s, pacer, began = 0.0, Pacer(0.0), []
    for tick in range(500):
        began.append(now_s := max(now_s, pacer.due_s))
        now_s += 0.025 if tick % 7 == 0 else 0.001
        assert pacer.advance(now_s) == 0
    assert np.array(began) - 0.02 * np.arange(500) == pytest.approx(0, abs=0.00501)
    assert pacer.advance(70.01) == 3000  # A minute asleep is not made good with a flood.
    assert pacer.due_s == pytest.approx(70.02)


@pytest.mark.parametrize("payload_type", [101, 96, 120])
def test_keys_are_heard_under_any_payload_number(rig, payload_type):
    rig.open().press("1234", payload_type)
    rig.listen()
    rig.tick(40)
    assert [reply.keys for reply in rig.replies()] == ["1234"]


def test_the_same_key_by_tone_event_and_info_is_delivered_once(rig):
    peer = rig.open()
    rig.listen()
    time = np.arange(800) / 8000
    for key, hertz in zip("1234", [(697, 1209), (697, 1336), (697, 1477), (770, 1209)], strict=True):
        peer.say(sum(0.2 * np.sin(2 * np.pi * hz * time) for hz in hertz))
        peer.press(key)
        rig.tick(15)
        rig.worker.handle(1, messages.Press(key))
        rig.tick(5)
    assert [reply.keys for reply in rig.replies()] == ["1234"]


def behind_nat(rig, **stream):
    """Return a peer whose SDP names another address, which is a silent socket of ours."""
    peer, hidden = rig.open(), rig.peer(host="127.0.0.9")
    hidden.talking = False
    rig.configure(hidden.address, **stream)
    return peer, hidden


def test_latches_once_and_strays_change_nothing(rig):
    peer, _ = behind_nat(rig, signalling_host="127.0.0.1")
    rig.tick(3)
    stray = rig.peer()
    stray.say(NOISE[::-1])
    peer.say(NOISE)
    rig.run(Play(NOISE))
    rig.tick(60)
    assert peer.got(NOISE)
    assert stray.packets == []
    assert rig.heard(NOISE)


@pytest.mark.parametrize(
    ("latching", "signalling_host", "latched"),
    [
        (Latching.OFF, "127.0.0.1", False),
        (Latching.SIGNALLING, "127.0.0.8", False),
        (Latching.ANY, None, True),
    ],
)
def test_only_the_trunks_rule_lets_a_source_latch(rig, latching, signalling_host, latched):
    peer, hidden = behind_nat(rig, latching=latching, signalling_host=signalling_host)
    rig.tick(3)
    peer.say(NOISE)
    rig.run(Play(NOISE))
    rig.tick(60)
    assert (peer.got(NOISE), hidden.got(NOISE), rig.heard(NOISE)) == (latched, not latched, latched)


def test_the_address_in_the_sdp_wins_over_a_source_that_came_first(rig):
    peer, early = rig.open(), rig.peer()
    peer.talking = False
    rig.tick(5)
    peer.talking = True
    rig.tick()
    rig.run(Play(NOISE))
    rig.tick(60)
    assert (peer.got(NOISE), early.got(NOISE[:160])) == (True, False)


def test_a_reinvite_arms_the_latch_for_a_new_source_while_the_old_one_lingers(rig):
    old, _ = behind_nat(rig, signalling_host="127.0.0.1")
    rig.tick(10)
    hidden = rig.peer(host="127.0.0.9")
    hidden.talking = False
    rig.configure(hidden.address, signalling_host="127.0.0.1")
    rig.tick(30)
    new = rig.peer()
    rig.tick(2)
    new.say(NOISE)
    rig.run(Play(NOISE))
    rig.tick(60)
    assert (new.got(NOISE), old.got(NOISE[:160]), rig.heard(NOISE)) == (True, False, True)


@pytest.mark.parametrize("wait_ticks", [0, 200])
def test_a_session_refresh_does_not_open_the_call_to_a_stray(rig, wait_ticks):
    peer, hidden = behind_nat(rig, signalling_host="127.0.0.1")
    rig.tick(10)
    rig.configure(hidden.address, signalling_host="127.0.0.1")
    rig.tick(wait_ticks)
    stray = rig.peer()
    rig.run(Play(NOISE))
    rig.tick(60)
    assert peer.got(NOISE)
    assert stray.packets == []


def test_a_reinvite_with_the_same_sdp_follows_a_source_that_has_moved(rig):
    old, hidden = behind_nat(rig, signalling_host="127.0.0.1")
    rig.tick(10)
    rig.configure(hidden.address, signalling_host="127.0.0.1")
    old.talking, new = False, rig.peer()
    rig.tick(5)
    new.say(NOISE)
    rig.tick(60)
    assert new.packets
    assert rig.heard(NOISE)


@pytest.mark.parametrize("suite", SRTP_SUITES)
def test_srtp_both_ways_and_nothing_in_clear(rig, suite):
    keys = SrtpKeys(suite, os.urandom(30), os.urandom(30))
    peer, policy = rig.open(srtp=keys), pylibsrtp.Policy
    profile = getattr(policy, f"SRTP_PROFILE_AES128_CM_SHA1_{suite[-2:]}")
    sending = pylibsrtp.Session(policy(keys.theirs, policy.SSRC_ANY_OUTBOUND, srtp_profile=profile))
    hearing = pylibsrtp.Session(policy(keys.ours, policy.SSRC_ANY_INBOUND, srtp_profile=profile))
    peer.unprotect = hearing.unprotect
    rig.tick(10)  # Unprotected, so refused.
    peer.protect = sending.protect
    peer.say(NOISE)
    rig.run(Play(NOISE))
    rig.tick(30)
    rig.configure(peer.address, srtp=keys)
    rig.tick(130)
    assert peer.got(NOISE)
    assert rtcp.parse(hearing.unprotect_rtcp(peer.reports[0])).blocks[0].ssrc == peer.ssrc
    assert rig.heard(NOISE)
    assert rig.reports(messages.MediaStats)[0].refused == 10


def test_reports_go_to_the_rtcp_port_and_the_peers_are_read(rig):
    peer, control = rig.open(), rig.peer()
    control.talking = False
    rig.worker.handle(1, Stream(peer.address, rtcp=control.address))
    for tick in range(110):
        peer.talking = tick not in (20, 21, 30)
        rig.tick()
    report = rtcp.parse(control.reports[0])
    assert (report.ssrc, report.blocks[0].lost) == (peer.packets[0].ssrc, 3)
    assert report.sender.octets == 160 * report.sender.packets > 0
    answer = rtcp.Report(peer.ssrc, None, (rtcp.Block(report.ssrc, 0, 7, 0, 0, 0, 0),))
    control.socket.sendto(rtcp.serialize(answer), ("127.0.0.1", rig.ports[1] + 1))
    rig.tick(50)
    stats = rig.close()
    assert (stats.received, stats.lost, stats.lost_by_peer, stats.sent) == (157, 3, 7, 160)


@pytest.mark.parametrize(("held", "limit_s"), [(False, 2), (True, 6)])
def test_the_media_timeout_knows_about_hold(make_rig, held, limit_s):
    rig = make_rig(timeout_s=2, hold_timeout_s=6)
    peer = rig.open(held=held)
    rig.tick(400)
    peer.talking = False
    rig.tick(50 * limit_s)
    assert rig.reports(Failed) == []
    rig.tick(100)
    assert rig.reports(Failed)[0].reason == f"media timeout: nothing received for {limit_s} s"


def test_reports_keep_a_silent_call_alive(make_rig):
    rig = make_rig(timeout_s=2)
    peer = rig.open()
    peer.talking = False
    for _ in range(4):
        peer.socket.sendto(rtcp.serialize(rtcp.Report(peer.ssrc, None, ())), peer.target)
        rig.tick(75)
    assert rig.reports(Failed) == []


def test_bridged_parties_hear_each_other_and_their_keys_until_one_leaves(rig):
    first, second = rig.open(1), rig.open(2, law="PCMA", payload_type=8, event_type=96)
    second.law, reply = PCMA, PCMA.decode(PCMA.encode(NOISE[::-1]))
    rig.worker.handle(1, messages.Bridge(2))
    first.say(np.concatenate([NOISE, silence(100)]))
    first.press("55#")
    second.say(reply)
    rig.tick(100)
    events = KeyEvents()
    assert "".join(events.hear(p, True) or "" for p in second.packets if p.payload_type == 96) == "55#"
    assert second.got(NOISE)
    assert first.got(reply)
    rig.close(2)
    first.press("1234")
    rig.listen()
    rig.tick(40)
    assert [reply.keys for reply in rig.replies()] == ["1234"]


def test_garbage_from_a_stranger_or_the_peer_disturbs_no_call(rig):
    peer, stranger, rng = rig.open(), rig.peer(), random.Random(0)
    stranger.talking = False
    peer.say(NOISE)
    for _ in range(60):
        for start in (b"", b"\x80\x00", b"\x80\x65", b"\x81\xc8", b"\x80\x0d"):
            stranger.socket.sendto(start + rng.randbytes(rng.choice([0, 14, 170, 3000])), peer.target)
        stranger.socket.sendto(rng.randbytes(50), ("127.0.0.1", rig.ports[1] + 1))
        peer.socket.sendto(b"\x00" + rng.randbytes(rng.choice([0, 19])), peer.target)
        rig.tick()
    assert rig.heard(NOISE)
    assert rig.reports(Failed) == []


def test_ports_come_from_the_range_and_go_back_to_it(make_rig):
    probe = make_rig(rtp_ports=(30000, 31999))
    probe.open()
    probe.close()
    port = probe.ports[1]
    rig = make_rig(rtp_ports=(port - 1, port + 2))
    rig.open(1)
    rig.worker.handle(2, messages.Open("127.0.0.1"))
    assert f"no free port in {port}-{port + 1}" in rig.reports(Failed, 2)[0].reason
    rig.close(1)
    rig.open(3)
    assert rig.ports == {1: port, 3: port}


@pytest.mark.parametrize("secret", [False, True])
def test_a_secret_and_what_was_typed_ahead_of_it_stay_out_of_the_tap(rig, secret):
    peer = rig.open()
    rig.run(Play(np.tile(NOISE, 3)))
    peer.press("12")
    peer.say(NOISE)
    rig.tick(160)
    rig.listen(secret=secret)
    peer.say(NOISE)
    peer.press("34")
    rig.tick(80)
    rig.close()
    blocks = rig.reports(Tapped)
    marks = [mark for block in blocks for mark in block.marks]
    assert [reply.keys for reply in rig.replies() if isinstance(reply, Heard)] == ["1234"]
    assert "".join(mark.value for mark in marks if mark.kind is MarkKind.KEY) == ("" if secret else "1234")
    assert any(block.heard.any() for block in blocks) is not secret
    assert [mark.frame for mark in marks if mark.kind is MarkKind.COMMAND] == [0, 160]
    assert np.cumsum([0] + [block.lost.size for block in blocks]).tolist() == [
        *(b.first_frame for b in blocks),
        240,
    ]


def test_an_ended_call_is_freed_without_the_cycle_collector(make_rig):
    rig = make_rig()
    rig.open()
    rig.listen()
    rig.tick(5)
    channel = weakref.ref(rig.worker._circuits[1].channel)
    rig.close()
    assert channel() is None
