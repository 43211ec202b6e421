import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.graph import END
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.grammar.paths import Walker
from cordboard.engine.grammar.typed import understand
from cordboard.engine.lexicon import parse_phones

ABNF = "#ABNF 1.0 UTF-8;\nlanguage en-US; root $main;\n"
SISR = "#ABNF 1.0 UTF-8;\nlanguage en-US; root $main; tag-format <semantics/1.0>;\n"
JSGF = "#JSGF V1.0;\ngrammar test;\n"
NAMESPACE = "http://www.w3.org/2001/06/grammar"


def xml(rules, attributes=""):
    head = f'<grammar xmlns="{NAMESPACE}" version="1.0" xml:lang="en" root="main" {attributes}>'
    return f'<?xml version="1.0"?>\n{head}\n{rules}\n</grammar>'


@pytest.fixture
def load(tmp_path):
    def load(text, name="test.gram"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load_grammar(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("source", "text", "value"),
    [
        (ABNF + "$main = call $who; $who = AT&T | 3M | José;", "call three m", "call 3M"),
        (ABNF + "$main = from Rome $GARBAGE to Oslo;", "from Rome let me see to Oslo", "from Rome to Oslo"),
        (ABNF + "$main = from (Rome $GARBAGE | Bern) to Oslo;", "from Bern let me see to Oslo", None),
        (ABNF + "$main = a cat;", "A cat", "a cat"),
        (ABNF + "$main = yes {Y} | no {N};", "well no", "N"),
        (ABNF + "$main = one {out = 1};", "one", 1),
        (SISR + "$main = no {out = false};", "no", False),
        (SISR + "$main = to $city; $city = New York;", "to new york", "New York"),
        (SISR + "$main = {var n = 0} (up {n++})<1-> {out = n};", "up up up", 3),
        (SISR + "$main = {var n = 1} $x {out = rules.x}; $x = go {out = typeof n};", "go", "undefined"),
        (SISR + "{var price = 4};\n$main = tea {out.cost = price};", "tea", {"cost": 4}),
        (
            SISR + "$main = {out = []} ($x {out.push(rules.latest())})<1->; $x = red | blue {out = 2};",
            "red blue",
            ["red", 2],
        ),
        (
            SISR
            + "$main = to $x {out = [meta.x.text, meta.current().text, meta.latest().text]};"
            + "$x = Rome {out = 1};",
            "to rome",
            ["Rome", "to Rome", "Rome"],
        ),
        (SISR + "$main = $main up {out = rules.main + 1} | go {out = 0};", "go up up", 2),
        (
            SISR + "$main = left $main right {out = rules.main + 1} | go {out = 0};",
            "left left go right right",
            2,
        ),
        (SISR + "$main = maybe {out = null};", "maybe", None),
        (
            SISR
            + "$main = pay $<builtin:currency> {out.sum = rules.currency}"
            + " to $<builtin:digits?length=3> {out.to = rules.digits};",
            "pay $12.50 to oh double four",
            {"sum": 12.5, "to": "044"},
        ),
        (SISR + "$main = row $<builtin:number?maximum=9>;", "row twelve", None),
        (
            xml('<rule id="main">go <tag>the "end"</tag></rule>', 'tag-format="semantics/1.0-literals"'),
            "go",
            'the "end"',
        ),
        (xml('<rule id="main">AT&amp;T<tag>out = 1 &lt; 2</tag></rule>'), "AT&T", True),
        (JSGF + "public <a> = [please] call <b>+; <b> = mum | dad;", "call mum dad", "call mum dad"),
        (JSGF + "public <a> = go; public <b> = very* fast;", "very very fast", "very very fast"),
        (JSGF + "public <a> = (open | undo) {OPEN} door {a\\}b};", "undo door", "OPEN a}b"),
        (JSGF + "public <a> = big {size=L} tea {drink = 'tea'};", "big tea", {"size": "L", "drink": "tea"}),
        (JSGF + 'public <a> = /2/ "New York" <test.b> | /0/ never; <b> = <NULL> | <VOID>;', "never", None),
    ],
)
def test_values(load, source, text, value):
    understood = understand(load(source), text)
    assert (understood and understood.value) == value


def test_jsgf_imports(load):
    load("#JSGF V1.0;\ngrammar com.acme.cities;\npublic <city> = Rome | <big>; <big> = Paris;", "cities.jsgf")
    for imported, used in [("*", "city"), ("city", "cities.city"), ("city", "com.acme.cities.city")]:
        grammar = load(JSGF + f"import <com.acme.cities.{imported}>; public <a> = to <{used}>;", "a.jsgf")
        assert grammar.interpret(["to", "paris"]) == "to Paris"
    with pytest.raises(CordboardError, match="line 3: the rule big is not defined"):
        load(JSGF + "import <cities.*>; public <a> = <big>;", "a.jsgf")


def test_a_dtmf_grammar_is_for_the_keypad(load):
    grammar = load(
        "#ABNF 1.0;\nmode dtmf; root $a; $a = star $<builtin:digits?length=2> {out = +rules.digits};"
    )
    assert not grammar.voice_graph().arcs
    assert [grammar.interpret_keys(keys) for keys in ("*72", "*7", "72")] == [72, None, None]


def test_a_public_rule_can_be_picked(load, tmp_path):
    load(ABNF + "$main = go; public $other = stop;")
    assert load_grammar(f"{tmp_path}/test.gram#other").interpret(["stop"]) == "stop"


def test_weights_reach_the_graph_and_the_identity(load):
    even, uneven = load(ABNF + "$main = tea | milk;"), load(ABNF + "$main = /10/ tea | milk;")
    assert {arc.word: round(arc.weight, 1) for arc in uneven.voice_graph().arcs if arc.word} == {
        "tea": 0,
        "milk": -2.3,
    }
    assert even.identity != uneven.identity
    assert even.identity == load(ABNF + "$main = tea | milk;").identity


def test_a_lexicon_gives_pronunciations(load, tmp_path):
    (tmp_path / "words.pls").write_text(
        '<lexicon alphabet="ipa"><lexeme><grapheme>Houston</grapheme>'
        "<phoneme>\u02c8ha\u028ast\u0259n</phoneme>"
        "<alias>house ton</alias></lexeme></lexicon>",
        encoding="utf-8",
    )
    ways = load(ABNF + "lexicon <words.pls>; $main = Houston Street;").voice_graph().pronunciations["houston"]
    assert ways[0] == parse_phones("HH AW S T AH N")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (ABNF + "$main = a\n$b = c;", "line 4: '=' cannot stand here; the rule before"),
        (ABNF + "\n$main = (a | b;", "line 4: ';' comes too soon"),
        (ABNF + "$main = a {x;", "line 3: '{' is never closed"),
        (ABNF + "$main = a", "line 3: the file ends too soon"),
        (ABNF + "$main =\n\n$missing;", "line 5: the rule missing is not defined"),
        (ABNF + "$main = a<3-2>;", "line 3: a repeat must run from less to more"),
        (ABNF + "$main = /1x/ a | b;", "line 3: '1x' is not a number"),
        (ABNF + "$main = $<other.gram>;", "line 3: there is no file"),
        (ABNF + "$main = $<http://localhost/a.gram>;", "line 3: .* local files only"),
        (SISR + "$main = a\n{out = (};", "line 4: the tag failed: SyntaxError"),
        (xml('<rule id="main">\n<item>a</rule>'), "line 4: bad XML: mismatched tag"),
        (
            xml('<rule id="main">\n<one-of>a</one-of></rule>'),
            "line 4: text such as 'a' cannot stand in <one-of>",
        ),
        (xml('<rule id="main">\n\n<ruleref/></rule>'), "line 5: <ruleref> needs the attribute uri"),
        ('<!DOCTYPE grammar [\n<!ENTITY a "b">]><grammar/>', "line 2: entities such as a cannot be declared"),
        (JSGF + "public <a> = <b>;", "line 3: the rule b is not defined"),
        ("", "line 1: the first line must be"),
    ],
)
def test_a_bad_grammar_gives_file_line_and_cause(load, source, message):
    with pytest.raises(CordboardError, match=f"test.gram, {message}"):
        load(source)


@pytest.mark.parametrize(
    "source",
    [
        ABNF + "$main = a<1001>;",
        ABNF + "$main = (($VOID<1000>)<1000>)<1000>;",
        ABNF + "$main = $r0; $r40 = a;" + "".join(f"$r{n} = $r{n + 1} $r{n + 1};" for n in range(40)),
        ABNF + "$main = $r0; $r3000 = a;" + "".join(f"$r{n} = $r{n + 1};" for n in range(3000)),
        ABNF + "$main = " + "(a " * 3000 + ")" * 3000 + ";",
        ABNF + "$main = " + "word " * 1_100_000 + ";",
        xml('<rule id="main">' + "<item>" * 3000 + "a" + "</item>" * 3000 + "</rule>"),
    ],
    ids=["repeat", "repeats", "doubling", "chain", "groups", "size", "elements"],
)
def test_a_grammar_past_a_limit_is_refused(load, source):
    with pytest.raises(CordboardError, match=r"test\.gram.*the limit of"):
        load(source)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("while (true);", "past the limit of 0.2 s"),
        ("/(a+)+b/.test('a'.repeat(50))", "past the limit of 0.2 s"),
        ("out = 'x'.repeat(2 ** 27).split('')", "past the limit of 16 MB"),
        ("function f() { f() } f()", "stack"),
        ("out = rules.nothing.here", "TypeError"),
    ],
)
def test_a_failing_tag_gives_its_line(load, script, cause):
    grammar = load(SISR + "$main = {out = 1} go\n{!{" + script + "}!};")
    with pytest.raises(CordboardError, match=f"test.gram, line 4: .*{cause}"):
        grammar.interpret(["go"])


def test_tags_reach_nothing_outside_and_keep_nothing(load):
    names = "std, os, require, fetch, XMLHttpRequest, process, print, setTimeout, kept"
    script = f"out = '{names}'.split(', ').filter(name => name in globalThis); globalThis.kept = 1"
    grammar = load(SISR + "$main = go {" + script + "};")
    assert grammar.interpret(["go"]) == grammar.interpret(["go"]) == []


EXPANSIONS = st.recursive(
    st.sampled_from(["up", "down", "$NULL", "$VOID", "{t}"]),
    lambda part: st.builds(
        str.format,
        st.sampled_from(["({} {})", "({} | {})", "[{}]", "({})<2>", "({})<0-2>", "({})<1->"]),
        part,
        part,
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=120)
@given(EXPANSIONS, st.sampled_from(["{}", "{} [go $main]", "[$main go] {}"]), st.randoms())
def test_the_graph_and_the_rules_take_the_same_words(tmp_path_factory, expansion, shape, chance):
    path = tmp_path_factory.getbasetemp() / "random.gram"
    path.write_text(f"{ABNF}$main = {shape.format(expansion)};")
    grammar = load_grammar(path)
    walker, chance = Walker(grammar.voice_graph()), random.Random(chance.random())
    for _ in range(10):
        words = walker.sample(chance) or chance.choices(["up", "down", "go"], k=chance.randrange(4))
        assert (END in walker.after(walker.start, words[:12])) == (grammar.parse(words[:12]) is not None)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from([ABNF + "$main = ", JSGF + "public <main> = "]),
    st.text('ab $<>()[]{}|/*+;="!-1.#\n', max_size=14),
)
def test_any_text_loads_or_gives_a_clear_error(tmp_path_factory, head, body):
    path = tmp_path_factory.getbasetemp() / "random.gram"
    path.write_text(f"{head}{body};")
    try:
        assert load_grammar(path).identity
    except CordboardError as error:
        assert "random.gram" in str(error)
        assert "\n" not in str(error)
