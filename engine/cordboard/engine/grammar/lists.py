"""Lists of phrases in `.txt` and `.csv` files."""

import re
from pathlib import Path

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.choice import BadPhrase, Choice
from cordboard.engine.grammar.files import FileError, decode, read_bytes
from cordboard.engine.grammar.pronounced import Pronounced, checked_word
from cordboard.engine.grammar.table import MAX_MEGABYTES, parse_number, read_table

_COLUMNS = {
    "phrase": ["phrases", "name", "names", "full name", "text", "entry", "say", "company", "department"],
    "value": ["extension", "ext", "symbol", "ticker", "code", "id", "number", "phone"],
    "synonyms": ["synonym", "aliases", "alias"],
    "weight": [],
    "key": ["keys", "dtmf"],
    "pronunciation": ["pronunciations", "sounds like"],
}


def read_list(path: Path) -> Grammar[str]:
    """Read a `.csv` table, or any other file as a phrase a line."""
    if path.suffix.lower() in (".csv", ".tsv"):
        return _Table(path).choice()
    lines = [" ".join(line.split()) for line in decode(path, read_bytes(path, MAX_MEGABYTES)).split("\n")]
    try:
        return Choice([line for line in lines if line and not line.startswith("# ")])
    except BadPhrase as error:
        raise FileError(path, lines.index(error.phrase) + 1, str(error)) from None
    except CordboardError as error:
        raise FileError(path, None, str(error)) from None


class _Table:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._phrases: dict[str, list[str]] = {}
        self._lines: dict[str, int] = {}
        self._weights: dict[str, float] = {}
        self._keys: dict[str, str] = {}
        self._pronunciations: dict[str, list[str]] = {}
        for line, cells in read_table(path, _COLUMNS, ["phrase"], unheaded=["phrase", "value"]):
            try:
                self._add(line, cells)
            except (CordboardError, ValueError) as error:
                raise FileError(path, line, str(error)) from None

    def _add(self, line: int, cells: dict[str, str]) -> None:
        phrase, key = cells["phrase"], cells["key"]
        if not phrase:
            raise CordboardError("the phrase is missing")
        value = cells["value"] or phrase
        for said in [phrase, *_parts(cells["synonyms"])]:
            self._phrases.setdefault(value, []).append(said)
            self._lines[said] = line
        if cells["weight"]:
            self._weights[value] = parse_number(cells["weight"])
            Choice.check_weight(value, self._weights[value])
        if key:
            Choice.check_keys(key)
            if self._keys.setdefault(key, value) != value:
                raise CordboardError(f"the key {key} already means {self._keys[key]!r}")
        for part in _parts(cells["pronunciation"]):
            word, _, way = (side.strip() for side in part.rpartition("="))
            if not word and " " in phrase:
                raise CordboardError(f"say which word {way!r} is for, as in {phrase.split()[-1]}={way}")
            checked_word(word or phrase, [way])
            self._pronunciations.setdefault(word or phrase, []).append(way)

    def choice(self) -> Grammar[str]:
        try:
            choice = Choice(self._phrases, weights=self._weights, keys=self._keys)
        except CordboardError as error:
            line = self._lines[error.phrase] if isinstance(error, BadPhrase) else None
            raise FileError(self._path, line, str(error)) from None
        return Pronounced(choice, self._pronunciations) if self._pronunciations else choice


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in re.split("[|;]", cell) if part.strip()] if cell else []
