"""The dialog that the load benchmark and the soak call. The caller's number says what it will answer."""

import json
import time
from pathlib import Path

from cordboard.dialogs import Call, Digits, YesNo, dialog

CASES = json.loads(Path("cases.json").read_text())
GRAMMARS = [YesNo() if isinstance(expected, bool) else Digits(len(expected)) for expected in CASES]
PROMPTS = [
    "Thank you for calling the customer service line and please tell me the number on your statement.",
    "I will also need the telephone number that we have on file for the holder of this account.",
    "Would you like to hear about the most recent payments that were made from this account today?",
    "Last of all please give me the reference number that is printed at the top of your letter.",
]
results = Path("results.jsonl").open("a", buffering=1)  # noqa: SIM115


@dialog("load", grammars=GRAMMARS)
async def load(call: Call) -> None:
    for turn, prompt in enumerate(PROMPTS):
        case = (int(call.caller) * len(PROMPTS) + turn) % len(CASES)
        result = await call.listen(prompt, GRAMMARS[case])
        print(json.dumps([time.time(), case, result.value == CASES[case]]), file=results)
    await call.say("Goodbye.")
