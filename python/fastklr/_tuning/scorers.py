"""scikit-learn's scorers as the search's metrics."""

import copy
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, row_count, take_rows
from fastklr._estimators.parameters import refusal
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.limits import Limits
from fastklr._tuning.family import Family, Outcome, Point, Setting, Traits, WrappingFamily
from fastklr._tuning.metrics import (
    Metric,
    accuracy,
    log_probabilities,
    negative_log_loss,
    pooled_r2,
)

Scorer = Callable[..., float]

POOLED_R2 = "pooled R²"
"""The regressions' default, which is none of scikit-learn's names."""
_OWN_METRICS = {"accuracy": accuracy, "neg_log_loss": negative_log_loss, POOLED_R2: pooled_r2}


def checked_scorer(owner: object, scoring: Any) -> Scorer:
    if isinstance(scoring, str) and scoring == POOLED_R2:
        return cast(Scorer, get_scorer("r2"))
    if isinstance(owner, RegressorMixin) and scoring in tuple(_OWN_METRICS):
        raise refusal(type(owner).__name__, "scoring", "a score of regressions", scoring)
    if not (callable(scoring) or (isinstance(scoring, str) and scoring in get_scorer_names())):
        expected = "None, a callable, or one of sklearn.metrics.get_scorer_names()"
        raise refusal(type(owner).__name__, "scoring", expected, scoring)
    return cast(Scorer, get_scorer(scoring))


def _require_held_out(X: Rows, outcome: Outcome) -> None:
    if row_count(X) != len(outcome.decisions):
        raise TypeError("The scorer's estimator answers for all the held-out rows, and no others.")


def sees_only_predictions(scorer: Scorer) -> bool:
    """Whether it came from `make_scorer`. Any other callable may do anything with the estimator."""
    return type(scorer) is type(get_scorer("accuracy"))


class _Asked(Exception):
    pass


class _Probe(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier without probabilities, which only tells what it is asked for."""

    def __init__(self, classes_: NDArray[Any]) -> None:
        self.classes_ = classes_

    def predict(self, X: Rows) -> NoReturn:
        raise _Asked("predictions")

    def decision_function(self, X: Rows) -> NoReturn:
        raise _Asked("decisions")


def need_of(scorer: Scorer, classes: NDArray[Any]) -> str:
    """What such a scorer takes from an SVM: "predictions", "decisions" or "probabilities"."""
    try:
        scorer(_Probe(classes), classes, classes)
    except _Asked as asked:
        return str(asked)
    except AttributeError:
        return "probabilities"
    return "decisions"


def prediction_metric(scoring: str | Scorer, arguments: "ScorerArguments") -> Metric:
    if isinstance(scoring, str) and scoring in _OWN_METRICS:
        return _OWN_METRICS[scoring]
    return _ReplayMetric(get_scorer(scoring), arguments)


def call_scorer(scorer: Scorer, estimator: Any, X: Rows, y: Any, **metadata: Any) -> float:
    """A scorer that cannot take `sample_weight` is called without it."""
    if "sample_weight" not in metadata:
        return float(scorer(estimator, X, y, **metadata))
    parameters = signature(scorer).parameters
    if "sample_weight" in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values()):
        try:
            return float(scorer(estimator, X, y, **metadata))
        except (TypeError, ValueError) as error:  # the metric behind `make_scorer` may take none
            if "sample_weight" not in str(error):
                raise
    warnings.warn("The scorer takes no sample_weight, so all rows count alike.", stacklevel=1)
    del metadata["sample_weight"]
    return float(scorer(estimator, X, y, **metadata))


@dataclass(frozen=True)
class ScorerArguments:
    """The metadata that a scorer gets with each held-out part."""

    is_weighted: bool = False
    others: dict[str, Any] = field(default_factory=dict)
    X: Any = None
    """The caller's rows, for a scorer that may look at them."""

    def of_rows(self, data: Dataset, rows: Integers) -> dict[str, Any]:
        """Only what has a value for each row of the data is cut down to these rows."""
        weights = {"sample_weight": data.score_weights[rows]} if self.is_weighted else {}
        return weights | {
            name: take_rows(value, rows) if np.shape(value)[:1] == data.labels.shape else value
            for name, value in self.others.items()
        }


class _RegressorReplay(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Answers for a fold's regressor on its held-out rows, whatever X it is given."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def predict(self, X: Rows) -> Floats:
        _require_held_out(X, self.outcome)
        return self.outcome.decisions


class _Replay(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Answers for a fold's model on its held-out rows, whatever X it is given."""

    def __init__(self, data: Dataset, outcome: Outcome) -> None:
        self.data = data
        self.outcome = outcome
        self.classes_ = data.classes

    def __repr__(self) -> str:
        return "a fold's model"

    def predict(self, X: Rows) -> NDArray[Any]:
        _require_held_out(X, self.outcome)
        return self.outcome.model.predictions(self.outcome.decisions)

    def decision_function(self, X: Rows) -> Floats:
        _require_held_out(X, self.outcome)
        known, decisions = self.outcome.model.classes, self.outcome.decisions
        if len(known) == len(self.classes_):
            return decisions
        padded = np.full((len(decisions), len(self.classes_)), -1 - np.abs(decisions).max())
        columns = decisions if decisions.ndim == 2 else np.column_stack([-decisions, decisions])
        padded[:, np.searchsorted(self.classes_, known)] = columns
        return padded

    @available_if(lambda self: self.outcome.model.has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Rows) -> Floats:
        return np.asarray(np.exp(self.predict_log_proba(X)))

    @available_if(lambda self: self.outcome.model.has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Rows) -> Floats:
        _require_held_out(X, self.outcome)
        return log_probabilities(self.data, self.outcome)


@dataclass(frozen=True)
class _ReplayMetric:
    scorer: Scorer
    arguments: ScorerArguments

    def __call__(self, data: Dataset, split: Split, outcome: Outcome) -> float:
        replay = _RegressorReplay(outcome) if data.is_regression else _Replay(data, outcome)
        scorer, metadata = self.scorer, self.arguments.of_rows(data, split.test)
        X = split.test
        if not sees_only_predictions(scorer):
            X = take_rows(self.arguments.X, split.test)
        elif len(np.unique(data.labels[split.test])) < len(data.classes):
            scorer = _knowing_classes(scorer, data.classes)
        return call_scorer(scorer, replay, X, data.truth(split.test), **metadata)


def _knowing_classes(scorer: Any, classes: NDArray[Any]) -> Scorer:
    """Unless it is told them, a metric takes the classes from its y, which may lack some.

    scikit-learn has no public way to add an argument to a scorer.
    """
    scorer = copy.copy(scorer)
    if "labels" in signature(scorer._score_func).parameters:
        scorer._kwargs = {"labels": classes} | scorer._kwargs
    return cast(Scorer, scorer)


@dataclass(frozen=True, eq=False)
class EstimatorFamily(WrappingFamily):
    """Fits real estimators on the caller's own X and y, for scorers that may look into them."""

    template: Any
    scorer: Scorer
    frame: Any
    """The caller's X if it was a data frame, or else None."""
    y: Any
    weights: Floats | None
    """For the fits."""
    arguments: ScorerArguments

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return self.inner.traits._replace(is_thread_safe=False, scores_predictions=False)

    def with_gammas(self, gammas: Floats) -> Family:
        return replace(self, inner=self.inner.with_gammas(gammas))

    def path(
        self, data: Dataset, split: Split, setting: Setting, Cs: list[float], limits: Limits
    ) -> Iterator[Outcome]:
        estimator = clone(self.template)
        given = estimator.get_params()
        estimator.set_params(n_jobs=limits.threads)
        if "warm_start" in given:  # it would keep the components, which depend on C
            estimator.set_params(warm_start=not given.get("n_components"))
        if "cache_size" in given:
            estimator.set_params(cache_size=limits.cache_size)
        part = self._part(data, split.train, split)
        for C in Cs:
            seconds = max(limits.deadline - time.monotonic(), 1e-9)
            estimator.set_params(**self.parameters(Point(C, setting)), max_time=seconds)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                estimator.fit(*part, None if self.weights is None else self.weights[split.train])
            late = time.monotonic() >= limits.deadline
            failure = _core.Stop.time_limit if late else _core.Stop.iteration_limit
            yield Outcome(
                estimator._model,
                np.empty(0),
                _core.Stop.converged if estimator.converged_ else failure,
                int(np.max(estimator.n_iter_)),
                copy.copy(estimator),
            )

    def score(self, data: Dataset, split: Split, outcome: Outcome) -> float:
        """This family's metric."""
        metadata = self.arguments.of_rows(data, split.test)
        X, y = self._part(data, split.test, split)
        return call_scorer(self.scorer, outcome.estimator, X, y, **metadata)

    def _part(self, data: Dataset, rows: Integers, split: Split) -> tuple[Rows, Any]:
        X = take_rows(data.X if self.frame is None else self.frame, rows)
        if get_tags(self.template).input_tags.pairwise:
            X = X.iloc[:, split.train] if hasattr(X, "iloc") else X[:, split.train]
        return X, take_rows(self.y, rows)
