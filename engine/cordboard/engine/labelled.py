"""A user's recordings with the right answer for each, as `evaluate` and `adapt` read them."""

import json
from dataclasses import dataclass
from pathlib import Path

from cordboard.engine.audio import Samples, read_audio
from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.files import FileError, decode, read_bytes
from cordboard.engine.grammar.table import MAX_MEGABYTES, Row, read_table
from cordboard.engine.grammar.typed import understand
from cordboard.engine.result import value_text

_COLUMNS = {"audio": ["file", "recording"], "said": ["text", "transcript"], "expect": ["expected", "value"]}


@dataclass(frozen=True)
class Labelled:
    name: str
    audio: Samples
    expect: str | None  # The right value as text; None where the right result is no match.
    words: tuple[str, ...]  # The answer's words; empty where they are not known.


def read_labelled(path: Path, grammar: Grammar[object]) -> list[Labelled]:
    """Read a CSV or JSON Lines file, or a folder that holds `labels.csv`."""
    path = path / "labels.csv" if path.is_dir() else path
    rows = _json_rows(path) if path.suffix == ".jsonl" else read_table(path, _COLUMNS, ["audio", "expect"])
    return [_labelled(path, row, grammar) for row in rows]


def _json_rows(path: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(decode(path, read_bytes(path, MAX_MEGABYTES)).split("\n"), 1):
        try:
            if line.strip():
                fields = {"said": None} | json.loads(line)
                cells = {name: "" if fields[name] is None else value_text(fields[name]) for name in _COLUMNS}
                rows.append(Row(number, cells))
        except ValueError, TypeError, KeyError:
            raise FileError(path, number, 'is not a JSON object with "audio" and "expect"') from None
    if not rows:
        raise FileError(path, None, "is empty")
    return rows


def _labelled(path: Path, row: Row, grammar: Grammar[object]) -> Labelled:
    name, said, expect = (row.cells[column] for column in _COLUMNS)
    try:
        audio = read_audio(path.parent / name.replace("\\", "/"))
    except CordboardError as error:
        raise FileError(path, row.line, str(error)) from None
    if not expect:
        return Labelled(name, audio, None, ())
    spoken, typed = understand(grammar, said), understand(grammar, expect)
    if spoken and value_text(spoken.value).casefold() == expect.casefold():
        return Labelled(name, audio, expect, spoken.words)
    if spoken and value_text(spoken.value).lstrip("0") == expect.lstrip("0"):
        raise FileError(path, row.line, f"{expect} has lost its leading zeros; format the column as text")
    if typed:  # Written as it is said: "yes" for true.
        agrees = spoken is not None and spoken.value == typed.value
        return Labelled(
            name, audio, value_text(typed.value), spoken.words if spoken and agrees else typed.words
        )
    return Labelled(name, audio, expect, ())
