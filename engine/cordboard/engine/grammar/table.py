"""Tables as spreadsheets save them. Every cell stays text, so leading zeros survive."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cordboard.engine.grammar.files import FileError, decode, read_bytes

MAX_MEGABYTES = 50
_HEADER_WITHIN_ROWS = 30
_SEPARATORS = ",;\t"
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)

Columns = Mapping[str, Sequence[str]]  # Each column's name, and other headings that it goes by.


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # Has every column asked for; "" where the file has nothing.


def read_table(
    path: Path, columns: Columns, required: Collection[str], *, unheaded: Sequence[str] = ()
) -> list[Row]:
    """Return the rows below the header that names the `required` columns; `FileError` says what is wrong.

    Commas, semicolons or tabs separate cells. Lines above the header, empty rows, other columns, and the case
    and punctuation of headings are ignored. `unheaded` names the columns of a file that plainly has none.
    """
    text = decode(path, read_bytes(path, MAX_MEGABYTES)).replace("\0", "")  # Fixed-width exports pad.
    tops = {separator: _top(path, text, separator) for separator in _SEPARATORS}
    headers = [
        (separator, line, len(cells), places)
        for separator, top in tops.items()
        for line, cells in top
        if (places := _places(cells, columns)).keys() >= set(required)
    ]
    if headers:
        separator, header_line, width, places = max(headers, key=lambda header: (len(header[3]), header[2]))
    else:
        separator = max(tops, key=lambda separator: sum(len(cells) for _, cells in tops[separator]))
        header_line, width = _unheaded_start(tops[separator]) if unheaded else (0, 0)
        if not width:
            names = ", ".join(required)
            raise FileError(
                path, None, f"has no header row that names the column{'s' * (len(required) > 1)} {names}"
            )
        places = {name: place for place, name in enumerate(unheaded[:width])}

    rows, last = [], [""]
    empty = dict.fromkeys(columns, "")
    for line, cells in _rows(path, text, separator):
        if line <= header_line:
            continue
        if len(cells) > width:
            raise FileError(
                path, line, f"has more than {width} cells; put text with a {separator!r} in quotes"
            )
        rows.append(Row(line, empty | {name: cells[at] for name, at in places.items() if at < len(cells)}))
        last = cells
    if not rows:
        raise FileError(path, None, "has no rows below its header")
    if _TOTAL.fullmatch(next(filter(None, last))):
        raise FileError(
            path, rows[-1].line, "looks like a row of totals; delete it, or move it up if it is data"
        )
    return rows


def parse_number(cell: str) -> float:
    """Read "2.5", "2,5" or "1e3". `ValueError` refuses the rest, and "1,234" or "1.234" as ambiguous."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}[,.]\d{3}", cell):
        raise ValueError(f"{cell!r} is ambiguous; leave out a thousands mark, or add a 0 to decimals")
    if not _NUMBER.fullmatch(cell):
        raise ValueError(f"{cell!r} is not a plain number, such as 1234.5")
    return float(cell.replace(",", "."))


def _rows(path: Path, text: str, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that has text, with its first line and without the empty cells at its end."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for raw in reader:
            cells = [" ".join(cell.split()) for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith("```"):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise FileError(path, line, "a quotation mark is never closed, or text follows it") from None


def _top(path: Path, text: str, separator: str) -> list[tuple[int, list[str]]]:
    return list(itertools.islice(_rows(path, text[:20_000], separator, strict=False), _HEADER_WITHIN_ROWS))


def _places(cells: list[str], columns: Columns) -> dict[str, int]:
    headings = [_plain(cell) for cell in cells]
    places: dict[str, int] = {}
    for name, others in columns.items():
        for heading in map(_plain, [name, *others]):
            if heading in headings and headings.index(heading) not in places.values():
                places.setdefault(name, headings.index(heading))
    return places


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def _unheaded_start(top: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """Return the line before the data and its width; no width where the first row could be a header."""
    width = max((len(cells) for _, cells in top), default=0)
    for line, cells in top:
        if width == 1 or len(cells) > 1:
            is_data = width == 1 or (re.search(r"\d", cells[1]) and len(cells) == width)
            return (line - 1, width) if is_data else (0, 0)
    return 0, 0
