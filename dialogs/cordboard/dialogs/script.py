"""Cutting a prompt's text into pieces that are rendered once and used again."""

import ast
import functools
import re
from collections.abc import Container, Iterator
from pathlib import Path

from cordboard.dialogs import figures

Piece = tuple[str, int]  # Its text, and the pause after it in ms.

SENTENCE_PAUSE_MS = 300
COMMA_PAUSE_MS = 180
WORD_PIECES = frozenset(word + mark for word in figures.WORDS for mark in ("", "."))  # Going on, and ending.
GAP = "\0"  # Stands for a value in a template.

_BREAK = re.compile(
    r"(?<=[.?!])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr)\.)(?<!\b(?:Mrs|Ave|Inc)\.) (?![a-z])"
)
_SOUNDED = re.compile(r"[^\W_]")
_LONGEST_PHRASE_WORDS = 30
_PAUSE_MARKS = ",;:"
_RESPELLED = {"ZIP": "zip", "PIN": "pin", "AM": "A-M"}  # The voice would spell the first two, and not "AM".
_SPEAKING_METHODS = {"say", "ask", "listen", "record"}


def sentences(text: str) -> list[str]:
    return _BREAK.split(" ".join(text.split()))


def cut(text: str, known: Container[str]) -> list[Piece]:
    """Use a `known` sentence whole. Build any other from known phrases and words, as far as they go."""
    pieces: list[Piece] = []
    for sentence in sentences(text):
        if sentence in known:
            pieces.append((sentence, SENTENCE_PAUSE_MS))
            continue
        for stretch in figures.split(sentence):
            if _SOUNDED.search(stretch):
                words = stretch.split()
                pieces += _cover(words, known) or [_piece(words)]
        if pieces:
            pieces[-1] = pieces[-1][0], SENTENCE_PAUSE_MS
    return pieces


def _piece(words: list[str]) -> Piece:
    text = " ".join(words)
    return text.strip(_PAUSE_MARKS + " "), COMMA_PAUSE_MS * (text[-1] in _PAUSE_MARKS)


def _cover(words: list[str], known: Container[str]) -> list[Piece] | None:
    pieces, start = [], 0
    while start < len(words):
        for end in range(min(len(words), start + _LONGEST_PHRASE_WORDS), start, -1):
            text, pause_ms = _piece(words[start:end])
            word = text.rstrip(".?!")
            word = word if word in figures.WORDS else word.lower()
            if word in figures.WORDS and (pause_ms or len(word) < len(text)):
                text = f"{word}."
            if text in known or word in figures.WORDS:
                pieces.append((text if text in known else word, pause_ms))
                start = end
                break
        else:
            return None
    return pieces


def wording(piece: str) -> str:
    """Return what the voice is given."""
    text = "".join(figures.split(piece))
    return re.sub(rf"\b({'|'.join(_RESPELLED)})\b", lambda found: _RESPELLED[found[0]], text)


def fixed_pieces(template: str) -> Iterator[str]:
    """Yield what can be rendered ahead: whole sentences, and the phrases around each `GAP` in the others."""
    for sentence in sentences(template):
        if GAP in sentence:
            stretches = re.split(rf"\S*{GAP}\S*", sentence)
            phrases = (part for stretch in stretches for part in figures.split(stretch))
            yield from (_piece(phrase.split())[0] for phrase in phrases if _SOUNDED.search(phrase))
        elif _SOUNDED.search(sentence):
            yield sentence


@functools.cache
def templates_in(source: Path) -> list[str]:
    """Find the strings in a Python file that are spoken, or that look like sentences."""
    return list(_templates(ast.parse(source.read_bytes()), spoken=False))


def _templates(node: ast.AST, spoken: bool) -> Iterator[str]:
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Raise() | ast.keyword(arg="hint"):
            return
        case ast.Constant(value=str(text)):
            template = re.sub(r"{[^{}]*}", GAP, text)
        case ast.JoinedStr(values=parts):
            template = "".join(str(part.value) if isinstance(part, ast.Constant) else GAP for part in parts)
        case _:
            speaks = isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _SPEAKING_METHODS
            prompts = node.args[:1] if isinstance(node, ast.Call) and speaks else []
            for child in ast.iter_child_nodes(node):
                listed = spoken and isinstance(node, ast.List | ast.Tuple | ast.IfExp | ast.BinOp)
                yield from _templates(child, listed or child in prompts)
            return
    if spoken or re.fullmatch(rf"[A-Z{GAP}].*[.?!]\s*", template, re.DOTALL):
        yield template
