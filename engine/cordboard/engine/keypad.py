"""Collects one turn's keys against a keypad grammar."""

from cordboard.engine.grammar.graph import START
from cordboard.engine.messages import Listen


class KeyEntry:
    def __init__(self, listen: Listen) -> None:
        self._listen = listen
        self.keys = ""
        self.finished = False

    def press(self, key: str) -> None:
        if key not in self._next_keys():
            if key == self._listen.finish_key:
                self.finished = True
                return
            if key == self._listen.delete_key:
                self.keys = self.keys[:-1]
                return
        self.keys += key
        self.finished = not self._next_keys()

    def _next_keys(self) -> set[str]:
        arcs, states = self._listen.keys.arcs, self._closure({START})
        for key in self.keys:
            states = self._closure({arc.target for arc in arcs if arc.word == key and arc.source in states})
        return {arc.word for arc in arcs if arc.word and arc.source in states}

    def _closure(self, states: set[int]) -> set[int]:
        arcs = self._listen.keys.arcs
        while more := {arc.target for arc in arcs if arc.word is None and arc.source in states} - states:
            states |= more
        return states
