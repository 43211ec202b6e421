"""Getting an answer: re-prompts, confirmation, the next-best answer, and then the keypad."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from cordboard.dialogs.commands import Command, WithCommands
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.builtin import YesNo
from cordboard.engine.messages import BargeIn
from cordboard.engine.result import Bands, Result, Status

if TYPE_CHECKING:
    from cordboard.dialogs.call import Call
    from cordboard.dialogs.voice import Prompt


_APOLOGIES = {
    Status.NOINPUT: ("Sorry, I didn't hear anything.", "I still can't hear you."),
    Status.NOMATCH: ("Sorry, I didn't catch that.", "I still didn't get that."),
    Status.MATCH: ("Let's try again.", "Let's try once more."),
}
_MOST_OFFERS = 3
_LEAST_SHARE = 0.25  # Of the belief that is left after a denial; below it, asking again is quicker.
_WORTH_A_GUESS = 0.1
_MOST_REPEATS = 3
_UNHEARD_MS = 600


class NoAnswer(Exception):
    """The caller gave no usable answer. Uncaught, it sends the call to the fallback route."""


class WantsOperator(NoAnswer):
    """The caller asked for a person."""


class GoBack(Exception):
    """The caller said "go back". Uncaught, it starts the dialog again."""


class Question[T]:
    def __init__(
        self, call: Call, grammar: Grammar[T], confirm: bool, confirmation: str, turn: Mapping[str, Any]
    ) -> None:
        self._call = call
        self._has_keys = bool(grammar.key_graph().arcs)
        self._yes_or_no = isinstance(grammar, YesNo)
        self._grammar: Grammar[T | Command] = (
            WithCommands(grammar, call.commands) if call.commands else grammar
        )
        self._confirm = confirm
        self._confirmation = confirmation
        self._turn = dict(turn)
        self._denied: list[T | Command] = list(self._turn.pop("denied", ()))
        self._allow: Callable[[T], bool] | None = self._turn.pop("allow", None)
        self._doubted: object = None  # The last yes or no that was too faint to act on.

    async def ask(self, wordings: Sequence[Prompt], keypad_prompt: Prompt | None, attempts: int) -> T:
        lead, failures, repeats, last_chance = "", 0, 0, False
        while not last_chance:
            prompt = [lead, wordings[min(failures, len(wordings) - 1)]]
            if failures >= attempts or self._call.keypad_only:
                if not self._has_keys:
                    break
                last_chance = failures >= attempts
                self._turn["keypad_only"] = True
                prompt = self._keypad_wording(wordings[-1], keypad_prompt)
            result = await self._call.listen(
                prompt, self._grammar, allow=self._allows, denied=self._denied, **self._turn
            )
            self._turn["type_ahead"] = False  # Keys left from a failed attempt are no answer to the next.
            answer = await self._settle(result) if result.status is Status.MATCH else None
            if answer is Command.OPERATOR:
                raise WantsOperator
            if answer is Command.GO_BACK:
                raise GoBack
            if answer is not None and not isinstance(answer, Command):
                return answer
            if answer is Command.REPEAT and (repeats := repeats + 1) <= _MOST_REPEATS:
                lead = ""
                continue
            if self._was_cut_off(result):
                # The end of the last answer, or noise: it costs no attempt, and must not stop every prompt.
                self._turn["barge_in"] = BargeIn.ANSWER
                if result.played_ms >= _UNHEARD_MS:
                    self._call.barge_in, lead = BargeIn.ANSWER, _APOLOGIES[Status.NOMATCH][0]
                continue
            lead = _APOLOGIES[result.status][failures > 0]
            if self._yes_or_no and result.status is not Status.NOINPUT:
                lead = "Sorry, I need a clear yes or no."
            if not self._yes_or_no:  # A guess that is read back does no harm, and beats failing twice.
                bands = self._turn.get("bands") or self._call.bands
                self._turn["bands"] = Bands(min(bands.reject, _WORTH_A_GUESS), bands.accept)
            failures += 1
        raise NoAnswer

    def _was_cut_off(self, result: Result[object]) -> bool:
        any_speech_stops = (self._turn.get("barge_in") or self._call.barge_in) == BargeIn.SPEECH
        return (
            any_speech_stops and result.barged_in and result.status is Status.NOMATCH and not result.by_keypad
        )

    def _allows(self, value: T | Command) -> bool:
        return isinstance(value, Command) or not self._allow or self._allow(value)

    def _keypad_wording(self, last: Prompt, given: Prompt | None) -> list[Prompt]:
        how = "Press 1 for yes, or 2 for no." if self._yes_or_no else "Please key in your answer."
        return ["Let's use the keypad.", [last, how] if given is None else given]

    async def _settle(self, result: Result[T | Command]) -> T | Command | None:
        """Return the answer once it is sure enough to act on."""
        value = cast(T | Command, result.value)
        # After a denial the runner-up stands alone, and would look surer than it is.
        corrected = any(not isinstance(denied, Command) for denied in self._denied)
        sure = result.by_keypad or (result.accepted and not corrected)
        if value is Command.REPEAT or (sure and (isinstance(value, bool | Command) or not self._confirm)):
            return value
        if self._yes_or_no and isinstance(value, bool):
            # "I heard no. Is that right?" only confuses. The same faint answer twice is enough.
            agrees, self._doubted = value is self._doubted, value
            return value if agrees else None
        offers = [(candidate.value, candidate.confidence) for candidate in result.nbest] or [(value, 1.0)]
        belief = 1.0
        for offer, confidence in offers[:_MOST_OFFERS]:
            if belief < 1 and (confidence < _LEAST_SHARE * belief or isinstance(offer, Command)):
                break
            verdict = await self._is_right(offer)
            if verdict is not False:
                return offer if verdict else None
            self._denied.append(offer)
            belief -= confidence
        return None

    async def _is_right(self, offer: T | Command) -> bool | None:
        wording = "Did you say {}?" if isinstance(offer, Command) else self._confirmation
        prompt = wording.replace("{}", self._grammar.read_back(offer))
        turn = {name: self._turn[name] for name in ("secret", "barge_in") if name in self._turn}
        check = Question(self._call, YesNo(), False, "", turn | {"type_ahead": False})
        try:
            return await check.ask([prompt], None, attempts=3)
        except GoBack:
            return None
