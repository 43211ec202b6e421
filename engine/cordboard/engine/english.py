"""What else a caller may have said: the words of the training speech, as rivals to a short answer.

A keyword that fits loosely is still the best explanation if no ordinary words fit better. One that fits well
is not, if "yesterday" fits as well and "yes, ter, day" is no English.
"""

import functools
from typing import NamedTuple

import numba
import numpy as np

from cordboard.engine.features import Matrix
from cordboard.engine.inference import MODELS
from cordboard.engine.kernels import kernel
from cordboard.engine.network import NEVER, Floats, Ints
from cordboard.engine.search import Tokens
from cordboard.engine.weighing import ASIDE

_AROUND_STEPS = 12  # On each side of the answer.
_BEAM = 10.0
_TOKENS = 2048
_TOKEN = np.dtype([("node", np.int32), ("blank", np.float32), ("sound", np.float32)])


class Tree(NamedTuple):
    """A prefix tree of phones, with a row for each node. The root comes first."""

    unit: Ints
    first_child: Ints
    entry_weight: Floats  # A word's weight is paid as early as the words that share a node allow,
    end_weight: Floats  # and the rest here; NEVER where no word ends.


@functools.cache
def tree() -> Tree:
    with np.load(MODELS / "english.npz") as saved:
        return Tree(**saved)


@numba.njit(cache=True, nogil=True)
def to_beat(words: Tree, scores: Matrix, first: int, stop: int, units: Ints, bonus: float) -> float:
    """Return the score that the steps from `first` to `stop` need, to equal any words but `units`."""
    banned = 0
    for unit in units:
        children = words.unit[words.first_child[banned] : words.first_child[banned + 1]]
        place = np.searchsorted(children, unit)
        if place == children.size or children[place] != unit:
            banned = 0
            break
        banned = words.first_child[banned] + place
    start, end = max(0, first - _AROUND_STEPS), stop + _AROUND_STEPS
    whole, whole_cut = _explain(words, scores[start:end], banned, bonus)
    after, after_cut = _explain(words, scores[stop:end], banned, bonus)
    gained = whole_cut - after_cut if end < len(scores) else whole[-1] - after[-1]
    return float(gained - whole[first - start])


@numba.njit(cache=True, nogil=True)
def _explain(words: Tree, scores: Matrix, banned: int, bonus: float) -> tuple[Floats, float]:
    """Return the best score of whole words up to each step, and the last step's with an unfinished one."""
    tokens, pool = np.zeros(_TOKENS, _TOKEN), np.zeros(_TOKENS, _TOKEN)
    slots = np.zeros(words.unit.size, np.int32)  # Each node's place in the pool. The root's is always 0.
    whole, count, best = np.zeros(len(scores) + 1, np.float32), 1, 0.0
    for t in range(len(scores)):
        step, made = scores[t], 1
        floor = best + step[:ASIDE].max() - _BEAM
        for token in tokens[:count]:
            node, total = token.node, max(token.blank, token.sound)
            if node:
                made = _offer(
                    pool, slots, made, floor, node, total + step[0], token.sound + step[words.unit[node]]
                )
            for child in range(words.first_child[node], words.first_child[node + 1]):
                before = token.blank if words.unit[child] == words.unit[node] else total
                sound = before + step[words.unit[child]] + words.entry_weight[child] + bonus
                made = _offer(pool, slots, made, floor, child, NEVER, sound)
        best = between = whole[t] + max(step[0], step[ASIDE])
        for token in pool[1:made]:
            slots[token.node] = 0
            total = max(token.blank, token.sound)
            best = max(best, total)
            if token.node != banned:
                between = max(between, total + words.end_weight[token.node])
        pool[0].blank = pool[0].sound = whole[t + 1] = between
        tokens, pool, count = pool, tokens, made
    return whole, best


@kernel
def _offer(pool: Tokens, slots: Ints, made: int, floor: float, node: int, blank: float, sound: float) -> int:
    """Return how many tokens the pool then has."""
    if slots[node]:
        token = pool[slots[node]]
        token.blank, token.sound = max(token.blank, blank), max(token.sound, sound)
    elif made < pool.size and max(blank, sound) > floor:
        slots[node], token = made, pool[made]
        token.node, token.blank, token.sound = node, blank, sound
        return made + 1
    return made
