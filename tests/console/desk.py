"""The console alone, with its real writer and HTTP server. Tests play the part of the control process."""

import asyncio
import contextlib
import secrets
import threading

import httpx2
import numpy as np
import psutil

from cordboard.dialogs.leg import Outcome
from cordboard.dialogs.trace import Prompting, Turn
from cordboard.engine.audio import FRAME_SAMPLES, to_pcm16
from cordboard.engine.messages import Heard
from cordboard.engine.result import Candidate, Result, Status
from cordboard.server.media.messages import Tapped
from cordboard.server.media.pool import MediaPool
from cordboard.server.media.settings import MediaSettings
from cordboard.server.records.facts import Ended, Party, Started
from cordboard.server.records.settings import RecordsSettings
from cordboard.server.web.console import Console
from cordboard.server.web.settings import HttpSettings
from serving import wait_for


class Switchboard:
    def __init__(self):
        self.ready = True
        self.live, self.hung_up = set(), []

    def is_ready(self):
        return self.ready

    def services(self):
        return {"account": "say a number"}

    async def originate(self, destination, dialog):
        return {"100": "new-call", "busy": Outcome.BUSY}.get(destination, Outcome.NOT_ALLOWED)

    async def hang_up(self, leg_id):
        self.hung_up += [leg_id] * (leg_id in self.live)
        return leg_id in self.live


class Desk:
    def __init__(self, url, http=None, **records):
        self.board = Switchboard()
        settings = HttpSettings(**{"port": 0, **(http or {})}), RecordsSettings(url=str(url), **records)
        self.console = Console(*settings, self.board, MediaPool(MediaSettings()))
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        with contextlib.ExitStack() as undo:
            undo.push(self)
            asyncio.run_coroutine_threadsafe(self.console.start(), self._loop).result()
            undo.pop_all()
        self.http = httpx2.Client(base_url=self.console.url, timeout=60, trust_env=False)
        return self

    def __exit__(self, *_):
        if hasattr(self, "http"):
            self.http.close()
        asyncio.run_coroutine_threadsafe(self.console.stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def on_loop(self, function, *arguments):
        async def call():
            function(*arguments)

        asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    def tell(self, method, *arguments):
        self.on_loop(getattr(self.console, method), *arguments)

    def get(self, path, **parameters):
        return self.http.get(f"/api/{path}", params=parameters).raise_for_status().json()

    def start(self, dialog="account", caller="5550100", **more):
        call_id = secrets.token_hex(8)
        self.board.live.add(call_id)
        self.tell("started", Started(call_id, "sip", dialog, caller, "8005550199", **more))
        return call_id

    def ask(self, call_id, prompt, answer=None):
        self.tell("observe", call_id, Prompting(prompt, listening=True))
        if answer:
            self.tell("observe", call_id, Turn(prompt, *answer))

    def record(self, call_id, heard, played, first_frame=0):
        lost = np.zeros(heard.size // FRAME_SAMPLES, bool)
        self.tell("tapped", call_id, Tapped(first_frame, to_pcm16(heard), to_pcm16(played), lost, ()))

    def hang_up(self, call_id, by=Party.CALLER, **more):
        self.board.live.discard(call_id)
        self.tell("ended", call_id, Ended(by, "BYE", **more))

    def end(self, call_id, by=Party.CALLER, **more):
        """Hang up, and return the record once it is complete."""
        self.hang_up(call_id, by, **more)
        return self.stored(call_id, lambda call: call["ended_at"])

    def stored(self, call_id, condition=bool):
        def found():
            response = self.http.get(f"/api/calls/{call_id}")
            return response.is_success and condition(response.json()) and response.json()

        return wait_for(found)


def writer_process():
    """The newest one."""
    writers = [
        child for child in psutil.Process().children() if child.cmdline()[-1].endswith("records.writer")
    ]
    return max(writers, key=psutil.Process.create_time)


def answer(status="match", value="15213", *, barged_in=False, secret=False, grammar="Digits(5)", at_ms=0):
    """Return what follows the prompt in a `Turn`."""
    spoke = status != "noinput"
    nbest = (Candidate(value, "one five", 0.95), Candidate("15218", "one eight", 0.03)) if spoke else ()
    matched = (value, "one five", 0.95) if status == "match" else (None, "", 0.1)
    result = Result(Status(status), *matched, nbest, accepted=status == "match")
    speech = {"speech_start_ms": at_ms + 1000, "speech_end_ms": at_ms + 1600} if spoke else {}
    heard = Heard(
        spoke=spoke, barged_in=barged_in, played_ms=500, started_ms=at_ms, ended_ms=at_ms + 1900, **speech
    )
    return grammar, result, heard, secret
