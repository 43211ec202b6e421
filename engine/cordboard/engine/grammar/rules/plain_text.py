"""Reads the ABNF form of SRGS, and JSGF, from which that form was derived."""

import codecs
import functools
import re
from pathlib import Path

import lark
from lark import Token

from cordboard.engine.grammar.expression import NULL, Expression, series
from cordboard.engine.grammar.files import FileError, decode
from cordboard.engine.grammar.rules.document import SPECIAL_RULES, Document, Script

ABNF, JSGF = "application/srgs", "application/x-jsgf"

_COMMON = r"""
choice: option ("|" option)*
option: [WEIGHT] item+
WEIGHT: /\/[ \t]*[\d.][^\/\n]*\//
%ignore /\s+/
%ignore /\/\/[^\n]*/
%ignore /\/\*.*?\*\//s
"""
_SYNTAX = {
    ABNF: r"""
start: (_declaration ";")* (rule ";")*
_declaration: declare | lexicon | meta | http_equiv | header_tag
!declare: ("language" | "mode") NAME | "root" RULE | ("tag-format" | "base") URI
lexicon: "lexicon" URI ("~" URI)?
meta: "meta" STRING "is" STRING
http_equiv: "http-equiv" STRING "is" STRING
header_tag: TAG
rule: [SCOPE] RULE "=" choice
?item: atom | item REPEAT -> repeat | item _LANGUAGE
?atom: WORD -> word | QUOTED -> quoted | TAG -> tag | RULE -> local | EXTERNAL -> external
    | "(" choice ")" | "(" ")" -> empty | "[" "]" -> empty | LSQB choice "]" -> optional
SCOPE: "public" | "private"
NAME: /[\w-]+/
RULE: /\$\w[\w.-]*/
URI: /<[^>\n]*>/
EXTERNAL: /\$<[^>\n]*>(\s*~\s*<[^>\n]*>)?/
STRING: /"[^"]*"|'[^']*'/
QUOTED: /"[^"]*"/
WORD: /[^\s;=|*+?<>()\[\]{}\/$"!~]+/
TAG: /\{!\{.*?\}!\}|\{[^}]*\}/s
REPEAT: /<[^>\n]*>/
_LANGUAGE: /![\w-]+/
LSQB: "["
""",
    JSGF: r"""
start: grammar_name ";" (import_rule ";")* (rule ";")*
grammar_name: "grammar" NAME
import_rule: "import" RULE
rule: [SCOPE] RULE "=" choice
?item: atom | item KLEENE -> kleene | item TAG -> tagged
?atom: WORD -> word | QUOTED -> quoted | RULE -> named | "(" choice ")" | LSQB choice "]" -> optional
SCOPE: "public"
NAME: /[^\s;]+/
RULE: /<[^<>\s]+>/
QUOTED: /"(\\.|[^"\\])*"/
WORD: /[^\s;=|*+<>()\[\]{}\/"]+/
TAG: /\{(\\.|[^}\\])*\}/s
KLEENE: "*" | "+"
LSQB: "["
""",
}
_HEADERS = {
    ABNF: re.compile(r"#ABNF 1\.0(?: (?P<encoding>[\w.:-]+))? *;(?=[ \t]*[\r\n])"),
    JSGF: re.compile(r"#JSGF +[Vv]1\.0(?: +(?P<encoding>[\w.:-]+))?(?: +(?P<language>[\w-]+))? *;"),
}


@functools.cache
def _parser(media_type: str) -> lark.Lark:
    return lark.Lark(_SYNTAX[media_type] + _COMMON, parser="lalr")


def opening(data: bytes) -> tuple[str, str | None]:
    """Return how a file starts, and the encoding that its byte-order mark gives, if it has one."""
    marks = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
    encoding = next((name for mark, name in marks.items() if data.startswith(mark)), None)
    return data[:400].decode(encoding or "ascii", "replace"), encoding


def read_plain_text(path: Path, data: bytes) -> Document:
    start, marked = opening(data)
    media_type = JSGF if start.startswith("#JSGF") else ABNF
    header = _HEADERS[media_type].match(start)
    if not header:
        raise FileError(path, 1, 'the first line must be "#ABNF 1.0;" or "#JSGF V1.0;", or the file be XML')
    encoding = marked or header["encoding"]
    # With no encoding named, stray bytes may stand in comments; in a word they are refused.
    text = decode(path, data, encoding) if encoding else decode(path, data, errors="replace")
    document = Document(path, media_type, language=header.groupdict().get("language"))
    try:
        _Builder(document).transform(_parser(media_type).parse(text[header.end() :]))
    except lark.exceptions.VisitError as error:
        raise error.orig_exc from None
    except lark.UnexpectedInput as error:
        raise document.error(error.line, _cause(error)) from None
    if media_type == ABNF and document.mode == "voice" and not document.language:
        raise document.error(1, 'a voice grammar needs a language, such as "language en-US;"')
    return document


def _cause(error: lark.UnexpectedInput) -> str:
    if isinstance(error, lark.UnexpectedCharacters):
        unclosed = error.char in '"{<'
        return f"{error.char!r} is never closed" if unclosed else f"{error.char!r} cannot stand here"
    assert isinstance(error, lark.UnexpectedToken)
    if error.token.type == "$END":
        return "the file ends too soon; a ';' or a closing bracket is missing"
    if error.token == "=":
        return "'=' cannot stand here; the rule before this one may lack its ';'"
    if error.token == ";" and error.expected & {"RPAR", "RSQB"}:
        return "';' comes too soon; a bracket is open, or a part is empty"
    return f"{error.token[:40]!r} cannot stand here"


def _line(token: Token) -> int:
    return token.line or 0


@lark.v_args(inline=True)
class _Builder(lark.visitors.Transformer_NonRecursive[Token, None]):
    """Has a method for each name in `_SYNTAX` that carries meaning."""

    def __init__(self, document: Document) -> None:
        super().__init__(visit_tokens=False)
        self._document = document
        self._declared: set[str] = set()

    def declare(self, name: Token, value: Token) -> None:
        if name in self._declared:
            raise self._document.error(name.line, f"{name} is declared twice")
        self._declared.add(name)
        self._document.declare(str(name), value.strip("$<>"), _line(name))

    def lexicon(self, uri: Token, *_: Token) -> None:
        self._document.lexicons.append((uri[1:-1], _line(uri)))

    def meta(self, name: Token, content: Token) -> None:
        self._document.metas[name[1:-1]] = content[1:-1]

    def header_tag(self, tag: Token) -> None:
        self._document.header_scripts.append(Script(_tag_content(tag), self._document, _line(tag)))

    def grammar_name(self, name: Token) -> None:
        self._document.metas["grammar"] = name.rpartition(".")[2]

    def import_rule(self, name: Token) -> None:
        self._document.imports.append((name[1:-1], _line(name)))

    def rule(self, scope: Token | None, name: Token, body: Expression) -> None:
        self._document.define(name.strip("$<>"), scope == "public", body, _line(name))

    def choice(self, *options: tuple[Token | None, Expression]) -> Expression:
        line = next((_line(weight) for weight, _ in options if weight), 0)
        return self._document.one_of([(weight and weight[1:-1], option) for weight, option in options], line)

    def option(self, weight: Token | None, *items: Expression) -> tuple[Token | None, Expression]:
        return weight, series(*items)

    def word(self, word: Token) -> Expression:
        return self._document.token(word, _line(word))

    def quoted(self, text: Token) -> Expression:
        return self._document.token(_unescaped(text[1:-1]), _line(text))

    def empty(self, *_: Token) -> Expression:
        return NULL

    def optional(self, bracket: Token, item: Expression) -> Expression:
        return self._document.repeat(item, "0-1", None, _line(bracket))

    def repeat(self, item: Expression, operator: Token) -> Expression:
        counts, _, probability = operator[1:-1].strip().removesuffix("/").partition("/")
        return self._document.repeat(item, counts, probability or None, _line(operator))

    def kleene(self, item: Expression, operator: Token) -> Expression:
        return self._document.repeat(item, "0-" if operator == "*" else "1-", None, _line(operator))

    def tag(self, tag: Token) -> Expression:
        return self._document.tag(_tag_content(tag), _line(tag))

    def tagged(self, item: Expression, tag: Token) -> Expression:
        return series(item, self._document.tag(_unescaped(tag[1:-1]), _line(tag)))

    def local(self, name: Token) -> Expression:
        return SPECIAL_RULES.get(name[1:]) or self._document.refer(f"#{name[1:]}", _line(name))

    def named(self, name: Token) -> Expression:
        return SPECIAL_RULES.get(name[1:-1]) or self._document.refer(name[1:-1], _line(name))

    def external(self, reference: Token) -> Expression:
        uri, *media_type = re.findall("<([^>]*)>", reference)
        return self._document.refer(uri, _line(reference), *media_type)


def _tag_content(tag: str) -> str:
    return tag[3:-3] if tag.startswith("{!{") and tag.endswith("}!}") else tag[1:-1]


def _unescaped(text: str) -> str:
    return re.sub(r'\\([\\}"])', r"\1", text)
