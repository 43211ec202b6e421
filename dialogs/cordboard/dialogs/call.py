"""A call, as a dialog sees it."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from typing import Any

from cordboard.dialogs.asking import Question
from cordboard.dialogs.commands import Command
from cordboard.dialogs.demonstration import DemonstrationLeg, DemonstrationParty
from cordboard.dialogs.leg import HungUp, Leg, Outcome
from cordboard.dialogs.secrecy import HIDDEN
from cordboard.dialogs.session import Holding, Session
from cordboard.dialogs.trace import Note, Prompting, Turn
from cordboard.dialogs.voice import Prompt, text_of
from cordboard.engine.audio import RATE_HZ, Samples
from cordboard.engine.decide import decide
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.messages import BargeIn, Heard, Listen, Play, Record, Recorded, Timers
from cordboard.engine.result import Bands, Result, Status


class Call:
    """One party. Once it has gone, every coroutine here but `hang_up` raises `HungUp`."""

    def __init__(self, leg: Leg, session: Session, holding: Holding | None = None) -> None:
        self.id = leg.id
        self.caller = leg.caller
        self.dialled = leg.dialled
        self.headers = leg.headers
        self.demonstration = isinstance(leg, DemonstrationParty)  # Nobody is really there.
        self.commands: Collection[Command] = ()  # What `ask` listens for beside its own grammar.
        self.barge_in = BargeIn.SPEECH
        self.timers = Timers()
        self.bands = Bands()
        self.keypad_only = False  # Set when the recognizer has failed.
        self.ended = False  # Known to be over: a step has found the party gone, or we have let it go.
        self._leg = leg
        self._session = session
        self._holding = holding or session.join(Holding(self._hold))

    async def say(self, prompt: Prompt, *, interruptible: bool = False, secret: bool = False) -> None:
        """Play a prompt to its end, or, if it is `interruptible`, until a key is pressed."""
        audio, text, secret = await self._render(prompt, secret)
        async with self._line():
            self._session.observer(self.id, Prompting(text, listening=False))
            await self._leg.run(Play(audio, interruptible, secret))

    async def listen[T](
        self,
        prompt: Prompt,
        grammar: Grammar[T],
        *,
        barge_in: BargeIn | None = None,
        timers: Timers | None = None,
        bands: Bands | None = None,
        allow: Callable[[T], bool] | None = None,
        denied: Collection[T] = (),
        longest_s: float | None = None,
        keypad_only: bool = False,
        type_ahead: bool = True,
        secret: bool = False,
    ) -> Result[T]:
        """Play a prompt and take one answer, by voice or keypad.

        An answer must pass `allow`. A spoken one must not be among `denied`, nor stand in speech that lasts
        beyond `longest_s`.
        """
        if not isinstance(grammar, Grammar):
            raise TypeError(f"a grammar is an object such as YesNo() or Choice([...]), not {grammar!r}")
        audio, text, secret_prompt = await self._render(prompt, False)
        secret_answer, secret = secret, secret or secret_prompt
        network, keys = await self._session.voice.compile(grammar)
        command = Listen(
            audio,
            None if keypad_only or self.keypad_only else network,
            keys,
            BargeIn(barge_in or self.barge_in),
            timers or self.timers,
            type_ahead=type_ahead,
            secret=secret,
        )
        async with self._line():
            self._session.observer(self.id, Prompting(text, listening=True))
            heard = await self._leg.run(command)
        assert isinstance(heard, Heard)
        if heard.fault:
            self.keypad_only = True
            self.note("fault", error="recognizer", cause=heard.fault)
        if longest_s and (heard.speech_end_ms or 0) - (heard.speech_start_ms or 0) > 1000 * longest_s:
            heard = dataclasses.replace(heard, hypotheses=())
        result = decide(heard, grammar, allow=allow, denied=denied, bands=bands or self.bands)
        self._report_turn(text, grammar, result, heard, secret, secret_answer)
        return result

    async def ask[T](
        self,
        prompt: Prompt,
        grammar: Grammar[T],
        *,
        reprompts: Sequence[Prompt] = (),
        keypad_prompt: Prompt | None = None,
        attempts: int = 3,
        confirm: bool = False,
        confirmation: str = "I heard {}. Is that right?",
        **turn: Any,
    ) -> T:
        """Get an answer or raise `NoAnswer`. `turn` takes the options of `listen`.

        A doubtful answer is read back; with `confirm`, every answer is. Later attempts use `reprompts`, in
        order, and after the last one comes a turn on the keypad alone.
        """
        wordings = [prompt, *([reprompts] if isinstance(reprompts, str) else reprompts)]
        return await Question(self, grammar, confirm, confirmation, turn).ask(
            wordings, keypad_prompt, attempts
        )

    async def record(self, prompt: Prompt, *, max_s: float = 30, pause_s: float = 1.5) -> Samples | None:
        """Record until a pause, a key or the limit. The recording can be a prompt; None means silence."""
        audio, text, _ = await self._render(prompt, False)
        command = Record(audio, round(1000 * max_s), round(1000 * pause_s), self.timers.no_input_ms)
        async with self._line():
            self._session.observer(self.id, Prompting(text, listening=True))
            recorded = await self._leg.run(command)
        assert isinstance(recorded, Recorded)
        self.note("recorded", seconds=round(recorded.audio.size / RATE_HZ, 2))
        return recorded.audio if recorded.audio.size else None

    async def pause(self, seconds: float) -> None:
        async with self._line():
            await self._leg.pause(seconds)

    async def transfer(self, destination: str) -> Outcome:
        """Hand the call over. Unless the outcome is `ANSWERED` or `HANDED_OFF`, the caller is still here."""
        async with self._line():
            outcome = await self._leg.transfer(destination)
        self.ended = outcome in (Outcome.ANSWERED, Outcome.HANDED_OFF)
        self.note("transfer", destination=destination, outcome=outcome)
        return outcome

    async def dial(self, destination: str, *, ring_s: float = 30) -> Call | Outcome:
        """Call a second party, who can be asked questions before `bridge`. This one is asked to hold."""
        # The demonstration party is overheard on this line, which then needs no holding phrase.
        shared = self._holding if isinstance(self._leg, DemonstrationLeg) else None
        async with self._session.using(shared):
            leg = await self._leg.dial(destination, ring_s)
        self.note(
            "dial", destination=destination, outcome=leg if isinstance(leg, Outcome) else Outcome.ANSWERED
        )
        return leg if isinstance(leg, Outcome) else Call(leg, self._session, shared)

    async def bridge(self, other: Call) -> float:
        """Let two parties talk until either hangs up, and return the seconds that they had."""
        async with self._session.using(self._holding), self._session.using(other._holding):
            seconds = await self._leg.bridge(other._leg)
        self.note("bridge", other=other.id, seconds=round(seconds, 1))
        return seconds

    async def hang_up(self) -> None:
        self.ended = True
        self._holding.cancel()
        await self._leg.hang_up()

    def note(self, kind: str, /, **detail: object) -> None:
        """Add something to the call's record. Values that hold a secret are hidden."""
        secrets = self._session.secrets
        shown = {key: secrets.hide(str(it)) if secrets.appear_in(it) else it for key, it in detail.items()}
        self._session.observer(self.id, Note(kind, shown))

    @contextlib.asynccontextmanager
    async def _line(self) -> AsyncIterator[None]:
        try:
            async with self._session.using(self._holding):
                await self._leg.pause(0)  # Raises if the party has gone, before a prompt is reported.
                yield
        except HungUp:
            self.ended = True
            raise

    async def _hold(self, first: bool) -> None:
        text = "One moment, please." if first else "Thank you for waiting."
        audio = await self._session.voice.render(text)
        await self._leg.pause(0)
        self._session.observer(self.id, Prompting(text, listening=False))
        await self._leg.run(Play(audio))

    async def _render(self, prompt: Prompt, secret: bool) -> tuple[Samples, str, bool]:
        """Return the audio, the text as it may be shown, and whether it is secret."""
        text = text_of(prompt)
        secret = secret or self._session.secrets.appear_in(text)
        await asyncio.sleep(0)  # A dialog that swallows `HungUp` in a loop must not freeze other calls.
        return await self._session.voice.render(prompt, secret), HIDDEN if secret else text, secret

    def _report_turn[T](
        self,
        text: str,
        grammar: Grammar[T],
        result: Result[T],
        heard: Heard,
        secret: bool,
        secret_answer: bool,
    ) -> None:
        if secret_answer and result.status is Status.MATCH:
            for value in [result.value, *(candidate.value for candidate in result.nbest[:2])]:
                if not isinstance(value, bool | Command):
                    self._session.secrets.add(value, grammar.read_back(value))
        if secret:
            result = dataclasses.replace(result, value=None, text="", nbest=())
            heard = dataclasses.replace(heard, hypotheses=(), keys=None)
        shown = self._session.secrets.hide(repr(grammar))
        self._session.observer(self.id, Turn(text, shown, result, heard, secret))
