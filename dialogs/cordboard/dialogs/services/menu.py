"""`menu`: nested menus from a TOML file, answered by a name or a digit, spoken or pressed."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cordboard.dialogs import Call, Choice, Command, Dialog, GoBack, dialog
from cordboard.dialogs.services.options import checked
from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.files import FileError, decode, read_bytes
from cordboard.engine.grammar.numerals import ONES

MAX_MEGABYTES = 1


class Option(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    name: str
    key: str | None = Field(None, pattern="^[0-9]$")  # By default, its place in the menu.
    synonyms: list[str] = []
    say: str = ""
    transfer: str | None = None
    service: str | None = None
    prompt: str = ""
    options: list[Option] = Field([], max_length=10)

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        ways_on = sum(map(bool, [self.transfer, self.service, self.options]))
        if ways_on > 1 or not (ways_on or self.say):
            raise ValueError(f"{self.name!r} needs `say`, or just one of `transfer`, `service` and `options`")
        return self


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    greeting: str = ""
    prompt: str = ""
    options: list[Option] = Field(min_length=1, max_length=10)


class Menu:
    def __init__(self, prompt: str, options: list[Option], services: Mapping[str, Dialog]) -> None:
        self.options = {option.name: option for option in options}
        keys = {option.key or str(place % 10): option.name for place, option in enumerate(options, 1)}
        if not len(options) == len(self.options) == len(keys):
            raise CordboardError(
                f"two of {', '.join(option.name for option in options)} share a name or a key"
            )
        for option in options:
            if option.service and option.service not in services:
                raise CordboardError(f"{option.service!r} is not one of the services {', '.join(services)}")
        self.services = services
        self.prompt = prompt or " ".join(f"For {name}, say or press {key}." for key, name in keys.items())
        self.keypad_prompt = " ".join(f"For {name}, press {key}." for key, name in keys.items())
        phrases = {name: [name, *self.options[name].synonyms, ONES[int(key)]] for key, name in keys.items()}
        self.grammar = Choice(phrases, keys=keys)
        self.inner = {it.name: Menu(it.prompt, it.options, services) for it in options if it.options}

    def prompts(self) -> Iterator[str]:
        yield from (self.prompt, self.keypad_prompt)
        for option in self.options.values():
            yield from (option.say, _CONFIRMATION.format(option.name))
        for menu in self.inner.values():
            yield from menu.prompts()

    async def run(self, call: Call, lead: str) -> None:
        """Return once the caller has been routed. `GoBack` leaves for the menu above."""
        while True:
            name = await call.ask(
                [lead, self.prompt],
                self.grammar,
                reprompts=[self.prompt],
                keypad_prompt=self.keypad_prompt,
                confirmation=_CONFIRMATION,
            )
            option, lead = self.options[name], ""
            call.note("menu", choice=name)
            if name in self.inner:
                try:
                    return await self.inner[name].run(call, option.say)
                except GoBack:
                    continue
            if option.service:
                await call.say(option.say)
                return await self.services[option.service](call)
            if not option.transfer:
                lead = option.say
                continue
            await call.say(option.say or "Connecting you now.")
            await call.transfer(option.transfer)
            if call.ended:
                return
            lead = "Sorry, nobody there can take your call."


_CONFIRMATION = "Did you want {}?"


def build(path: Path, services: Mapping[str, Dialog]) -> Dialog:
    try:
        file = checked(_File, tomllib.loads(decode(path, read_bytes(path, MAX_MEGABYTES))), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FileError(path, None, f"is not valid TOML: {error}") from None
    try:
        top = Menu(file.prompt, file.options, services)
    except CordboardError as error:
        raise FileError(path, None, str(error)) from None

    def start() -> None:
        for service in services.values():
            service.begin()

    hint = f"say or press a digit, or say {' or '.join(list(top.options)[:2])}"

    @dialog("menu", hint=hint, prompts=[file.greeting, *top.prompts()], start=start)
    async def menu(call: Call) -> None:
        call.commands = set(Command)
        await top.run(call, file.greeting)

    return menu
