"""Grammars made ready for the search, without holding up the event loop."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass
from typing import cast

from cachetools import LRUCache

from cordboard.dialogs.process import Process
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.network import Network, network_for

_MOST_ARCS_IN_A_THREAD = 5000  # A thread competes with the event loop for the interpreter.
_KEPT = 256


class _TooLarge(Exception):
    pass


@dataclass
class _Spoken:
    """All that `network_for` needs of a grammar. With its graph built, it pickles where a grammar may not."""

    identity: Hashable
    grammar: Grammar[object] | None = None
    graph: WordGraph | None = None

    def voice_graph(self) -> WordGraph:
        if self.grammar:
            self.graph, self.grammar = self.grammar.voice_graph(), None
            if len(self.graph.arcs) > _MOST_ARCS_IN_A_THREAD:
                raise _TooLarge
        assert self.graph
        return self.graph


class Compiler:
    def __init__(self) -> None:
        self._process = Process("cordboard.engine.network:network_for")
        self._networks: LRUCache[Hashable, Network | None] = LRUCache(_KEPT)
        self._compiling: dict[Hashable, asyncio.Task[Network | None]] = {}

    async def network(self, grammar: Grammar[object]) -> Network | None:
        identity = grammar.identity
        if identity in self._networks:
            return self._networks[identity]
        if identity not in self._compiling:
            self._compiling[identity] = asyncio.create_task(self._compile(_Spoken(identity, grammar)))
            self._compiling[identity].add_done_callback(lambda _: self._compiling.pop(identity))
        return await asyncio.shield(self._compiling[identity])

    def close(self) -> None:
        self._process.close()

    async def _compile(self, spoken: _Spoken) -> Network | None:
        try:  # A network that is stored on disk is found without building its graph.
            network = await asyncio.to_thread(network_for, cast(Grammar[object], spoken))
        except _TooLarge:
            network = await self._process.call(spoken)
        self._networks[spoken.identity] = network
        return network
