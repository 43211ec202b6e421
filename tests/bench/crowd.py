"""Callers by the hundred: each hears prompts, echoes them back, and answers in recorded human speech."""

import itertools
import json
import time
from collections import defaultdict, deque
from pathlib import Path

import numpy as np

from cordboard.engine.audio import frames, read_audio
from cordboard.engine.g711 import PCMU
from dialler import SILENCE, Dialler
from needs import SHARED

APP = Path(__file__).with_name("load_app.py")
TURNS = 4
ECHO_FRAMES = 5
ECHO_PATH = np.array([0.05, 0.15, -0.08, 0.03], np.float32)  # About 16 dB of loss.
NOISE = np.random.default_rng(0).normal(0, 10 ** (-60 / 20), (997, 160)).astype(np.float32)
PROMPT_END_FRAMES = 20


def load_cases(folder, count=32):
    """Return (frames, expected) pairs, three strings of digits to each yes or no, and tell the dialog."""

    def read(name):
        for line in (SHARED / "speech" / name / "cases.jsonl").read_text().splitlines()[::3]:
            if (case := json.loads(line))["expect"] is not None:
                audio = frames(read_audio(SHARED / "speech" / name / case["audio"]))
                power = np.square(audio).mean(axis=1)
                loud = np.flatnonzero(power > power.max() / 300)
                yield audio[max(loud[0] - 5, 0) : loud[-1] + 6], case["expect"]

    digits, words = read("digit-strings"), read("yes-no")
    cases = [next(words if index % TURNS == 2 else digits) for index in range(count)]
    (folder / "cases.json").write_text(json.dumps([expected for _, expected in cases]))
    return cases


class Caller:
    def __init__(self, crowd, number):
        self.call = crowd.dialler.dial("load", number)
        self.played, self.sent = [], []  # Kept only while the crowd records.
        self._crowd = crowd
        self._cases = (crowd.cases[(number * TURNS + turn) % len(crowd.cases)] for turn in range(TURNS))
        self.answers = []  # The frame at which each began, and what was expected.
        self._ear = deque([SILENCE] * ECHO_FRAMES)
        self.tail = np.zeros(len(ECHO_PATH), np.float32)  # The end of the last frame heard.
        self._speech = deque()
        self._quiet_frames = self._spoke_until_s = self._transit_s = self._last_stamp = None
        self._transits = []

    def listen(self):
        """Take what has arrived, and return the payload that now comes back as echo."""
        crowd = self._crowd
        for arrived_s, packet in self.call.received:
            self._time(arrived_s, packet.timestamp)
            self._ear.append(packet.payload)
            if packet.payload != SILENCE:
                self._quiet_frames = 0
                self._speech.clear()
                if self._spoke_until_s:
                    crowd.delays_s[self.answers[-1][1]].append(arrived_s - self._spoke_until_s)
                    self._spoke_until_s = None
            elif self._quiet_frames is not None:
                self._quiet_frames += 1
                if self._quiet_frames == PROMPT_END_FRAMES and (case := next(self._cases, None)):
                    self._speech += list(case[0])
                    self._spoke_until_s = time.time() + 0.02 * (len(case[0]) - 5)
                    self.answers.append((len(self.sent), case[1]))
        self.call.received.clear()
        if crowd.recording:
            self.played.append(self._ear[ECHO_FRAMES - 1] if len(self._ear) >= ECHO_FRAMES else SILENCE)
        return self._ear.popleft() if self._ear else SILENCE

    def speak(self):
        return self._speech.popleft() if self._speech else None

    def settle(self):
        """Report each packet's lateness, against the most punctual packet of the call."""
        if self._transits:
            self._crowd.lateness_s.append(np.array(self._transits) - self._transit_s)
        self._transits = []

    def _time(self, arrived_s, stamp):
        if self._last_stamp is not None:  # Packets that never came are late for ever.
            self._transits += [np.inf] * ((stamp - self._last_stamp) // 160 - 1)
        self._last_stamp = stamp
        self._transits.append(transit_s := arrived_s - stamp / 8000)
        self._transit_s = min(self._transit_s or transit_s, transit_s)


class Crowd:
    """Keeps `size` calls up, placing a new one for each that ends."""

    def __init__(self, sip_port, cases):
        self.dialler, self.cases = Dialler(sip_port), cases
        self.size, self.recording = 0, False
        self.callers, self.recorded = [], []
        self.answered = 0
        self._numbers = itertools.count()
        self._rng = np.random.default_rng(0)
        self.reset()

    def reset(self):
        for caller in self.callers:
            caller.settle()
        self.lateness_s, self.delays_s = [], defaultdict(list)  # The delays are by the answer.
        self.frames = self.spoken_frames = self.refused = 0

    def tick(self):
        self.dialler.tick()
        for caller in [caller for caller in self.callers if caller.call.ended]:
            caller.settle()
            self.callers.remove(caller)
            self.refused += caller.call.status != 200
            self.answered += caller.call.status == 200
            if self.recording:
                self.recorded.append(caller)
        # Calls come at random, and fast enough to fill the crowd in about 8 s, which is one turn.
        for _ in range(min(self._rng.poisson(self.size / 400), self.size - len(self.callers))):
            self.callers.append(Caller(self, next(self._numbers)))
        if talking := [caller for caller in self.callers if caller.call.target]:
            self._mix(talking)

    def run(self, seconds):
        for _ in range(round(50 * seconds)):
            self.tick()

    def _mix(self, callers):
        heard = PCMU.decode(b"".join(caller.listen() for caller in callers)).reshape(-1, 160)
        audio = NOISE[(self.frames + np.arange(len(callers))) % len(NOISE)]
        past = np.array([caller.tail for caller in callers])
        line = np.hstack([past, heard])
        for lag, gain in enumerate(ECHO_PATH):
            audio += gain * line[:, len(ECHO_PATH) - lag : len(ECHO_PATH) - lag + 160]
        for row, caller in enumerate(callers):
            caller.tail = heard[row, -len(ECHO_PATH) :]
            if (speech := caller.speak()) is not None:
                audio[row] += speech
                self.spoken_frames += 1
        payloads = PCMU.encode(audio)
        for row, caller in enumerate(callers):
            caller.call.outbox.append((0, None, payloads[160 * row : 160 * row + 160]))
            if self.recording:
                caller.sent.append(caller.call.outbox[-1][2])
        self.frames += len(callers)
