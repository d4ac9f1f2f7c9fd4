"""Contenders that read files: whole processes, and the readers of the sparse text format."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from ..optimality import Matrix
from ..spec import Record
from .base import Adapter

_MODEL, _PREDICTIONS, _RANGES = "model", "predictions", "ranges"


def find_program(name: str) -> str | None:
    """Look beside this interpreter's scripts first, as its environment need not be active."""
    return shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)


def _run(program: str, *arguments: object, output: str | Path = os.devnull) -> None:
    command = [find_program(program), *map(str, arguments)]
    with open(output, "wb") as file:
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise RuntimeError(f"{program} exited with status {done.returncode}: {reason}")


class _FileAdapter(Adapter):
    """Its rows are a file, which the contenders of a case share. The worker's directory is free."""

    warms_up = False
    in_process = False
    suffix = ".txt"

    def convert(self, X: Matrix, y: np.ndarray | None = None) -> Path:
        labels = np.zeros(X.shape[0], int) if y is None else y
        path = Path("..", joblib.hash((X, labels)) + self.suffix)
        if not path.exists():
            self.write(X, labels, path)
        return path

    def write(self, X: Matrix, y: np.ndarray, path: Path) -> None:
        """Write the rows as text."""
        dump_svmlight_file(X, y, str(path), zero_based=False)

    def probabilities(self, rows: Path) -> None:
        return None

    def other_calls(self, rows: Path) -> dict[str, Callable[[], object]]:
        return {}

    def solution(self) -> None:
        return None

    def details(self) -> Record:
        return {}


class Programs(_FileAdapter):
    """The train, predict and scale programs whose names start with the parameter "prefix".

    The case gives the training "flags", and "scaled" sends the rows through the scale program.
    """

    def convert(self, X: Matrix, y: np.ndarray | None = None) -> Path:
        path = super().convert(X, y)
        if not self.params.get("scaled"):
            return path
        self._call("scale", "-r" if y is None else "-s", _RANGES, path, output=path.name)
        return Path(path.name)

    def fit(self, rows: Path, y: np.ndarray) -> None:
        self._training_file = rows
        self._call("train", *self.params.get("flags", "").split(), rows, _MODEL)

    def predict(self, rows: Path) -> np.ndarray:
        self._call("predict", rows, _MODEL, _PREDICTIONS)
        return np.loadtxt(_PREDICTIONS, ndmin=1)

    def other_calls(self, rows: Path) -> dict[str, Callable[[], object]]:
        if not find_program(self.params["prefix"] + "scale"):
            return {}
        return {"scale": partial(self._call, "scale", "-l", 0, self._training_file)}

    def _call(self, verb: str, *arguments: object, **options: Any) -> None:
        _run(self.params["prefix"] + verb, *arguments, **options)


class TableProgram(_FileAdapter):
    """The ``fastklr`` command on a CSV file, or the parameter "command" that stands in for it."""

    suffix = ".csv"

    def write(self, X: Matrix, y: np.ndarray, path: Path) -> None:
        header = ",".join([*(f"x{j}" for j in range(X.shape[1])), "label"])
        table = np.column_stack([X.toarray() if sparse.issparse(X) else X, y])
        np.savetxt(path, table, "%.6g", ",", header=header, comments="")

    def fit(self, rows: Path, y: np.ndarray) -> None:
        self._training_file = rows
        self._call("fit", rows, "--target", "label", *self.params["flags"].split(), "-o", _MODEL)

    def predict(self, rows: Path) -> np.ndarray:
        self._call("predict", _MODEL, rows, "-o", _PREDICTIONS)
        return np.loadtxt(_PREDICTIONS, skiprows=1, ndmin=1)

    def other_calls(self, rows: Path) -> dict[str, Callable[[], object]]:
        return {
            "evaluate": partial(self._call, "evaluate", _MODEL, self._training_file),
            "info": partial(self._call, "info", _MODEL),
        }

    def _call(self, *arguments: object) -> None:
        _run(*self.params["command"], *arguments)


class Import(_FileAdapter):
    """A Python process that only imports the parameter "module", or the case's "name" from it."""

    predicts = False

    def convert(self, X: Matrix, y: np.ndarray | None = None) -> None:
        return None

    def fit(self, rows: None, y: np.ndarray) -> None:
        module, name = self.params["module"], self.params.get("name")
        _run(sys.executable, "-c", f"from {module} import {name}" if name else f"import {module}")


class Reader(_FileAdapter):
    """The function named by the parameters "module" and "function", reading the training file."""

    predicts = False
    in_process = True

    def build(self) -> Any:
        return getattr(import_module(self.params["module"]), self.params["function"])

    def fit(self, rows: Path, y: np.ndarray) -> None:
        _, labels = self.model(str(rows))
        if not np.array_equal(labels, y):
            raise RuntimeError("the reader returned other labels")
