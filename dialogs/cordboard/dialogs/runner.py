"""Running a dialog so that no call ends in dead air, whatever the dialog does."""

import asyncio
import contextlib
import enum
import logging
import traceback

from cordboard.dialogs.app import Dialog
from cordboard.dialogs.asking import GoBack, NoAnswer
from cordboard.dialogs.call import Call
from cordboard.dialogs.leg import HungUp, Leg, Outcome
from cordboard.dialogs.session import Session
from cordboard.dialogs.trace import Observer
from cordboard.dialogs.voice import Voice

log = logging.getLogger("cordboard.dialogs")


class Ending(enum.StrEnum):
    FINISHED = "finished"
    HUNG_UP = "hung-up"
    NO_ANSWER = "no-answer"  # The dialog let `NoAnswer` through, and the call took the fallback route.
    CRASHED = "crashed"


async def run_dialog(
    dialog: Dialog, leg: Leg, voice: Voice, observer: Observer, *, fallback: str = "operator"
) -> Ending:
    """Serve one call and hang up. Only cancellation gets out."""
    session = Session(voice, observer)
    call = Call(leg, session)
    try:
        ending = await _converse(dialog, call, session)
        try:
            await _close(call, ending, fallback)
        except HungUp:
            pass
        except Exception as error:
            _report_crash(dialog, call, session, error)
        return ending
    finally:
        session.close()
        await leg.hang_up()


async def _converse(dialog: Dialog, call: Call, session: Session) -> Ending:
    try:
        async with session.watched():
            while True:
                with contextlib.suppress(GoBack):  # From the first question, back is the beginning.
                    await dialog(call)
                    return Ending.FINISHED
    except HungUp:
        return Ending.HUNG_UP
    except NoAnswer:
        return Ending.NO_ANSWER
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        _report_crash(dialog, call, session, error)
        return Ending.CRASHED


async def _close(call: Call, ending: Ending, fallback: str) -> None:
    if ending is Ending.HUNG_UP and not call.ended:
        await call.say("The other party has hung up. Goodbye.")
    if ending not in (Ending.NO_ANSWER, Ending.CRASHED):
        return
    apology = "Sorry, something went wrong." if ending is Ending.CRASHED else ""
    await call.say([apology, "Let me find someone to help."])
    if await call.transfer(fallback) not in (Outcome.ANSWERED, Outcome.HANDED_OFF):
        await call.say("Sorry, nobody is available. Please call again later. Goodbye.")


def _report_crash(dialog: Dialog, call: Call, session: Session, error: BaseException) -> None:
    # Formatted here, not by the log's handler, because an error's text may quote a secret.
    story = session.secrets.hide("".join(traceback.format_exception(error)).rstrip())
    log.error("The dialog %s failed in call %s:\n%s", dialog.name, call.id, story, extra={"call": call.id})
    call.note("fault", error=type(error).__name__, cause=str(error), traceback=story)
