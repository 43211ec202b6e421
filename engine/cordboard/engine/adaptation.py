"""A site's small correction to the acoustic model's last layer, and the file that holds it."""

import functools
import hashlib
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cordboard.engine.errors import CordboardError
from cordboard.engine.features import Matrix
from cordboard.engine.inference import MODELS
from cordboard.engine.model_shape import WIDTH
from cordboard.engine.phones import UNITS

VARIABLE = "CORDBOARD_ADAPTATION"  # In the environment, so that media workers inherit it.
_FORMAT = 1


def _model_digest() -> str:
    return hashlib.sha256((MODELS / "acoustic.onnx").read_bytes()).hexdigest()


def log_softmax(scores: Matrix) -> Matrix:
    shifted = scores - scores.max(1, keepdims=True)
    normalized: Matrix = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    return normalized


@dataclass(frozen=True, eq=False)
class Adaptation:
    weights: Matrix  # A row for each hidden value, then one of biases.

    def apply(self, scores: Matrix, hidden: Matrix) -> Matrix:
        return log_softmax(scores + hidden @ self.weights[:-1] + self.weights[-1])

    def save(self, path: Path) -> None:
        try:
            with path.open("wb") as file:
                np.savez(file, format=_FORMAT, model=_model_digest(), weights=self.weights)
        except OSError as error:
            raise CordboardError(f"cannot write {path}: {error.strerror}") from error


def _load(path: str) -> Adaptation:
    try:
        with np.load(path) as saved:
            version, model, weights = (
                saved["format"],
                saved["model"],
                saved["weights"].reshape(WIDTH + 1, UNITS),
            )
    except OSError as error:
        raise CordboardError(f"cannot read the adaptation {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise CordboardError(f"{path} is not a file that `cordboard adapt` wrote") from error
    if version != _FORMAT or model != _model_digest():
        raise CordboardError(f"{path} was made for another release's model; run `cordboard adapt` again")
    return Adaptation(weights)


@functools.cache
def in_use() -> Adaptation | None:
    path = os.environ.get(VARIABLE)
    return _load(path) if path else None


def use(path: Path | None) -> None:
    """Choose the adaptation for this process and those that it starts."""
    os.environ[VARIABLE] = str(path.absolute()) if path else ""
    in_use.cache_clear()
    in_use()
