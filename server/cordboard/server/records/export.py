"""Exports, each made a page at a time."""

import csv
import hashlib
import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from cordboard.server.records.archive import PAGE_ROWS, Archive
from cordboard.server.records.recording import as_wav, load_answer
from cordboard.server.records.views import CallFilter, CallSummary, StoredTurn

CALL_COLUMNS = list(CallSummary.model_fields)
TURN_COLUMNS = list(StoredTurn.model_fields)
TURN_CALL_COLUMNS = ["dialog", "caller", "started_at"]


def calls_csv(archive: Archive, wanted: CallFilter) -> Iterator[str]:
    yield _csv([CALL_COLUMNS])
    for page in archive.call_pages(wanted):
        yield _csv([_cell(call[name]) for name in CALL_COLUMNS] for call in page)


def turns_csv(archive: Archive, wanted: CallFilter) -> Iterator[str]:
    yield _csv([TURN_COLUMNS + [f"call_{name}" for name in TURN_CALL_COLUMNS]])
    for page in archive.call_pages(wanted):
        context = {call["id"]: [_cell(call[name]) for name in TURN_CALL_COLUMNS] for call in page}
        turns = sorted(
            archive.turns_of(list(context)), key=lambda turn: context[turn["call_id"]][-1], reverse=True
        )
        yield _csv([_cell(turn[name]) for name in TURN_COLUMNS] + context[turn["call_id"]] for turn in turns)


def _cell(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")
    if isinstance(value, list):
        return json.dumps(value)
    return "" if value is None else str(value)


def _csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    # Quoted throughout, or a spreadsheet that splits at semicolons would find a cell's start inside one.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


class _Spout(io.RawIOBase):
    """A file that cannot seek, so that a zip is written to it from front to back."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._pieces.append(data)
        return len(data)

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def labels_zip(archive: Archive, prompt_id: str | None) -> Iterator[bytes]:
    """Yield a folder for each grammar, with its labelled answers as `evaluate` and `adapt` read them."""
    spout = _Spout()
    labels: dict[str, list[Sequence[object]]] = defaultdict(lambda: [("audio", "said", "expect")])
    with zipfile.ZipFile(spout, "w", zipfile.ZIP_DEFLATED) as bundle:
        before = None
        while page := archive.answers(True, prompt_id, before, PAGE_ROWS):
            for turn in page:
                folder, name = _folder(turn.grammar), f"{turn.call_id}-{turn.number}.wav"
                if (answer := load_answer(archive, turn)).size:
                    bundle.writestr(f"{folder}/{name}", as_wav(answer))
                    labels[folder].append((name, turn.said, turn.expect))
                    yield spout.drain()
            before = page[-1].id
        for folder, rows in labels.items():
            bundle.writestr(f"{folder}/labels.csv", _csv(rows))
    yield spout.drain()


def _folder(grammar: str) -> str:
    name = "-".join(re.findall(r"[a-z0-9]+", grammar.lower()))[:40].rstrip("-")
    return f"{name or 'grammar'}-{hashlib.blake2b(grammar.encode(), digest_size=3).hexdigest()}"
