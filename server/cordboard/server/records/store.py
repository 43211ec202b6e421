"""Putting one node's facts into the tables, and tidying up after all nodes."""

import base64
import uuid
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from cordboard.server.records.facts import Fact, Party
from cordboard.server.records.schema import PROMPT_COUNTS, audio, calls, events, nodes, prompt_days, turns

Row = dict[str, Any]
PURGED_AT_ONCE = 200  # Calls; few enough that new facts hardly wait.


class Store:
    def __init__(self, engine: sa.Engine, name: str) -> None:
        self._engine = engine
        self._name = name
        self._id = uuid.uuid4().hex
        self._ours_and_live = (calls.c.node_id == self._id) & calls.c.ended_at.is_(None)
        insert = sqlite.insert if engine.dialect.name == "sqlite" else postgresql.insert
        node, counts = insert(nodes), insert(prompt_days)
        self._check_in = node.on_conflict_do_update(
            index_elements=["id"], set_={"seen_at": node.excluded.seen_at}
        ).returning(nodes.c.written)
        self._mark_written = nodes.update().where(nodes.c.id == self._id)
        self._count_prompts = counts.on_conflict_do_update(
            index_elements=["prompt_id", "day"],
            set_={name: prompt_days.c[name] + counts.excluded[name] for name in PROMPT_COUNTS},
        )
        self._update_call = calls.update().where(calls.c.id == sa.bindparam("call"))
        self._count_turn = self._update_call.values(
            turn_count=calls.c.turn_count + 1, failed_turns=calls.c.failed_turns + sa.bindparam("failed")
        )

    def write(self, facts: Sequence[tuple[int, Fact]]) -> None:
        """Store numbered facts in one transaction, but for those stored before, as a sign of life too."""
        with self._engine.begin() as connection:
            node = {"id": self._id, "name": self._name, "seen_at": datetime.now(UTC), "written": 0}
            written = connection.execute(self._check_in, node).scalar_one()
            rows: dict[str, list[Row]] = defaultdict(list)
            for number, (kind, row) in facts:
                if number > written:
                    rows[kind].append(row)
            if rows:
                for statement, parameters in self._statements(rows):
                    if parameters:
                        connection.execute(statement, parameters)
                connection.execute(self._mark_written, {"written": facts[-1][0]})

    def _statements(self, rows: dict[str, list[Row]]) -> list[tuple[sa.Executable, list[Row]]]:
        node = {"node_id": self._id, "node": self._name}
        failures = [{"call": row["call_id"], "failed": int(row["status"] != "match")} for row in rows["turn"]]
        return [
            (calls.insert(), [_with_time(row, "started_at") | node for row in rows["started"]]),
            (turns.insert(), rows["turn"]),
            (self._count_turn, failures),
            (events.insert(), rows["event"]),
            (audio.insert(), [row | {"data": base64.b64decode(row["data"])} for row in rows["audio"]]),
            (self._update_call, [_with_time(row, "ended_at") for row in rows["ended"]]),
            (self._count_prompts, _summed(rows["asked"])),
        ]

    def wanted_hang_ups(self) -> list[str]:
        """Return our calls that an operator on another node has asked to end."""
        with self._engine.connect() as connection:
            return list(
                connection.scalars(sa.select(calls.c.id).where(self._ours_and_live, calls.c.hang_up_wanted))
            )

    def leave(self) -> None:
        with self._engine.begin() as connection:
            connection.execute(nodes.delete().where(nodes.c.id == self._id))
            connection.execute(_lost(datetime.now(UTC)).where(self._ours_and_live))

    def forget_nodes(self, silent_since: datetime) -> None:
        """End the calls of nodes that died without a word."""
        gone = (nodes.c.seen_at < silent_since) & (nodes.c.id != self._id)
        with self._engine.begin() as connection:
            for node_id, seen_at in connection.execute(
                sa.select(nodes.c.id, nodes.c.seen_at).where(gone)
            ).all():
                connection.execute(
                    _lost(seen_at).where(calls.c.node_id == node_id, calls.c.ended_at.is_(None))
                )
                connection.execute(nodes.delete().where(nodes.c.id == node_id))

    def purge(self, keep_days: float) -> bool:
        """Delete some calls that are past their time, with all that is known of them; tell if more remain."""
        limit = datetime.now(UTC) - timedelta(days=keep_days)
        with self._engine.begin() as connection:
            old = connection.scalars(
                sa.select(calls.c.id).where(calls.c.ended_at < limit).limit(PURGED_AT_ONCE)
            ).all()
            for key in (audio.c.call_id, events.c.call_id, turns.c.call_id, calls.c.id):
                connection.execute(key.table.delete().where(key.in_(old)))
            if len(old) < PURGED_AT_ONCE:
                connection.execute(prompt_days.delete().where(prompt_days.c.day < limit.date()))
        return len(old) == PURGED_AT_ONCE


def _lost(at: datetime) -> sa.Update:
    ended_at = sa.case(
        (calls.c.started_at > at, calls.c.started_at), else_=sa.literal(at, calls.c.ended_at.type)
    )
    return calls.update().values(
        ended_at=ended_at, ended_by=Party.SERVER.value, end_reason="the server was lost"
    )


def _with_time(row: Row, name: str) -> Row:
    return row | {name: datetime.fromisoformat(row[name])}


def _summed(askings: list[Row]) -> list[Row]:
    """Return a row for each prompt and day; in order, so that two nodes' transactions cannot deadlock."""
    sums: dict[tuple[str, str], Row] = {}
    for row in askings:
        empty = row | dict.fromkeys(PROMPT_COUNTS, 0) | {"day": datetime.fromisoformat(row["day"]).date()}
        total = sums.setdefault((row["prompt_id"], row["day"]), empty)
        for name in PROMPT_COUNTS:
            total[name] += row.get(name, 0)
    return [sums[key] for key in sorted(sums)]
