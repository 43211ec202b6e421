"""`cordboard new`: write a starter dialog and its test."""

import argparse
import importlib.util
import keyword
import re
import string
from pathlib import Path

from cordboard.engine.errors import CordboardError

_APP = """\
from cordboard.dialogs import Call, Choice, Digits, NoAnswer, dialog

ORDERS = {"15213": "has shipped", "90210": "is being packed"}  # Samples: put your own look-up here.
TOPICS = Choice(["order status", "opening hours"], keys={"1": "order status", "2": "opening hours"})


@dialog("$name", hint='say "order status", then 15213')
async def main(call: Call) -> None:
    try:
        topic = await call.ask(
            "Hello. Say order status, or opening hours.",
            TOPICS,
            keypad_prompt="For order status, press 1. For opening hours, press 2.",
        )
        if topic == "opening hours":
            await call.say("We are open from 9 am to 5 pm. Goodbye.")
            return
        number = await call.ask("What is your five-digit order number?", Digits(5))
        if number in ORDERS:
            await call.say(f"Order {number} {ORDERS[number]}. Goodbye.")
            return
        await call.say("I can't find that order.")
    except NoAnswer:
        await call.say("Let me find someone to help.")
    await call.transfer("operator")
"""

_TEST = """\
from cordboard.dialogs.testing import NOISY_ECHOING, Caller

from $module import main


def test_an_order_is_found_on_a_poor_line():
    with Caller(main, line=NOISY_ECHOING) as caller:
        caller.interrupt("What's my order status, please?")
        caller.say("nine oh two one oh")
        caller.finish()
    assert caller.heard[-1] == "Order 90210 is being packed. Goodbye."


def test_the_keypad_works_too():
    with Caller(main) as caller:
        caller.press("1")
        caller.press("15213")
        caller.finish()
    assert caller.heard[-1] == "Order 15213 has shipped. Goodbye."


def test_a_silent_caller_reaches_a_person():
    with Caller(main) as caller:
        caller.finish()
    assert caller.transferred_to == "operator"
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        default="orders",
        metavar="NAME",
        help="writes NAME.py and test_NAME.py (default: orders)",
    )


def run(args: argparse.Namespace) -> None:
    target = Path(args.name)
    name = target.name.removesuffix(".py")
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_-]{0,60}", name):
        raise CordboardError(
            f"{name!r} cannot name a dialog; use letters, digits and hyphens, such as lost-card"
        )
    module = name.replace("-", "_")
    app, test = target.with_name(f"{module}.py"), target.with_name(f"test_{module}.py")
    for path in (app, test):
        if path.exists():
            raise CordboardError(f"{path} already exists; nothing was written")
    if keyword.iskeyword(module) or importlib.util.find_spec(module):
        raise CordboardError(f"Python already uses the name {module}; choose another")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        for path, template in ((app, _APP), (test, _TEST)):
            path.write_text(string.Template(template).substitute(name=name, module=module), "utf-8")
    except OSError as error:
        raise CordboardError(f"cannot write {error.filename}: {error.strerror}") from error
    print(f"Wrote {app} and {test}. Next:\n  cordboard call {app}\n  pytest {test}\n  cordboard serve {app}")
