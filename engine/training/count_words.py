"""Count the words of the training sentences, which become the rivals of short answers.

python -m training.count_words STORE...
"""

import collections
import math
import sys
from pathlib import Path

import numpy as np

from cordboard.engine import lexicon
from cordboard.engine.english import Tree
from cordboard.engine.grammar.graph import END, START, WordGraph
from cordboard.engine.inference import MODELS
from cordboard.engine.network import NEVER, compile_network
from training.corpus import Clip, kind_of, read_stores

_TRUST = 0.8  # In the counts. The model has learned part of them already.


def word_tree(clips: list[Clip]) -> Tree:
    counts = collections.Counter(
        w for clip in clips if kind_of(clip) == "sentence" for w in clip.text.split()
    )
    graph, total = WordGraph(), counts.total()
    for word in sorted(counts.keys() & lexicon.dictionary().keys()):
        graph.add_path(START, END, [word], _TRUST * math.log(counts[word] / total))
    tables = compile_network(graph).tables
    ends = np.full(tables.unit.size, NEVER, np.float32)
    np.logaddexp.at(ends, tables.end_node, tables.end_weight)
    best = ends.copy()
    for node in range(best.size - 1, 0, -1):
        best[tables.parent[node]] = max(best[tables.parent[node]], best[node])
    best[0] = 0
    return Tree(tables.unit, tables.first_child, best - best[tables.parent], ends - best)


if __name__ == "__main__":
    heard = [clip for clip in read_stores(map(Path, sys.argv[1:])) if not clip.held_out]
    np.savez_compressed(MODELS / "english.npz", **word_tree(heard)._asdict())
