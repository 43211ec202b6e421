"""`account`: a balance and a billing address, for an account number and its ZIP code."""

from decimal import Decimal

from cordboard.dialogs import Call, Command, Dialog, Digits, NoAnswer, WantsOperator, YesNo, dialog
from cordboard.dialogs.services.store import Account, Store

ATTEMPTS = 3


def build(store: Store) -> Dialog:
    hint = "say an account number, then its ZIP code"
    if store.has_sample_accounts:
        hint = "say the sample account 1234 5674, then its ZIP code, 15213"

    @dialog("account", hint=hint, start=store.open)
    async def account(call: Call) -> None:
        call.commands = {Command.REPEAT, Command.OPERATOR}
        number, found = await _find(call, store)
        await _verify(call, store, number, found)
        call.note("account", number=number)
        amount = Decimal(abs(found.balance_cents)).scaleb(-2)
        if found.balance_cents < 0:
            await call.say(f"You have a credit of ${amount}.")
        else:
            await call.say(f"Your balance is ${amount}.")
        if found.address and await _wants_address(call):
            await call.say(f"Your billing address is {found.address}.")
        await call.say("Thank you. Goodbye.")

    return account


async def _find(call: Call, store: Store) -> tuple[str, Account]:
    for _ in range(ATTEMPTS):
        number = await call.ask(
            "What is your account number?",
            store.account_number,
            reprompts=["Please say your account number, one digit at a time."],
            keypad_prompt="Please key in your account number.",
        )
        if found := await store.account(number):
            return number, found
        await call.say(f"I can't find account {store.account_number.read_back(number)}.")
    raise NoAnswer


async def _verify(call: Call, store: Store, number: str, found: Account) -> None:
    for _ in range(ATTEMPTS):
        # The right code is not passed as `allow`: the N-best list would then guess for the caller.
        zip_code = await call.ask(
            "And your five-digit ZIP code?",
            Digits(5),
            reprompts=["Please say the ZIP code of your billing address."],
            keypad_prompt="Please key in your ZIP code.",
        )
        if await store.verify(f"account {number}", zip_code, found.zip):
            return
        await call.say("That ZIP code doesn't match the account.")
    raise NoAnswer


async def _wants_address(call: Call) -> bool:
    try:
        return await call.ask("Would you like to hear your billing address?", YesNo(), attempts=2)
    except WantsOperator:
        raise
    except NoAnswer:
        return False
