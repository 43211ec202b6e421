"""A simulated caller for tests. It talks to the real engine over a simulated line, faster than real time."""

import asyncio
import collections
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

import numpy as np

from cordboard.dialogs.app import Dialog
from cordboard.dialogs.demonstration import DemonstrationLeg
from cordboard.dialogs.leg import Outcome
from cordboard.dialogs.local import LocalExchange, LocalLeg
from cordboard.dialogs.runner import Ending, run_dialog
from cordboard.dialogs.simulation import CALLER_VOICE, SimulatedLoop, shared_voice, speech
from cordboard.dialogs.trace import Note, Trace, Turn
from cordboard.dialogs.voice import Part, text_of
from cordboard.engine.audio import FRAME_MS, Samples, frames, read_audio, to_ms
from cordboard.engine.line import Arrival, Conditions, Line
from cordboard.engine.messages import Command, Listen, Play, Record

__all__ = ["NOISY_ECHOING", "Caller", "Conditions", "Ending", "Party", "speech"]

NOISY_ECHOING = Conditions(echo_loss_db=12, echo_delay_ms=180, noise_db=-46, loss=0.005)
_REACTION_S = 0.4
_KEY_GAP_S = 0.2
_PATIENCE_MS = 600_000  # For any one thing that a test waits for.


class Party:
    """Someone on the phone. Each method lets the call run as far as it needs."""

    def __init__(self, call: Caller, name: str, line: Line) -> None:
        self.name = name
        self.heard: list[str] = []  # The text of each prompt.
        self.leg: LocalLeg
        self._call = call
        self._line = line
        self._mouth = collections.deque[Samples]()
        self._command: Command | None = None
        self._prompt_ms = self._elapsed_ms = 0
        self._met = 0  # Of the parties that were dialled.

    def question(self, *, at_s: float | None = None) -> str | None:
        """Hear the next question out, or for `at_s`, and return it.

        It is None if the call ends or is bridged first, or if the dialog has dialled someone for `called`.
        """
        return self.heard[-1] if self._await_question(at_s, self._has_dialled) else None

    def say(self, words: Part, *, after_s: float = _REACTION_S) -> None:
        """Answer the next question with text, a sound file's Path, or 8 kHz samples."""
        self._require_question(None, words)
        self._answer(words, after_s)

    def interrupt(self, words: Part, *, at_s: float = 1.0) -> None:
        """Answer while the next question is still playing."""
        self._require_question(at_s, words)
        self._answer(words, 0)

    def press(self, keys: str, *, at_s: float | None = None) -> None:
        """Answer the next question by keypad: after it, or `at_s` into it."""
        self._require_question(at_s, keys)
        self._call.transcript.append(f"{self.name} presses: {keys}")
        turn = self.leg.command
        for key in keys:
            self.leg.channel.press(key)
            self.wait(_KEY_GAP_S)
        self._call.run_until(lambda: self.leg.command is not turn)

    def keep_silent(self) -> None:
        """Let the next question go unanswered."""
        self._require_question(None, "silence")
        turn = self.leg.command
        self._call.run_until(lambda: self.leg.command is not turn)

    def talk(self, words: Part) -> None:
        """Begin to speak now, whatever is playing, and return at once."""
        self._call.transcript.append(f"{self.name} says: {text_of(words)}")
        audio = speech(words, self._call.voice) if isinstance(words, str) else words
        self._mouth.extend(frames(read_audio(audio) if isinstance(audio, Path) else audio.astype(np.float32)))

    def wait(self, seconds: float) -> None:
        until_ms = self._call.now_ms + 1000 * seconds
        self._call.run_until(lambda: self.leg.gone or self._call.now_ms >= until_ms)

    def hang_up(self) -> None:
        self.leg.end()

    def exchange(self, leg: LocalLeg, played: Samples | None) -> Arrival:
        if leg.command and leg.command is not self._command:
            self._command, self._elapsed_ms = leg.command, 0
            audio = leg.command.audio if isinstance(leg.command, Play) else leg.command.prompt
            self._prompt_ms = to_ms(audio.size)
            self.heard.append(self._call.caption(audio))
            self._call.transcript.append(f"{self.name} hears: {self.heard[-1]}")
        self._elapsed_ms += FRAME_MS
        return self._line.carry(self._mouth.popleft() if self._mouth else None, played)

    def _await_question(self, at_s: float | None, unless: Callable[[], bool] = lambda: False) -> bool:
        def is_asked() -> bool:
            due_ms = self._prompt_ms if at_s is None else min(1000 * at_s, self._prompt_ms)
            current = self.leg.command is self._command and isinstance(self._command, Listen | Record)
            return current and self._elapsed_ms >= due_ms

        self._call.run_until(lambda: is_asked() or self.leg.gone or self.leg.bridged or unless())
        return is_asked()

    def _has_dialled(self) -> bool:
        return len(self.leg.second_legs) > self._met

    def _require_question(self, at_s: float | None, answer: Part) -> None:
        if not self._await_question(at_s):
            raise AssertionError(f"no question came for the answer {text_of(answer)!r}")

    def _answer(self, words: Part, after_s: float) -> None:
        turn = self.leg.command
        self.wait(after_s)
        self.talk(words)
        self._call.run_until(lambda: self.leg.gone or (not self._mouth and self.leg.command is not turn))


class Caller(Party):
    """Calls a dialog, in a `with` block. Every destination answers, except those that `outcomes` names.

    A crash, the dialog's or the recognizer's, fails the test, unless `may_crash`.
    """

    def __init__(
        self,
        dialog: Dialog,
        *,
        number: str = "2025550100",
        headers: Mapping[str, str] | None = None,
        line: Conditions = Conditions(),  # noqa: B008
        noise: Samples | None = None,
        seed: int = 0,
        voice: str = CALLER_VOICE,
        prompt_voice: str | None = None,
        outcomes: Mapping[str, Outcome] | None = None,
        fallback: str = "operator",
        demonstration: bool = False,
        may_crash: bool = False,
    ) -> None:
        super().__init__(self, "caller", Line(line, seed, noise))
        self.voice = voice
        self.transcript: list[str] = []
        self.trace: list[Trace] = []  # What logs and records would be told.
        self._prompts = shared_voice(prompt_voice)
        self._prompts.expect(dialog)
        dialog.begin()
        self._may_crash = may_crash

        def reach(destination: str) -> Party | Outcome:
            outcome = (outcomes or {}).get(destination, Outcome.ANSWERED)
            self.transcript.append(f"{destination} is called: {outcome}")
            answers = outcome == Outcome.ANSWERED
            return Party(self, destination, Line(line, seed + 1, noise)) if answers else Outcome(outcome)

        self._exchange = LocalExchange(reach)
        self._runner = asyncio.Runner(loop_factory=lambda: SimulatedLoop(lambda: self.now_ms))
        self.leg = LocalLeg(self._exchange, self, number, dialog.name, headers)
        leg = DemonstrationLeg(self.leg, self._prompts) if demonstration else self.leg
        serving = run_dialog(dialog, leg, self._prompts, self._observe, fallback=fallback)
        self._dialog = self._runner.get_loop().create_task(serving)
        self._dialog.add_done_callback(self._exchange.stir)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self._await_question(0)  # What the dialog does about the last answer belongs to the test.
                self.hang_up()
                self.finish()
            elif isinstance(error, AssertionError):
                error.add_note("\n".join(["The call so far:", *self.transcript]))
        finally:
            self.hang_up()
            self._runner.close()

    @property
    def now_ms(self) -> int:
        return self._exchange.now_ms

    @property
    def transferred_to(self) -> str | None:
        return self.leg.transferred_to

    def notes(self, kind: str) -> list[dict[str, object]]:
        return [note.detail for note in self.trace if isinstance(note, Note) and note.kind == kind]

    def called(self) -> Party:
        """Wait until the dialog dials someone, and return that party."""
        self.run_until(lambda: self._has_dialled() or isinstance(self.leg.command, Listen | Record))
        if not self._has_dialled():
            raise AssertionError("nobody was dialled")
        leg = self.leg.second_legs[self._met]
        self._met += 1
        assert isinstance(leg.far_end, Party)
        leg.far_end.leg = leg
        return leg.far_end

    def finish(self, *, talk_s: float = 5) -> Ending:
        """Say no more until the dialog ends. Once bridged, hang up after `talk_s`."""
        self.run_until(lambda: self.leg.bridged)
        if self.leg.bridged:
            self.wait(talk_s)
            self.hang_up()
        self.run_until(lambda: False)
        return self._dialog.result()

    def run_until(self, condition: Callable[[], object]) -> None:
        """Run the call until `condition` holds or the dialog has ended."""
        limit_ms = self.now_ms + _PATIENCE_MS
        self._runner.run(
            self._exchange.run_until(lambda: self._dialog.done() or condition() or self.now_ms > limit_ms)
        )
        faults = self.notes("fault")
        if faults and not self._may_crash:
            raise AssertionError(f"the call met a fault:\n{faults[0].get('traceback', faults[0])}")
        if self.now_ms > limit_ms:
            raise AssertionError(f"still waiting after {_PATIENCE_MS // 1000} s of the call")

    def caption(self, audio: Samples) -> str:
        return self._prompts.captions.pop(id(audio), "")

    def _observe(self, _: str, trace: Trace) -> None:
        self.trace.append(trace)
        if isinstance(trace, Turn):
            result = trace.result
            value = "" if result.value is None else f" {result.value!r}"
            self.transcript.append(f"  {result.status}{value}, confidence {result.confidence:.2f}")
