"""Somewhere to keep caches, for an install that is read-only and a user who has no home folder."""

import contextlib
import os
import stat
import tempfile
from pathlib import Path

import cordboard.engine
from cordboard.engine.cache import cache_folder


def provide_caches() -> None:
    """Call this before numba is imported: it refuses to load a kernel that it has nowhere to cache."""
    if not _can_write(cache_folder("")):
        folder = _private_folder()
        os.environ["CORDBOARD_CACHE"] = str(folder)
        if not os.access(os.path.expanduser("~/.cache/huggingface"), os.R_OK):  # noqa: PTH111 (it must not raise)
            os.environ.setdefault("HF_HOME", str(folder / "hub"))
    if not os.access(Path(cordboard.engine.__file__).parent, os.W_OK):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder("kernels")))


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def _private_folder() -> Path:
    """The same one on each start, unless someone else could have put code in it."""
    folder = Path(tempfile.gettempdir(), f"cordboard-cache-{os.getuid()}")
    with contextlib.suppress(FileExistsError):
        folder.mkdir(0o700)
    facts = folder.lstat()
    if facts.st_uid == os.getuid() and facts.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700:
        return folder
    return Path(tempfile.mkdtemp(prefix="cordboard-cache-"))
