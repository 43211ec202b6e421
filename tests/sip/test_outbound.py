"""Transfers, calls that we place, and registration."""

import asyncio
import hashlib

import pytest

from cordboard.dialogs.leg import HungUp, Outcome
from cordboard.server.sip.fields import parameters
from cordboard.server.sip.transport import Peer
from sip.rig import result, sdp, settle, until

CHALLENGE = 'Digest realm="carrier", nonce="n1", qop="auth", algorithm='


async def with_carrier(rig, more=""):
    carrier = rig.phone("127.0.0.2")
    await rig.start(f"""
        destinations.desk = "900"
        [trunks.carrier]
        host = "127.0.0.2"
        port = {carrier.port}
        dial = ["412555????"]
        {more}
    """)
    return carrier


@pytest.fixture
async def carrier(idle_rig):
    return await with_carrier(idle_rig)


async def dialling(carrier):
    phone, leg = await carrier.rig.call()
    task = asyncio.create_task(leg.dial("(412) 555-0123", 20))
    return phone, task, await carrier.expect("INVITE")


async def referring(carrier):
    phone, leg = await carrier.rig.call()
    task = asyncio.create_task(leg.transfer("desk"))
    refer = await phone.expect("REFER")
    assert refer.get("refer-to") == f"<sip:900@{carrier.address}>"
    return phone, leg, task, refer


def notify(phone, status, event="refer"):
    state = "Subscription-State: " + ("active" if status < 200 else "terminated")
    return phone.ask("NOTIFY", f"Event: {event}", state, body=f"SIP/2.0 {status} X", kind="message/sipfrag")


@pytest.mark.parametrize(
    ("status", "outcome"),
    [(200, "answered"), (486, "busy"), (480, "no-answer"), (603, "refused"), (404, "failed")],
)
async def test_transfer_outcomes(carrier, status, outcome):
    phone, leg, task, refer = await referring(carrier)
    assert (await notify(phone, 100)).status == 200  # It overtakes the 202.
    phone.reply(refer, 202)
    assert (await notify(phone, 200, "refer;id=99")).status == 481
    await notify(phone, status)
    assert await result(task) == outcome
    assert [message.method for message in await phone.waiting()] == ["BYE"] * (status == 200)
    assert leg.gone.is_set() == (status == 200)


async def test_bye_before_any_notify_is_a_hand_off(carrier):
    phone, _, task, refer = await referring(carrier)
    phone.reply(refer, 202)
    await phone.ask("BYE")
    assert await result(task) is Outcome.HANDED_OFF
    await carrier.rig.assert_clean()


async def test_bye_before_the_refer_is_taken_is_a_hang_up(carrier):
    phone, _, task, _ = await referring(carrier)
    await phone.ask("BYE")
    with pytest.raises(HungUp):
        await result(task)


@pytest.mark.parametrize(("status", "outcome"), [(202, "no-answer"), (403, "refused"), (501, "failed")])
async def test_a_refer_that_leads_nowhere_returns_to_the_dialog(carrier, status, outcome):
    phone, leg, task, refer = await referring(carrier)
    phone.reply(refer, status)
    await carrier.rig.clock.skip(121)
    assert await result(task) == outcome and not leg.gone.is_set()


@pytest.mark.parametrize(
    "destination",
    ["9005550123", "41255501234", "sip:4125550123@127.0.0.9", "412555@a.b", "412555\r\nX:", "412555>;ab", ""],
)
async def test_only_listed_destinations_are_reached(carrier, destination):
    phone, leg = await carrier.rig.call()
    assert await leg.transfer(destination) is await leg.dial(destination, 5) is Outcome.NOT_ALLOWED
    assert not await phone.waiting() and not await carrier.waiting()


async def test_a_trunk_can_prefix_numbers_and_fix_the_caller_id(idle_rig):
    carrier = await with_carrier(idle_rig, 'dial_prefix = "+1"\ncaller_id = "+14125550111"')
    *_, invite = await dialling(carrier)
    assert (invite.uri.user, invite.sender.uri.user) == ("+14125550123", "+14125550111")


async def test_a_second_leg_is_answered_and_ends_with_the_first(carrier):
    phone, task, invite = await dialling(carrier)
    assert (invite.uri.user, invite.sender.uri.user) == ("4125550123", "4125550100")
    routes = ["<sip:127.0.0.9;lr>", f"<sip:{carrier.address};lr>"]
    acks = []
    for _ in range(2):
        carrier.reply(invite, 200, f"Record-Route: {','.join(routes)}", body=sdp(formats="8"))
        acks.append(await carrier.expect("ACK"))
    assert acks[0] == acks[1] and acks[0].items("route") == routes[::-1]
    assert (await result(task)).dialled == "4125550123" and carrier.rig.pool.stream.law == "PCMA"
    await phone.ask("BYE")
    carrier.reply(await carrier.expect("BYE"), 200)
    await carrier.rig.assert_clean()


@pytest.mark.parametrize(("status", "outcome"), [(486, "busy"), (603, "refused"), (503, "failed")])
async def test_a_refusal_is_acknowledged_and_typed(carrier, status, outcome):
    phone, task, invite = await dialling(carrier)
    for _ in range(2):
        carrier.reply(invite, status)
        assert (await carrier.expect("ACK")).via.branch == invite.via.branch
    assert await result(task) == outcome
    await phone.ask("BYE")
    await carrier.rig.assert_clean()


@pytest.mark.parametrize("last_word", [487, 200, None])
async def test_no_answer_cancels_even_if_the_answer_crosses_the_cancel(carrier, last_word):
    phone, task, invite = await dialling(carrier)
    carrier.reply(invite, 180)
    await carrier.rig.clock.skip(20)
    assert await result(task) is Outcome.NO_ANSWER
    carrier.reply(await carrier.expect("CANCEL"), 200)
    if last_word:
        carrier.reply(invite, last_word, body=sdp())
    sent = [message.method for message in await carrier.waiting()]
    assert sent == {487: ["ACK"], 200: ["ACK", "BYE"], None: []}[last_word]
    await phone.ask("BYE")
    await carrier.rig.assert_clean()


async def test_a_caller_who_leaves_stops_the_ringing_but_not_before_it_has_begun(carrier):
    phone, task, invite = await dialling(carrier)
    await phone.ask("BYE")
    with pytest.raises(HungUp):
        await result(task)
    assert not await carrier.waiting()
    carrier.reply(invite, 100)
    await carrier.expect("CANCEL")
    await carrier.rig.assert_clean()


async def test_a_dialog_that_stops_waiting_stops_the_ringing(carrier):
    _, task, invite = await dialling(carrier)
    carrier.reply(invite, 180)
    task.cancel()
    await carrier.expect("CANCEL")


async def test_silence_is_a_failure(carrier):
    phone, task, _ = await dialling(carrier)
    await carrier.rig.clock.skip(20)
    assert await result(task) is Outcome.FAILED and len(await carrier.waiting()) == 5
    await phone.ask("BYE")
    await carrier.rig.assert_clean()


async def test_reliable_progress_gets_one_prack_and_may_hold_the_answer(carrier):
    _, task, invite = await dialling(carrier)
    for _ in range(2):
        carrier.reply(invite, 183, "Require: 100rel", "RSeq: 7", body=sdp(port=40004))
    (prack,) = await carrier.waiting()
    assert (prack.method, prack.get("rack"), prack.recipient.tag) == ("PRACK", "7 1 INVITE", "alice")
    carrier.reply(prack, 200)
    assert (await carrier.ask("UPDATE", body=sdp(port=40006))).status == 200
    carrier.reply(invite, 200)
    assert (await carrier.expect("ACK")).cseq == (1, "ACK")
    (await result(task)).drop("done")
    assert carrier.rig.pool.stream.remote[1] == 40006
    assert (await carrier.expect("BYE")).cseq == (3, "BYE")


async def test_of_two_forks_that_answer_the_second_is_hung_up(carrier):
    _, task, invite = await dialling(carrier)
    carrier.reply(invite, 200, body=sdp(), tag="one")
    carrier.reply(invite, 200, body=sdp(port=40008), tag="two")
    sent = [(message.method, message.recipient.tag) for message in await carrier.waiting()]
    assert sent == [("ACK", "one"), ("ACK", "two"), ("BYE", "two")]
    assert not (await result(task)).gone.is_set() and carrier.rig.pool.stream.remote[1] == 40000


async def test_an_unusable_answer_is_acknowledged_and_hung_up(carrier):
    _, task, invite = await dialling(carrier)
    carrier.reply(invite, 200, body=sdp(formats="18"))
    assert [message.method for message in await carrier.waiting()] == ["ACK", "BYE"]
    assert await result(task) is Outcome.FAILED


async def test_calls_fail_over_past_a_silent_and_a_full_server(idle_rig, monkeypatch):
    silent, full, good = servers = [idle_rig.phone() for _ in range(3)]

    async def locate(*_):
        return [Peer("udp", server.host, server.port) for server in servers]

    monkeypatch.setattr("cordboard.server.sip.trunk.locate", locate)
    rig = await idle_rig.start('trunks.carrier = { host = "carrier.test", dial = "*" }')
    task = asyncio.create_task(rig.agent.originate("611"))
    late = await silent.expect("INVITE")
    await rig.clock.skip(4)
    full.reply(await full.expect("INVITE"), 503)
    good.reply(await good.expect("INVITE"), 200, body=sdp())
    assert (await result(task)).talk.flow.port == good.port
    await silent.waiting()
    silent.reply(late, 180)
    await silent.expect("CANCEL")


def assert_proves(request, header, algorithm, password="open sesame"):
    def digest(*parts):
        return hashlib.new(algorithm, ":".join(parts).encode()).hexdigest()

    got = parameters(request.get(header).removeprefix("Digest"), ",")
    secret, subject = digest("trunk7", "carrier", password), digest(request.method, request.uri.text)
    assert got["response"] == digest(secret, "n1", "00000001", got["cnonce"], "auth", subject)


async def test_a_challenged_invite_is_sent_again_with_proof(idle_rig):
    carrier = await with_carrier(idle_rig, 'username = "trunk7"\npassword = "open sesame"')
    _, task, invite = await dialling(carrier)
    carrier.reply(invite, 407, f"Proxy-Authenticate: {CHALLENGE}MD5")
    await carrier.expect("ACK")
    assert_proves(invite := await carrier.expect("INVITE"), "proxy-authorization", "md5")
    carrier.reply(invite, 200, body=sdp())
    assert (await carrier.expect("ACK")).cseq == (2, "ACK")
    assert not (await result(task)).gone.is_set()


@pytest.fixture
async def registrar(idle_rig, monkeypatch):
    monkeypatch.setenv("TRUNK_PASSWORD", "open sesame")
    account = 'register = true\nusername = "trunk7"\npassword_env = "TRUNK_PASSWORD"'
    return await with_carrier(idle_rig, account + '\n[routes]\n4125550111 = "account"')


async def test_registration_proves_refreshes_routes_by_to_and_is_withdrawn(registrar, caplog):
    caplog.set_level("INFO")
    rig = registrar.rig
    registrar.reply(await registrar.expect("REGISTER"), 423, "Min-Expires: 900")
    challenges = [f"WWW-Authenticate: {CHALLENGE}{name}" for name in ("MD5", "SHA-256", "ROT13")]
    registrar.reply(await registrar.expect("REGISTER"), 401, *challenges)
    assert_proves(request := await registrar.expect("REGISTER"), "authorization", "sha256")
    assert request.get("expires") == "900"
    registrar.reply(
        request, 200, f"Contact: <sip:x@127.0.0.9>;expires=5, {request.get('contact')};expires=40"
    )
    await until(lambda: "carrier is registered" in caplog.text)
    await rig.clock.skip(19.75)
    assert not await registrar.waiting()
    await rig.clock.skip(0.25)
    refresh = await registrar.expect("REGISTER")
    assert (refresh.call_id, refresh.cseq[0]) == (request.call_id, 4)
    registrar.reply(refresh, 200)

    registrar.uri, registrar.remote = request.contact().text, "<sip:4125550111@carrier.test>"
    _, leg = await rig.call(phone=registrar)
    assert (leg.dialled, leg.talk.trunk.name, rig.calls[0][1]) == ("4125550111", "carrier", "account")
    await registrar.ask("BYE")
    await rig.agent.drain()
    assert (await registrar.expect("REGISTER")).get("expires") == "0"


async def test_a_wrong_password_is_tried_once_and_then_ever_more_slowly(registrar, caplog):
    clock, waits = registrar.rig.clock, []
    for _ in range(5):
        failed_at = clock.now
        while not (request := registrar.poll()):
            await clock.skip(0.25)
        waits.append(clock.now - failed_at)
        registrar.reply(request, 401, f"WWW-Authenticate: {CHALLENGE}MD5")
        registrar.reply(await registrar.expect("REGISTER"), 401, f"WWW-Authenticate: {CHALLENGE}MD5")
        await settle()
    assert all(
        least <= wait <= 2 * least + 0.25 for wait, least in zip(waits[1:], (2, 4, 8, 16), strict=True)
    )
    assert "check the username and password" in caplog.text and "sesame" not in caplog.text
