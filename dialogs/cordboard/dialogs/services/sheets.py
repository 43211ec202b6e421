"""Accounts and calling cards, read from CSV files."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from cordboard.engine.grammar.digits import passes_luhn
from cordboard.engine.grammar.files import FileError
from cordboard.engine.grammar.table import Columns, parse_number, read_table

PIN_DIGITS = 4

Rows = list[dict[str, object]]


def read_accounts(path: Path) -> Rows:
    headings = {
        "number": ["account", "account number", "account no"],
        "zip": ["zip code", "postal code", "postcode"],
        "balance": ["amount", "balance due"],
        "address": ["billing address"],
    }
    return _read(path, headings, {"number": _number, "zip": _zip, "balance": _cents})


def read_cards(path: Path) -> Rows:
    return _read(path, {"number": ["card", "card number"], "pin": []}, {"number": _number, "pin": _pin})


def _read(path: Path, headings: Columns, required: Mapping[str, Callable[[str], object]]) -> Rows:
    rows: Rows = []
    lines: dict[object, int] = {}
    for line, cells in read_table(path, headings, required):
        try:
            rows.append({**cells, **{name: read(cells[name]) for name, read in required.items()}})
        except ValueError as error:
            raise FileError(path, line, str(error)) from None
        if (first := lines.setdefault(rows[-1]["number"], line)) != line:
            raise FileError(path, line, f"repeats the number of line {first}")
    return rows


def unformatted(cell: str) -> str:
    """Undo what a spreadsheet does to digits that it takes for a quantity: `1,234`, `1234.0`, `'1234`."""
    if re.fullmatch(r"\d[.,]\d+E\+\d+", cell, re.IGNORECASE):
        raise ValueError(f"{cell} may have lost digits; in the spreadsheet, format it as text")
    found = re.fullmatch(r"'?(\d+|\d{1,3}(?:[,. ']\d{3})+)(?:[.,]00?)?", cell)
    return re.sub(r"\D", "", found[1]) if found else cell


def _number(cell: str) -> str:
    digits = re.sub("[ -]", "", unformatted(cell))
    if not re.fullmatch("[0-9]{4,20}", digits):
        raise ValueError(f"the number {cell!r} is not 4 to 20 digits")
    if not passes_luhn(digits):
        raise ValueError(f"the number {cell} fails the Luhn check")
    return digits


def _zip(cell: str) -> str:
    cell = unformatted(cell)
    found = re.fullmatch("([0-9]{3,5})(?:[ -][0-9]{4})?", cell) or re.fullmatch("([0-9]{4,5})[0-9]{4}", cell)
    if not found:
        raise ValueError(f"{cell!r} is not a ZIP code")
    return found[1].zfill(5)  # Spreadsheets drop leading zeros.


def _pin(cell: str) -> str:
    if not re.fullmatch(f"[0-9]{{1,{PIN_DIGITS}}}", cell := unformatted(cell)):
        raise ValueError(f"the PIN is not {PIN_DIGITS} digits")
    return cell.zfill(PIN_DIGITS)


def _cents(cell: str) -> int:
    text = re.sub(r"[$ ']|USD", "", cell).replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)  # Ledgers' ways to write a credit.
    if grouped := re.fullmatch(r"[-+]?\d{1,3}([.,])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+", text):
        text = text.replace(grouped[1], "")
    elif "$" in cell and re.fullmatch(r"-?\d{1,3}(,\d{3})+", text):
        text = text.replace(",", "")
    cents = 100 * parse_number(text)
    if not abs(cents) < 1e14 or abs(cents - round(cents)) > 0.01:
        raise ValueError(f"the balance {cell!r} is not in dollars and whole cents, such as 1234.50")
    return round(cents)
