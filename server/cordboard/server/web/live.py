"""This node's calls as they happen, in server-sent events."""

import asyncio
import json
from collections.abc import AsyncIterator

from cordboard.server.records.facts import Fact

BEHIND_EVENTS = 10_000  # A listener that falls this far behind is cut off.
KEEP_ALIVE_S = 15


class LiveEvents:
    def __init__(self) -> None:
        # By the call that they follow, or None for all. A None in a queue ends its stream.
        self._listeners: dict[str | None, set[asyncio.Queue[str | None]]] = {}

    def publish(self, call_id: str, fact: Fact) -> None:
        queues = [*self._listeners.get(None, ()), *self._listeners.get(call_id, ())]
        if not queues or not (event := _event(call_id, fact)):
            return
        for queue in queues:
            if queue.qsize() <= BEHIND_EVENTS:
                queue.put_nowait(event if queue.qsize() < BEHIND_EVENTS else None)

    def close(self) -> None:
        for queues in self._listeners.values():
            for queue in queues:
                queue.put_nowait(None)

    async def stream(self, call_id: str | None) -> AsyncIterator[str]:
        queue: asyncio.Queue[str | None] = asyncio.Queue()
        self._listeners.setdefault(call_id, set()).add(queue)
        try:
            event: str | None = ": listening\n\n"
            while event:
                yield event
                try:
                    event = await asyncio.wait_for(queue.get(), KEEP_ALIVE_S)
                except TimeoutError:
                    event = ": quiet\n\n"
        finally:
            self._listeners[call_id].remove(queue)
            if not self._listeners[call_id]:
                del self._listeners[call_id]


def _event(call_id: str, fact: Fact) -> str | None:
    kind, row = fact
    if kind == "event":
        kind, row = row["kind"], {"at_ms": row["at_ms"], **row["detail"]}
    if kind not in ("started", "prompt", "turn", "note", "ended"):
        return None
    fields = {name: value for name, value in row.items() if name not in ("id", "call", "review")}
    return f"data: {json.dumps({'type': kind, 'call_id': call_id} | fields)}\n\n"
