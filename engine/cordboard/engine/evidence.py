"""Align a hypothesis with the audio and measure how well it fits, for the verifier to judge."""

import math
from collections.abc import Iterator

import numba
import numpy as np

from cordboard.engine import english
from cordboard.engine.features import Matrix
from cordboard.engine.hypothesis import FIRST_STEP, LAST_STEP, MISFIT, PHONE_COUNT, WEAKEST_PHONE, Hypothesis
from cordboard.engine.network import NEVER, Ints, Network, Tables
from cordboard.engine.phones import UNITS
from cordboard.engine.search import Path
from cordboard.engine.verify import STRING_WORDS
from cordboard.engine.weighing import ANY_SOUND, FILLER, NEW_WORD, PHONE_BONUS, WORD_START

_APART_STEPS = 8  # Sounds further apart than this are not one word.


def examine(network: Network, paths: list[Path], scores: Matrix, lost_ms: int) -> Iterator[Hypothesis]:
    """`paths` come best first."""
    places: list[tuple[int, int, float]] = []  # Steps, and the score of ordinary words there.
    for path in paths:
        ends = np.array(path.ends, np.int32)
        evidence, by_word, units, gained = _measure(
            network.tables, ends, scores, path.score, lost_ms, network.vocabulary_size
        )
        if ends.size < STRING_WORDS:
            first, stop = int(by_word[0, FIRST_STEP]), int(by_word[-1, LAST_STEP]) + 1
            lead = next(
                (path.score - score for low, high, score in places if low < stop and first < high), None
            )
            if lead is None:
                lead = gained + PHONE_BONUS * units.size
                lead -= english.to_beat(english.tree(), scores, first, stop, units, PHONE_BONUS)
                places.append((first, stop, path.score - lead))
            evidence[-2:] = math.asinh(lead / 3), min(max(lead / 5, -3), 3)
        words = tuple(network.word(word) for word in network.tables.end_word[ends].tolist())
        yield Hypothesis(words, path.score, evidence, by_word)


@numba.njit(cache=True)
def align(units: Ints, asides: Ints, scores: Matrix) -> tuple[Ints, Matrix]:
    """Return each step's state on the best path, and its score there.

    State 0 is speech before the answer, 2i + 1 is phone i, 2i + 2 the rest after it, and the last is speech
    after the answer. `asides[i]` is the column that may score the rest after phone i in place of blank.
    """
    last = 2 * units.size + 1
    moves = np.zeros((len(scores), last + 1), np.int8)
    gains = np.zeros((len(scores), last + 1), np.float32)
    totals = np.full(last + 1, NEVER, np.float32)
    totals[0] = 0
    for t in range(len(scores)):
        step = scores[t]
        leaving = 1 if totals[last - 1] > totals[last - 2] else 2
        if totals[last - leaving] + step[NEW_WORD] > totals[last]:
            moves[t, last], gains[t, last] = leaving, step[NEW_WORD]
            totals[last] = totals[last - leaving] + step[NEW_WORD]
        for state in range(min(last - 1, 2 * t + 1), 0, -1):
            phone = (state - 1) // 2
            move = 1 if totals[state - 1] > totals[state] else 0
            if state % 2:
                gain = step[units[phone]]
                if phone and units[phone] != units[phone - 1] and totals[state - 2] > totals[state - move]:
                    move = 2
            else:
                gain = max(step[0], step[asides[phone]])
            moves[t, state], gains[t, state], totals[state] = move, gain, totals[state - move] + gain
    states, path_gains = np.empty(len(scores), np.int32), np.empty(len(scores), np.float32)
    state = last - 2 + int(np.argmax(totals[last - 2 :]))
    for t in range(len(scores) - 1, -1, -1):
        states[t], path_gains[t] = state, gains[t, state]
        state -= moves[t, state]
    return states, path_gains


@numba.njit(cache=True, nogil=True)
def _measure(
    net: Tables, ends: Ints, scores: Matrix, score: float, lost_ms: int, vocabulary: int
) -> tuple[Matrix, Matrix, Ints, float]:
    """Return the answer's evidence, each word's, its phones, and what they gained on their best path."""
    units, words, count = np.empty(len(scores), np.int32), np.empty(len(scores), np.int32), 0
    asides = np.zeros(len(scores) + 1, np.int32)
    by_word = np.zeros((ends.size, 5), np.float32)
    for word in range(ends.size - 1, -1, -1):
        node = net.end_node[ends[word]]
        while net.unit[node]:
            count += 1
            units[-count], words[-count] = net.unit[node], word
            by_word[word, PHONE_COUNT] += 1
            node = net.parent[node]
        asides[-count - 1] = net.aside[node]
    units, words = units[-count:], words[-count:]
    states, gains = align(units, asides[-count:], scores)

    peaks = np.full(count, NEVER, np.float32)
    by_word[:, FIRST_STEP] = -1
    before = after = doubt = 0.0
    last_before, first_after = -99, len(scores) + 99
    for t in range(len(scores)):
        state, free = states[t], scores[t, :UNITS].max()
        sound = max(0.0, 1 - math.exp(scores[t, 0] + scores[t, FILLER]))
        if state == 0:
            before += sound
            last_before = t if sound > 0.5 else last_before
            continue
        if state > 2 * count:
            after += sound
            first_after = min(first_after, t) if sound > 0.5 else first_after
            continue
        phone = (state - 1) // 2
        row = by_word[words[phone]]
        if state % 2 or asides[phone - count] != ANY_SOUND:
            row[MISFIT] += max(0.0, free - gains[t])
        doubt -= free + scores[t, FILLER]
        if state % 2:
            peaks[phone] = max(peaks[phone], gains[t] + scores[t, FILLER])
            row[FIRST_STEP], row[LAST_STEP] = t if row[FIRST_STEP] < 0 else row[FIRST_STEP], t
    for phone in range(count):
        by_word[words[phone], WEAKEST_PHONE] = max(by_word[words[phone], WEAKEST_PHONE], -peaks[phone])

    first, last, misfits = by_word[0, FIRST_STEP], by_word[-1, LAST_STEP], by_word[:, MISFIT]
    state = net.end_state[ends[-1]]
    evidence = [
        math.asinh(score / 4),
        score / count,
        math.log1p(misfits.sum()),
        math.log1p(misfits.sum() / count),
        math.log1p(misfits.max()),
        math.log1p(by_word[:, WEAKEST_PHONE].max()),
        math.log1p(max(0.0, -float(peaks.mean()))),
        math.log1p(max(0.0, doubt) / count),
        math.log(count),
        math.log(ends.size),
        math.log((last - first + 1) / count),
        math.log1p(before),
        math.log1p(after),
        math.log(min(first - last_before, 16)),
        math.log(min(first_after - last, 16)),
        math.log(min(vocabulary, 30_000)),
        1.0 * (net.first_root[state + 1] > net.first_root[state]),  # Nothing but the audio fixes the length.
        min(lost_ms, 400) / 200,
        math.log1p(max(0.0, -scores[int(first), WORD_START])) if first - last_before < _APART_STEPS else 0.0,
        math.log1p(max(0.0, -scores[first_after, WORD_START])) if first_after - last < _APART_STEPS else 0.0,
        0.0,  # These two are for the lead over ordinary words.
        0.0,
    ]
    return np.array(evidence, np.float32), by_word, units, float(gains[int(first) : int(last) + 1].sum())
