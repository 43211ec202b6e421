"""The tables. Every change here needs a new file in migrations/versions; a test compares the two."""

from datetime import UTC, datetime

import sqlalchemy as sa


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, and PostgreSQL answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and _in_utc(value)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and _in_utc(value)


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")  # SQLite numbers only INTEGER keys itself.
metadata = sa.MetaData()

# A row for each run of each server.
nodes = sa.Table(
    "nodes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("seen_at", Moment, nullable=False),
    sa.Column("written", sa.BigInteger, nullable=False),  # The last fact stored: a retry repeats none.
)

calls = sa.Table(
    "calls",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("node_id", sa.Text, nullable=False),
    sa.Column("node", sa.Text, nullable=False),
    sa.Column("transport", sa.Text, nullable=False),
    sa.Column("outbound", sa.Boolean, nullable=False),
    sa.Column("parent", sa.Text),
    sa.Column("dialog", sa.Text, nullable=False),
    sa.Column("caller", sa.Text, nullable=False),
    sa.Column("dialled", sa.Text, nullable=False),
    sa.Column("recorded", sa.Boolean, nullable=False),
    sa.Column("started_at", Moment, nullable=False),
    sa.Column("ended_at", Moment),
    sa.Column("ended_by", sa.Text),
    sa.Column("end_reason", sa.Text),
    sa.Column("turn_count", sa.Integer, nullable=False, default=0),
    sa.Column("failed_turns", sa.Integer, nullable=False, default=0),
    sa.Column("loss_percent", sa.Double),
    sa.Column("jitter_ms", sa.Double),
    sa.Column("hang_up_wanted", sa.Boolean, nullable=False, default=False),  # Asked for on another node.
    sa.Index("calls_by_start", "started_at", "id"),
    sa.Index("calls_by_dialog", "dialog", "started_at", "id"),
    sa.Index("calls_by_end", "ended_at", "node_id"),
    sa.Index("calls_by_parent", "parent"),
)

# Times in `turns` and `events` count from the start of the call.
turns = sa.Table(
    "turns",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("call_id", sa.Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("prompt_id", sa.Text, nullable=False),
    sa.Column("prompt", sa.Text, nullable=False),
    sa.Column("grammar", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("value", sa.Text),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("confidence", sa.Double, nullable=False),
    sa.Column("accepted", sa.Boolean, nullable=False),
    sa.Column("nbest", sa.JSON, nullable=False),
    sa.Column("keys", sa.Text),
    sa.Column("by_keypad", sa.Boolean, nullable=False),
    sa.Column("barged_in", sa.Boolean, nullable=False),
    sa.Column("secret", sa.Boolean, nullable=False),
    sa.Column("started_ms", sa.Integer, nullable=False),
    sa.Column("played_ms", sa.Integer, nullable=False),
    sa.Column("speech_start_ms", sa.Integer),
    sa.Column("speech_end_ms", sa.Integer),
    sa.Column("ended_ms", sa.Integer, nullable=False),
    sa.Column("fault", sa.Text),
    sa.Column("audible", sa.Boolean, nullable=False),  # A spoken answer that was recorded.
    sa.Column("review", sa.Text),  # "open" for a rejected spoken answer, until it is "labelled".
    sa.Column("said", sa.Text),
    sa.Column("expect", sa.Text),
    sa.Index("turns_by_call", "call_id", "number", unique=True),
    sa.Index("turns_by_review", "review", "id"),
    sa.Index("turns_by_prompt", "prompt_id", "review", "id"),
)

# Prompts, dialogs' notes, and at the end the media statistics and the SIP trace.
events = sa.Table(
    "events",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("call_id", sa.Text, nullable=False),
    sa.Column("at_ms", sa.Integer, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("detail", sa.JSON, nullable=False),
    sa.Index("events_by_call", "call_id", "id"),
)

# Recordings are in the database so that every node can play them, and one deletion takes all of a call.
audio = sa.Table(
    "audio",
    metadata,
    sa.Column("call_id", sa.Text, primary_key=True),
    sa.Column("first_sample", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("data", sa.LargeBinary, nullable=False),  # µ-law; the caller and Cordboard by turns.
    sa.Column("marks", sa.JSON, nullable=False),  # [frame, "lost" | "slip" | "hold", value], for replay.
)

PROMPT_COUNTS = ("asked", "nomatch", "noinput", "barge_in", "hang_up")

# Running counts, so that rates need no pass over the turns.
prompt_days = sa.Table(
    "prompt_days",
    metadata,
    sa.Column("prompt_id", sa.Text, primary_key=True),
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("dialog", sa.Text, nullable=False),
    sa.Column("prompt", sa.Text, nullable=False),
    *(sa.Column(name, sa.Integer, nullable=False) for name in PROMPT_COUNTS),
)
