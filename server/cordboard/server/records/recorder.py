"""Turning what happens in a call into rows. This runs on the event loop, so it does no I/O."""

import base64
import dataclasses
import functools
import hashlib
import math
import re
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np

from cordboard.dialogs.trace import Note, Prompting, Trace, Turn
from cordboard.engine.audio import FRAME_SAMPLES
from cordboard.engine.g711 import PCMU
from cordboard.engine.result import Status, value_text
from cordboard.server.media.messages import MarkKind, Tapped
from cordboard.server.records.facts import Ended, Fact, Party, Started

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # PostgreSQL takes no NUL, and UTF-8 no lone surrogate.
# Numbers, and what a confirmation reads back.
_PARTICULARS = re.compile(
    r"\d(?:[ ,./:-]*\d)+|(?<=I heard ).+(?=\. Is that right)|(?<=Did you mean ).+(?=\?)"
)


class CallRecorder:
    def __init__(self, call: Started, recorded: bool, emit: Callable[[Fact], object]) -> None:
        self.call = call
        self._recorded = recorded
        self._emit = emit
        self._began_s = time.monotonic()
        self._turns = 0
        self._unanswered: str | None = None  # The question that is being asked.
        row = plain(call) | {"recorded": recorded, "started_at": datetime.now(UTC).isoformat()}
        emit(("started", row))

    @property
    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self._began_s) * 1000)

    def observe(self, trace: Trace) -> None:
        match trace:
            case Prompting(text, listening):
                self._unanswered = text if listening else None
                self._event("prompt", {"text": text, "listening": listening})
            case Turn():
                self._turn(trace)
            case Note(kind, detail):
                if kind == "recorded" and self._unanswered is not None:  # The answer to a prompt to record.
                    self._asked(self._unanswered, noinput=int(not detail.get("seconds")))
                    self._unanswered = None
                self._event("note", {"kind": kind, "detail": detail})

    def tapped(self, tapped: Tapped) -> None:
        if not tapped.heard.size:
            return
        pcm = np.column_stack([tapped.heard, tapped.played]).view(np.uint16)
        # No key is kept from here: only a turn knows whether its keys are a secret.
        marks = [(m.frame, m.kind, m.value) for m in tapped.marks if m.kind in (MarkKind.SLIP, MarkKind.HOLD)]
        lost = [(tapped.first_frame + frame, "lost", 1) for frame in np.flatnonzero(tapped.lost).tolist()]
        row = {
            "call_id": self.call.id,
            "first_sample": tapped.first_frame * FRAME_SAMPLES,
            "data": base64.b64encode(PCMU.codes.take(pcm).tobytes()).decode(),
            "marks": [*marks, *lost],
        }
        self._emit(("audio", row))

    def end(self, how: Ended) -> None:
        if self._unanswered is not None and how.by == Party.CALLER:
            self._asked(self._unanswered, hang_up=1)
        media = plain(how.media)
        self._event("media", media)
        if how.sip:
            self._event("sip", {"messages": how.sip})
        row = {
            "call": self.call.id,
            "ended_at": datetime.now(UTC).isoformat(),
            "ended_by": how.by.value,
            "end_reason": plain(how.reason),
            "loss_percent": media.get("loss_percent"),
            "jitter_ms": media.get("jitter_ms"),
        }
        self._emit(("ended", row))

    def _turn(self, turn: Turn) -> None:
        result, heard = turn.result, turn.heard
        self._turns += 1
        self._unanswered = None
        failed = {} if result.status == Status.MATCH else {result.status.value: 1}
        spoken = heard.speech_start_ms is not None and heard.keys is None and not turn.secret
        row: dict[str, object] = {
            "call_id": self.call.id,
            "number": self._turns,
            "prompt_id": self._asked(turn.prompt, barge_in=int(heard.barged_in), **failed),
            "prompt": turn.prompt,
            "grammar": turn.grammar[:500],
            "status": result.status.value,
            "value": None if result.value is None else value_text(result.value),
            "text": result.text,
            "confidence": result.confidence,
            "accepted": bool(result.accepted),
            "nbest": [
                {"value": value_text(c.value), "text": c.text, "confidence": c.confidence}
                for c in result.nbest
            ],
            "keys": heard.keys,
            "by_keypad": result.by_keypad or heard.keys is not None,
            "barged_in": bool(heard.barged_in),
            "secret": turn.secret,
            "started_ms": heard.started_ms,
            "played_ms": heard.played_ms,
            "speech_start_ms": heard.speech_start_ms,
            "speech_end_ms": heard.speech_end_ms,
            "ended_ms": heard.ended_ms,
            "fault": heard.fault,
            "audible": spoken and self._recorded,
            "review": "open" if spoken and result.status == Status.NOMATCH else None,
        }
        if turn.secret:  # A dialog has taken these out already; what is stored for good is worth two locks.
            row |= {"value": None, "text": "", "nbest": [], "keys": None}
        self._emit(("turn", plain(row)))

    def _asked(self, prompt: str, **counts: int) -> str:
        prompt_id, wording = _identify(self.call.dialog, prompt)
        row = {"prompt_id": prompt_id, "dialog": plain(self.call.dialog), "prompt": wording, "asked": 1}
        self._emit(("asked", row | counts | {"day": datetime.now(UTC).date().isoformat()}))
        return prompt_id

    def _event(self, kind: str, detail: Mapping[str, object]) -> None:
        row = {"call_id": self.call.id, "at_ms": self.elapsed_ms, "kind": kind, "detail": plain(detail)}
        self._emit(("event", row))


def general_wording(prompt: str) -> str:
    """Return the same text for prompts that differ only in one call's particulars."""
    return _PARTICULARS.sub("[…]", prompt)


@functools.lru_cache(1024)
def _identify(dialog: str, prompt: str) -> tuple[str, str]:
    wording = general_wording(plain(prompt))
    return hashlib.blake2b(f"{plain(dialog)}\n{wording}".encode(), digest_size=8).hexdigest(), wording


def plain(value: Any) -> Any:
    """Return `value` in the types that JSON and both databases can hold."""
    match value:
        case str():
            return _UNSTORABLE.sub("\ufffd", value)
        case None | bool() | int():
            return value
        case float():
            return round(float(value), 4) if math.isfinite(value) else None
        case Mapping():
            return {plain(str(key)): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case np.generic():
            return plain(value.item())
    return plain(
        vars(value) if dataclasses.is_dataclass(value) and hasattr(value, "__dict__") else str(value)
    )
