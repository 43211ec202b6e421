"""Yes or no."""

from dataclasses import dataclass

from cordboard.engine.grammar.expression import Expression, Tag, either, meanings, series
from cordboard.engine.grammar.patterned import Patterned

# A bare "right", "okay" or "sure" is left out: people say them while they listen, and they must not accept
# a charge. Each denial that holds a phrase for yes is a phrase too, and wins by being longer.
_VERDICT = either("right", "correct")
_SPOKEN = either(
    meanings({"yes": "1", "no": "2"}),
    meanings({"yeah": "1", "nope": "2"}, -1),
    meanings({"yep": "1", "correct": "1", "incorrect": "2", "i accept": "1", "i decline": "2"}, -3),
    meanings({"yup": "1", "nah": "2", "affirmative": "1", "negative": "2"}, -4),
    series(either("that's", "that is"), meanings({"right": "1", "correct": "1", "wrong": "2"}), weight=-2),
    series(either("not", "isn't"), _VERDICT, Tag("2"), weight=-2),
    series(either("that's not", "that is not", "that isn't"), _VERDICT, Tag("2"), weight=-2),
    series(
        either("don't think", "don't believe"),
        either("so", series(either("that's", "that is", "it's"), _VERDICT)),
        Tag("2"),
        weight=-2,
    ),
    series(either("don't", "do not", "won't", "will not", "can't"), meanings({"accept": "2"}), weight=-2),
    series(either("absolutely", "certainly", "definitely", "of course"), meanings({"not": "2"}), weight=-3),
    # Doubts have no value; they keep the phrases inside them from counting. "Know" is spelled as it sounds.
    series(either("don't no", series("is that", _VERDICT)), weight=-1),
    series(either("not sure", "if"), either("that's", "that is"), _VERDICT, weight=-2),
)
_KEYED = either("1", "2")


@dataclass(frozen=True)
class YesNo(Patterned[bool]):
    """True or False. On the keypad, 1 is yes and 2 is no."""

    def spoken(self) -> Expression:
        return _SPOKEN

    def keyed(self) -> Expression:
        return _KEYED

    def _value(self, text: str) -> bool | None:
        return {"1": True, "2": False}.get(text)

    def read_back(self, value: object) -> str:
        return "yes" if value else "no"
