"""The keys of a call: each press counted once, kept until a turn takes it, and matched to a grammar."""

import collections

from cordboard.engine.grammar.graph import START, Arc
from cordboard.engine.messages import Listen

MOST_KEYS = 128  # Typed ahead, and in one answer.
_TWIN_MS = 3000  # A key's signal may be sent as it is let go, long after its tone began.


class Keys:
    """Presses that no turn has taken yet. Times count from the start of the call."""

    def __init__(self) -> None:
        self.waiting = collections.deque[str]()
        self._tones = collections.deque[tuple[str, int]](maxlen=8)  # Those whose signal may yet come.
        self._signalled_ms: dict[str, int] = {}
        self._needless: tuple[str | None, int] = None, 0

    def add_tone(self, key: str, now_ms: int) -> None:
        """A gateway that signals keys may let some of their sound through too, even in two pieces."""
        if now_ms - self._signalled_ms.get(key, -_TWIN_MS) >= _TWIN_MS:
            self._tones.append((key, now_ms))
            self._add(key, now_ms)

    def add_signal(self, key: str, now_ms: int) -> None:
        self._signalled_ms[key] = now_ms
        for tone in self._tones:
            if tone[0] == key and now_ms - tone[1] < _TWIN_MS:
                self._tones.remove(tone)
                return
        self._add(key, now_ms)

    def forgive(self, finish_key: str | None, until_ms: int) -> None:
        """Callers press the finish key from habit after a full answer. It must not end the next turn."""
        if not self.waiting:
            self._needless = finish_key, until_ms
        elif self.waiting[0] == finish_key:
            self.waiting.popleft()

    def _add(self, key: str, now_ms: int) -> None:
        (needless, until_ms), self._needless = self._needless, (None, 0)
        if (key != needless or now_ms > until_ms) and len(self.waiting) < MOST_KEYS:
            self.waiting.append(key)


class KeyEntry:
    """One turn's keys."""

    def __init__(self, listen: Listen) -> None:
        self._listen = listen
        self._arcs = collections.defaultdict[int, list[Arc]](list)
        for arc in listen.keys.arcs:
            self._arcs[arc.source].append(arc)
        self._choices = [self._moves({START})]  # After each key, and before the first: where keys lead.
        self.keys = ""
        self.finished = False
        self.full = False  # It finished because nothing more could follow.

    def press(self, key: str) -> None:
        choices = self._choices[-1]
        if key not in choices and key == self._listen.finish_key:
            self.finished = True
        elif key not in choices and key == self._listen.delete_key:
            self.keys = self.keys[:-1]
            del self._choices[len(self.keys) + 1 :]
        else:
            self.keys += key
            self._choices.append(self._moves(choices.get(key, set())))
            # After a wrong key in a long answer, the caller goes on typing, or takes it back.
            settled = key in choices or not any(map(self._moves, self._choices[0].values()))
            self.finished = self.full = (settled and not self._choices[-1]) or len(self.keys) == MOST_KEYS

    def _moves(self, states: set[int]) -> dict[str, set[int]]:
        moves: dict[str, set[int]] = {}
        seen, unvisited = set(states), list(states)
        while unvisited:
            for arc in self._arcs[unvisited.pop()]:
                if arc.word is not None:
                    moves.setdefault(arc.word, set()).add(arc.target)
                elif arc.target not in seen:
                    seen.add(arc.target)
                    unvisited.append(arc.target)
        return moves
