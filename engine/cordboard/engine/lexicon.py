"""How words are pronounced: CMUdict, and a letter-to-sound model for the words that it lacks."""

import functools
import importlib.metadata
import itertools
from pathlib import Path

import numpy as np

from cordboard.engine.errors import CordboardError
from cordboard.engine.inference import load_model
from cordboard.engine.phones import BLANK, PHONE_IDS, Pronunciation

LETTERS = " 'abcdefghijklmnopqrstuvwxyz"  # The letter-to-sound model's inputs; the space is padding.
_GUESSES = 3
_GUESS_MARGIN = 1.5  # Nats by which a guessed pronunciation may trail the best one.
_NO_STRESS = str.maketrans("", "", "012")


@functools.cache
def dictionary() -> dict[str, str]:
    """Map each CMUdict headword, such as `zero`, `zero(2)` or the letter `a.`, to its line's remainder."""
    # The data is under a BSD licence and the package's code under the GPL, so the code is not imported.
    data = importlib.metadata.distribution("cmudict").locate_file("cmudict/data/cmudict.dict")
    return dict(line.split(" ", 1) for line in Path(str(data)).read_text("utf-8").splitlines())


def parse_phones(text: str) -> Pronunciation:
    """Read ARPAbet, such as `K AO1 R D`. Stress marks are ignored."""
    try:
        return tuple(PHONE_IDS[phone] for phone in text.upper().translate(_NO_STRESS).split())
    except KeyError as error:
        raise CordboardError(f"{error.args[0]} in {text!r} is not an ARPAbet phone") from None


def pronounce(word: str) -> list[Pronunciation]:
    """Return the ways to say a word of lower-case letters and apostrophes, the commonest first.

    A letter's name is written with a full stop: `a.` is the letter and `a` the article.
    """
    entries, found = dictionary(), []
    entry = entries.get(word)
    while entry is not None:
        found.append(parse_phones(entry.partition("#")[0]))
        entry = entries.get(f"{word}({len(found) + 1})")
    return list(dict.fromkeys(found)) or guess(word)


def guess(word: str) -> list[Pronunciation]:
    """Return the letter-to-sound model's best path, and those that differ from it in one doubtful place."""
    letters = [LETTERS.index(letter) for letter in word if letter in LETTERS]
    if not letters:
        return []
    scores = load_model("letter-to-sound").run(None, {"letters": np.array([letters])})[0][0]
    runner_up, best = np.argsort(scores)[:, -2:].T
    places = np.arange(best.size)
    margins = scores[places, best] - scores[places, runner_up]
    paths = [best] + [
        np.where(places == place, runner_up, best)
        for place in np.argsort(margins)
        if margins[place] < _GUESS_MARGIN
    ]
    said = (tuple(int(phone) for phone, _ in itertools.groupby(path) if phone != BLANK) for path in paths)
    return [phones for phones in dict.fromkeys(said) if phones][:_GUESSES]
