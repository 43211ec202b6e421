"""Where things that can be made again are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    """The folder may not exist and may not be writable; Cordboard works without it."""
    return Path(os.environ.get("CORDBOARD_CACHE") or platformdirs.user_cache_dir("cordboard"), name)
