"""One reading of an utterance, with the acoustic evidence for it."""

from dataclasses import dataclass

from cordboard.engine.features import Matrix

# A word's evidence. Its misfit is how far its steps score below the model's free choice, in nats.
FIRST_STEP, LAST_STEP, MISFIT, WEAKEST_PHONE, PHONE_COUNT = range(5)


@dataclass(frozen=True, eq=False)
class Hypothesis:
    words: tuple[str, ...]
    score: float  # Log odds against there being no answer.
    evidence: Matrix  # For the verifier: see evidence.py.
    word_evidence: Matrix  # A row for each word.
