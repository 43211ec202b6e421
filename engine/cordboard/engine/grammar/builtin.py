"""The built-in grammars."""

from cordboard.engine.grammar.amounts import Currency, Number
from cordboard.engine.grammar.dates import Date, Time
from cordboard.engine.grammar.digits import CardNumber, Digits, Phone
from cordboard.engine.grammar.letters import Alphanumeric, Letters
from cordboard.engine.grammar.yes_no import YesNo

__all__ = [
    "Alphanumeric",
    "CardNumber",
    "Currency",
    "Date",
    "Digits",
    "Letters",
    "Number",
    "Phone",
    "Time",
    "YesNo",
]
