"""`features`: a line's calling features, switched by voice in place of star codes."""

from typing import NamedTuple

from cordboard.dialogs import Call, Choice, Command, Dialog, NoAnswer, Phone, YesNo, dialog
from cordboard.dialogs.services.dial import ask_number
from cordboard.dialogs.services.store import Store

FORWARDING = "call forwarding"
FEATURES = (FORWARDING, "call waiting", "caller ID blocking", "do not disturb")
_WAYS = {
    None: ["{}"],
    True: ["turn on {}", "turn {} on", "{} on", "switch on {}", "enable {}", "activate {}"],
    False: ["turn off {}", "turn {} off", "{} off", "switch off {}", "disable {}", "cancel {}"],
}


class Request(NamedTuple):
    feature: str
    active: bool | None  # None: whichever it is not now.


def _requests() -> Choice[Request | str]:
    phrases: dict[Request | str, list[str]] = {
        Request(feature, active): [way.format(feature) for way in ways]
        for feature in FEATURES
        for active, ways in _WAYS.items()
    }
    phrases[Request(FORWARDING, True)].append("forward my calls")
    phrases |= {"status": ["status", "what's on"], "goodbye": ["goodbye", "that's all", "nothing", "no"]}
    keys = {str(key): Request(feature, None) for key, feature in enumerate(FEATURES, 1)}
    return Choice(phrases, keys={**keys, "5": "status", "9": "goodbye"})


REQUESTS = _requests()
_HELP = "You can name call forwarding, call waiting, caller ID blocking, or do not disturb. Or say status."
_KEYPAD_HELP = (
    "For call forwarding, press 1. For call waiting, 2. For caller ID blocking, 3. "
    "For do not disturb, 4. For their status, 5."
)


def _state(feature: str, active: bool) -> str:
    return f"{feature[0].upper()}{feature[1:]} is {'on' if active else 'off'}."


def _offer(feature: str, active: bool) -> str:
    return f"Shall I turn {'on' if active else 'off'} {feature}?"


def build(store: Store) -> Dialog:
    prompts = [say(name, active) for say in (_state, _offer) for name in FEATURES for active in (True, False)]

    @dialog("features", hint='say "turn on call waiting", or "status"', prompts=prompts, start=store.open)
    async def features(call: Call) -> None:
        call.commands = {Command.REPEAT, Command.OPERATOR}
        line = await calling_line(call)
        prompt = ["Which feature would you like to change?", _HELP]
        while True:
            request = await call.ask(prompt, REQUESTS, reprompts=[_HELP], keypad_prompt=_KEYPAD_HELP)
            if request == "goodbye":
                break
            now_on = await store.features(line)
            if isinstance(request, Request):
                active = request.feature not in now_on if request.active is None else request.active
                await _switch(call, store, line, request.feature, active)
            else:
                await call.say([_status(feature, now_on.get(feature)) for feature in FEATURES])
            prompt = ["Name another feature, or say goodbye."]
        await call.say("Goodbye.")

    return features


async def calling_line(call: Call) -> str:
    """Return the caller's number. One who withholds it needs a person."""
    if call.caller.casefold() in ("", "anonymous", "unknown", "restricted", "unavailable", "private"):
        await call.say("I can't tell which line you are calling from.")
        raise NoAnswer
    return call.caller


async def _switch(call: Call, store: Store, line: str, feature: str, active: bool) -> None:
    # "On" and "off" sound alike, so nothing changes without a yes.
    if not await call.ask(_offer(feature, active), YesNo()):
        await call.say("Nothing has been changed.")
        return
    number = await ask_number(call, "Where should your calls go?") if feature == FORWARDING and active else ""
    await store.switch(line, feature, active, number or None)
    call.note("feature", line=line, feature=feature, active=active, number=number)
    await call.say(_status(feature, number if active else None))


def _status(feature: str, number: str | None) -> list[str]:
    return [
        _state(feature, number is not None),
        f"Calls go to {Phone().read_back(number)}." if number else "",
    ]
