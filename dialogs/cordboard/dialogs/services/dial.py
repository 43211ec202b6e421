"""`dial`: say a phone number, hear it back, and be connected."""

from cordboard.dialogs import Call, Command, Outcome, Phone, dialog

_EXCUSES = {
    Outcome.BUSY: "That line is busy.",
    Outcome.NO_ANSWER: "There is no answer.",
    Outcome.NOT_ALLOWED: "That number can't be called from here.",
}


@dialog("dial", hint="say a phone number, such as 412 555 0123")
async def dial_by_voice(call: Call) -> None:
    call.commands = {Command.REPEAT, Command.OPERATOR}
    number = await ask_number(call, "What number would you like to call?")
    if party := await reach(call, number):
        await call.bridge(party)


async def ask_number(call: Call, question: str) -> str:
    """A phone number has no check digit, so it is always read back."""
    return await call.ask(
        question,
        Phone(),
        reprompts=[[question, "Please say all ten digits, area code first."]],
        keypad_prompt="Please key in the ten-digit number.",
        confirm=True,
        attempts=4,
    )


async def reach(call: Call, number: str) -> Call | None:
    """Dial, or tell the caller why there is nobody to talk to."""
    await call.say("Please hold while I make the call.")
    party = await call.dial(number)
    if isinstance(party, Call):
        return party
    await call.say([_EXCUSES.get(party, "That call could not be made."), "Goodbye."])
    return None
