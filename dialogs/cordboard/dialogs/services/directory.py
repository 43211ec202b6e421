"""`directory`: one name out of thousands, to be put through to it or to hear about it."""

from pathlib import Path
from typing import NamedTuple

from anyascii import anyascii

from cordboard.dialogs import Bands, Call, Choice, Command, Dialog, NoAnswer, YesNo, dialog
from cordboard.dialogs.commands import WithCommands
from cordboard.dialogs.services.sheets import unformatted
from cordboard.engine.grammar.choice import BadPhrase
from cordboard.engine.grammar.files import FileError
from cordboard.engine.grammar.table import read_table

COMMANDS = {Command.REPEAT, Command.OPERATOR}
ATTEMPTS = 3
_HEADINGS = {
    "name": ["full name", "company"],
    "extension": ["ext", "destination", "phone", "number"],
    "answer": ["quote"],
    "detail": ["department"],
}


class Entry(NamedTuple):
    name: str
    extension: str  # Where the caller is put through to,
    answer: str  # or what the caller is told, such as a stock quote; or both.
    detail: str  # Tells entries of one name apart.
    line: int

    @property
    def description(self) -> str:
        return self.detail or (self.extension and f"extension {self.extension}")


class Names(Choice[str]):
    def __init__(self, entries: dict[str, list[Entry]]) -> None:
        super().__init__({name: name for name in entries})
        self.entries = entries

    def read_back(self, value: object) -> str:
        """Add the detail, which is all that parts names that sound the same."""
        first, *namesakes = self.entries[str(value)]
        return f"{value}, {first.detail}" if first.detail and not namesakes else str(value)


def read_directory(path: Path) -> dict[str, list[Entry]]:
    """Group the entries under the first spelling of each name."""
    groups: dict[str, list[Entry]] = {}
    for line, cells in read_table(path, _HEADINGS, ["name"]):
        try:
            entry = Entry(**cells | {"extension": unformatted(cells["extension"])}, line=line)
        except ValueError as error:
            raise FileError(path, line, str(error)) from None
        if not (entry.extension or entry.answer):
            raise FileError(path, line, "has neither an extension nor an answer")
        group = groups.setdefault("".join(filter(str.isalnum, anyascii(entry.name).casefold())), [])
        twin = next((other for other in group if other.description == entry.description), None)
        if not twin:
            group.append(entry)
        elif (twin.extension, twin.answer) != (entry.extension, entry.answer):
            raise FileError(path, line, f"repeats the name of line {twin.line}; tell them apart by `detail`")
    return {group[0].name: group for group in groups.values()}


def build(path: Path) -> Dialog:
    entries = read_directory(path)
    try:
        names = Names(entries)
    except BadPhrase as error:
        raise FileError(path, entries[error.phrase][0].line, str(error)) from None

    hint = f'say a name, such as "{next(iter(entries))}"'

    @dialog("directory", hint=hint, grammars=[WithCommands(names, COMMANDS)])
    async def directory(call: Call) -> None:
        call.commands = COMMANDS
        entry = await _choose(call, names)
        call.note("directory", name=entry.name, detail=entry.detail)
        if not entry.extension:
            await call.say([entry.answer, "Goodbye."])
            return
        await call.say([entry.answer, "Connecting you now."])
        await call.transfer(entry.extension)
        if not call.ended:
            await call.say("Sorry, nobody there can take your call.")
            raise NoAnswer

    return directory


async def _choose(call: Call, names: Names) -> Entry:
    for _ in range(ATTEMPTS):
        # Among so many, some name is always close to what was said, so each one is checked.
        name = await call.ask(
            "What name would you like?",
            names,
            reprompts=["Please say just the name."],
            confirm=True,
            confirmation="Did you mean {}?",
            attempts=4,
            bands=Bands(reject=0.15),  # Names that sound alike share the confidence.
        )
        if len(names.entries[name]) == 1:
            return names.entries[name][0]
        for entry in names.entries[name]:
            if await call.ask(f"Is that {entry.name}, {entry.description}?", YesNo()):
                return entry
    raise NoAnswer
