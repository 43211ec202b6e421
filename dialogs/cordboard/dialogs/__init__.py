"""What a phone service is written with."""

from cordboard.dialogs.app import Dialog, dialog
from cordboard.dialogs.asking import GoBack, NoAnswer, WantsOperator
from cordboard.dialogs.call import Call
from cordboard.dialogs.commands import Command
from cordboard.dialogs.leg import HungUp, Outcome
from cordboard.dialogs.voice import Prompt
from cordboard.engine.grammar.any_of import AnyOf, Matched
from cordboard.engine.grammar.base import Grammar
from cordboard.engine.grammar.builtin import (
    Alphanumeric,
    CardNumber,
    Currency,
    Date,
    Digits,
    Letters,
    Number,
    Phone,
    Time,
    YesNo,
)
from cordboard.engine.grammar.choice import Choice
from cordboard.engine.grammar.load import load_grammar
from cordboard.engine.grammar.pronounced import Pronounced
from cordboard.engine.messages import BargeIn, Timers
from cordboard.engine.result import Bands, Result, Status

__all__ = [
    "Alphanumeric",
    "AnyOf",
    "Bands",
    "BargeIn",
    "Call",
    "CardNumber",
    "Choice",
    "Command",
    "Currency",
    "Date",
    "Dialog",
    "Digits",
    "GoBack",
    "Grammar",
    "HungUp",
    "Letters",
    "Matched",
    "NoAnswer",
    "Number",
    "Outcome",
    "Phone",
    "Prompt",
    "Pronounced",
    "Result",
    "Status",
    "Time",
    "Timers",
    "WantsOperator",
    "YesNo",
    "dialog",
    "load_grammar",
]
