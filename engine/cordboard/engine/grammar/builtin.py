"""The built-in grammars."""

from cordboard.engine.grammar.digits import Digits
from cordboard.engine.grammar.letters import Alphanumeric, Letters
from cordboard.engine.grammar.yes_no import YesNo

__all__ = ["Alphanumeric", "Digits", "Letters", "YesNo"]
