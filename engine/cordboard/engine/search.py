"""A beam search for a grammar's answers anywhere inside other speech.

A token is a place in the network with the words that led there. Its score sums over alignments, as in CTC
prefix search, and is relative to hearing no answer at all: other speech before or after an answer adds 0.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
import numpy.typing as npt

from cordboard.engine.features import Matrix
from cordboard.engine.kernels import kernel
from cordboard.engine.network import NEVER, Ints, Network, Tables
from cordboard.engine.weighing import FILLER, NEW_WORD, PHONE_BONUS

_BEAM = 18.0
_WORD_BEAM = 13.0  # For beginning a further word, where the search fans out most.
_FRESH_BEAM = 7.0  # Keeps first words alive behind a leader, for callers who start again.
_TOKENS = 200
ANSWERS = 40
_CANDIDATES = 4096
_DONE = -1  # In place of a node: the answer is over and other speech follows.
_NONE = -1

_TOKEN = np.dtype(
    [
        ("history", np.int64),  # A hash of the words before this node's.
        ("node", np.int32),
        ("link", np.int32),  # The last of those words, as a row of the links.
        ("crossed", np.int32),  # A word end that is not among the links yet.
        ("blank", np.float32),  # The score of alignments that now rest,
        ("sound", np.float32),  # and of those that are still in the node's phone.
        ("best", np.float32),  # The largest part so far, whose pronunciations are kept.
    ]
)
Tokens = npt.NDArray[Any]


class Path(NamedTuple):
    score: float
    ends: list[int]  # A row of the network's word ends for each word.


@dataclass(frozen=True)
class Search:
    """The state after some steps. It never changes, so it can be advanced on trial and the result dropped."""

    network: Network
    tokens: Tokens
    links: Ints  # Rows of (link before, word end).

    @classmethod
    def start(cls, network: Network) -> Search:
        return cls(network, np.empty(0, _TOKEN), np.empty((0, 2), np.int32))

    def advance(self, scores: Matrix) -> Search:
        tokens, links = _advance(self.network.tables, self.tokens, len(self.links), scores, PHONE_BONUS)
        return Search(self.network, tokens, np.concatenate([self.links, links]))

    def answers(self, most: int = ANSWERS) -> list[Path]:
        """Return the distinct complete answers, best first."""
        return [
            Path(score, ends) for score, ends in _answers(self.network.tables, self.tokens, self.links, most)
        ]

    def unfinished(self) -> tuple[float, bool]:
        """Return the best score among words that more may follow, and whether they are an answer already."""
        return _unfinished(self.network.tables, self.tokens)


@numba.njit(cache=True, inline="always")
def _add_logs(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high if high - low > 12 else high + math.log1p(math.exp(low - high))


@numba.njit(cache=True, inline="always")
def _after(history: int, word: int) -> int:
    mixed = (history + word + 1) * 6364136223846793005
    return mixed ^ (mixed >> 29)


@kernel
def _offer(
    pool: Tokens, slots: Ints, node: int, history: int, link: int, crossed: int, blank: float, sound: float
) -> None:
    """Add to the token for (node, history). `slots` is a hash table over `pool`; its last cell counts."""
    mask = slots.size - 2
    slot = _after(history, node) & mask
    while slots[slot] != _NONE:
        token = pool[slots[slot]]
        if token.node == node and token.history == history:
            token.blank, token.sound = _add_logs(token.blank, blank), _add_logs(token.sound, sound)
            if max(blank, sound) > token.best:
                token.link, token.crossed, token.best = link, crossed, max(blank, sound)
            return
        slot = (slot + 1) & mask
    if slots[-1] < pool.size:
        slots[slot] = slots[-1]
        token = pool[slots[-1]]
        slots[-1] += 1
        token.node, token.history, token.link, token.crossed = node, history, link, crossed
        token.blank, token.sound, token.best = blank, sound, max(blank, sound)


@kernel
def _expand(net: Tables, tokens: Tokens, step: Matrix, bonus: float, pool: Tokens, slots: Ints) -> None:
    """Offer every way on from `tokens`, which come best first, so that a full pool drops the worst."""
    lead = 0.0
    for token in tokens:
        if token.node != _DONE:
            lead = max(lead, token.blank, token.sound)
    floor, word_floor, loudest = lead - _BEAM, lead - _WORD_BEAM, NEVER
    for column in range(1, FILLER):
        loudest = max(loudest, step[column] + bonus)
    for entry in range(net.first_root[0], net.first_root[1]):
        for child in range(net.first_child[net.root[entry]], net.first_child[net.root[entry] + 1]):
            _offer(
                pool,
                slots,
                child,
                0,
                _NONE,
                _NONE,
                NEVER,
                net.root_weight[entry] + step[net.unit[child]] + bonus,
            )
    for token in tokens:
        node, history, link = token.node, token.history, token.link
        if node == _DONE:
            _offer(pool, slots, node, history, link, _NONE, token.blank, NEVER)
            continue
        unit, total = net.unit[node], _add_logs(token.blank, token.sound)
        rest = step[0] if unit else _add_logs(step[0], step[net.aside[node]])
        _offer(pool, slots, node, history, link, _NONE, total + rest, token.sound + step[unit])
        limit = floor if history else min(floor, -_FRESH_BEAM)
        for child in range(net.first_child[node], net.first_child[node + 1]):
            score = (token.blank if net.unit[child] == unit else total) + step[net.unit[child]] + bonus
            if score > limit:
                _offer(pool, slots, child, history, link, _NONE, NEVER, score)
        for end in range(net.first_end[node], net.first_end[node + 1]):
            state, longer = net.end_state[end], _after(history, net.end_word[end])
            score = total + net.end_weight[end] + net.final_weight[state] + step[NEW_WORD]
            if score > limit:
                _offer(pool, slots, _DONE, longer, link, end, score, NEVER)
            for entry in range(
                net.first_root[state], net.first_root[state + 1] if total + loudest > word_floor else 0
            ):
                root, weight = net.root[entry], net.end_weight[end] + net.root_weight[entry]
                score = total + weight + step[net.aside[root]]
                if score > floor + _BEAM / 2:
                    _offer(pool, slots, root, longer, link, end, score, NEVER)
                for child in range(net.first_child[root], net.first_child[root + 1]):
                    score = (token.blank if net.unit[child] == unit else total) + step[net.unit[child]]
                    if score + weight + bonus > word_floor:
                        _offer(pool, slots, child, longer, link, end, NEVER, score + weight + bonus)


@numba.njit(cache=True, nogil=True)
def _advance(
    net: Tables, tokens: Tokens, first_link: int, scores: Matrix, bonus: float
) -> tuple[Tokens, Ints]:
    pool, slots = np.empty(_CANDIDATES, tokens.dtype), np.empty(2 * _CANDIDATES + 1, np.int32)
    links, linked = np.empty((len(scores) * (_TOKENS + ANSWERS), 2), np.int32), 0
    for step in scores:
        slots[:], slots[-1] = _NONE, 0
        _expand(net, tokens, step, bonus, pool, slots)
        costs = np.empty(slots[-1], np.float32)
        for index in range(costs.size):
            costs[index] = -max(pool[index].blank, pool[index].sound)
        tokens, kept, done, lead = np.empty(_TOKENS + ANSWERS, tokens.dtype), 0, 0, 0.0
        for index in np.argsort(costs):
            token, score = pool[index], -costs[index]
            if token.node == _DONE:
                if done == ANSWERS:
                    continue
                done += 1
            else:
                lead = max(lead, score)
                fresh = token.history == 0 and score > -_FRESH_BEAM
                if kept - done >= _TOKENS or not (
                    fresh or (score > lead - _BEAM and kept - done < _TOKENS * 0.8)
                ):
                    continue
            if token.crossed != _NONE:
                links[linked, 0], links[linked, 1] = token.link, token.crossed
                token.link = first_link + linked
                linked += 1
            tokens[kept] = token
            kept += 1
        tokens = tokens[:kept]
    return tokens, links[:linked]


@numba.njit(cache=True)
def _answers(net: Tables, tokens: Tokens, links: Ints, most: int) -> list[tuple[float, list[int]]]:
    pool, slots = np.empty(_CANDIDATES, tokens.dtype), np.full(2 * _CANDIDATES + 1, _NONE, np.int32)
    slots[-1] = 0
    for token in tokens:
        if token.node == _DONE:
            _offer(pool, slots, _DONE, token.history, token.link, _NONE, token.blank, NEVER)
            continue
        for end in range(net.first_end[token.node], net.first_end[token.node + 1]):
            score = (
                _add_logs(token.blank, token.sound)
                + net.end_weight[end]
                + net.final_weight[net.end_state[end]]
            )
            if score > NEVER / 2:
                _offer(
                    pool,
                    slots,
                    _DONE,
                    _after(token.history, net.end_word[end]),
                    token.link,
                    end,
                    score,
                    NEVER,
                )
    costs = np.empty(slots[-1], np.float32)
    for index in range(costs.size):
        costs[index] = -pool[index].blank
    answers = []
    for index in np.argsort(costs)[:most]:
        link, ends = pool[index].link, [np.int64(pool[index].crossed)]
        while link != _NONE:
            ends.append(np.int64(links[link, 1]))
            link = links[link, 0]
        answers.append((float(pool[index].blank), [int(end) for end in ends[::-1] if end != _NONE]))
    return answers


@numba.njit(cache=True)
def _unfinished(net: Tables, tokens: Tokens) -> tuple[float, bool]:
    best, final = NEVER, False
    for token in tokens:
        if token.node == _DONE:
            continue
        total = _add_logs(token.blank, token.sound)
        if net.unit[token.node] == 0 and total > best:
            best, final = total, False
        for end in range(net.first_end[token.node], net.first_end[token.node + 1]):
            state = net.end_state[end]
            for entry in range(net.first_root[state], net.first_root[state + 1]):
                score = total + net.end_weight[end] + net.root_weight[entry]
                if score > best:
                    best, final = score, net.final_weight[state] > NEVER / 2
    return best, final
