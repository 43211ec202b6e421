"""A recorded caller, who gives the answers of then to the dialog and the model of today."""

import dataclasses
from collections import defaultdict, deque
from typing import Any

import numpy as np

from cordboard.dialogs.leg import HungUp, Leg, Outcome
from cordboard.dialogs.local import LocalExchange, LocalLeg
from cordboard.engine.audio import FRAME_MS, Samples, frames, silence, to_samples
from cordboard.engine.line import Arrival
from cordboard.engine.messages import Command, Listen, Play, Played, Record, Recorded, Reply
from cordboard.server.records.archive import Archive
from cordboard.server.records.facts import Fact, Started
from cordboard.server.records.recorder import CallRecorder, general_wording
from cordboard.server.records.recording import Recording, load_recording
from cordboard.server.records.transcript import Line, answer_line, event_line
from cordboard.server.records.views import CallDetail, StoredTurn

HEADERS = {"x-cordboard-replay": "1"}  # So that a dialog can tell, and do nothing that lasts.


class Tape:
    """The far end: it plays the caller's side from `frame` up to `end`, and then keeps silent."""

    def __init__(self, recording: Recording) -> None:
        self.frame = self.end = 0
        self.keys = ""
        self._recording = recording
        self._heard = frames(recording.heard)
        self._slips = {frame: value for frame, kind, value in recording.marks if kind == "slip"}
        self._lost = {frame for frame, kind, _ in recording.marks if kind == "lost"}

    def wind(self, from_ms: int, to_ms: int) -> Samples:
        """Set the stretch to play, and return what we sent during it: the line's echo is of that."""
        self.frame, self.end = from_ms // FRAME_MS, min(to_ms // FRAME_MS, len(self._heard))
        return self._recording.played[to_samples(from_ms) : to_samples(to_ms)]

    def heard_before(self, end_ms: int, length_ms: float) -> Samples:
        return self._recording.heard[to_samples(max(end_ms - length_ms, 0)) : to_samples(max(end_ms, 0))]

    def exchange(self, leg: LocalLeg, played: Samples | None) -> Arrival:
        for key in self.keys:
            leg.channel.press(key)
        self.keys = ""
        if self.frame >= self.end:
            return Arrival(silence(FRAME_MS))
        frame, self.frame = self.frame, self.frame + 1
        return Arrival(self._heard[frame], lost=frame in self._lost, slip=self._slips.get(frame, 0))


class ReplayLeg(LocalLeg):
    """Nobody is called: `dial`, `transfer` and `bridge` end as the record says that they did."""

    def __init__(
        self, exchange: LocalExchange, archive: Archive, call: CallDetail, secrets: deque[str]
    ) -> None:
        self._tape = Tape(load_recording(archive, call.id))
        super().__init__(exchange, self._tape, call.caller, call.dialled, HEADERS)
        self.call = call
        self.today: list[Line] = []
        self.stopped: str | None = None  # Why the record could take the dialog no further.
        self.recorder = CallRecorder(Started(self.id, call.transport, call.dialog, "", ""), False, self._note)
        self._archive = archive
        self._secrets = secrets
        self._children = deque(call.children)
        self._turns = [
            turn for turn in call.turns if turn.ended_ms
        ]  # The rest are the demonstration party's.
        self._notes: dict[str, deque[dict[str, Any]]] = defaultdict(deque)
        for event in call.events:
            if event.kind == "note":
                self._notes[event.detail["kind"]].append(event.detail["detail"] | {"at_ms": event.at_ms})
        self._prompt = ""
        self._answered: StoredTurn | None = None
        self._in_step = True  # The last answer came out as it did then.

    @property
    def met_demonstration_party(self) -> bool:
        return not self.call.children and any(
            note["outcome"] == Outcome.ANSWERED for note in self._notes["dial"]
        )

    async def run(self, command: Command) -> Reply:
        await self.pause(0)
        if isinstance(command, Play):
            return Played(0)
        if isinstance(command, Record):
            note = self._next_note("recorded", "today's dialog records something more")
            return Recorded(self._tape.heard_before(note["at_ms"] - command.pause_ms, 1000 * note["seconds"]))
        return await self._answer(command, self._next_turn())

    async def transfer(self, destination: str) -> Outcome:
        outcome = Outcome(
            self._next_note("transfer", f"today's dialog transfers to {destination}")["outcome"]
        )
        if outcome in (Outcome.ANSWERED, Outcome.HANDED_OFF):
            self.end()
        return outcome

    async def dial(self, destination: str, ring_s: float) -> Leg | Outcome:
        outcome = Outcome(self._next_note("dial", f"today's dialog dials {destination}")["outcome"])
        if outcome != Outcome.ANSWERED:
            return outcome
        if not self._children or not (child := self._archive.call(self._children.popleft())):
            raise self._stop("the second leg's record is gone")
        self.second_legs.append(ReplayLeg(self._exchange, self._archive, child, self._secrets))
        return self.second_legs[-1]

    async def bridge(self, other: Leg) -> float:
        await other.hang_up()
        return float(self._next_note("bridge", "today's dialog joins the two parties")["seconds"])

    async def _answer(self, listen: Listen, turn: StoredTurn) -> Reply:
        last_ms = self._answered.ended_ms if self._answered else 0
        self._answered = turn
        # What came between turns taught the echo canceller the line, and the recognizer the noise.
        if (between := self._tape.wind(last_ms, turn.started_ms)).size:
            await super().run(Play(between))
        prompt = np.trim_zeros(self._tape.wind(turn.started_ms, turn.ended_ms), "b")
        if turn.secret and turn.status != "noinput":
            if not self._secrets:
                raise self._stop("this answer is a secret, and was not kept; give its keys with --secret")
            self._tape.keys = self._secrets.popleft()
        elif turn.keys is not None:
            self._tape.keys = turn.keys or listen.finish_key or ""
        if self._tape.keys:
            prompt = self._tape.wind(0, 0)  # Or tones in the recording would press the keys again.
        return await super().run(dataclasses.replace(listen, prompt=prompt, type_ahead=False))

    def _next_turn(self) -> StoredTurn:
        """Find the answer to this question; failing that, take the question for the next one, reworded."""
        wordings = [general_wording(turn.prompt) for turn in self._turns]
        if (wording := general_wording(self._prompt)) in wordings:
            del self._turns[: wordings.index(wording)]
        elif not self._turns or not self._in_step:
            raise self._stop("the caller never answered this question")
        return self._turns.pop(0)

    def _next_note(self, kind: str, otherwise: str) -> dict[str, Any]:
        if not self._notes[kind]:
            raise self._stop(otherwise)
        return self._notes[kind].popleft()

    def _stop(self, reason: str) -> HungUp:
        self.stopped = self.stopped or reason
        self.end()
        return HungUp()

    def _note(self, fact: Fact) -> None:
        kind, row = fact
        if kind == "turn":
            self.today.append(line := answer_line(row))
            self._in_step = not self._answered or line == answer_line(vars(self._answered))
        elif kind == "event":
            self._prompt = row["detail"].get("text", self._prompt)
            self.today += filter(None, [event_line(row["kind"], row["detail"])])
