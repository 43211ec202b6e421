"""The search and the decision, on phone probabilities that the tests write themselves."""

import itertools
import pickle

import numpy as np
import pytest

from cordboard.engine import evidence, lexicon, network, phones, weighing
from cordboard.engine.decide import decide
from cordboard.engine.grammar.builtin import Digits, Letters, Phone, YesNo
from cordboard.engine.grammar.choice import Choice
from cordboard.engine.grammar.graph import END, OTHER_SPEECH, START, WordGraph
from cordboard.engine.messages import Heard
from cordboard.engine.result import Status
from cordboard.engine.search import Search


def scores_for(text):
    """`five|nine` is mostly "five" and partly "nine"; the two must have as many phones."""
    blank = np.eye(phones.UNITS)[phones.BLANK]
    rows = [blank]
    for token in text.split():
        ways = [phones.units(lexicon.pronounce(word)[:1]) for word in token.split("|")]
        for units in zip(*ways, strict=True):
            row = np.bincount(units, [0.65, 0.35][: len(units)], phones.UNITS)
            rows += [row / row.sum(), blank]
        rows.append(blank)
    return weighing.weigh(np.log(np.array(rows, np.float32) + 1e-5))


def heard(text, compiled, lost_ms=0):
    scores = scores_for(text)
    paths = Search.start(compiled).advance(scores).answers()
    return Heard(tuple(evidence.examine(compiled, paths, scores, lost_ms)), spoke=True)


def result(text, grammar, lost_ms=0, **constraints):
    return decide(heard(text, network.network_for(grammar), lost_ms), grammar, **constraints)


@pytest.mark.parametrize(
    ("text", "grammar", "value"),
    [
        ("well yes i suppose", YesNo(), True),
        ("that's not right", YesNo(), False),
        ("yesterday", YesNo(), None),
        ("go", YesNo(), None),
        ("nothing", YesNo(), None),
        ("it is one five um two one three thanks", Digits(5), "15213"),
        ("four four sorry i mean one five two one three", Digits(5), "15213"),
        ("six six seven seven", Digits(), "6677"),
        ("one five two", Digits(5), None),
        ("i lost my debit card", Choice(["card", "debit card", "credit card"]), "debit card"),
        ("my gift card", Choice(["debit card", "credit card"]), None),
    ],
)
def test_an_answer_is_found_inside_other_speech_and_a_near_word_is_not_one(text, grammar, value):
    assert result(text, grammar).value == value


def test_of_several_keywords_the_longest_wins_and_is_confirmed():
    found = result("billing or maybe technical support", Choice(["billing", "technical support", "sales"]))
    assert [candidate.value for candidate in found.nbest[:2]] == ["technical support", "billing"]
    assert (found.status, found.accepted) == (Status.MATCH, False)


@pytest.mark.parametrize(
    ("clear", "doubtful", "grammar"),
    [
        ("yes", "yes i mean no", YesNo()),
        ("one five two one three", "seven one five two one three", Digits(5)),
    ],
)
def test_an_answer_beside_another_is_never_accepted(clear, doubtful, grammar):
    assert result(clear, grammar).accepted
    assert not result(doubtful, grammar).accepted


def test_constraints_choose_within_the_nbest_list():
    assert [c.value for c in result("one five|nine two", Digits(3)).nbest[:2]] == ["152", "192"]
    assert result("one five|nine two", Digits(3), allow={"192", "777"}.__contains__).value == "192"
    assert result("one five|nine two", Digits(3), denied=["152"]).value == "192"
    assert result("one five|nine", Digits(2, luhn=True), denied=[]).value != "15"
    assert result("five|nine one", Digits(2, luhn=True)).value == "91"
    assert result("one|nine two zero five five five one two one two", Phone()).value == "9205551212"


def test_a_constraint_does_not_turn_a_clear_answer_into_another():
    assert result("one five two", Digits(3), allow={"192"}.__contains__).value is None
    assert result("one five two seven", Digits(), allow={"152"}.__contains__).value is None


def test_the_doubtful_word_has_the_lowest_confidence():
    words = result("one five|nine two six", Digits(4)).nbest[0].words
    assert min(words, key=lambda word: word.confidence).text == "five"


def test_a_drop_out_keeps_a_number_from_being_accepted():
    assert result("one five two one", Digits()).accepted
    assert not result("one five two one", Digits(), lost_ms=300).accepted


def test_a_doubtful_letter_is_settled_by_spelling_and_a_clear_one_is_not():
    assert result("f.|s. m. i. t. h.", Letters()).value == "SMITH"
    assert result("f. m. i. t. h.", Letters()).value == "FMITH"


def test_other_speech_may_be_expected_inside_an_answer():
    graph = WordGraph()
    graph.add_path(START, END, ["from", "boston", OTHER_SPEECH, "denver"])
    best = heard("from boston all the way over to denver", network.compile_network(graph)).hypotheses[0]
    assert best.words == ("from", "boston", "denver")
    assert best.word_evidence[:, evidence.MISFIT].max() < 0.5


def test_the_search_knows_whether_an_answer_can_go_on():
    def state(text, grammar):
        search = Search.start(network.network_for(grammar)).advance(scores_for(text))
        score, is_answer = search.unfinished()
        return score >= max([0, *(path.score - 1 for path in search.answers())]), is_answer

    assert state("one five", Digits(3)) == (True, False)
    assert state("one five", Digits()) == (True, True)
    assert not state("one five two", Digits(3))[0]


@pytest.mark.parametrize("seed", range(20))
def test_any_path_through_a_random_graph_is_found_however_the_steps_are_split(seed):
    rng = np.random.default_rng(seed)
    words = ["john", "johnson", "smith", "mary", "ann", "anna", "brown"]
    phrases = [tuple(map(str, rng.choice(words, rng.integers(1, 4)))) for _ in range(30)]
    graph = WordGraph()
    for phrase in phrases:
        graph.add_path(START, END, phrase, -rng.random())
    compiled = pickle.loads(pickle.dumps(network.compile_network(graph)))
    assert heard(" ".join(phrases[0]), compiled).hypotheses[0].words == phrases[0]
    scores, search = scores_for(" ".join(phrases[0])), Search.start(compiled)
    whole = search.advance(scores).answers()
    for part in np.split(scores, np.sort(rng.integers(len(scores), size=3))):
        search = search.advance(part)
    assert search.answers() == whole


def test_a_long_list_is_compiled_once_and_a_damaged_cache_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("CORDBOARD_CACHE", str(tmp_path))
    monkeypatch.setattr(network, "_compiled", {})
    names = list(itertools.islice(filter(str.isalpha, lexicon.dictionary()), 5000, 30_000, 8))
    grammar = Choice([*names, "zeppelin"])
    digest = network.network_for(grammar).digest
    [cached] = (tmp_path / "grammars").iterdir()
    cached.write_bytes(cached.read_bytes()[:1000])
    network._compiled.clear()
    assert network.network_for(grammar).digest == digest
    network._compiled.clear()
    monkeypatch.delattr(network, "compile_network")
    assert result("zeppelin please", grammar).value == "zeppelin"
