"""Messages, SDP and digests; and that no input raises anything but the parse error or disturbs a call."""

import asyncio
import base64
import contextlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cordboard.server.sip.digest import answer
from cordboard.server.sip.fields import Address, ParseError, Uri, Via, sip_uri
from cordboard.server.sip.message import MAX_MESSAGE_BYTES, SDP, Framer, make_request, parse
from cordboard.server.sip.negotiation import Negotiation, NotAcceptable
from cordboard.server.sip.settings import TrunkSettings
from cordboard.server.sip.trace import redacted
from needs import shared
from sip.rig import KEY, sdp, settle

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)

# The number of Vias, the top one's host and branch, the From and To tags, and the CSeq number.
TORTURE = {
    "dblreq": (1, "192.0.2.125", "z9hG4bKkdjuw23492", "43251j3j324", "", 8),
    "esc01": (1, "host5.example.net", "z9hG4bKkdjuw", "938", "", 234234),
    "esc02": (1, "host.example.com", "z9hG4bK209%fzsnel234", "f232jadfj23", "", 29344),
    "escnull": (1, "host5.example.com", "z9hG4bKkdjuw", "839923423", "", 14398234),
    "intmeth": (1, "host1.example.com", "z9hG4bK-.!%66*_+`'~", "_token~1'+`*%!-.", "", 139122385),
    "longreq": (34, "sip33.example.com", "", "12" + "982" * 50 + "424", "", 3882340),
    "lwsdisp": (1, "funky.example.com", "z9hG4bKkdjuw", "323", "", 60),
    "mpart01": (1, "127.0.0.1", "z9hG4bK-d87543-4dade06d0bdb11ee-1--d87543-", "2fb0dcc9", "", 1),
    "noreason": (1, "192.0.2.105", "z9hG4bK2398ndaoe", "39ansfi3", "902jndnke3", 35),
    "semiuri": (1, "192.0.2.1", "z9hG4bKkdjuw", "33242", "", 8),
    "transports": (5, "t1.example.com", "z9hG4bKkdjuw", "323", "", 60),
    "unreason": (1, "192.0.2.198", "z9hG4bK1324923", "11141343", "2229", 35),
    "wsinv": (3, "192.0.2.2", "390skdjuw", "98asjd8", "1918181833n", 9),
}
SECURE = sdp(f"crypto:3 AES_CM_128_HMAC_SHA1_32 inline:{KEY}|2^31", "rtcp:40009", protocol="RTP/SAVP")
INVITE = (
    "INVITE sip:menu@[::1]:5060;transport=tcp SIP/2.0\r\nv: SIP/2.0/UDP 127.0.0.1;rport;branch=z9hG4bK1\r\n"
    'f: "A, \\"B\\"" <sip:a@b.test>;tag=1\r\nt: tel:+1\r\ni: x\r\nCSeq: 1 INVITE\r\nm: <sip:a@127.0.0.1>\r\n'
    f"c: application/sdp\r\nl: {len(SECURE)}\r\n\r\n{SECURE}"
).encode()
SPLINTERS = [
    *(bytes([byte]) for byte in b'\r\n\0\xff"\\<>[]:;,=@% 0-'),
    "²".encode(),
    b"9" * 5000,
    b"\r\n",
    b"",
]


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice(SPLINTERS) + data[at + rng.choice((0, 1, 1, 8)) :]
    return data


def negotiation(srtp="optional"):
    return Negotiation("127.0.0.1", 30000, TrunkSettings(allow="127.0.0.1", srtp=srtp), "127.0.0.1")


@pytest.mark.parametrize("name", TORTURE)
def test_rfc_4475_valid_messages(name):
    message = parse(shared(f"conformance/sip-rfc4475/{name}.dat").read_bytes())
    vias = [Via.parse(via) for via in message.items("via")]
    tags = message.sender.tag, message.recipient.tag
    assert (len(vias), message.via.host, message.via.branch, *tags, message.cseq[0]) == TORTURE[name]
    assert parse(bytes(message)) == message


@seeded
@given(st.integers(0, 2**32), st.binary(max_size=60))
def test_a_message_is_refused_or_survives_a_round_trip(seed, noise):
    rng = random.Random(seed)
    for data in (noise, *(damaged(INVITE, rng) for _ in range(10))):
        with contextlib.suppress(ParseError):
            Framer().feed(data)
        with contextlib.suppress(ParseError):
            message = parse(data)
            assert parse(bytes(message)) == message
            assert "\0" not in redacted(message)
            message.contact(), message.content(SDP)


@seeded
@given(st.integers(0, 2**32))
def test_an_offer_is_refused_or_gets_an_answer_that_we_would_take(seed):
    rng = random.Random(seed)
    for _ in range(10):
        try:
            ours, stream = negotiation().answer(damaged(SECURE.encode(), rng))
        except ParseError, NotAcceptable:
            continue
        assert negotiation().answer(ours)[1].law == stream.law


@seeded
@given(st.text())
def test_no_text_breaks_out_of_a_uri(text):
    uri = Address.parse(f"<{sip_uri(text, 'carrier.test')}>").uri
    assert (uri.user, uri.host, uri.parameters) == (text, "carrier.test", {})


def test_a_header_with_a_line_break_is_never_sent():
    with pytest.raises(ValueError, match="line break"):
        bytes(make_request("INFO", Uri.parse("sip:a@b"), {"subject": "hi\r\nRoute: <sip:c>"}))


@seeded
@given(st.integers(1, 900))
def test_a_stream_is_cut_into_its_messages_however_it_arrives(size):
    messages = [INVITE, Framer.PING, b"\r\n" + INVITE]
    stream, framer = b"".join(messages), Framer()
    assert [m for at in range(0, len(stream), size) for m in framer.feed(stream[at : at + size])] == messages


@pytest.mark.parametrize("data", [b"x" * (MAX_MESSAGE_BYTES + 1), b"BYE sip:a SIP/2.0\r\nl: 40000\r\n\r\n"])
def test_a_stream_is_refused_as_soon_as_a_message_is_known_to_be_too_long(data):
    with pytest.raises(ParseError, match="over"):
        Framer().feed(data)


async def test_damaged_messages_do_not_disturb_a_live_call(rig, monkeypatch):
    """The fixture also fails the test if any handler raised."""
    phone, leg = await rig.call()
    transports, send, sent = rig.agent.endpoint.transports, rig.agent.endpoint.transports.send, []
    # Damage makes up addresses and names: nothing is sent to them, and none is looked up.
    transports.send = lambda data, peer: sent.append(data)
    monkeypatch.setattr("cordboard.server.sip.conversation.locate", lambda *_: asyncio.sleep(0, []))
    rng, vandal = random.Random(1), rig.phone()
    headers = ("Session-Expires: 90;refresher=uas", "Record-Route: <sip:127.0.0.1;lr>", "Require: timer")
    for _ in range(100):
        vandal.new_call()
        for method in "INVITE", "CANCEL", "ACK":
            vandal.send(damaged(vandal.compose(method, *headers, body=SECURE), rng))
        for method in "UPDATE", "INFO", "NOTIFY", "OPTIONS":
            message = damaged(phone.compose(method, *headers, body=SECURE), rng)
            if f"CSeq: {phone.cseq} ".encode() in message:  # A far greater number is the peer's right.
                phone.send(message)
        await settle()
    await rig.clock.skip(33)
    assert len(sent) > 400 and not leg.gone.is_set()
    transports.send = lambda data, peer: (
        (peer.host, peer.port) == (phone.host, phone.port) and send(data, peer)
    )
    assert (await phone.ask("BYE")).status == 200
    await rig.stop()  # While names are still not looked up.


def test_an_answer_keeps_the_offers_order_numbers_and_packet_time():
    offer = sdp("rtpmap:96 PCMA/8000/1", "rtpmap:97 telephone-event/8000", "ptime:30", formats="18 96 0 97")
    offer = offer.replace("m=audio", "m=video 5000 RTP/AVP 31\r\nm=audio")
    ours, stream = negotiation().answer(offer.replace("\r\n", "\n").encode())
    assert [line for line in ours.splitlines() if line.startswith(b"m=")] == [
        b"m=video 0 RTP/AVP 31",
        b"m=audio 30000 RTP/AVP 96 97",
    ]
    assert (stream.law, stream.payload_type, stream.event_type, stream.packet_ms) == ("PCMA", 96, 97, 30)


def test_srtp_keys_are_exchanged_under_the_offers_tag():
    ours, stream = negotiation().answer(SECURE.encode())
    assert b"a=crypto:3 AES_CM_128_HMAC_SHA1_32 inline:" + base64.b64encode(stream.srtp.ours) in ours
    assert stream.srtp.theirs == base64.b64decode(KEY) and stream.rtcp == ("127.0.0.1", 40009)


@pytest.mark.parametrize(
    ("policy", "offer"),
    [
        ("required", sdp()),
        ("off", SECURE),
        ("optional", SECURE.replace("|2^31", " UNENCRYPTED_SRTP")),
        ("optional", SECURE.replace("RTP/SAVP", "UDP/TLS/RTP/SAVPF")),
        ("optional", sdp(host="224.0.0.1")),
    ],
)
def test_offers_that_a_trunk_cannot_take(policy, offer):
    with pytest.raises(NotAcceptable):
        negotiation(policy).answer(offer.encode())


def test_a_secure_offer_takes_no_plain_answer():
    ours = negotiation("required")
    assert b"RTP/SAVP" in ours.offer()
    with pytest.raises(NotAcceptable):
        ours.take_answer(sdp().encode())


def test_the_digest_example_of_rfc_2617():
    challenge = {"realm": "testrealm@host.com", "nonce": "dcd98b7102dd2f0e8b11d0f600bfb0c093", "qop": "auth"}
    request = make_request("GET", Uri("/dir/index.html", "", "", "", None, {}), {})
    header = answer(challenge, request, "Mufasa", "Circle Of Life", "0a4f113b")
    assert 'response="6629fae49393a05397450978507c4ef1"' in header
