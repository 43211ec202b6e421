"""The `[records]` table of the settings."""

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_FILE = "cordboard-records.db"


class RecordsSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # A SQLite file's path, or a sqlite:// or postgresql:// URL, which may hold a password.
    url: str = Field(DEFAULT_FILE, min_length=1, repr=False)
    keep_days: float = Field(30, ge=0, le=36_500)  # 0 keeps calls for ever.
    audio: bool = False  # Record both sides of every call.
