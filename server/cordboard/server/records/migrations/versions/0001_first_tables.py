"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "audio",
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.Column("first_sample", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Column("marks", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("call_id", "first_sample"),
    )
    op.create_table(
        "calls",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("node_id", sa.Text(), nullable=False),
        sa.Column("node", sa.Text(), nullable=False),
        sa.Column("transport", sa.Text(), nullable=False),
        sa.Column("outbound", sa.Boolean(), nullable=False),
        sa.Column("parent", sa.Text()),
        sa.Column("dialog", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("dialled", sa.Text(), nullable=False),
        sa.Column("recorded", sa.Boolean(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True)),
        sa.Column("ended_by", sa.Text()),
        sa.Column("end_reason", sa.Text()),
        sa.Column("turn_count", sa.Integer(), nullable=False),
        sa.Column("failed_turns", sa.Integer(), nullable=False),
        sa.Column("loss_percent", sa.Double()),
        sa.Column("jitter_ms", sa.Double()),
        sa.Column("hang_up_wanted", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("calls_by_dialog", "calls", ["dialog", "started_at", "id"])
    op.create_index("calls_by_end", "calls", ["ended_at", "node_id"])
    op.create_index("calls_by_parent", "calls", ["parent"])
    op.create_index("calls_by_start", "calls", ["started_at", "id"])
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.Column("at_ms", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("detail", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("events_by_call", "events", ["call_id", "id"])
    op.create_table(
        "nodes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("written", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "prompt_days",
        sa.Column("prompt_id", sa.Text(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("dialog", sa.Text(), nullable=False),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.Column("asked", sa.Integer(), nullable=False),
        sa.Column("nomatch", sa.Integer(), nullable=False),
        sa.Column("noinput", sa.Integer(), nullable=False),
        sa.Column("barge_in", sa.Integer(), nullable=False),
        sa.Column("hang_up", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("prompt_id", "day"),
    )
    op.create_table(
        "turns",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("prompt_id", sa.Text(), nullable=False),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.Column("grammar", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("value", sa.Text()),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("accepted", sa.Boolean(), nullable=False),
        sa.Column("nbest", sa.JSON(), nullable=False),
        sa.Column("keys", sa.Text()),
        sa.Column("by_keypad", sa.Boolean(), nullable=False),
        sa.Column("barged_in", sa.Boolean(), nullable=False),
        sa.Column("secret", sa.Boolean(), nullable=False),
        sa.Column("started_ms", sa.Integer(), nullable=False),
        sa.Column("played_ms", sa.Integer(), nullable=False),
        sa.Column("speech_start_ms", sa.Integer()),
        sa.Column("speech_end_ms", sa.Integer()),
        sa.Column("ended_ms", sa.Integer(), nullable=False),
        sa.Column("fault", sa.Text()),
        sa.Column("audible", sa.Boolean(), nullable=False),
        sa.Column("review", sa.Text()),
        sa.Column("said", sa.Text()),
        sa.Column("expect", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("turns_by_call", "turns", ["call_id", "number"], unique=True)
    op.create_index("turns_by_prompt", "turns", ["prompt_id", "review", "id"])
    op.create_index("turns_by_review", "turns", ["review", "id"])
