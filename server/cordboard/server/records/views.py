"""The records as the API gives them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from cordboard.engine.result import Status
from cordboard.server.records.facts import Party, SipMessage


class CallSummary(BaseModel):
    id: str
    node: str
    transport: str
    outbound: bool
    parent: str | None = Field(description="The call whose dialog dialled this one.")
    dialog: str
    caller: str
    dialled: str
    recorded: bool
    started_at: datetime
    ended_at: datetime | None
    ended_by: Party | None
    end_reason: str | None
    turn_count: int
    failed_turns: int
    loss_percent: float | None
    jitter_ms: float | None


class LiveCall(CallSummary):
    prompt: str | None = Field(description="The latest prompt.")
    elapsed_ms: int


class Alternative(BaseModel):
    value: str | None
    text: str
    confidence: float


class StoredTurn(BaseModel):
    """One question and its answer. Times count from the start of the call."""

    id: int
    call_id: str
    number: int
    prompt_id: str
    prompt: str
    grammar: str
    status: Status
    value: str | None
    text: str
    confidence: float
    accepted: bool
    nbest: list[Alternative]
    keys: str | None
    by_keypad: bool
    barged_in: bool
    secret: bool
    started_ms: int
    played_ms: int
    speech_start_ms: int | None
    speech_end_ms: int | None
    ended_ms: int
    fault: str | None
    audible: bool = Field(description="The answer was spoken and recorded.")
    said: str | None = Field(description="Its label: the words that were really spoken.")
    expect: str | None = Field(description="Its label: the right value.")


class StoredEvent(BaseModel):
    at_ms: int
    kind: str
    detail: dict[str, Any]


class CallDetail(CallSummary):
    turns: list[StoredTurn]
    events: list[StoredEvent] = Field(description="Prompts, and the dialog's notes.")
    media: dict[str, Any]
    sip: list[SipMessage]
    children: list[str]


class PromptCounts(BaseModel):
    """Divide the other counts by `asked` for rates."""

    prompt_id: str
    dialog: str
    prompt: str
    asked: int
    nomatch: int
    noinput: int
    barge_in: int
    hang_up: int


class CallFilter(BaseModel):
    dialog: str | None = Field(default=None, max_length=200, pattern="^[^\0]*$")
    search: str | None = Field(
        default=None,
        max_length=200,
        pattern="^[^\0]*$",
        description="Part of a caller or a dialled number, or an id.",
    )
    troubled: bool = Field(
        default=False, description="Only calls with a failed turn, or that the server ended."
    )
    since: datetime | None = None
    until: datetime | None = None


class Label(BaseModel):
    said: str = Field(max_length=1000, pattern="^[^\0]*$", description="The words; empty if there were none.")
    expect: str = Field(max_length=1000, pattern="^[^\0]*$", description="Empty if no match is right.")
