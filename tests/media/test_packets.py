"""The RTP and RTCP parsers, on packets laid out by the RFC, by aiortc, and by chance."""

import contextlib

import pytest
from aiortc import rtp as aiortc_rtp
from hypothesis import given, settings
from hypothesis import strategies as st

from cordboard.server.media import rtcp, rtp
from cordboard.server.media.rtp import Packet, PacketError, Reception

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def bits(count):
    return st.integers(0, 2**count - 1)


packets = st.builds(Packet, bits(7), st.booleans(), bits(16), bits(32), bits(32), st.binary(max_size=40))
blocks = st.builds(rtcp.Block, bits(32), bits(8), st.integers(-(2**23), 2**23 - 1), *[bits(32)] * 4)
senders = st.builds(rtcp.SenderInfo, bits(64), bits(32), bits(32), bits(32))
reports = st.builds(rtcp.Report, bits(32), st.none() | senders, st.lists(blocks, max_size=3).map(tuple))


def damaged(sound):
    def damage(data, edits, size):
        data = bytearray(data)
        for place, value in edits:
            data[place % len(data)] = value
        return bytes(data[:size])

    return st.builds(damage, sound, st.lists(st.tuples(bits(4), bits(8)), max_size=3), bits(7))


@seeded
@given(packets)
def test_rtp_round_trip(packet):
    assert rtp.parse(rtp.serialize(packet)) == packet


def test_rtp_with_contributors_an_extension_and_padding():
    data = bytes.fromhex("b2 88 1234 00000140 cafebabe 00000001 00000002 bede 0001 10aa0000 d5d5d5 000003")
    assert rtp.parse(data) == Packet(8, True, 0x1234, 320, 0xCAFEBABE, b"\xd5" * 3)


@pytest.mark.parametrize("flags", [0x00, 0x40, 0xC0, 0x8F, 0x90, 0xA0])
def test_rtp_of_another_version_or_longer_than_it_is(flags):
    with pytest.raises(PacketError):
        rtp.parse(bytes([flags]) + bytes(11) + b"\xff" * 8)


@seeded
@given(st.binary(max_size=80) | damaged(packets.map(rtp.serialize)))
def test_rtp_parser_raises_only_its_own_error(data):
    with contextlib.suppress(PacketError):
        assert rtp.parse(data).payload in data


@seeded
@given(reports, st.booleans())
def test_rtcp_round_trip_and_aiortc_agrees(report, leaving):
    data = rtcp.serialize(report, leaving)
    assert rtcp.is_rtcp(data)
    assert rtcp.parse(data) == report
    first, description, *goodbye = aiortc_rtp.RtcpPacket.parse(data)
    assert [(b.ssrc, b.packets_lost, b.jitter, b.dlsr) for b in first.reports] == [
        (b.ssrc, b.lost, b.jitter, b.since_report) for b in report.blocks
    ]
    assert description.chunks[0].ssrc == report.ssrc
    assert [packet.sources for packet in goodbye] == [[report.ssrc]] * leaving


@seeded
@given(st.binary(max_size=80) | damaged(reports.map(rtcp.serialize)))
def test_rtcp_parser_raises_only_its_own_error(data):
    reception = Reception()
    reception.count(Packet(0, False, 1, 0, 7, b""))
    reporter = rtcp.Reporter(0, reception)
    with contextlib.suppress(PacketError):
        reporter.hear(rtcp.parse(data), 1e9)
    assert rtcp.parse(rtcp.serialize(reporter.report(None, 1e9))).blocks[0].ssrc == 7


def test_loss_is_counted_across_a_wrap_reordering_and_a_new_source():
    reception = Reception()
    arrivals = [(1, 65533), (1, 65535), (1, 65534), (1, 2), (2, 7), (2, 9)]
    newest = [reception.count(Packet(0, False, sequence, 0, ssrc, b"")) for ssrc, sequence in arrivals]
    assert newest == [True, True, False, True, True, True]
    assert (reception.received, reception.lost) == (6, 3)


def test_jitter_settles_at_the_variation_in_delay():
    reception = Reception()
    for index in range(200):
        reception.time(160 * index, 1e9 + 0.02 * index + 0.005 * (index % 2))
    assert reception.jitter == pytest.approx(40, abs=0.1)


def test_round_trip_time_and_loss_come_back_in_the_peers_report():
    heard_by_peer = Reception()
    for sequence in (1, 2, 4):
        heard_by_peer.count(Packet(0, False, sequence, 0, 1, b""))
    ours, theirs = rtcp.Reporter(1, Reception()), rtcp.Reporter(2, heard_by_peer)
    sent = ours.report(rtcp.SenderInfo(rtcp.ntp_time(1e9), 0, 4, 640), 1e9)
    theirs.hear(sent, 5000.0)  # Its clock is its own.
    answer = theirs.report(None, 5002.0)
    ours.hear(answer, 1e9 + 2.080)
    assert answer.blocks[0].fraction_lost == 64
    assert (ours.round_trip_ms, ours.lost_by_peer) == (pytest.approx(80, abs=0.1), 1)
