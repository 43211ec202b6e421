"""The real server against baresip, SIPp and Kamailio."""

import contextlib
import types

import numpy as np
import pytest

from serving import serving, wait_for
from sip.certificates import write_certificate
from sip.peers import baresip, free_port, kamailio, sipp

APP = """
import numpy as np
from cordboard.dialogs import Call, Digits, dialog
from cordboard.engine.messages import Timers

def tone(seconds):
    return (0.3 * np.sin(2 * np.pi * 600 / 8000 * np.arange(8000 * seconds))).astype(np.float32)

async def key(call):
    patient = Timers(no_input_ms=200_000)
    return (await call.listen(tone(200), Digits(1), keypad_only=True, timers=patient)).value

@dialog("key")
async def take_key(call: Call) -> None:
    call.note("pressed", key=await key(call), by=call.caller)

@dialog("refer")
async def refer(call: Call) -> None:
    await call.transfer("desk")

@dialog("connect")
async def connect(call: Call) -> None:
    other = await call.dial("desk", ring_s=200)
    if isinstance(other, Call) and await key(other) == "1":
        await call.bridge(other)

@dialog("out")
async def out(call: Call) -> None:
    await call.dial("4125550123", ring_s=200)
"""
PROXY = """
loadmodule "tm.so"
loadmodule "tmx.so"
loadmodule "sl.so"
loadmodule "rr.so"
loadmodule "pv.so"
loadmodule "siputils.so"
loadmodule "xlog.so"
loadmodule "usrloc.so"
loadmodule "registrar.so"
loadmodule "auth.so"
modparam("auth", "algorithm", "{algorithm}")
modparam("registrar", "min_expires", 1)
request_route {{
    xlog("L_ERR", "saw $rm from $fU\\n");
    if (has_totag()) {{
        if (loose_route()) t_relay(); else if ($rm == "ACK") t_check_trans();
        exit;
    }}
    if ($rm == "REGISTER") {{
        if (!pv_www_authenticate("carrier", "open sesame", "0")) www_challenge("carrier", "1");
        else save("location");
        exit;
    }}
    if (t_precheck_trans()) exit;
    t_check_trans();
    if ($rU == "4125550123") {{
        if (!pv_proxy_authenticate("carrier", "open sesame", "0")) {{
            proxy_challenge("carrier", "1");
            exit;
        }}
        $ru = "sip:4125550123@127.0.0.1:{callee_port}";
    }} else if (!lookup("location")) {{ sl_send_reply("404", "Not Registered"); exit; }}
    record_route();
    t_relay();
}}
"""
TRUNKS = {"md5": ("MD5", "udp"), "sha256": ("SHA-256", "tcp")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    ports = {name: free_port() for name in ("desk", "callee", "tls", *TRUNKS)}
    write_certificate(folder / "server.pem")
    settings = f"""
        sip = {{ certificate = "server.pem", tls_port = {ports["tls"]} }}
        destinations.desk = "sip:desk@127.0.0.1:{ports["desk"]}"
    """
    with contextlib.ExitStack() as stack:
        proxies = {}
        for name, (algorithm, transport) in TRUNKS.items():
            script = PROXY.format(algorithm=algorithm, callee_port=ports["callee"])
            proxies[name] = stack.enter_context(kamailio(folder / name, ports[name], script))
            settings += f"""
                [trunks.{name}]
                host = "127.0.0.1"
                port = {ports[name]}
                transport = "{transport}"
                register = true
                register_s = 10
                username = "{name}"
                password_env = "TRUNK_PASSWORD"
                dialog = "key"
                dial = "412555????"
            """
        server = stack.enter_context(serving(folder, APP, settings, env={"TRUNK_PASSWORD": "open sesame"}))
        yield types.SimpleNamespace(server=server, ports=ports, proxies=proxies)
        assert "ERROR" not in server.log()


def call(phone, site, dialog, transport="udp"):
    port = site.ports["tls"] if transport == "tls" else site.server.sip_port
    phone.command("dial", f"sip:{dialog}@127.0.0.1:{port};transport={transport}")
    phone.event("CALL_ESTABLISHED")


def desk(site, folder, answer="auto"):
    return baresip(folder / "desk", f"<sip:desk@127.0.0.1>;regint=0;answermode={answer}", site.ports["desk"])


def wait_for_tone(phone, hz=600):
    """Wait until a quarter of a second that is yet to be heard is that tone and little else."""
    start = phone.heard().size

    def sounding():
        power = np.abs(np.fft.rfft(phone.heard()[start:][-2000:], 2000)) ** 2
        return power[hz // 4 - 2 : hz // 4 + 3].sum() > max(0.9 * power.sum(), 1e4)

    wait_for(sounding, lambda: f"{hz} Hz in:\n{phone.log()}")


@pytest.mark.parametrize(
    ("transport", "options"),
    [("udp", ";audio_codecs=PCMA"), ("tcp", ";ptime=30"), ("tls", ";mediaenc=srtp-mand")],
)
def test_baresip_hears_holds_resumes_and_presses_a_key(site, tmp_path, transport, options):
    with baresip(tmp_path, f"<sip:{transport}@127.0.0.1;transport={transport}>;regint=0{options}") as phone:
        call(phone, site, "key", transport)
        wait_for_tone(phone)
        for command in "hold", "resume":
            phone.command(command)
            phone.event("CALL_REMOTE_SDP")
        phone.echo()
        wait_for_tone(phone)
        phone.command("sndcode", "5")
        phone.event("CALL_CLOSED")
        site.server.wait_for_log(f'pressed {{"key": "5", "by": "{transport}"}}')
        assert ("SRTP is Enabled" in phone.log()) == (transport == "tls")


@pytest.mark.parametrize(("command", "outcome"), [("accept", "answered"), ("hangup", "busy")])
def test_baresip_is_transferred(site, tmp_path, command, outcome):
    with baresip(tmp_path) as phone, desk(site, tmp_path, "manual") as other:
        call(phone, site, "refer")
        other.event("CALL_INCOMING")
        other.command(command)
        site.server.wait_for_log(f'transfer {{"destination": "desk", "outcome": "{outcome}"}}')


def test_a_called_party_is_asked_and_then_bridged(site, tmp_path):
    with baresip(tmp_path) as phone, desk(site, tmp_path) as other:
        call(phone, site, "connect")
        other.event("CALL_ESTABLISHED")
        wait_for_tone(other)
        other.command("sndcode", "1")
        for speaker, listener, hz in (phone, other, 400), (other, phone, 1000):
            speaker.say(0.3 * np.sin(2 * np.pi * hz / 8000 * np.arange(480_000)))
            wait_for_tone(listener, hz)
        phone.command("hangup")
        other.event("CALL_CLOSED")


@pytest.mark.parametrize("trunk", TRUNKS)
def test_kamailio_registers_us_and_record_routes_an_eventful_call(site, tmp_path, trunk):
    site.server.wait_for_log(f"trunk {trunk} is registered")
    proxy_log = site.proxies[trunk]
    wait_for(lambda: proxy_log().count("saw REGISTER") >= 4, "a refresh")
    with sipp(tmp_path, "eventful_call", f"127.0.0.1:{site.ports[trunk]}", "-s", trunk, "-m", 1) as counts:
        assert counts() == (1, 0)
    assert f"saw BYE from {trunk}" in proxy_log()
    site.server.wait_for_log('pressed {"key": "7", "by": "sipp"}')


def test_kamailio_challenges_our_call_to_a_party_who_wants_prack(site, tmp_path):
    with (
        sipp(tmp_path / "callee", "reliable_ringing", "-m", 1, port=site.ports["callee"]) as counts,
        baresip(tmp_path) as phone,
    ):
        call(phone, site, "out")
        assert counts() == (1, 0)
    site.server.wait_for_log('dial {"destination": "4125550123", "outcome": "answered"}')
    assert site.proxies["md5"]().count("saw INVITE from md5") >= 2
