"""Reading users' grammar files, and pointing at a place in one."""

import unicodedata
from pathlib import Path

from cordboard.engine.errors import CordboardError


class FileError(CordboardError):
    def __init__(self, path: Path, line: int | None, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = path, line, cause

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}: {self.cause}" if self.line else f"{self.path}: {self.cause}"


def read_bytes(path: Path, max_megabytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_megabytes * 10**6 + 1)
    except OSError as error:
        raise FileError(path, None, f"cannot be read: {error.strerror}") from None
    if len(data) > max_megabytes * 10**6:
        raise FileError(path, None, f"is larger than the limit of {max_megabytes} MB")
    return data


def decode(path: Path, data: bytes, encoding: str = "utf-8-sig", errors: str = "strict") -> str:
    """Return the text with composed accents and with every line ended by a bare line feed."""
    try:
        text = data.decode(encoding, errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(
            path, line, f"is not {error.encoding.upper()} text; save it in that encoding"
        ) from None
    except LookupError:
        raise FileError(path, 1, f"{encoding} is not a known encoding") from None
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
