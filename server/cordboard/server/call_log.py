"""The readable log: a line when a call starts, one for each turn, and one when it ends."""

import json
import logging

from cordboard.dialogs.trace import Note, Trace, Turn
from cordboard.engine.result import Status
from cordboard.server.media.messages import MediaStats
from cordboard.server.records.facts import Ended, Started

log = logging.getLogger("cordboard.calls")

LONGEST_QUOTE = 70


def started(call: Started) -> None:
    party = f"to {_quote(call.dialled)}" if call.outbound else f"from {_quote(call.caller)}"
    _write(call.id, f"{call.transport} call {party}, dialog {call.dialog}")


def observe(leg_id: str, trace: Trace) -> None:
    if isinstance(trace, Turn):
        _write(leg_id, f"{_quote(trace.prompt)} -> {describe_answer(trace)}")
    elif isinstance(trace, Note) and trace.kind != "fault":  # A fault has been logged already, in full.
        _write(leg_id, f"{trace.kind} {json.dumps(trace.detail, default=str)}")


def ended(leg_id: str, how: Ended, stats: MediaStats) -> None:
    quality = (
        f"{stats.loss:.1%} loss, {stats.jitter_ms:g} ms jitter" if stats.received else "no audio received"
    )
    _write(leg_id, f"ended by the {how.by}: {how.reason} ({quality})")


def describe_answer(turn: Turn) -> str:
    result = turn.result
    remarks = ["keypad"] if result.by_keypad else []
    if result.status is Status.MATCH:
        answer = "a secret" if turn.secret else _quote(result.value)
        if not result.by_keypad:
            if not turn.secret and result.text != result.value:
                remarks.append(f"said {_quote(result.text)}")
            remarks.append(f"confidence {result.confidence:.2f}")
    else:
        answer = "no match" if result.status is Status.NOMATCH else "no input"
    if result.barged_in:
        remarks.append(f"over the prompt at {result.played_ms / 1000:.1f} s")
    if turn.heard.fault:
        remarks.append(f"the recognizer failed: {_quote(turn.heard.fault)}")
    return f"{answer} ({', '.join(remarks)})" if remarks else answer


def _quote(value: object) -> str:
    """Keep a caller's text short and on its own line."""
    text = repr(value) if isinstance(value, str) else repr(str(value))[1:-1]
    half = LONGEST_QUOTE // 2
    return text if len(text) <= LONGEST_QUOTE else f"{text[:half]}...{text[-half:]}"


def _write(leg_id: str, line: str) -> None:
    log.info("%s %s", leg_id[:8], line, extra={"call": leg_id})
