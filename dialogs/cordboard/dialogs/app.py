"""Dialogs, and the file that holds a user's own."""

import inspect
import re
import sys
import traceback
import types
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.base import Grammar

if TYPE_CHECKING:
    from cordboard.dialogs.call import Call

Body = Callable[["Call"], Awaitable[None]]


@dataclass(frozen=True)
class Dialog:
    """A service that can be dialled. One dialog hands over to another with `await other(call)`."""

    name: str
    body: Body
    hint: str = ""  # What to say to it, in a line.
    prompts: tuple[str, ...] = ()  # To render ahead, beside those in the body's source file.
    grammars: tuple[Grammar[object], ...] = ()  # To compile ahead.
    start: Callable[[], object] | None = None  # Runs in a thread before the first call.

    def __call__(self, call: Call) -> Awaitable[None]:
        return self.body(call)

    def begin(self) -> None:
        """Run `start`, if there is one."""
        try:
            if self.start:
                self.start()
        except CordboardError:
            raise
        except Exception as error:
            raise CordboardError(_fault_line(error, self.source)) from error

    @property
    def source(self) -> Path:
        return Path(inspect.unwrap(self.body).__code__.co_filename)


def dialog(
    name: str,
    *,
    hint: str = "",
    prompts: Iterable[str] = (),
    grammars: Iterable[Grammar[object]] = (),
    start: Callable[[], object] | None = None,
) -> Callable[[Body], Dialog]:
    """Mark an `async def f(call)` as the dialog that answers `name`. The call ends when it returns."""
    if not isinstance(name, str) or not re.fullmatch(r"[\w.+*-]+", name, re.ASCII):
        raise CordboardError(
            'a dialog needs a name of letters, digits and hyphens, as in @dialog("lost-card")'
        )

    def mark(body: Body) -> Dialog:
        if inspect.iscoroutinefunction(start):
            raise CordboardError(
                f"`start` of the dialog {name} runs in a thread, so it must be a plain `def`"
            )
        if not inspect.iscoroutinefunction(body):
            raise CordboardError(f"the dialog {name} must be an `async def`")
        try:
            inspect.signature(body).bind(None)
        except TypeError:
            raise CordboardError(f"the dialog {name} must take one argument, the call") from None
        summary = (inspect.getdoc(body) or "").partition("\n")[0]
        return Dialog(name, body, hint or summary, tuple(prompts), tuple(grammars), start)

    return mark


def load_app(path: str | Path) -> dict[str, Dialog]:
    """Run a Python file and return the dialogs that it defines or imports, by name."""
    file = Path(path).resolve()
    try:
        source = file.read_bytes()
    except OSError as error:
        raise CordboardError(f"cannot read {path}: {error.strerror}") from error
    module = types.ModuleType("cordboard_app")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    sys.path.append(str(file.parent))  # Last, so that an app named `queue.py` hides no library.
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise CordboardError(_fault_line(error, file)) from error
    dialogs: dict[str, Dialog] = {}
    for found in vars(module).values():
        if isinstance(found, Dialog) and dialogs.setdefault(found.name, found) is not found:
            raise CordboardError(f"{path}: two dialogs are named {found.name}")
    if not dialogs:
        raise CordboardError(f'{path} has no dialog: mark an `async def` with @dialog("name")')
    return dialogs


def _fault_line(error: BaseException, app: Path) -> str:
    """Name the innermost place in the user's own files, not the library line that raised."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    cause = str(error)
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
        cause = error.msg
    if not isinstance(error, CordboardError):
        cause = f"{type(error).__name__}: {cause}"
    own = [f"{name}, line {line}" for name, line in places if Path(name).parent == app.parent]
    return f"{own[-1] if own else app}: {' '.join(cause.split())}"
