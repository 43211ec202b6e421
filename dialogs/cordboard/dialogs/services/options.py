"""The `[services]` table of the settings file."""

import os
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from cordboard.engine.errors import CordboardError

SAMPLES = Path(__file__).with_name("samples")
DATABASE_VARIABLE = "CORDBOARD_SERVICES_DATABASE"


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    database: str | None = None  # An SQLAlchemy URL.
    accounts: Path | None = None
    cards: Path | None = None
    menu: Path | None = None
    directory: Path | None = None


def checked[Model: BaseModel](model: type[Model], table: Mapping[str, object], source: object) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(step + 1 if isinstance(step, int) else step) for step in fault["loc"])
        cause = "unknown setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        parts = source, place, cause.removeprefix("Value error, ")
        raise CordboardError(": ".join(map(str, filter(None, parts)))) from None


def read_options(table: Mapping[str, object], folder: Path) -> Options:
    options = checked(Options, table, "[services]")
    paths = {name: folder / value.expanduser() for name, value in options if isinstance(value, Path)}
    return options.model_copy(
        update={**paths, "database": os.environ.get(DATABASE_VARIABLE, options.database)}
    )
