"""Runs SISR 1.0 tags in QuickJS, which has no files, network or timers, and here a fresh state each time."""

import json
from decimal import Decimal

import quickjs

from cordboard.engine.grammar.files import FileError
from cordboard.engine.grammar.rules.document import SCRIPTS, Document, Script, Token
from cordboard.engine.grammar.rules.tree import RuleMatch

MAX_CPU_S = 0.2
MAX_MEGABYTES = 16
_MAX_STACK_BYTES = 256 * 1024

# Each use of a rule is a function, so that its tags share variables, inside one for its document's header.
_RUNTIME = """
var __tag = -1, __uses = [];
function __run(use) {
  const [, text, body] = __uses[use], rules = {}, meta = {}, own = {text};
  let latest, latestMeta;
  Object.defineProperty(rules, "latest", {value: () => latest, writable: true});
  Object.defineProperties(meta, {
    latest: {value: () => latestMeta, writable: true}, current: {value: () => own, writable: true},
  });
  return body(rules, meta, child => {
    const [name, text] = __uses[child];
    latest = rules[name] = __run(child);
    latestMeta = meta[name] = {text};
    return latest;
  });
}
"""


def _context() -> quickjs.Context:
    context = quickjs.Context()
    context.set_memory_limit(MAX_MEGABYTES * 2**20)
    context.set_time_limit(MAX_CPU_S)
    context.set_max_stack_size(_MAX_STACK_BYTES)
    return context


def _failure(script: Script, error: Exception) -> FileError:
    cause = str(error).partition("\n")[0][:200]
    if cause == "InternalError: interrupted":
        cause = f"it ran past the limit of {MAX_CPU_S} s"
    elif "out of memory" in cause or cause == "null":
        cause = f"it went past the limit of {MAX_MEGABYTES} MB"
    return script.document.error(script.line, f"the tag failed: {cause}")


def check_syntax(document: Document) -> None:
    context = _context()
    for script in document.header_scripts + document.scripts:
        try:
            context.compile(script.text)
        except quickjs.JSException as error:
            raise _failure(script, error) from None


def evaluate(match: RuleMatch, by_keypad: bool) -> object:
    """Return the value of the outermost rule; None where a built-in grammar refuses its part."""
    program = _Program(by_keypad)
    root = program.add(match)
    if program.refused:
        return None
    context = _context()
    try:
        result = context.eval(f"{program.source()}\nJSON.stringify(__run({root}))")
    except quickjs.JSException as error:
        if not program.scripts:
            raise
        raise _failure(program.scripts[context.get("__tag") or 0], error) from None
    return None if result is None else json.loads(result)


class _Program:
    def __init__(self, by_keypad: bool) -> None:
        self.refused = False
        self.scripts: list[Script] = []
        self._by_keypad = by_keypad
        self._count = 0
        self._uses: dict[Document | None, list[str]] = {}

    def add(self, match: RuleMatch) -> int:
        steps, document = [], None
        tagged = any(isinstance(part, Script) for part in match.content)
        if not tagged:  # The default is the last rule's value, or with no rule the text (§5).
            steps.append(f"out = {json.dumps(self._untagged(match), default=_plain)};")
        for part in match.content:
            if isinstance(part, RuleMatch):
                steps.append(f"{'' if tagged else 'out = '}__refer({self.add(part)});")
            elif isinstance(part, Script):
                document = part.document
                steps.append(self._statement(part))
        self._count += 1
        head = f"{json.dumps(match.reference.name)}, {json.dumps(match.text)}"
        body = f"function (rules, meta, __refer) {{ var out = {{}}; {''.join(steps)} return out; }}"
        self._uses.setdefault(document, []).append(f"__uses[{self._count}] = [{head}, {body}];")
        return self._count

    def _untagged(self, match: RuleMatch) -> object:
        grammar = match.reference.built_in
        if grammar is None:
            return match.text
        words = [part.text for part in match.content if isinstance(part, Token)]
        value = grammar.interpret_keys("".join(words)) if self._by_keypad else grammar.interpret(words)
        self.refused |= value is None
        return value

    def _statement(self, script: Script) -> str:
        if script.document.tag_format != SCRIPTS:
            return f"out = {json.dumps(script.text.strip())};"
        self.scripts.append(script)
        return f"__tag = {len(self.scripts) - 1};\n{script.text}\n;"

    def source(self) -> str:
        parts = [_RUNTIME]
        for document, uses in self._uses.items():
            header = document.header_scripts if document and document.tag_format == SCRIPTS else []
            parts.append(f"(function () {{ {''.join(map(self._statement, header))} {''.join(uses)} }})();")
        return "\n".join(parts)


def _plain(value: object) -> object:
    return float(value) if isinstance(value, Decimal) else str(value)
