"""Errors on labelled recordings, at any confidence threshold."""

import collections
import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from cordboard.engine.grammar.base import Grammar
from cordboard.engine.labelled import Labelled
from cordboard.engine.offline import recognize
from cordboard.engine.result import Bands, value_text

THRESHOLDS = [step / 100 for step in range(1, 100)]
_WRONG_WHEN_ACCEPTED = 0.01


@dataclass(frozen=True)
class Outcome:
    recording: Labelled
    heard: str | None  # The best value, whatever its confidence.
    words: tuple[str, ...]
    confidence: float
    fit: float

    @property
    def right(self) -> bool:
        expect = self.recording.expect
        return expect is not None and self.heard is not None and self.heard.casefold() == expect.casefold()


@dataclass(frozen=True)
class Errors:
    """Counts of recordings at one threshold."""

    answers: int
    non_answers: int
    rejected: int  # Answers that gave no match.
    misheard: int  # Answers that gave another value.
    false_accepts: int  # Non-answers that gave a match.

    @property
    def total(self) -> int:
        return self.rejected + self.misheard + self.false_accepts


def try_all(recordings: Sequence[Labelled], grammar: Grammar[object]) -> list[Outcome]:
    outcomes = []
    for recording in recordings:
        best = next(iter(recognize(recording.audio, grammar).nbest), None)
        outcomes.append(
            Outcome(recording, value_text(best.value), tuple(best.text.split()), best.confidence, best.fit)
            if best
            else Outcome(recording, None, (), 0.0, 0.0)
        )
    return outcomes


def count_errors(outcomes: Sequence[Outcome], threshold: float = Bands().reject) -> Errors:
    answers = [o for o in outcomes if o.recording.expect is not None]
    return Errors(
        answers=len(answers),
        non_answers=len(outcomes) - len(answers),
        rejected=sum(o.fit < threshold for o in answers),
        misheard=sum(o.fit >= threshold and not o.right for o in answers),
        false_accepts=sum(o.fit >= threshold for o in outcomes if o.recording.expect is None),
    )


def suggest_bands(outcomes: Sequence[Outcome]) -> Bands:
    """Reject where errors are fewest; accept from where at most 1% is wrong. Ties go to the defaults."""
    usual = Bands()
    reject = min(THRESHOLDS, key=lambda at: (count_errors(outcomes, at).total, abs(at - usual.reject)))

    def safe(at: float) -> bool:
        above = [o for o in outcomes if o.confidence >= at]
        wrong = sum(not o.right for o in above)
        # Going below the default takes enough results to have shown a wrong one.
        return wrong + (at < usual.accept) <= _WRONG_WHEN_ACCEPTED * len(above)

    return Bands(reject, next((at for at in THRESHOLDS if at >= reject and safe(at)), THRESHOLDS[-1]))


def confusions(outcomes: Sequence[Outcome]) -> collections.Counter[tuple[str, str]]:
    """Count (said, heard) among wrong matches, narrowed to the words that differ."""
    pairs = collections.Counter[tuple[str, str]]()
    for outcome in outcomes:
        if outcome.right or outcome.fit < Bands().reject:
            continue
        said, heard = [word.removesuffix(".") for word in outcome.recording.words], outcome.words
        if not said:
            pairs[outcome.recording.expect or "", " ".join(heard)] += 1
            continue
        for change, *at in difflib.SequenceMatcher(None, said, heard, autojunk=False).get_opcodes():
            if change != "equal":
                pairs[" ".join(said[at[0] : at[1]]), " ".join(heard[at[2] : at[3]])] += 1
    return pairs
