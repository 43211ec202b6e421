"""The `[records]` table of the settings."""

import logging
import os
import tempfile
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, field_validator

from cordboard.engine.errors import CordboardError

log = logging.getLogger(__name__)

DEFAULT_FILE = "cordboard-records.db"


class RecordsSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # A SQLite file's path, or a sqlite:// or postgresql:// URL, which may hold a password.
    url: str = Field(
        default_factory=lambda: os.environ.get("CORDBOARD_RECORDS_URL") or DEFAULT_FILE,
        validate_default=True,
        min_length=1,
        repr=False,
    )
    keep_days: float = Field(30, ge=0, le=36_500)  # 0 keeps calls for ever.
    audio: bool = False  # Record both sides of every call.

    @field_validator("url")
    @classmethod
    def _path_or_postgres(cls, url: str) -> str:
        url = url.removeprefix("sqlite:///")
        scheme, is_url, _ = url.partition("://")
        if url in ("", ":memory:") or (is_url and scheme.partition("+")[0] not in ("postgresql", "postgres")):
            raise ValueError("give a SQLite file's path or a postgresql:// URL")
        return url if is_url else str(Path(url).expanduser().absolute())

    @property
    def file(self) -> Path | None:
        return None if "://" in self.url else Path(self.url)

    def with_file_made(self) -> RecordsSettings:
        """Create the SQLite file, for its owner's eyes only; where the default cannot be, a temporary one."""
        try:
            if self.file:
                os.close(os.open(self.file, os.O_CREAT | os.O_RDWR, 0o600))
        except OSError as error:
            complaint = f"cannot keep call records in {self.file}: {error.strerror}"
            if self.file != Path(DEFAULT_FILE).absolute():
                raise CordboardError(complaint) from error
            url = str(Path(tempfile.mkdtemp(prefix="cordboard-"), DEFAULT_FILE))
            log.warning("%s; using %s until records.url is set", complaint, url)
            return self.model_copy(update={"url": url}).with_file_made()
        return self
