"""Finds a grammar by its `builtin:` name or its file."""

import os
from pathlib import Path
from typing import Any

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.lists import read_list
from cordboard.engine.grammar.named import built_in

RULE_SUFFIXES = (".grxml", ".xml", ".gram", ".abnf", ".jsgf")


def load_grammar(name_or_path: str | os.PathLike[str]) -> Grammar[Any]:
    """Load `builtin:digits?length=5`, a list, or an SRGS or JSGF file; `FILE#rule` picks a public rule."""
    name = os.fspath(name_or_path)
    if name.startswith("builtin:"):
        return built_in(name)
    path = Path(name)
    if path.suffix.lower() in (".txt", ".csv", ".tsv"):
        return read_list(path)
    file, _, rule = name.rpartition("#") if path.suffix.lower() not in RULE_SUFFIXES else (name, "", "")
    if Path(file).suffix.lower() in RULE_SUFFIXES:
        from cordboard.engine.grammar.rules.grammar import read_rules  # Its parsers would slow every start.

        return read_rules(Path(file), rule)
    raise CordboardError(f"{name} is not a builtin: name, nor a .txt, .csv, .grxml, .gram or .jsgf file")
