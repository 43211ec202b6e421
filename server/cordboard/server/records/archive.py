"""Reading the records. Every method waits for the database, so call it from a thread."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from cordboard.server.records.database import open_database
from cordboard.server.records.facts import Party
from cordboard.server.records.schema import PROMPT_COUNTS, audio, calls, events, prompt_days, turns
from cordboard.server.records.views import (
    CallDetail,
    CallFilter,
    CallSummary,
    Label,
    LiveCall,
    PromptCounts,
    StoredTurn,
)

PAGE_ROWS = 500  # For exports. Each page is a query of its own, so a slow download holds nothing open.
MOST_LIVE_CALLS = 1000


class Archive:
    def __init__(self, url: str) -> None:
        self.engine = open_database(url)

    def rows(self, query: sa.Executable) -> Sequence[sa.RowMapping]:
        with self.engine.connect() as connection:
            return connection.execute(query).mappings().all()

    def calls(self, wanted: CallFilter, before: str | None, limit: int) -> list[CallSummary]:
        """Return the newest calls, or those that began before the call with the id `before`."""
        query = _newest(wanted, self.engine.dialect).limit(limit)
        if before:
            marks = self.rows(sa.select(calls.c.started_at, calls.c.id).where(calls.c.id == before))
            query = query.where(_before(marks[0]) if marks else sa.false())
        return [CallSummary(**row) for row in self.rows(query)]

    def call_pages(self, wanted: CallFilter) -> Iterator[Sequence[sa.RowMapping]]:
        query = following = _newest(wanted, self.engine.dialect).limit(PAGE_ROWS)
        while page := self.rows(following):
            yield page
            following = query.where(_before(page[-1]))

    def turns_of(self, call_ids: list[str]) -> Sequence[sa.RowMapping]:
        return self.rows(
            turns.select().where(turns.c.call_id.in_(call_ids)).order_by(turns.c.call_id, turns.c.number)
        )

    def live_calls(self) -> list[LiveCall]:
        prompts = sa.select(events.c.detail).where(events.c.call_id == calls.c.id, events.c.kind == "prompt")
        latest = prompts.order_by(events.c.id.desc()).limit(1).scalar_subquery().label("latest")
        rows = self.rows(sa.select(calls, latest).where(calls.c.ended_at.is_(None)).limit(MOST_LIVE_CALLS))
        now = datetime.now(UTC)
        return [
            LiveCall(
                **row,
                prompt=row["latest"] and row["latest"]["text"],
                elapsed_ms=(now - row["started_at"]) // timedelta(milliseconds=1),
            )
            for row in sorted(rows, key=lambda row: row["started_at"])
        ]

    def call(self, call_id: str) -> CallDetail | None:
        found = self.rows(calls.select().where(calls.c.id == call_id))
        if not found:
            return None
        happenings = self.rows(events.select().where(events.c.call_id == call_id).order_by(events.c.id))
        children = sa.select(calls.c.id).where(calls.c.parent == call_id).order_by(calls.c.started_at)
        last = {row["kind"]: row["detail"] for row in happenings}
        return CallDetail.model_validate(
            {
                **found[0],
                "turns": self.turns_of([call_id]),
                "events": [row for row in happenings if row["kind"] not in ("media", "sip")],
                "media": last.get("media", {}),
                "sip": last.get("sip", {}).get("messages", []),
                "children": [row["id"] for row in self.rows(children)],
            }
        )

    def ask_to_hang_up(self, call_id: str) -> bool:
        live = calls.update().where(calls.c.id == call_id, calls.c.ended_at.is_(None))
        return self._change(live.values(hang_up_wanted=True))

    def prompts(self, dialog: str | None, days: int, limit: int) -> list[PromptCounts]:
        """Return the questions that failed most often in the last `days` days, today among them."""
        counts = prompt_days.c
        query = (
            sa.select(
                counts.prompt_id,
                sa.func.max(counts.dialog).label("dialog"),
                sa.func.max(counts.prompt).label("prompt"),
                *(sa.func.sum(counts[name]).label(name) for name in PROMPT_COUNTS),
            )
            .where(counts.day > datetime.now(UTC).date() - timedelta(days=days))
            .where(counts.dialog == dialog if dialog else sa.true())
            .group_by(counts.prompt_id)
            .order_by(sa.func.sum(counts.nomatch + counts.noinput + counts.hang_up).desc(), sa.desc("asked"))
        )
        return [PromptCounts(**row) for row in self.rows(query.limit(limit))]

    def answers(
        self, labelled: bool, prompt_id: str | None, before: int | None, limit: int
    ) -> list[StoredTurn]:
        query = turns.select().where(
            turns.c.review == ("labelled" if labelled else "open"),
            turns.c.prompt_id == prompt_id if prompt_id else sa.true(),
            turns.c.id < before if before else sa.true(),
        )
        return [StoredTurn(**row) for row in self.rows(query.order_by(turns.c.id.desc()).limit(limit))]

    def turn(self, turn_id: int) -> StoredTurn | None:
        rows = self.rows(turns.select().where(turns.c.id == turn_id))
        return StoredTurn(**rows[0]) if rows else None

    def label(self, turn_id: int, label: Label | None) -> bool:
        """Label a recorded answer, or take its label away."""
        unlabelled = {"said": None, "expect": None, "review": sa.case((turns.c.status == "nomatch", "open"))}
        values: dict[str, Any] = dict(label, review="labelled") if label else unlabelled
        return self._change(turns.update().where(turns.c.id == turn_id, turns.c.audible).values(values))

    def recorded_samples(self, call_id: str) -> int:
        end = (audio.c.first_sample + sa.func.length(audio.c.data, type_=sa.Integer) // 2).label("end")
        last = self.rows(
            sa.select(end).where(audio.c.call_id == call_id).order_by(audio.c.first_sample.desc()).limit(1)
        )
        return int(last[0]["end"]) if last else 0

    def audio_chunks(self, call_id: str, start: int, end: int | None) -> Sequence[sa.RowMapping]:
        """Return the stretches of a recording that hold the samples from `start` to `end`."""
        ours, first = audio.c.call_id == call_id, audio.c.first_sample
        from_sample = (
            sa.select(sa.func.max(first)).where(ours, first <= start).correlate(None).scalar_subquery()
        )
        query = audio.select().where(ours, first >= sa.func.coalesce(from_sample, 0))
        return self.rows(query.where(sa.true() if end is None else first < end).order_by(first))

    def _change(self, update: sa.Update) -> bool:
        with self.engine.begin() as connection:
            return connection.execute(update).rowcount > 0


def _newest(wanted: CallFilter, dialect: sa.Dialect) -> sa.Select[Any]:
    query = calls.select().order_by(calls.c.started_at.desc(), calls.c.id.desc())
    if wanted.dialog:
        query = query.where(calls.c.dialog == wanted.dialog)
    if text := (wanted.search or "").strip():
        # SQLite ignores case anyway, and lowering every row would add half to the time.
        holds = sa.Column.contains if dialect.name == "sqlite" else sa.Column.icontains
        parties = holds(calls.c.caller, text, autoescape=True) | holds(calls.c.dialled, text, autoescape=True)
        is_id = re.fullmatch("[0-9a-f]+", text)
        query = query.where(parties | calls.c.id.between(text, f"{text}g") if is_id else parties)
    if wanted.troubled:
        query = query.where((calls.c.failed_turns > 0) | (calls.c.ended_by == Party.SERVER.value))
    if wanted.since:
        query = query.where(calls.c.started_at >= wanted.since)
    if wanted.until:
        query = query.where(calls.c.started_at < wanted.until)
    return query


def _before(call: sa.RowMapping) -> sa.ColumnElement[bool]:
    began = calls.c.started_at
    return sa.and_(began <= call["started_at"], (began < call["started_at"]) | (calls.c.id < call["id"]))
