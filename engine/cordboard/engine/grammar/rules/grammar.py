"""The grammar that a file of rules defines."""

import hashlib
import logging
import re
from collections.abc import Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.expression import Either
from cordboard.engine.grammar.flatten import flatten
from cordboard.engine.grammar.graph import WordGraph
from cordboard.engine.grammar.parse import parse
from cordboard.engine.grammar.pronounced import Pronounced
from cordboard.engine.grammar.rules import sisr
from cordboard.engine.grammar.rules.document import SCRIPTS, Reference, Script
from cordboard.engine.grammar.rules.library import Library, bind, local_path, with_base
from cordboard.engine.grammar.rules.pls import read_lexicon
from cordboard.engine.grammar.rules.tree import RuleMatch
from cordboard.engine.grammar.text import readings

log = logging.getLogger(__name__)
_SETS_OUT = re.compile(r"\bout\s*(\.\w|\[|\+?=)")
_SLOT = re.compile(r"(\w+)\s*=\s*(.*?);?", re.DOTALL)


class RuleGrammar(Grammar[Any]):
    """Takes the answers of `rule`; with none named, of the root rule, or failing that of every public one."""

    def __init__(self, library: Library, rule: str = "") -> None:
        main = library.main
        if rule and rule not in main.public:
            raise main.error(None, f"has no public rule {rule}")
        names = [rule] if rule else [main.root[0]] if main.root else main.public
        if not names:
            raise main.error(None, "has no root rule and no public rule")
        references = [Reference(name, 0) for name in names]
        for reference in references:
            bind(main, reference, main, reference.target, f"${reference.target}")
        self._expression = Either(tuple(reference.expression() for reference in references))
        self._name = f"{main.path.name}#{rule}" if rule else main.path.name
        self._by_keypad = main.mode == "dtmf"
        try:
            self._graph = flatten(self._expression)
        except CordboardError as error:
            raise main.error(None, str(error)) from None
        self._uses_sisr = False
        for document in library.documents:
            if not document.tag_format and any(_SETS_OUT.search(tag.text) for tag in document.scripts):
                document.tag_format = SCRIPTS
            if document.tag_format == SCRIPTS:
                sisr.check_syntax(document)
            self._uses_sisr |= bool(document.tag_format) or any(use.built_in for use in document.references)

    def __repr__(self) -> str:
        return self._name

    @cached_property
    def identity(self) -> Hashable:
        return "Rules", hashlib.sha256(repr(self.voice_graph().arcs).encode()).hexdigest()

    def voice_graph(self) -> WordGraph:
        return WordGraph() if self._by_keypad else self._graph

    def key_graph(self) -> WordGraph:
        return self._graph if self._by_keypad else WordGraph()

    def parse(self, words: Sequence[str]) -> RuleMatch | None:
        """Return how the rules match words, or in a dtmf grammar keys."""
        try:
            outputs = parse(self._expression, words)
        except RecursionError:  # A rule that calls itself, for some fifty words or more.
            return None
        return None if outputs is None else RuleMatch.of(outputs)

    def parse_text(self, text: str) -> RuleMatch | None:
        """Return how the rules match the whole of a written answer."""
        ways = [tuple(text.replace(" ", ""))] if self._by_keypad else readings(text, in_sentence=True)
        return next(filter(None, map(self.parse, ways)), None)

    def interpret(self, words: Sequence[str]) -> Any:
        return None if self._by_keypad else self._value(words)

    def interpret_keys(self, keys: str) -> Any:
        return self._value(keys) if self._by_keypad else None

    def _value(self, words: Sequence[str]) -> object:
        match = self.parse(words)
        if match is None:
            return None
        if self._uses_sisr:
            return sisr.evaluate(match, self._by_keypad)
        tags = [leaf.text.strip() for leaf in match.leaves() if isinstance(leaf, Script)]
        slots = [slot for tag in tags if (slot := _SLOT.fullmatch(tag))]
        if tags and len(slots) == len(tags):
            return {slot[1]: slot[2].strip("\"'") for slot in slots}
        return " ".join(tags) or match.text

    def read_back(self, value: object) -> str:
        parts = list(value.values()) if isinstance(value, dict) else value
        if isinstance(parts, list):
            return ", ".join(map(self.read_back, parts))
        return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def read_rules(path: Path, rule: str = "") -> Grammar[Any]:
    library = Library(path)
    grammar = RuleGrammar(library, rule)
    pronunciations: dict[str, list[str]] = {}
    for document in library.documents:
        if not (document.language or "en").lower().startswith("en") and document.mode == "voice":
            log.warning("%s is in %s; its words are heard as English", document.path, document.language)
        for uri, line in document.lexicons:
            if lexicon := local_path(document, with_base(document, uri)):
                pronunciations |= read_lexicon(lexicon)
            else:
                log.warning(
                    "%s", document.error(line, f"{uri} is left out: lexicons come from local files only")
                )
    return Pronounced(grammar, pronunciations) if pronunciations else grammar
