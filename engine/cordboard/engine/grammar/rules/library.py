"""A grammar file with all the files that it refers to. Nothing is read over the network."""

import os
from pathlib import Path
from urllib.parse import unquote

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.files import FileError, read_bytes
from cordboard.engine.grammar.named import built_in
from cordboard.engine.grammar.rules.document import Document, Reference
from cordboard.engine.grammar.rules.plain_text import JSGF, opening, read_plain_text
from cordboard.engine.grammar.rules.srgs_xml import read_xml

MAX_MEGABYTES = 5
MAX_FILES = 100


class Library:
    def __init__(self, path: Path) -> None:
        self.documents: list[Document] = []
        self._by_path: dict[str, Document] = {}
        self.main = self._open(path)
        for document in self.documents:  # The list grows as references are followed.
            for reference in document.references:
                link = self._link_jsgf if document.media_type == JSGF else self._link_srgs
                link(document, reference)

    def _open(self, path: Path) -> Document:
        key = os.path.realpath(path)
        if key not in self._by_path:
            if len(self.documents) == MAX_FILES:
                raise FileError(path, None, f"is past the limit of {MAX_FILES} files in one grammar")
            data = read_bytes(path, MAX_MEGABYTES)
            read = read_xml if opening(data)[0].lstrip().startswith("<") else read_plain_text
            self._by_path[key] = document = read(path, data)
            self.documents.append(document)
            if document.root and document.root[0] not in document.rules:
                raise document.error(document.root[1], f"the root rule {document.root[0]} is not defined")
        return self._by_path[key]

    def _link_srgs(self, document: Document, reference: Reference) -> None:
        uri, line = reference.target, reference.line
        if uri.startswith("builtin:"):
            try:
                reference.built_in = grammar = built_in(uri)
            except CordboardError as error:
                raise document.error(line, str(error)) from None
            reference.link.body = grammar.keyed() if document.mode == "dtmf" else grammar.spoken()
            reference.label, reference.name = (
                f"$<{uri}>",
                uri.partition("?")[0].replace(":", "/").split("/")[-1],
            )
            return
        file, _, name = uri.partition("#")
        if not file:
            bind(document, reference, document, name, f"${name}")
            return
        file = with_base(document, file)
        path = local_path(document, file)
        if path is None:
            raise document.error(line, f"{file} is not read: grammars come from local files only")
        if not path.is_file():
            raise document.error(line, f"there is no file {path}")
        other = self._open(path)
        if reference.media_type not in (None, other.media_type):
            raise document.error(line, f"{file} is {other.media_type}, not {reference.media_type}")
        if other.mode != document.mode:
            raise document.error(line, f"{file} is a {other.mode} grammar, and this is a {document.mode} one")
        if name and name not in other.public:
            raise document.error(line, f"{file} has no public rule {name}")
        if not name and not other.root:
            raise document.error(line, f"{file} has no root rule; name one after a #")
        label = f"$<{file}#{name}>" if name else f"$<{file}>"
        bind(document, reference, other, other.root[0] if other.root and not name else name, label)

    def _link_jsgf(self, document: Document, reference: Reference) -> None:
        qualifier, _, name = reference.target.rpartition(".")
        if name in document.rules and qualifier.rpartition(".")[2] in ("", document.metas["grammar"]):
            bind(document, reference, document, name, f"${name}")
            return
        sources = {}
        for imported, line in document.imports:
            grammar, _, rule = imported.rpartition(".")
            if rule in ("*", name) and (not qualifier or f".{grammar}".endswith(f".{qualifier}")):
                sources[grammar] = line
        if qualifier and not sources:
            sources[qualifier] = reference.line
        others = [self._open_jsgf(document, grammar, line) for grammar, line in sources.items()]
        others = [other for other in others if name in other.public]
        if len(others) != 1:
            cause = (
                "comes from several imports" if others else "is not defined, nor a public rule of an import"
            )
            raise document.error(reference.line, f"the rule {reference.target} {cause}")
        bind(document, reference, others[0], name, f"${name}")

    def _open_jsgf(self, document: Document, grammar: str, line: int) -> Document:
        """Look for `com.acme.cities` as `com/acme/cities`, `com.acme.cities` and `cities`."""
        for stem in (grammar.replace(".", "/"), grammar, grammar.rpartition(".")[2]):
            for suffix in (".jsgf", ".gram"):
                if (path := document.path.parent / (stem + suffix)).is_file():
                    return self._open(path)
        raise document.error(line, f"there is no .jsgf or .gram file for {grammar} beside this one")


def bind(document: Document, reference: Reference, owner: Document, name: str, label: str) -> None:
    if name not in owner.rules:
        raise document.error(reference.line, f"the rule {name} is not defined")
    reference.link.body = owner.rules[name]
    reference.label, reference.name = label, name


def with_base(document: Document, uri: str) -> str:
    base = document.base or document.metas.get("base", "")
    return uri if ":" in uri or uri.startswith("/") else base[: base.rfind("/") + 1] + uri


def local_path(document: Document, uri: str) -> Path | None:
    """Return the file that `uri` names, or None where it is on another host."""
    if uri.startswith("//") or (":" in uri.partition("/")[0] and not uri.startswith("file:///")):
        return None
    return document.path.parent / unquote(uri.removeprefix("file://"))
