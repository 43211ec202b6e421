"""`cordboard grammar`: see what a grammar takes without calling it."""

import argparse
import json
import random
import sys

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.alike import Speaker, sound_alike
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.graph import OTHER_SPEECH
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.grammar.paths import Walker
from cordboard.engine.grammar.pronounced import Pronounced
from cordboard.engine.grammar.rules.grammar import RuleGrammar
from cordboard.engine.grammar.typed import understand
from cordboard.engine.lexicon import dictionary
from cordboard.engine.phones import PHONES

_SHOWN = 20
_TRIES_A_SAMPLE = 40  # One random card number in ten has the right check digit.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("grammar", help="a built-in, such as builtin:date, or a file")
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="what a caller might say")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--keys", action="store_true", help="take each TEXT as key presses")
    mode.add_argument("--parse", action="store_true", help="show how the rules match the whole of each TEXT")
    parser.add_argument("--samples", type=int, default=5, metavar="N", help="random answers to show (5)")
    parser.add_argument(
        "--all", action="store_true", help=f"list all words and warnings, not {_SHOWN} of each"
    )


def run(args: argparse.Namespace) -> int:
    grammar = load_grammar(args.grammar)
    if not args.texts:
        if args.keys or args.parse:
            raise CordboardError("--keys and --parse need a TEXT, given before them")
        _describe(grammar, args.samples, sys.maxsize if args.all else _SHOWN)
        return 0
    keyed = args.keys or not grammar.voice_graph().arcs
    try_text = _try_rules if args.parse else _try_keys if keyed else _try_speech
    outcomes = [try_text(grammar, text) for text in args.texts]
    for text, outcome in zip(args.texts, outcomes, strict=True):
        print(f"{text} -> {outcome or ('REJECT' if args.parse else 'no match')}")
    return 0 if all(outcomes) else 1


def _shown(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)


def _try_speech(grammar: Grammar[object], text: str) -> str | None:
    found = understand(grammar, text)
    return f"{_shown(found.value)}  (heard: {' '.join(found.words)})" if found else None


def _try_keys(grammar: Grammar[object], text: str) -> str | None:
    value = grammar.interpret_keys(text.replace(" ", ""))
    return None if value is None else _shown(value)


def _try_rules(grammar: Grammar[object], text: str) -> str | None:
    rules = grammar.grammar if isinstance(grammar, Pronounced) else grammar
    if not isinstance(rules, RuleGrammar):
        raise CordboardError("--parse is for SRGS and JSGF grammars")
    match = rules.parse_text(text)
    return str(match) if match else None


def _describe(grammar: Grammar[object], samples: int, limit: int) -> None:
    graph = grammar.voice_graph()
    walker, chance = Walker(graph if graph.arcs else grammar.key_graph()), random.Random(0)
    answers: dict[tuple[str, ...], object] = {}
    for _ in range(samples * _TRIES_A_SAMPLE):
        if len(answers) < samples and (words := walker.sample(chance)):
            value = grammar.interpret(words) if graph.arcs else grammar.interpret_keys("".join(words))
            answers |= {} if value is None else {words: value}
    _section(
        "Samples", [f"{' '.join(words)} -> {_shown(value)}" for words, value in answers.items()], samples
    )

    speaker, lines = Speaker(graph), {}
    for word in {arc.word for arc in graph.arcs if arc.word} - {OTHER_SPEECH}:
        source = " (yours)" if word in graph.pronunciations else "" if word in dictionary() else " (guessed)"
        ways = (" ".join(PHONES[phone - 1] for phone in way) for way in speaker.word(word))
        lines[not source, word] = f"{word}{source}: {' | '.join(ways)}"
    _section("Pronunciations", [lines[key] for key in sorted(lines)], limit)

    warnings = [
        f'"{first}" and "{second}" {"differ by one sound" if differences else "sound the same"}'
        for differences, first, second in sound_alike(grammar)
    ]
    _section("Warnings", warnings, limit)


def _section(title: str, lines: list[str], limit: int) -> None:
    if lines:
        print(title, *lines[:limit], sep="\n  ")
    if len(lines) > limit:
        print(f"  and {len(lines) - limit:,} more; --all lists them")
