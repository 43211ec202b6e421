"""W3C's SRGS 1.0 implementation-report grammars: each gives inputs, with their parses or REJECT."""

import html
import re

import pytest

import needs
from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.graph import END
from cordboard.engine.grammar.paths import Walker
from cordboard.engine.grammar.rules.grammar import RuleGrammar
from cordboard.engine.grammar.rules.library import Library
from cordboard.engine.grammar.text import readings

FOLDER = "conformance/srgs"
FILES = sorted(path.name for path in (needs.SHARED / FOLDER).glob("*.gr*")) or ["example.gram"]
META = re.compile(
    r"""meta\s+(?:name=)?["'](in|out)\.(\d+)["']\s+(?:is\s+|content=\s*)(?:"([^"]*)"|'([^']*)')"""
)

REFUSED = {
    "lang-ruleref.gram": "local files only",
    "lang-ruleref.grxml": "local files only",
    "conformance-5.grxml": "<optional> is not an SRGS element",  # The file allows this.
}
CORRECTED = {("repeat-abnf-symbols.gram", "3"): '$main["but",$goodrule["multiple"]]'}  # One word is said.
ALSO_ACTIVE = {f"conformance-{number}.{form}": "parallel" for number in (3, 4) for form in ("gram", "grxml")}


def cases(path):
    data = path.read_bytes()
    wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    text = data.decode("utf-16" if wide else "latin-1" if b"ISO-8859-1" in data[:60] else "utf-8", "replace")
    metas = {(kind, number): html.unescape(a or b) for kind, number, a, b in META.findall(text)}
    return [(number, said, metas["out", number]) for (kind, number), said in metas.items() if kind == "in"]


def outcome(path, said):
    try:
        library = Library(path)
        grammars = [RuleGrammar(library, rule) for rule in {"", ALSO_ACTIVE.get(path.name, "")}]
    except CordboardError as error:
        assert path.parent.name in str(error)
        return "REJECT"
    for grammar in grammars:
        if match := grammar.parse_text(said):
            assert graph_takes(grammar, match.text)
            return str(match)
        assert not graph_takes(grammar, said)
    return "REJECT"


def graph_takes(grammar, text):
    keyed = bool(grammar.key_graph().arcs)
    walker = Walker(grammar.key_graph() if keyed else grammar.voice_graph())
    ways = [text.split()] if keyed else readings(text, in_sentence=True)
    return any(END in walker.after(walker.start, words) for words in ways)


@pytest.mark.parametrize("name", [name for name in FILES if name not in REFUSED])
def test_inputs_parse_as_the_file_says(name):
    path = needs.shared(FOLDER) / name
    if not cases(path):
        assert b"in.1" not in path.read_bytes()
        assert Library(path).main.rules  # It is there for others to refer to.
    for number, said, expected in cases(path):
        assert outcome(path, said) == CORRECTED.get((name, number), expected)


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_what_does_not_apply_is_refused(name, cause):
    with pytest.raises(CordboardError, match=cause):
        Library(needs.shared(FOLDER) / name)
