"""What the console and the API ask of the control process."""

from collections.abc import Mapping
from typing import Protocol

from cordboard.dialogs.leg import Outcome
from cordboard.server.media.leg import MediaLeg


class Exchange(Protocol):
    def is_ready(self) -> bool:
        """Tell whether a new call would be served at full speed: not while warming, draining or full."""

    def services(self) -> Mapping[str, str]:
        """Return the name of each dialog, with a hint of what to say to it."""

    async def answer_browser(self, leg: MediaLeg, dialog: str) -> None:
        """Run a dialog on a new browser leg, to its end, and report the leg's start and end as for SIP."""

    async def originate(self, destination: str, dialog: str) -> str | Outcome:
        """Place a call. Once it is answered, start the dialog in the background and return the leg's id."""

    async def dial(self, parent: MediaLeg, destination: str, ring_s: float) -> MediaLeg | Outcome:
        """Place a second call for a browser leg, near enough to be bridged with it."""

    async def hang_up(self, leg_id: str) -> bool:
        """End a call as `Party.OPERATOR`; return False if there is no such live call here."""
