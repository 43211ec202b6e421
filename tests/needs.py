"""What some tests need beyond the package. Without it they skip, except in CI, where they fail."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("CORDBOARD_SHARED", Path(__file__).parents[2] / "shared"))


def lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI may not skip: {reason}")
    pytest.skip(reason)


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or lacking(f"{name} is not installed")


def shared(relative):
    path = SHARED / relative
    return path if path.exists() else lacking(f"{path} is not there")
