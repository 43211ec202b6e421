"""Give a turn's hypotheses their meaning, apply the constraints, and choose the answer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from cordboard.engine import verify
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.hypothesis import FIRST_STEP, LAST_STEP, MISFIT, Hypothesis
from cordboard.engine.messages import Heard
from cordboard.engine.result import Bands, Candidate, Result, Status, Word

NBEST = 5
_PLAINLY_SAID = 1.0  # A word's misfit, in nats.
_PLAIN_LEAD = 2.0  # Nats.
_SUSPECT = 0.7  # The most confidence in what may be echo, or when the caller plainly said another answer too.


def decide[T](
    heard: Heard,
    grammar: Grammar[T],
    *,
    allow: Callable[[T], bool] | None = None,
    denied: Collection[object] = (),
    bands: Bands = Bands(),  # noqa: B008
) -> Result[T]:
    """`allow` is the dialog's own constraint. A value in `denied` is not heard again, but may be keyed."""

    allowed = allow or (lambda _: True)
    nbest: tuple[Candidate[T], ...] = ()
    if heard.keys is None:
        hypotheses, meanings, values = readings(heard, grammar, lambda v: v not in denied and allowed(v))
        nbest = _rank(hypotheses, meanings, values, bands, heard.may_be_echo) if values else ()
    elif (value := grammar.interpret_keys(heard.keys)) is not None and allowed(value):
        nbest = (Candidate(value, heard.keys, 1.0),)

    best = nbest[0] if nbest and nbest[0].fit >= bands.reject else None
    return Result(
        status=Status.MATCH
        if best
        else Status.NOMATCH
        if heard.spoke or heard.keys is not None
        else Status.NOINPUT,
        value=best.value if best else None,
        text=best.text if best else "",
        confidence=nbest[0].confidence if nbest else 0.0,
        nbest=nbest,
        accepted=best is not None and best.confidence >= bands.accept,
        by_keypad=heard.keys is not None,
        barged_in=heard.barged_in,
        played_ms=heard.played_ms,
    )


def readings[T](
    heard: Heard, grammar: Grammar[T], allowed: Callable[[T], bool]
) -> tuple[list[Hypothesis], list[int], list[T]]:
    """Return the hypotheses that have an allowed value, each one's place among the values, and the values."""
    hypotheses, meanings, values, refused = [], [], list[T](), list[Hypothesis]()
    weighed = (replace(h, score=h.score + grammar.prior(h.words)) for h in heard.hypotheses)
    for hypothesis in sorted(weighed, key=lambda h: -h.score):
        if any(_is_part_of(hypothesis, whole) for whole in refused):
            continue
        value = grammar.interpret(hypothesis.words)
        if value is None or not (value in values or allowed(value)):
            refused.append(hypothesis)
            continue
        if value not in values:
            values.append(value)
        hypotheses.append(hypothesis)
        meanings.append(values.index(value))
        if len(values) == NBEST:
            break
    return hypotheses, meanings, values


def _is_part_of(part: Hypothesis, whole: Hypothesis) -> bool:
    """A caller who plainly says "twenty five" where ten is the most has not said "five".

    Nor has one who asks "is that correct" said "that's correct".
    """
    within = f" {' '.join(part.words)} " in f" {' '.join(whole.words)} "
    shorter = len(part.words) < min(len(whole.words), verify.STRING_WORDS)
    return whole.score > part.score + _PLAIN_LEAD and (within or (shorter and part.words[-1] in whole.words))


def _rank[T](
    hypotheses: Sequence[Hypothesis], meanings: list[int], values: list[T], bands: Bands, may_be_echo: bool
) -> tuple[Candidate[T], ...]:
    chances, fits = verify.judge(hypotheses, meanings)
    overlap = verify.overlaps(hypotheses)
    # The search has ranked readings of the same audio. Between separate keywords, the longest phrase wins.
    leaders: list[int] = []
    for index in range(len(hypotheses)):
        if not overlap[index, leaders].any():
            leaders.append(index)
    best = max(
        leaders, key=lambda i: (len(hypotheses[i].words) if fits[i] >= bands.reject else 0, chances[i])
    )
    others = [h for h, meaning in zip(hypotheses, meanings, strict=True) if meaning != meanings[best]]
    if may_be_echo or any(_said_beside(other, hypotheses[best]) for other in others):
        chances[best] = min(chances[best], _SUSPECT)
    firsts: dict[int, int] = {}
    for index in [best, *sorted(range(len(hypotheses)), key=lambda i: -chances[i])]:
        firsts.setdefault(meanings[index], index)
    return tuple(_candidate(hypotheses[i], values[m], chances[i], fits[i]) for m, i in firsts.items())


def _said_beside(other: Hypothesis, answer: Hypothesis) -> bool:
    """Whether `other` has a clear word outside `answer`: a "no" after a "yes", or one digit too many."""
    rows = other.word_evidence
    first, last = answer.word_evidence[0, FIRST_STEP], answer.word_evidence[-1, LAST_STEP]
    outside = (rows[:, LAST_STEP] < first) | (rows[:, FIRST_STEP] > last)
    return bool((outside & (rows[:, MISFIT] < _PLAINLY_SAID)).any())


def _candidate[T](hypothesis: Hypothesis, value: T, confidence: float, fit: float) -> Candidate[T]:
    spoken = [word.removesuffix(".") for word in hypothesis.words]
    words = tuple(map(Word, spoken, verify.word_confidences(hypothesis, confidence).tolist(), strict=True))
    return Candidate(value, " ".join(spoken), confidence, words, fit)
