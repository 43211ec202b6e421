"""Real SIP programs, each confined to loopback."""

import contextlib
import csv
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np

from cordboard.engine.audio import from_pcm16, silence, write_audio
from needs import program
from serving import wait_for

SCENARIOS = Path(__file__).with_name("scenarios")


def free_port():
    """Return a port that is free for UDP and TCP, as is the next, which baresip takes for TLS."""
    while True:
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            first, *others = [stack.enter_context(socket.socket(type=kind)) for kind in _KINDS]
            first.bind(("127.0.0.1", 0))
            port = first.getsockname()[1]
            for other, number in zip(others, (port, port + 1), strict=True):
                other.bind(("127.0.0.1", number))
            return port


_KINDS = (socket.SOCK_STREAM, socket.SOCK_DGRAM, socket.SOCK_STREAM)


@contextlib.contextmanager
def running(folder, name, *arguments):
    """Its output goes to NAME.log. It gets a process group, since Kamailio forks."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{name}.log").open("w") as log:
        command = [program(name), *map(str, arguments)]
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _connect(port):
    with contextlib.suppress(ConnectionRefusedError):
        return socket.create_connection(("127.0.0.1", port))


class Baresip:
    def __init__(self, folder, control_port):
        self._folder, self._buffer, self._dump = folder, b"", "dump-*-dec.wav"
        self._control = wait_for(lambda: _connect(control_port), self.log)
        self._control.setblocking(False)

    def log(self):
        return (self._folder / "baresip.log").read_text(errors="replace")

    def command(self, name, parameters=""):
        data = json.dumps({"command": name, "params": parameters}).encode()
        self._control.sendall(b"%d:%s," % (len(data), data))

    def event(self, kind):
        """Wait for the next event of this kind."""

        def found():
            with contextlib.suppress(BlockingIOError):
                self._buffer += self._control.recv(65536)
            while (parts := self._buffer.partition(b":"))[1] and len(parts[2]) > (size := int(parts[0])):
                message, self._buffer = json.loads(parts[2][:size]), parts[2][size + 1 :]
                if message.get("type") == kind:
                    return message

        return wait_for(found, lambda: f"{kind} in:\n{self.log()}", 120)

    def say(self, audio):
        """Baresip hangs up at the end of its file, so a long silence follows."""
        path = self._folder / f"said-{len(list(self._folder.glob('said-*')))}.wav"
        write_audio(path, np.concatenate([silence(500), audio, silence(200_000)]))
        self.command("ausrc", f"aufile,{path}")

    def echo(self):
        """Send back what is played. After a hold baresip saves only what it sends, so `heard` reads that."""
        self.command("ausrc", "aubridge,nowhere")
        self._dump = "dump-*-enc.wav"

    def heard(self):
        """What it has received so far. The file's header is not written until the call ends."""
        data = b"".join(path.read_bytes()[44:] for path in sorted(self._folder.glob(self._dump)))
        return from_pcm16(np.frombuffer(data[: len(data) // 2 * 2], np.int16))


@contextlib.contextmanager
def baresip(folder, account="<sip:alice@127.0.0.1>;regint=0", port=None, certificate=None):
    folder.mkdir(parents=True, exist_ok=True)
    write_audio(folder / "silence.wav", silence(200_000))
    control_port = free_port()
    (folder / "accounts").write_text(account + "\n")
    (folder / "config").write_text(f"""
        sip_listen 127.0.0.1:{port or free_port()}
        {f"sip_certificate {certificate}" if certificate else ""}
        net_interface 127.0.0.1
        dns_server 127.0.0.1:{control_port}
        rtp_ports 20000-29999
        audio_source aufile,{folder}/silence.wav
        audio_player aubridge,nowhere
        audio_alert aubridge,alert
        snd_path {folder}
        ctrl_tcp_listen 127.0.0.1:{control_port}
        module_path /usr/lib/baresip/modules
        module g711.so
        module aufile.so
        module aubridge.so
        module sndfile.so
        module srtp.so
        module_tmp account.so
        module_app menu.so
        module_app ctrl_tcp.so
    """)
    with running(folder, "baresip", "-4", "-f", folder):
        phone = Baresip(folder, control_port)
        with phone._control:
            yield phone


@contextlib.contextmanager
def sipp(folder, scenario, *arguments, port=None):
    """Yield a function that waits for its end, and returns how many calls succeeded and failed."""
    source = ["-sn", scenario] if scenario in ("uac", "uas") else ["-sf", SCENARIOS / f"{scenario}.xml"]
    loopback = ["-i", "127.0.0.1", "-mi", "127.0.0.1", "-ci", "127.0.0.1", "-bind_local"]
    reports = ["-nostdin", "-trace_stat", "-stf", "stats.csv", "-trace_err", "-error_file", "errors.log"]
    with running(
        folder, "sipp", *source, *loopback, "-p", port or free_port(), *reports, *arguments
    ) as process:

        def counts(timeout_s=180):
            assert process.wait(timeout_s) in (0, 1), (folder / "sipp.log").read_text()
            last = list(csv.DictReader((folder / "stats.csv").read_text().splitlines(), delimiter=";"))[-1]
            return int(last["SuccessfulCall(C)"]), int(last["FailedCall(C)"])

        yield counts


@contextlib.contextmanager
def kamailio(folder, port, script):
    """Yield a function that returns its log."""
    folder.mkdir(parents=True, exist_ok=True)
    core = f"listen=udp:127.0.0.1:{port}\nlisten=tcp:127.0.0.1:{port}\nchildren=1\ntcp_children=1\n"
    no_dns = "dns=no\nrev_dns=no\nauto_aliases=no\nuse_dns_cache=no\n"
    (folder / "kamailio.cfg").write_text(f"#!KAMAILIO\n{core}{no_dns}{script}")

    def log():
        return (folder / "kamailio.log").read_text()

    with running(
        folder, "kamailio", "-DD", "-E", "-f", "kamailio.cfg", "-Y", folder, "-w", folder
    ) as process:
        wait_for(lambda: process.poll() is not None or _connect(port), log)
        assert process.poll() is None, log()
        yield log
