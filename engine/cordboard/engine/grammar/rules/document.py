"""One grammar file, as its reader builds it. Section numbers are those of SRGS 1.0."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cordboard.engine.grammar.expression import (
    NULL,
    VOID,
    Either,
    Expression,
    Garbage,
    Repeat,
    Rule,
    Series,
    Tag,
    series,
)
from cordboard.engine.grammar.files import FileError
from cordboard.engine.grammar.flatten import MAX_PARTS
from cordboard.engine.grammar.patterned import Patterned
from cordboard.engine.grammar.text import LESSER_READING, readings

MAX_REPEAT = 1000
SCRIPTS, LITERALS = "semantics/1.0", "semantics/1.0-literals"
SPECIAL_RULES: dict[str, Expression] = {"NULL": NULL, "VOID": VOID, "GARBAGE": Garbage()}
_KEY_NAMES = {"star": "*", "pound": "#"}


class Token(NamedTuple):
    text: str  # As written.


class Script(NamedTuple):
    """A tag's content, which the document's tag format may make a plain string."""

    text: str
    document: Document
    line: int


@dataclass(eq=False)
class Reference:
    """A use of a rule. A parse holds it where the rule starts, and `RULE_END` where the rule ends."""

    target: str  # A URI, or in JSGF a rule's name.
    line: int
    media_type: str | None = None
    link: Rule = field(default_factory=lambda: Rule(""))
    label: str = ""  # How a parse names it (appendix H).
    name: str = ""  # How a script names it.
    built_in: Patterned[Any] | None = None

    def expression(self) -> Expression:
        return Series((Tag(self), self.link, Tag(RULE_END)))


RULE_END = object()


@dataclass(eq=False)
class Document:
    path: Path
    media_type: str = ""
    mode: str = "voice"
    language: str | None = None
    root: tuple[str, int] | None = None  # With its line, as in the three lists of names below.
    tag_format: str | None = None
    base: str | None = None
    metas: dict[str, str] = field(default_factory=dict)
    lexicons: list[tuple[str, int]] = field(default_factory=list)
    imports: list[tuple[str, int]] = field(default_factory=list)
    rules: dict[str, Rule] = field(default_factory=dict)
    public: list[str] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    scripts: list[Script] = field(default_factory=list)
    header_scripts: list[Script] = field(default_factory=list)
    _tokens: dict[str, Expression] = field(default_factory=dict)
    _token_count: int = 0

    def error(self, line: int | None, cause: str) -> FileError:
        return FileError(self.path, line, cause)

    def declare(self, name: str, value: str, line: int) -> None:
        """Take a declaration of the header, by its ABNF name."""
        if name == "mode":
            if value not in ("voice", "dtmf"):
                raise self.error(line, f"the mode must be voice or dtmf, not {value!r}")
            self.mode = value
        elif name == "tag-format":
            self.tag_format = value.removesuffix(".2006")
            if self.tag_format not in (SCRIPTS, LITERALS):
                raise self.error(line, f"the tag format must be {SCRIPTS} or {LITERALS}, not {value!r}")
        elif name == "root":
            self.root = value, line
        elif name == "language":
            self.language = value
        else:
            self.base = value

    def define(self, name: str, public: bool, body: Expression, line: int) -> None:
        if name in SPECIAL_RULES:
            raise self.error(line, f"{name} is a special rule and cannot be defined")
        if name in self.rules:
            raise self.error(line, f"the rule {name} is defined twice")
        self.rules[name] = Rule(name, body)
        self.public += [name] * public

    def token(self, written: str, line: int) -> Expression:
        self._token_count += 1
        if self._token_count > MAX_PARTS:
            raise self.error(line, f"there are more than the limit of {MAX_PARTS:,} words")
        text = " ".join(written.split())
        if text not in self._tokens:
            said = self._keys(text, line) if self.mode == "dtmf" else self._words(text, line)
            self._tokens[text] = said
        return self._tokens[text]

    def _keys(self, text: str, line: int) -> Expression:
        keys = _KEY_NAMES.get(text, text).replace(" ", "")
        if not re.fullmatch("[0-9*#A-D]+", keys):
            raise self.error(line, f"{text!r} is not a key; a dtmf grammar has 0-9, *, # and A-D")
        return series(*keys, Tag(Token(keys)))

    def _words(self, text: str, line: int) -> Expression:
        if "\N{REPLACEMENT CHARACTER}" in text:
            raise self.error(line, f"{text!r} is not UTF-8 text; name the file's encoding in its first line")
        if not text:
            raise self.error(line, "a token is empty")
        ways = [
            series(*words, Tag(Token(text)), weight=LESSER_READING if rank else 0.0)
            for rank, words in enumerate(readings(text, in_sentence=True))
        ]
        return Either(tuple(ways)) if len(ways) > 1 else ways[0] if ways else NULL  # Punctuation is silent.

    def tag(self, text: str, line: int) -> Expression:
        self.scripts.append(Script(text, self, line))
        return Tag(self.scripts[-1])

    def refer(self, target: str, line: int, media_type: str | None = None) -> Expression:
        self.references.append(Reference(target, line, media_type))
        return self.references[-1].expression()

    def one_of(self, options: Sequence[tuple[str | None, Expression]], line: int) -> Expression:
        """Join alternatives, each with its weight as written (§2.4.1)."""
        weights = [1.0 if weight is None else self._number(weight, line) for weight, _ in options]
        top = max(weights)
        kept = [
            series(option, weight=math.log(weight) - math.log(top))
            for weight, (_, option) in zip(weights, options, strict=True)
            if weight
        ]
        return kept[0] if len(kept) == 1 else Either(tuple(kept))

    def repeat(self, item: Expression, counts: str, probability: str | None, line: int) -> Expression:
        """Repeat `item` by `counts` such as "2", "2-5" or "2-" (§2.5)."""
        found = re.fullmatch(r"(\d{1,9})(-(\d{1,9})?)?", "".join(counts.split()))
        if not found:
            raise self.error(line, f"{counts!r} is not a count such as 2, 2-5 or 2-")
        minimum = int(found[1])
        maximum = int(found[3]) if found[3] else None if found[2] else minimum
        if not minimum <= (MAX_REPEAT if maximum is None else maximum) <= MAX_REPEAT:
            raise self.error(line, f"a repeat must run from less to more, up to the limit of {MAX_REPEAT:,}")
        if all(isinstance(part, Tag) for part in (item.items if isinstance(item, Series) else [item])):
            return NULL if maximum == 0 else item
        chance = 0.5 if probability is None else self._number(probability, line)
        if chance > 1:
            raise self.error(line, f"the probability {probability} is above 1")
        if chance >= 0.5:
            return Repeat(item, minimum, maximum)
        rarely = series(item, weight=math.log(max(chance, 1e-6) / (1 - chance)))
        return series(Repeat(item, minimum, minimum), Repeat(rarely, 0, maximum and maximum - minimum))

    def _number(self, text: str, line: int) -> float:
        if not re.fullmatch(r"\s*(\d{1,20}\.?\d*|\.\d+)([eE][-+]?\d\d?)?f?\s*", text):
            raise self.error(line, f"{text!r} is not a number such as 2 or 0.5")
        return float(text.strip().removesuffix("f"))
