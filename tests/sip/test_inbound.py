"""Calls that we answer: the faults that other servers shipped, and the limits."""

import asyncio
import logging

import pytest

from cordboard.server.records.facts import Party
from sip.rig import KEY, result, sdp, sdp_version, settle, until


async def test_a_call_reaches_its_dialog_with_identity_and_headers(rig):
    phone, leg = await rig.call("X-Account: 7", "P-Asserted-Identity: <tel:+14125550199;cpc=payphone>")
    assert (rig.calls[0][1], leg.caller, leg.dialled) == ("menu", "+14125550199", "menu")
    assert leg.headers["x-account"] == "7"
    assert (rig.pool.stream.remote, rig.pool.stream.law) == (("127.0.0.1", 40000), "PCMU")
    assert (await phone.ask("BYE")).status == 200
    assert leg.ended_by is Party.CALLER
    assert " ".join(entry.text.split()[entry.sent] for entry in leg.trace) == "INVITE 100 200 ACK BYE 200"
    await rig.assert_clean()


async def test_repeated_requests_get_the_same_response_and_act_once(rig):
    phone = rig.phone()
    for method, body in ("INVITE", sdp()), ("INVITE", sdp("sendonly")), ("BYE", ""):
        first = await phone.ask(method, body=body)
        told = len(rig.pool.told)
        phone.send(phone.last)
        assert await phone.final() == first and first.status == 200
        phone.remote = first.get("to")
        phone.request("ACK")
        phone.request("ACK")
        await settle()
        assert len(rig.pool.told) == told
    assert len(rig.calls) == 1
    await rig.assert_clean()


async def test_the_same_call_by_a_second_path_is_a_loop(rig):
    phone = rig.phone()
    await phone.ask("INVITE", body=sdp())
    phone.send(phone.last.replace(b"z9hG4bK", b"z9hG4bKother"))
    await phone.expect(482)


async def test_our_bye_is_resent_until_answered(rig):
    phone, leg = await rig.call()
    leg.drop("done")
    await rig.clock.skip(4)
    byes = await phone.waiting()
    assert [bye.method for bye in byes] == ["BYE"] * 4 and byes[0] == byes[-1]
    phone.reply(byes[0], 200)
    await rig.assert_clean()
    assert not await phone.waiting()


async def test_cancel_before_the_answer(rig):
    phone = rig.phone()
    rig.pool.gate.clear()
    phone.request("INVITE", body=sdp())
    await phone.expect(100)
    assert (await phone.ask("CANCEL")).status == 200
    await phone.expect(487)
    phone.request("ACK")
    rig.pool.gate.set()
    await rig.assert_clean()
    assert not rig.calls and not await phone.waiting()


async def test_cancel_after_the_answer_changes_nothing(rig):
    phone, leg = await rig.call()
    assert (await phone.ask("CANCEL")).status == 200
    assert not leg.gone.is_set()


async def test_bye_may_overtake_the_ack(rig):
    phone = rig.phone()
    phone.remote = (await phone.ask("INVITE", body=sdp())).get("to")
    assert (await phone.ask("BYE")).status == 200
    await rig.assert_clean()
    assert [leg.end_reason for leg, _ in rig.calls] == ["BYE"]


@pytest.mark.parametrize(
    ("offer", "direction"),
    [(sdp("sendonly"), b"recvonly"), (sdp("inactive"), b"inactive"), (sdp(host="0.0.0.0"), b"recvonly")],
)
async def test_hold_is_mirrored_and_resumed(rig, offer, direction):
    phone, _ = await rig.call()
    unchanged = await phone.invite(body=sdp())
    held = await phone.invite(body=offer)
    assert b"a=" + direction in held.body and rig.pool.stream.held and not rig.pool.stream.sending
    resumed = await phone.invite(body=sdp())
    assert b"a=sendrecv" in resumed.body and rig.pool.stream.sending and not rig.pool.stream.held
    assert [sdp_version(response) for response in (unchanged, held, resumed)] == [1, 2, 3]


async def test_a_reinvite_without_an_offer_can_end_a_hold(rig):
    phone, _ = await rig.call()
    await phone.invite(body=sdp("sendonly"))
    assert b"a=sendrecv" in (await phone.invite(answer=sdp(port=40002))).body
    assert rig.pool.stream.remote[1] == 40002 and not rig.pool.stream.held


async def test_late_offer(rig):
    response = await rig.phone().invite(answer=sdp(formats="8"))
    assert b"RTP/AVP 0 8 101" in response.body
    assert rig.calls and (rig.pool.stream.law, rig.pool.stream.event_type) == ("PCMA", None)


async def test_late_offer_that_gets_no_answer_ends_with_bye(rig):
    phone = rig.phone()
    await phone.invite()
    await phone.expect("BYE")
    assert rig.calls[0][0].end_reason == "our offer got no answer"


async def test_sdp_is_found_beside_isup(rig):
    isup = b"Content-Type: application/isup;version=itu-t92+\r\n\r\n\x01\x00\xff\r\n\r\n\x80"
    audio = b"content-type: Application/SDP\r\n\r\n" + sdp(formats="8").encode()
    body = b"--edge\r\n" + isup + b"\r\n--edge\r\n" + audio + b"\r\n--edge--\r\n"
    response = await rig.phone().invite(body=body, kind='multipart/mixed; boundary="edge"')
    assert response.status == 200 and rig.pool.stream.law == "PCMA"


@pytest.mark.parametrize(
    ("method", "headers", "content", "status", "header"),
    [
        ("INVITE", ["Require: timer, teleport"], {}, 420, ("unsupported", "teleport")),
        ("INVITE", ["Supported: timer", "x: 30"], {}, 422, ("min-se", "90")),
        ("INVITE", ["Session-Expires: soon"], {}, 400, None),
        (
            "INVITE",
            [],
            {"body": sdp(formats="18")},
            488,
            ("warning", '399 cordboard "neither PCMU nor PCMA"'),
        ),
        ("INVITE", [], {"body": sdp(protocol="RTP/SAVP")}, 488, None),
        ("INVITE", [], {"body": "hello"}, 400, None),
        ("INVITE", [], {"body": "hello", "kind": "text/plain"}, 415, None),
        ("INVITE", ["X-Padding: " + "x" * 33000], {}, 513, None),
        ("BYE", [], {}, 481, None),
        ("CANCEL", [], {}, 481, None),
        ("REGISTER", [], {}, 405, None),
        ("OPTIONS", [], {}, 200, ("supported", "timer, 100rel")),
    ],
)
async def test_what_starts_no_call(rig, method, headers, content, status, header):
    response = await rig.phone().ask(method, *headers, **content)
    assert response.status == status and response.recipient.tag
    assert not header or response.get(header[0]) == header[1]
    await rig.assert_clean()
    assert not rig.calls


async def test_bad_requests_within_a_call_leave_it_alone(rig):
    phone, leg = await rig.call()
    stream = rig.pool.stream
    assert (await phone.invite(body=sdp(formats="18"))).status == 488
    assert (await phone.invite("Min-SE: x", body=sdp("inactive"))).status == 400
    assert (await phone.ask("REFER", "Refer-To: <sip:19005550100@phone.test>")).status == 603
    phone.cseq = 0
    assert (await phone.ask("BYE")).status == 500
    phone.cseq, phone.local = 10, phone.local + "x"
    assert (await phone.ask("BYE")).status == 481
    assert rig.pool.stream is stream and not leg.gone.is_set()


async def test_behind_nat_we_advertise_and_explain_a_missing_ack(idle_rig, caplog):
    rig = await idle_rig.start('sip.advertise = "127.0.0.77"')
    phone = rig.phone()
    answer = await phone.ask("INVITE", body=sdp())
    assert answer.contact().host == "127.0.0.77" and b"c=IN IP4 127.0.0.77" in answer.body
    await rig.clock.skip(32)
    *repeats, bye = await phone.waiting()
    assert repeats == [answer] * 10
    assert (bye.method, bye.via.host) == ("BYE", "127.0.0.77")
    assert "no ACK" in caplog.text and "sip.advertise" in caplog.text
    await rig.assert_clean()


async def test_a_peer_behind_nat_is_answered_where_it_spoke_from(rig):
    phone = rig.phone()
    phone.sent_by, phone.contact = "127.0.0.99:5", "<sip:alice@127.0.0.99:5>"
    _, leg = await rig.call(phone=phone)
    via = (await phone.ask("OPTIONS")).via
    assert (via.parameters["received"], via.parameters["rport"]) == ("127.0.0.1", str(phone.port))
    leg.drop("done")
    assert (await phone.expect("BYE")).uri.text == "sip:alice@127.0.0.99:5"


async def test_requests_target_the_contact_and_travel_the_route_set(rig):
    proxy, phone = rig.phone(), rig.phone()
    routes = [f"<sip:{proxy.address};lr>", "<sip:127.0.0.9;lr;x=1>"]
    answer = await phone.invite(*(f"Record-Route: {route}" for route in routes), body=sdp())
    assert answer.items("record-route") == routes
    phone.contact = "<sip:moved@127.0.0.8>"
    await phone.invite("Record-Route: <sip:127.0.0.7;lr>", body=sdp())
    rig.calls[0][0].drop("done")
    bye = await proxy.expect("BYE")
    assert (bye.uri.text, bye.items("route")) == ("sip:moved@127.0.0.8", routes)


async def test_a_strict_router_gets_the_target_as_the_last_route(rig):
    proxy = rig.phone()
    phone, leg = await rig.call(f"Record-Route: <sip:{proxy.address}>")
    leg.drop("done")
    bye = await proxy.expect("BYE")
    assert (bye.uri.port, bye.items("route")) == (proxy.port, [phone.contact])


async def test_a_session_lives_while_the_peer_refreshes_it(rig):
    timer = ("Supported: timer", "Session-Expires: 90")
    phone, leg = await rig.call(*timer)
    for _ in range(3):
        await rig.clock.skip(45)
        response = await phone.ask("UPDATE", *timer)
        assert (response.get("session-expires"), response.get("require")) == ("90;refresher=uac", "timer")
    await rig.clock.skip(59)
    assert not leg.gone.is_set()
    await rig.clock.skip(1)
    await phone.expect("BYE")
    await rig.assert_clean()


async def test_our_refresh_unanswered_ends_the_call(rig):
    phone, leg = await rig.call("Supported: timer", "Session-Expires: 90;refresher=uas", "Allow: BYE, UPDATE")
    await rig.clock.skip(45)
    phone.reply(await phone.expect("UPDATE"), 200)
    await rig.clock.skip(45 + 32)
    assert [message.method for message in await phone.waiting()] == ["UPDATE"] * 11 + ["BYE"]
    assert leg.end_reason == "the session refresh failed"
    await rig.assert_clean()


async def test_glare_with_our_refresh_by_reinvite(rig):
    phone, leg = await rig.call("Session-Expires: 90")
    await rig.clock.skip(45)
    ours = await phone.expect("INVITE")
    assert (await phone.invite(body=sdp("sendonly"))).status == 491
    phone.reply(ours, 491)
    await phone.expect("ACK")
    await rig.clock.skip(2.25)
    again = (await phone.waiting())[-1]
    assert again.cseq == (2, "INVITE") and sdp_version(again) == 1
    for _ in range(2):
        phone.reply(again, 200, body=sdp())
        assert (await phone.expect("ACK")).cseq == (2, "ACK")
    assert (await phone.invite(body=sdp("sendonly"))).status == 200 and not leg.gone.is_set()


async def test_a_refused_refresh_is_tried_again_in_time(rig):
    phone, leg = await rig.call("Session-Expires: 96", "Allow: UPDATE")
    await rig.clock.skip(48)
    phone.reply(await phone.expect("UPDATE"), 500)
    await rig.clock.skip(12)
    phone.reply(await phone.expect("UPDATE"), 422, "Min-SE: 600")
    update = await phone.expect("UPDATE")
    assert update.get("session-expires") == "600;refresher=uac"
    phone.reply(update, 405)
    phone.reply(await phone.expect("INVITE"), 100)
    await rig.clock.skip(64)
    assert leg.end_reason == "the session refresh failed"
    await rig.assert_clean()


async def test_a_flood_of_requests_spares_live_calls(rig, monkeypatch):
    monkeypatch.setattr("cordboard.server.sip.endpoint.MOST_TRANSACTIONS", 3)
    (phone, _), other = await rig.call(), rig.phone()
    assert [(await other.ask("OPTIONS")).status for _ in range(4)] == [200, 200, 503, 503]
    assert (await phone.ask("BYE")).status == 200


async def test_a_call_has_a_longest_length(idle_rig):
    rig = await idle_rig.start("sip.max_call_s = 20")
    phone, _ = await rig.call()
    await rig.clock.skip(19.9)
    assert not await phone.waiting()
    await rig.clock.skip(0.1)
    await phone.expect("BYE")


async def test_keys_by_info_and_other_secrets_are_in_no_trace_or_log(rig, caplog):
    caplog.set_level(logging.DEBUG)
    offer = sdp(f"crypto:1 AES_CM_128_HMAC_SHA1_80 inline:{KEY}", protocol="RTP/SAVP")
    secrets = ('Authorization: Digest response="c0ffee"', "X-Also: <sip:bob:hunter2@phone.test>")
    phone, leg = await rig.call(*secrets, body=offer)
    for body in "Signal=7\r\nDuration=160\r\n", "Duration=10\nsignal = #", "Signal=10", "Signal=16":
        assert (await phone.ask("INFO", body=body, kind="application/dtmf-relay")).status == 200
    await phone.ask("INFO", body="4", kind="application/dtmf")
    phone.send(phone.last)
    await phone.final()
    assert rig.pool.keys == "7#*4"
    kept = caplog.text + repr(leg.trace) + repr(leg.headers)
    assert kept.count("INFO sip:") == 11 and "inline:..." in kept
    assert not [secret for secret in ("ignal", KEY, "c0ffee", "hunter2") if secret in kept]


async def test_draining_refuses_new_calls_and_waits_for_live_ones(rig):
    phone, _ = await rig.call()
    draining = asyncio.create_task(rig.agent.drain())
    await rig.clock.skip(1)
    for method in "OPTIONS", "INVITE":
        response = await rig.phone().ask(method)
        assert (response.status, response.get("retry-after")) == (503, "5")
    assert (await phone.invite(body=sdp())).status == 200 and not draining.done()
    await phone.ask("BYE")
    await rig.clock.skip(1)
    await result(draining)


async def test_a_full_server_refuses_calls_but_answers_options(rig):
    rig.pool.full = True
    response = await rig.phone().invite(body=sdp())
    assert (response.status, response.get("retry-after")) == (503, "5")
    assert (await rig.phone().ask("OPTIONS")).status == 200
    await rig.assert_clean()


async def test_calls_a_second_are_limited(idle_rig):
    rig = await idle_rig.start("sip.max_calls_per_second = 3")
    for _ in range(2):
        assert [(await rig.phone().invite(body=sdp())).status for _ in range(4)] == [200, 200, 200, 503]
        await rig.clock.skip(1)


async def test_half_open_calls_are_limited(idle_rig):
    rig = await idle_rig.start("sip.max_half_open = 2")
    assert [(await rig.phone().ask("INVITE", body=sdp())).status for _ in range(3)] == [200, 200, 503]
    await rig.clock.skip(32)
    assert [leg.end_reason for leg, _ in rig.calls] == ["no ACK"] * 2
    await rig.call()


async def test_ipv6(idle_rig):
    rig = await idle_rig.start('sip.bind = ["127.0.0.1", "::1"]')
    phone = rig.phone("::1")
    answer = await phone.invite(body=sdp(host="::1"))
    assert answer.contact().host == "::1" and b"c=IN IP6 ::1" in answer.body
    await until(lambda: rig.calls)
    rig.calls[0][0].drop("done")
    await phone.expect("BYE")


ROUTES = """
trunks.carrier = { allow = "127.0.0.2", dialog = "menu" }
routes = { "+1800*" = "menu", "+18005550199" = "account" }
"""


@pytest.mark.parametrize(
    ("source", "dialled", "dialog"),
    [
        ("127.0.0.1", "+18005550199;npdi", "account"),
        ("127.0.0.1", "%2B18005550100", "menu"),
        ("127.0.0.1", "411", None),
        ("127.0.0.2", "411", "menu"),
        ("127.0.0.2", "account", "account"),
    ],
)
async def test_numbers_are_routed(idle_rig, source, dialled, dialog):
    rig = await idle_rig.start(ROUTES)
    phone = rig.phone(source)
    phone.new_call(dialled)
    assert (await phone.invite(body=sdp())).status == (200 if dialog else 404)
    assert [name for _, name in rig.calls] == [dialog] * bool(dialog)


async def test_a_stranger_is_refused_and_leaves_no_state(idle_rig, monkeypatch):
    monkeypatch.setattr("cordboard.server.sip.trunk.LOOPBACK", ["127.0.0.1"])  # So 127.0.0.3 is a stranger.
    rig = await idle_rig.start(ROUTES)
    stranger = rig.phone("127.0.0.3")
    assert (await stranger.ask("INVITE", body=sdp())).status == 403
    assert not rig.agent.endpoint.served
    reader, writer = await asyncio.open_connection("127.0.0.1", rig.agent.port, local_addr=("127.0.0.3", 0))
    await until(lambda: reader.at_eof() or reader.exception())
    writer.close()
    await rig.call(phone=rig.phone("127.0.0.2"))
