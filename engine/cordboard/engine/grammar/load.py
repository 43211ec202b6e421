"""Finds a grammar by its `builtin:` name or its file."""

import os
from pathlib import Path
from typing import Any

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.builtin import Digits, Letters, YesNo
from cordboard.engine.grammar.choice import Choice


def load_grammar(name_or_path: str | os.PathLike[str]) -> Grammar[Any]:
    name, _, length = os.fspath(name_or_path).partition("?length=")
    if name == "builtin:boolean":
        return YesNo()
    if name == "builtin:digits":
        return Digits(int(length) if length else None)
    if name == "builtin:letters":
        return Letters(int(length) if length else None)
    try:
        lines = Path(name).read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise CordboardError(f"cannot read {name}: {error.strerror}") from None
    return Choice(line.strip() for line in lines if line.strip())
