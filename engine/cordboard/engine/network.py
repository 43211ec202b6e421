"""A word graph compiled for the search: a prefix tree of phones out of every state."""

import collections
import contextlib
import functools
import hashlib
import os
import tempfile
import zipfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from cordboard.engine import lexicon, phones
from cordboard.engine.cache import cache_folder
from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.graph import END, OTHER_SPEECH, START, WordGraph
from cordboard.engine.weighing import ANY_SOUND, ASIDE

Ints = npt.NDArray[np.int32]
Floats = npt.NDArray[np.float32]
_Exits = dict[int, list[tuple[str | None, int, float]]]  # By state: word, target, weight.

NEVER = -1e30
_FORMAT = 2  # Raise it when the same grammar would compile differently.
_DISK_ARCS = 2000  # Smaller graphs compile faster than they load.
_CACHED_FILES, _CACHED_NETWORKS = 32, 256
_LATER_PRONUNCIATION = -0.3


class Tables(NamedTuple):
    """Nodes, the word ends at nodes, and states. A `first_` column gives a row's range in another table."""

    unit: Ints  # By node; 0 at a root.
    aside: Ints  # At a root, the column that scores sounds before its words.
    parent: Ints
    first_child: Ints
    first_end: Ints
    end_node: Ints  # By word end.
    end_word: Ints
    end_state: Ints
    end_weight: Floats
    final_weight: Floats  # By state; NEVER where an answer cannot end.
    first_root: Ints
    root: Ints  # The trees that a state reaches without a word.
    root_weight: Floats


@dataclass(frozen=True, eq=False)
class Network:
    tables: Tables
    spellings: bytes  # All words end to end, which crosses between processes faster than a list.
    first_letter: Ints
    digest: str  # Equal for equal networks.

    @property
    def vocabulary_size(self) -> int:
        return self.first_letter.size - 1

    def word(self, index: int) -> str:
        return self.spellings[self.first_letter[index] : self.first_letter[index + 1]].decode()


def _share_beginnings(graph: WordGraph) -> _Exits:
    """Merge paths that begin with the same word, or a list of names would search each "john" apart."""
    exits: _Exits = collections.defaultdict(list)
    entries = collections.Counter([START, START, END, END])
    for source, target, word, weight in graph.arcs:
        exits[source].append((None if word == OTHER_SPEECH else word, target, weight))
        entries[target] += 1
    waiting = list(exits)
    while waiting:
        state = waiting.pop()
        kept, shared, grown = [], dict[str, tuple[int, float]](), set()
        for word, target, weight in sorted(exits[state], key=lambda arc: -arc[2]):
            if word is not None and entries[target] == 1:
                first, first_weight = shared.setdefault(word, (target, weight))
                if first != target:
                    exits[first] += [(w, t, x + weight - first_weight) for w, t, x in exits.pop(target, [])]
                    grown.add(first)
                    continue
            kept.append((word, target, weight))
        exits[state] = kept
        waiting += grown
    return exits


def _closure(exits: _Exits, state: int) -> dict[int, float]:
    """Return the best weight to each state that is reached without a word."""
    reached, waiting = {state: 0.0}, [state]
    while waiting:
        source = waiting.pop()
        for word, target, weight in exits.get(source, ()):
            total = reached[source] + min(weight, 0.0)
            if word is None and total > reached.get(target, NEVER):
                reached[target] = total
                waiting.append(target)
    return reached


def _offsets(sizes: list[int]) -> Ints:
    return np.cumsum([0, *sizes], dtype=np.int32)


def compile_network(graph: WordGraph) -> Network:
    exits = _share_beginnings(graph)
    words: dict[str, int] = {}
    states = {START: 0}

    @functools.cache
    def units(word: str) -> list[list[int]]:
        ways = graph.pronunciations.get(word) or lexicon.pronounce(word)
        if not ways:
            raise CordboardError(f"no pronunciation is known for {word!r}; give it one")
        return [phones.units([way]) for way in ways]

    # A node is (root, units so far). Sorted by depth, each node's children come out side by side.
    ends = collections.defaultdict[tuple[int, ...], list[tuple[int, int, float]]](list)
    for source, arcs in exits.items():
        for word, target, weight in arcs:
            for rank, way in enumerate(units(word) if word else ()):
                ids = words.setdefault(word or "", len(words)), states.setdefault(target, len(states))
                ends[source, *way].append((*ids, weight + _LATER_PRONUNCIATION * (rank > 0)))
    nodes = sorted(sorted({path[:depth] for path in ends for depth in range(1, len(path) + 1)}), key=len)
    node_ids = {path: index for index, path in enumerate(nodes)}
    parent = np.array([node_ids.get(path[:-1], -1) for path in nodes], np.int32)
    rows = [(index, *end) for index, path in enumerate(nodes) for end in ends.get(path, ())]
    end_node, end_word, end_state, end_weight = np.array(rows).reshape(-1, 4).T
    closures = [_closure(exits, state) for state in states]
    roots = [[(node_ids[s,], w) for s, w in closure.items() if (s,) in node_ids] for closure in closures]
    free = {s for arc in graph.arcs if arc.word == OTHER_SPEECH for s in _closure(exits, arc.target)}
    every_node = np.arange(len(nodes) + 1)
    tables = Tables(
        unit=np.array([path[-1] if len(path) > 1 else 0 for path in nodes], np.int32),
        aside=np.array([ANY_SOUND if path[0] in free else ASIDE for path in nodes], np.int32),
        parent=parent,
        first_child=np.searchsorted(parent, every_node).astype(np.int32),
        first_end=np.searchsorted(end_node, every_node).astype(np.int32),
        end_node=end_node.astype(np.int32),
        end_word=end_word.astype(np.int32),
        end_state=end_state.astype(np.int32),
        end_weight=end_weight.astype(np.float32),
        final_weight=np.array([closure.get(END, NEVER) for closure in closures], np.float32),
        first_root=_offsets([len(reached) for reached in roots]),
        root=np.array([node for reached in roots for node, _ in reached], np.int32),
        root_weight=np.array([weight for reached in roots for _, weight in reached], np.float32),
    )
    spellings = [word.encode() for word in words]
    return _network(tables, b"".join(spellings), _offsets([len(word) for word in spellings]))


def _network(tables: Tables, spellings: bytes, first_letter: Ints) -> Network:
    digest = hashlib.sha256(b"".join([spellings, first_letter.data, *(column.data for column in tables)]))
    return Network(tables, spellings, first_letter, digest.hexdigest())


def _cache_file(grammar: Grammar[object]) -> Path:
    key = repr((_FORMAT, version("cordboard"), grammar.identity))
    return cache_folder("grammars") / f"{hashlib.sha256(key.encode()).hexdigest()}.npz"


def _load(path: Path) -> Network | None:
    try:
        with np.load(path) as saved:
            tables = Tables(*(saved[name] for name in Tables._fields))
            return _network(tables, saved["spellings"].tobytes(), saved["first_letter"])
    except OSError, ValueError, EOFError, zipfile.BadZipFile:
        return None


def _save(network: Network, path: Path) -> None:
    with contextlib.suppress(OSError):  # Without a cache, the next start compiles again.
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            spellings = np.frombuffer(network.spellings, np.uint8)
            np.savez(file, spellings=spellings, first_letter=network.first_letter, **network.tables._asdict())
        Path(file.name).replace(path)
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_CACHED_FILES]:
            old.unlink()


_compiled: dict[object, Network | None] = {}  # The most recently used comes last.


def network_for(grammar: Grammar[object]) -> Network | None:
    """Return the grammar's spoken form, compiled or from a cache; None if it is for the keypad alone."""
    try:
        network = _compiled.pop(grammar.identity)
    except KeyError:
        path = _cache_file(grammar)
        network = _load(path)
        if network is None and (graph := grammar.voice_graph()).arcs:
            network = compile_network(graph)
            if len(graph.arcs) >= _DISK_ARCS:
                _save(network, path)
    _compiled[grammar.identity] = network
    if len(_compiled) > _CACHED_NETWORKS:
        del _compiled[next(iter(_compiled))]
    return network
