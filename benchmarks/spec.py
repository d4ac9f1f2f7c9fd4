"""The plain types from which suites are declared."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .optimality import Matrix

Params = dict[str, Any]
Record = dict[str, Any]  # One JSON object of results.json.

ESTIMATORS = {
    "svc": "SVC",
    "klr": "KernelLogisticRegression",
    "nu_svc": "NuSVC",
    "svr": "SVR",
    "nu_svr": "NuSVR",
    "one_class": "OneClassSVM",
    "logistic": "LogisticRegression",
    "linear_svc": "LinearSVC",
    "linear_svr": "LinearSVR",
    "perceptron": "Perceptron",
    "svc_cv": "SVCCV",
    "klr_cv": "KernelLogisticRegressionCV",
    "logistic_cv": "LogisticRegressionCV",
    "linear_svc_cv": "LinearSVCCV",
    "ridge": "KernelRidge",
    "table_classifier": "TableClassifier",
    "table_regressor": "TableRegressor",
}
REGRESSORS = ("svr", "nu_svr", "linear_svr", "ridge", "table_regressor")
TABLE_MODELS = ("table_classifier", "table_regressor")
LINEAR_MODELS = ("logistic", "linear_svc", "linear_svr")


class Split(NamedTuple):
    """Training and test rows, in float64 or frames, with classes from zero or real targets."""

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
    """Data and model parameters. ``contenders``, if given, replaces the suite's list.

    ``params`` has the "model", a key of ``ESTIMATORS`` unless the contenders are programs, and
    the estimator's parameters. ``grown_from`` names the same case at a smaller size.
    """

    name: str
    load: Loader
    params: Params
    contenders: tuple[str, ...] = ()
    grown_from: str | None = None


@dataclass(frozen=True)
class Comparison:
    """A column of ratios: the smallest ``metric`` among ``rivals`` over that of ``subject``."""

    title: str
    rivals: tuple[str, ...]
    subject: str = "fastklr"
    metric: str = "fit_s"


@dataclass(frozen=True)
class Cutoff:
    """Ends a peer's fit at ``factor`` times the best time so far among the contenders ``after``."""

    after: tuple[str, ...]
    factor: float
    least: float  # seconds

    def seconds(self, records: list[Record]) -> float:
        """Return the limit that the finished records of a case set."""
        times = [r["fit_s"] for r in records if r["contender"] in self.after and "fit_s" in r]
        return max(round(self.factor * min(times, default=math.inf), 2), self.least)


@dataclass(frozen=True)
class Suite:
    """Cases that share their contenders and one section of the report."""

    description: str
    contenders: tuple[str, ...]
    cases: tuple[Case, ...]
    quick_cases: tuple[Case, ...]
    comparisons: tuple[Comparison, ...] = ()
    timeout: float = 120.0
    cutoff: Cutoff | None = None
    repeats: int = 5
    budget: float = 1.5  # Seconds of fits after which a contender's repeats stop.
    # A contender that finds the optimum. The others then race to come within 1e-4 of it.
    reference: str | None = None
    # A survey times every method, checks no optimality, and is reported worst ratio first.
    survey: bool = False
    # Finds cases in the data directory, which come before the declared ones.
    find_cases: Callable[[Sources], Iterable[Case]] | None = None
    # If given, the report sets each test loss and time against those of the case's baseline.
    baselines: tuple[str, ...] = ()
    # Whether each contender's predictions are compared with those of the first that has any.
    compares_predictions: bool = False

    def all_cases(self, sources: Sources) -> tuple[Case, ...]:
        """Return the cases that are found and those that are declared."""
        return (*(self.find_cases(sources) if self.find_cases else ()), *self.cases)
