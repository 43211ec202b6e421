"""A call as lines of text, and the difference between two of them."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cordboard.server.records.facts import Party
from cordboard.server.records.views import CallDetail

_HOLDING = ("One moment, please.", "Thank you for waiting.")  # These depend on how fast a look-up was.
_INCIDENTAL = ("seconds", "other", "traceback")  # Parts of a note that differ from run to run.


@dataclass(frozen=True)
class Line:
    text: str
    remark: str = field(default="", compare=False)


def event_line(kind: str, detail: Mapping[str, Any]) -> Line | None:
    if kind == "prompt" and detail["text"] not in _HOLDING:
        return Line(detail["text"])
    if kind == "note" and detail["kind"] != "barge-in":
        facts = [f"{name}={value}" for name, value in detail["detail"].items() if name not in _INCIDENTAL]
        return Line(f"  [{' '.join([detail['kind'], *facts])}]")
    return None


def answer_line(turn: Mapping[str, Any]) -> Line:
    if turn["status"] != "match":
        return Line("  > no match" if turn["status"] == "nomatch" else "  > no input")
    value = "a secret" if turn["secret"] else turn["value"]
    text = f"  > {value}" if turn["accepted"] else f"  > {value}, to be confirmed"
    return Line(text, " (keypad)" if turn["by_keypad"] else f" (confidence {turn['confidence']:.2f})")


def transcript(call: CallDetail) -> list[Line]:
    lines: list[Line | None] = []
    turns = list(call.turns)
    for event in call.events:
        lines.append(event_line(event.kind, event.detail))
        if event.detail.get("listening") and turns and turns[0].prompt == event.detail["text"]:
            lines.append(answer_line(vars(turns.pop(0))))
    return list(filter(None, lines))


def compare(call: CallDetail, today: list[Line]) -> list[tuple[str, Line]]:
    """Return each line with a sign: " " for both calls, "-" for the recorded one, "+" for today's."""
    then = transcript(call)
    steps = difflib.SequenceMatcher(None, then, today, autojunk=False).get_opcodes()
    if steps and steps[-1][0] == "insert" and call.ended_by != Party.DIALOG:
        steps.pop()  # The call was cut short, so what follows is no difference.
    signed: list[tuple[str, Line]] = []
    for kind, start, end, today_start, today_end in steps:
        if kind != "equal":
            signed += [("-", line) for line in then[start:end]]
        signed += [(" " if kind == "equal" else "+", line) for line in today[today_start:today_end]]
    return signed
