"""The settings file: one TOML document, checked whole before anything starts."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cordboard.engine.errors import CordboardError
from cordboard.server.media.settings import MediaSettings
from cordboard.server.records.settings import RecordsSettings
from cordboard.server.sip.settings import SipSettings, TrunkSettings
from cordboard.server.web.settings import HttpSettings


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    voice: str | None = None
    fallback: str = "operator"  # Where a caller goes when a dialog fails.
    sip: SipSettings = Field(default_factory=SipSettings)
    trunks: dict[str, TrunkSettings] = {}
    routes: dict[str, str] = {}  # From a dialled number, or a pattern, to a dialog's name.
    destinations: dict[str, str] = {}  # From a name that dialogs use to a number or a SIP address.
    media: MediaSettings = Field(default_factory=MediaSettings)
    http: HttpSettings = Field(default_factory=HttpSettings)
    records: RecordsSettings = Field(default_factory=RecordsSettings)
    services: dict[str, Any] = {}  # Checked by cordboard.dialogs.


def load_settings(path: str | Path | None, **overrides: dict[str, object]) -> Settings:
    """Read the file, if any. `overrides` come from the command line, by section; None leaves a value be."""
    try:
        document = tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
    except OSError as error:
        raise CordboardError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise CordboardError(f"{path} is not valid TOML: {error}") from error
    for section, values in overrides.items():
        if isinstance(table := document.setdefault(section, {}), dict):
            table.update({key: value for key, value in values.items() if value is not None})
    try:
        return Settings.model_validate(document, context=Path(path).parent if path else None)
    except ValidationError as error:
        # Pydantic's own text quotes the value, which may be a password.
        causes = [
            ".".join(map(str, fault["loc"]))
            + ": "
            + ("unknown setting" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        ]
        raise CordboardError(
            f"{path or 'settings'}: {'; '.join(causes).replace('Value error, ', '')}"
        ) from None
