"""Train the verifier for the exported acoustic model. It needs no PyTorch.

python -m training.calibrate STORE... [--trials N]
"""

import argparse
import collections
import difflib
import itertools
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from cordboard.engine import verify
from cordboard.engine.decide import decide, readings
from cordboard.engine.features import Matrix
from cordboard.engine.inference import MODELS
from cordboard.engine.messages import Heard
from cordboard.engine.offline import hear
from training.corpus import read_stores
from training.trials import Trial, Trials, sound

HIDDEN, DECAY = 12, 1.5
_NETWORKS = 4  # Their log odds are averaged: one alone is erratic where trials are few.
_RUNNERS_UP = 2


def fit(judge: str, examples: list[tuple[Matrix, bool, float]]) -> dict[str, Matrix]:
    """Fit one tanh layer by maximum likelihood, which is what makes its output a probability."""
    inputs, right, weight = map(np.array, zip(*examples, strict=True))
    mean, spread = inputs.mean(0), inputs.std(0) + 1e-3
    x, width = ((inputs - mean) / spread).astype(np.float64), inputs.shape[1]

    def parts(flat: np.ndarray) -> list[np.ndarray]:
        into, *rest = np.split(flat, np.cumsum([width * HIDDEN, HIDDEN, HIDDEN]))
        return [into.reshape(width, HIDDEN), *rest]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        into, shift, out, bias = parts(flat)
        hidden = np.tanh(x @ into + shift)
        logit = hidden @ out + bias
        error = (expit(logit) - right) * weight
        back = np.outer(error, out) * (1 - hidden**2)
        penalty = [2 * DECAY * into.ravel(), 0 * shift, DECAY * out / 4, 0 * bias]
        slopes = [(x.T @ back).ravel(), back.sum(0), hidden.T @ error, error.sum(keepdims=True)]
        value = (np.logaddexp(0, logit) - right * logit) @ weight + np.concatenate(penalty) @ flat
        return value, np.concatenate(slopes) + 2 * np.concatenate(penalty)

    starts = np.random.default_rng(0).normal(0, 0.2, (_NETWORKS, (width + 2) * HIDDEN + 1))
    found = (
        minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x for start in starts
    )
    into, shift, out, bias = (np.hstack(same) for same in zip(*map(parts, found), strict=True))
    out, bias = out / _NETWORKS, bias.mean(keepdims=True)
    fitted = {"into": into / spread[:, None], "shift": shift - mean / spread @ into, "out": out, "bias": bias}
    return {f"{judge}_{name}": value.astype(np.float32) for name, value in fitted.items()}


def _words_right(words: tuple[str, ...], said: str) -> np.ndarray:
    heard, right = [sound(word) for word in words], np.zeros(len(words), bool)
    matcher = difflib.SequenceMatcher(None, heard, [sound(word) for word in said.split()], autojunk=False)
    for start, _, size in matcher.get_matching_blocks():
        right[start : start + size] = True
    return right


def train(turns: list[tuple[Trial, Heard]]) -> None:
    examples, several_words = collections.defaultdict(list), []
    for trial, heard in turns:
        hypotheses, meanings, values = readings(heard, trial.grammar, lambda _: True)
        inputs = verify.answer_inputs(hypotheses, meanings) if values else None
        for meaning, value in enumerate(values[: 1 + _RUNNERS_UP]):
            row, hypothesis = inputs[meanings.index(meaning)], hypotheses[meanings.index(meaning)]
            examples["answer"].append((row, value in trial.right, trial.weight))
            words_right = _words_right(hypothesis.words, trial.said)
            if words_right.size > 1:
                several_words.append((row, hypothesis, words_right))
            if words_right.size >= verify.STRING_WORDS:
                nearly = 2 * words_right.sum() >= max(words_right.size, len(trial.said.split()))
                examples["string"].append((row, bool(nearly and trial.right) or value in trial.right, 1.0))
    parameters = fit("answer", examples["answer"]) | fit("string", examples["string"])
    for row, hypothesis, words_right in several_words:
        confidence = verify.chance(parameters, "answer", row[None])[0]
        examples["word"] += zip(
            verify.word_inputs(hypothesis, confidence), words_right, itertools.repeat(1.0)
        )
    parameters |= fit("word", examples["word"])
    np.savez(MODELS / "verifier.npz", **parameters)
    verify.parameters.cache_clear()


def report(turns: list[tuple[Trial, Heard]]) -> None:
    rows = []
    for trial, heard in turns:
        nbest = decide(heard, trial.grammar).nbest
        best = (nbest[0].value in trial.right, nbest[0].confidence, nbest[0].fit) if nbest else (False, 0, 0)
        rows.append((bool(trial.right), *best))
    valid, right, confidence, fits = map(np.array, zip(*rows, strict=True))
    kinds, thresholds = np.array([trial.kind for trial, _ in turns]), (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.9)
    print(f"{'missed/false accepts':21}" + "".join(f"{threshold:>11}" for threshold in thresholds))
    for kind in sorted(set(kinds)):
        answers, others = valid & (kinds == kind), ~valid & (kinds == kind)
        cells = (
            f"{100 * np.sum(~(right & (fits >= at))[answers]) / max(1, answers.sum()):6.1f}/"
            f"{100 * np.sum(fits[others] > at) / max(1, others.sum()):4.1f}"
            for at in thresholds
        )
        print(f"{kind:15}{np.sum(kinds == kind):6}" + "".join(cells))
    for low, high in itertools.pairwise((0, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1)):
        band = (low < confidence) & (confidence <= high)
        print(f"scored {confidence[band].mean():.2f}: {right[band].mean():.2f} right of {band.sum()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", type=Path, nargs="+")
    parser.add_argument("--trials", type=int, default=12_000)
    args = parser.parse_args()
    made = Trials(read_stores(args.stores), np.random.default_rng(0))
    heard_turns = [(trial, hear(trial.audio, trial.grammar)) for trial in itertools.islice(made, args.trials)]
    train(heard_turns[: args.trials * 3 // 4])
    report(heard_turns[args.trials * 3 // 4 :])
    train(heard_turns)
