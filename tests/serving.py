"""Starts the real `cordboard serve` on free loopback ports.

with serving(tmp_path, app="...source...", settings="...TOML...") as server:
    ...  # Dial server.sip_port, fetch server.url, read server.log().
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

COMMAND = Path(sys.executable).with_name("cordboard")
START_S = 600  # A first start compiles the kernels and renders the prompts, perhaps on a busy machine.


def wait_for(condition, what="the condition", timeout_s=60):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.02)
    return value


class Server:
    """Runs in `folder`, where its databases and its log go. `app` is a path or source; `settings` is TOML."""

    def __init__(self, folder, app=None, settings="", arguments=(), env=None, prefix=()):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [*prefix, COMMAND, "serve", "--sip-port", "0", "--http-port", "0", *arguments]
        if isinstance(app, str):
            (self.folder / "app.py").write_text(app)
            app = "app.py"
        if app:
            command.append(app)
        if settings:
            (self.folder / "cordboard.toml").write_text(settings)
            command += ["--settings", "cordboard.toml"]
        with (self.folder / "serve.log").open("w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.folder,
                env=os.environ | {name: str(value) for name, value in (env or {}).items()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.pid = self.process.pid

    def log(self):
        """All that it has printed and logged so far."""
        return (self.folder / "serve.log").read_text()

    def wait_for_log(self, pattern, timeout_s=60):
        def found():
            running = self.process.poll() is None
            match = re.search(pattern, self.log())
            assert match or running, f"the server ended without {pattern!r}:\n{self.log()}"
            return match

        return wait_for(found, lambda: f"{pattern!r} in:\n{self.log()}", timeout_s)

    def wait_until_ready(self):
        ready = self.wait_for_log(r"(?s)Dial:\s+sip:\S+:(\d+).*?console at (http://\S+:(\d+))\S*\n", START_S)
        self.sip_port, self.url, self.http_port = int(ready[1]), ready[2], int(ready[3])

    def processes(self):
        """The control process and all below it."""
        control = psutil.Process(self.pid)
        return [control, *control.children(recursive=True)]

    def workers(self):
        alive = (process for process in self.processes() if process.status() != psutil.STATUS_ZOMBIE)
        return [process for process in alive if "cordboard.server.media.worker" in process.cmdline()]

    def stop(self):
        """Stop it as Ctrl-C does, and return its exit status."""
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()


@contextlib.contextmanager
def serving(folder, app=None, settings="", arguments=(), env=None, prefix=()):
    """Later `arguments` win, so `["--sip-port", "5070"]` fixes the port."""
    server = Server(folder, app, settings, arguments, env, prefix)
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.stop()
