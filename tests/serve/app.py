"""The dialogs that these tests serve."""

import time

from cordboard.dialogs import Call, Digits, dialog


@dialog("code", hint="Give four digits.")
async def code(call: Call) -> None:
    while (await call.listen("Your code?", Digits(4))).status != "match":
        pass
    await call.say("Goodbye.")


@dialog("pin")
async def pin(call: Call) -> None:
    await call.listen("Your code?", Digits(7), secret=True)


@dialog("stuck")
async def stuck(call: Call) -> None:
    await call.pause(0.2)
    time.sleep(2)
