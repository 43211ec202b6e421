"""`collect`: the operator service, for calls that someone other than the calling line may pay for."""

import contextlib
import dataclasses

from cordboard.dialogs import (
    Call,
    Choice,
    Command,
    Dialog,
    Digits,
    HungUp,
    NoAnswer,
    Prompt,
    WantsOperator,
    YesNo,
    dialog,
)
from cordboard.dialogs.services.dial import ask_number, reach
from cordboard.dialogs.services.features import calling_line
from cordboard.dialogs.services.sheets import PIN_DIGITS
from cordboard.dialogs.services.store import Store, hash_pin

ATTEMPTS = 3
KINDS = Choice(
    {
        "collect": ["collect", "reverse the charges"],
        "calling card": ["calling card", "phone card"],
        "third number": ["third number", "third party", "another number"],
        "person to person": ["person to person"],
        "operator": ["operator"],
    },
    keys={"1": "collect", "2": "calling card", "3": "third number", "4": "person to person", "0": "operator"},
)
_COLLECT_FROM = "Hello. You have a collect call from"
_CHARGE_FROM = "Hello. A call is to be charged to your number by"
_CALL_FOR = "Hello. I have a person to person call for"


def build(store: Store) -> Dialog:
    hint = "say collect, calling card, third number, person to person or operator"
    if store.has_sample_cards:
        hint += " (sample card 412 555 0196, PIN 7391)"

    @dialog("collect", hint=hint, prompts=[_COLLECT_FROM, _CHARGE_FROM, _CALL_FOR], start=store.open)
    async def operator_service(call: Call) -> None:
        call.commands = {Command.REPEAT, Command.OPERATOR}
        kind = await call.ask(
            "Please say collect, calling card, third number, person to person, or operator.",
            KINDS,
            keypad_prompt="For collect, press 1. For calling card, 2. For third number, 3. "
            "For person to person, 4. For an operator, 0.",
        )
        if kind == "operator":
            raise WantsOperator
        await _HANDLERS[kind](call, store)

    return operator_service


async def _collect(call: Call, store: Store) -> None:
    number = await ask_number(call, "What number would you like to call collect?")
    name = await _record(call, "Please say your name.")
    if party := await reach(call, number):
        if await _agrees(party, [_COLLECT_FROM, name], "Will you accept the charges?"):
            await _connect(call, party, store, "collect", called=number, billed_to=number)
        else:
            await call.say("Sorry, the charges were not accepted. Goodbye.")


async def _calling_card(call: Call, store: Store) -> None:
    card = await _verified_card(call, store)
    number = await ask_number(call, "What number would you like to call?")
    if party := await reach(call, number):
        await _connect(call, party, store, "calling card", called=number, billed_to=card)


async def _third_number(call: Call, store: Store) -> None:
    number = await ask_number(call, "What number would you like to call?")
    paying = await ask_number(call, "And what number should I bill it to?")
    name = await _record(call, "Please say your name.")
    if not (payer := await reach(call, paying)):
        return
    if not await _agrees(payer, [_CHARGE_FROM, name], "Will you accept the charges?"):
        await call.say("Sorry, the charges were not accepted. Goodbye.")
        return
    await _dismiss(payer)
    await call.say("The charges were accepted.")
    if party := await reach(call, number):
        await _connect(call, party, store, "third number", called=number, billed_to=paying)


async def _person_to_person(call: Call, store: Store) -> None:
    line = await calling_line(call)
    number = await ask_number(call, "What number would you like to call, person to person?")
    name = await _record(call, "Please say the name of the person you want.")
    if party := await reach(call, number):
        if await _agrees(party, [_CALL_FOR, name], "Is that person speaking?"):
            await _connect(call, party, store, "person to person", called=number, billed_to=line)
        else:
            await call.say("Sorry, that person is not available. There is no charge. Goodbye.")


_HANDLERS = {
    "collect": _collect,
    "calling card": _calling_card,
    "third number": _third_number,
    "person to person": _person_to_person,
}


async def _verified_card(call: Call, store: Store) -> str:
    for _ in range(ATTEMPTS):
        card = await call.ask("What is your calling card number?", store.card_number)
        pin = await call.ask("And your four-digit PIN?", Digits(PIN_DIGITS), secret=True)
        right = await store.pin_hash(card)
        if right and await store.verify(f"card {card}", hash_pin(card, pin), right):
            return card
        await call.say("That card number and PIN don't match.")
    raise NoAnswer


async def _record(call: Call, prompt: str) -> Prompt:
    for _ in range(ATTEMPTS):
        # Short, so that the name cannot carry a free message.
        if (name := await call.record(prompt, max_s=3, pause_s=0.8)) is not None:
            return name
    raise NoAnswer


async def _agrees(party: Call, introduction: Prompt, question: str) -> bool:
    """Only a yes that stands alone counts: a voicemail greeting talks on, whatever words it holds."""
    party.timers = dataclasses.replace(party.timers, complete_ms=1000)
    try:
        await party.say(introduction)  # Not listening yet, so an echo of the caller's "name" is no answer.
        if await party.ask([question, "Please say yes or no."], YesNo(), longest_s=2.5, type_ahead=False):
            return True
    except NoAnswer, HungUp:
        pass
    await _dismiss(party)
    return False


async def _dismiss(party: Call) -> None:
    with contextlib.suppress(HungUp):
        await party.say("Thank you. Goodbye.")
    await party.hang_up()


async def _connect(call: Call, party: Call, store: Store, kind: str, called: str, billed_to: str) -> None:
    """The record is written first, so that a call that outlives the server still leaves one."""
    record = {"kind": kind, "called": called, "billed_to": billed_to, "demonstration": party.demonstration}
    bill = await store.begin_bill(call_id=call.id, caller=call.caller, **record)
    try:
        seconds = await call.bridge(party)
    except HungUp:  # One of them left before they were joined.
        seconds = 0.0
    call.note("billing", **record, seconds=round(seconds, 1))
    await store.end_bill(bill, seconds)
