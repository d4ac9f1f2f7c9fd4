"""The plain types from which suites are declared."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .optimality import Matrix

Params = dict[str, Any]
Record = dict[str, Any]  # One JSON object of results.json.


class Split(NamedTuple):
    """Training and test rows, in float64, with classes numbered from zero."""

    X: Matrix
    y: np.ndarray
    X_test: Matrix
    y_test: np.ndarray


class Sources(NamedTuple):
    """The directories that hold the real data."""

    data: Path | None
    fashion: Path


class MissingDataError(Exception):
    """A case's file is absent. The message names it without its directory."""


Loader = Callable[[Sources], Split]


@dataclass(frozen=True)
class Case:
    """Data and model parameters. ``contenders``, if given, replaces the suite's list."""

    name: str
    load: Loader
    params: Params
    contenders: tuple[str, ...] = ()


@dataclass(frozen=True)
class Comparison:
    """A column of ratios: the smallest ``metric`` among ``rivals`` over that of ``subject``."""

    title: str
    rivals: tuple[str, ...]
    subject: str = "fastklr"
    metric: str = "fit_s"


@dataclass(frozen=True)
class Suite:
    """Cases that share their contenders and one section of the report."""

    description: str
    contenders: tuple[str, ...]
    cases: tuple[Case, ...]
    quick_cases: tuple[Case, ...]
    comparisons: tuple[Comparison, ...] = ()
    timeout: float = 120.0
