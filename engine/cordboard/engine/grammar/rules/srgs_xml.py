"""Reads the XML form of SRGS."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

from cordboard.engine.grammar.expression import Expression, series
from cordboard.engine.grammar.files import FileError
from cordboard.engine.grammar.flatten import MAX_DEPTH, MAX_PARTS
from cordboard.engine.grammar.rules.document import SPECIAL_RULES, Document, Script

MEDIA_TYPE = "application/srgs+xml"
_SRGS = "http://www.w3.org/2001/06/grammar"
_XML = "http://www.w3.org/XML/1998/namespace"
_DECLARATIONS = {
    "mode": "mode",
    "root": "root",
    "tag-format": "tag-format",
    f"{_XML} lang": "language",
    f"{_XML} base": "base",
}


class Text(NamedTuple):
    text: str
    line: int


@dataclass
class Element:
    namespace: str
    name: str
    attributes: dict[str, str]
    line: int
    content: list[Element | Text] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.content if isinstance(part, Text))

    @property
    def children(self) -> list[Element]:
        return [part for part in self.content if isinstance(part, Element)]


def parse_xml(path: Path, data: bytes) -> Element:
    """Return the root element. Unlike ElementTree's, the tree knows its lines. Nothing external is read."""
    parser = expat.ParserCreate(namespace_separator=" ")
    stack, parts = [Element("", "", {}, 0)], 0

    def add(part: Element | Text) -> None:
        nonlocal parts
        parts += 1
        if parts > MAX_PARTS:
            raise FileError(path, part.line, f"there are more than the limit of {MAX_PARTS:,} parts")
        stack[-1].content.append(part)

    def start(name: str, attributes: dict[str, str]) -> None:
        namespace, _, local = name.rpartition(" ")
        element = Element(namespace, local, attributes, parser.CurrentLineNumber)
        if len(stack) > MAX_DEPTH:
            raise FileError(path, element.line, f"elements are nested deeper than the limit of {MAX_DEPTH}")
        add(element)
        stack.append(element)

    def characters(text: str) -> None:
        content = stack[-1].content
        if content and isinstance(content[-1], Text):
            content[-1] = Text(content[-1].text + text, content[-1].line)
        elif text.strip():
            add(Text(text, parser.CurrentLineNumber - text.count("\n")))

    def entity(name: str, *_: object) -> None:
        raise FileError(
            path, parser.CurrentLineNumber, f"entities such as {name} cannot be declared; use a rule"
        )

    parser.buffer_text, parser.buffer_size = True, 2**20
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = characters
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise FileError(path, error.lineno, f"bad XML: {expat.ErrorString(error.code)}") from None
    except (LookupError, ValueError) as error:
        raise FileError(path, 1, f"{error}; save the file as UTF-8") from None
    return stack[0].children[0]


def read_xml(path: Path, data: bytes) -> Document:
    root, document = parse_xml(path, data), Document(path, MEDIA_TYPE)
    if (root.namespace, root.name) != (_SRGS, "grammar"):
        raise document.error(root.line, f'the root element must be <grammar xmlns="{_SRGS}">')
    if root.attributes.get("version") != "1.0":
        raise document.error(root.line, '<grammar> needs version="1.0"')
    for attribute, name in _DECLARATIONS.items():
        if attribute in root.attributes:
            document.declare(name, root.attributes[attribute], root.line)
    if document.mode == "voice" and not document.language:
        raise document.error(root.line, 'a voice grammar needs a language, such as xml:lang="en-US"')
    for element in _only_elements(document, root):
        if element.name == "rule":
            if not any(isinstance(part, Text) or part.name != "example" for part in element.content):
                raise document.error(element.line, "a rule may not be empty")
            public = element.attributes.get("scope") == "public"
            document.define(
                _required(document, element, "id"), public, _series(document, element), element.line
            )
        elif element.name == "tag":
            document.header_scripts.append(Script(element.text, document, element.line))
        elif element.name == "lexicon":
            document.lexicons.append((_required(document, element, "uri"), element.line))
        elif element.name == "meta":
            document.metas[element.attributes.get("name", "")] = _required(document, element, "content")
        elif element.name != "metadata":
            raise document.error(element.line, f"<{element.name}> cannot stand in <grammar>")
    return document


def _required(document: Document, element: Element, attribute: str) -> str:
    if attribute not in element.attributes:
        raise document.error(element.line, f"<{element.name}> needs the attribute {attribute}")
    return element.attributes[attribute]


def _only_elements(document: Document, parent: Element) -> list[Element]:
    if parent.text:
        raise document.error(
            parent.line, f"text such as {parent.text.split()[0]!r} cannot stand in <{parent.name}>"
        )
    return [child for child in parent.children if child.namespace == _SRGS]


def _series(document: Document, parent: Element) -> Expression:
    items: list[Expression] = []
    for part in parent.content:
        if isinstance(part, Text):
            if part.text.count('"') % 2:
                raise document.error(part.line, "a quotation mark is never closed")
            tokens = re.findall(r'"[^"]*"|[^\s"]+', part.text)
            items += [document.token(token.strip('"'), part.line) for token in tokens]
        elif part.namespace != _SRGS:  # §5.4 lets a processor refuse what would change the meaning unseen.
            raise document.error(part.line, f"<{part.name}> is not an SRGS element")
        elif part.name != "example":
            items.append(_expansion(document, part))
    return series(*items)


def _expansion(document: Document, element: Element) -> Expression:
    attributes, line = element.attributes, element.line
    match element.name:
        case "token":
            return document.token(element.text, line)
        case "tag":
            return document.tag(element.text, line)
        case "item":
            item = _series(document, element)
            if "repeat" not in attributes:
                return item
            return document.repeat(item, attributes["repeat"], attributes.get("repeat-prob"), line)
        case "one-of":
            items = _only_elements(document, element)
            if {item.name for item in items} != {"item"}:
                raise document.error(line, "<one-of> must hold one <item> or more, and nothing else")
            options = [(item.attributes.get("weight"), _expansion(document, item)) for item in items]
            return document.one_of(options, line)
        case "ruleref" if "special" in attributes:
            if attributes["special"] not in SPECIAL_RULES or "uri" in attributes:
                raise document.error(line, "a special rule is NULL, VOID or GARBAGE, and has no uri")
            return SPECIAL_RULES[attributes["special"]]
        case "ruleref":
            return document.refer(_required(document, element, "uri"), line, attributes.get("type"))
    raise document.error(line, f"<{element.name}> cannot stand in a rule")
