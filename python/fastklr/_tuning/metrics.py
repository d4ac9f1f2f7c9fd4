"""The common scores of held-out rows, and the baseline that they are to beat. Larger is better."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastklr import _core
from fastklr._arrays import Floats
from fastklr._fitting.dataset import Dataset, Split
from fastklr._models.model import Link, Model
from fastklr._tuning.family import NO_FUNCTION, Outcome

Metric: TypeAlias = Callable[[Dataset, Split, Outcome], float]

_FEWEST_CLUSTERS = 5  # with fewer, the differences between the folds say more
_EPSILON = float(np.finfo(np.float64).eps)  # where scikit-learn clips probabilities


@dataclass(frozen=True)
class RowMetric:
    """The weighted mean of a score for each held-out row."""

    by_row: Callable[[Dataset, Split, Outcome], NDArray[Any]]

    def __call__(self, data: Dataset, split: Split, outcome: Outcome) -> float:
        weights = data.score_weights[split.test]
        return float(np.average(self.by_row(data, split, outcome), weights=weights))

    def variance_of_gain(self, data: Dataset, split: Split, outcome: Outcome) -> float:
        """The squared standard error of the score less the baseline's, from their paired rows.

        It is the cluster-robust estimate, or NaN if the clusters are too few for one.
        """
        baseline = self.by_row(data, split, baseline_outcome(data, split))
        gains = self.by_row(data, split, outcome).astype(np.float64) - baseline
        shares = data.score_weights[split.test] / data.score_weights[split.test].sum()
        errors = shares * (gains - (shares * gains).sum())
        clusters = split.test if data.clusters is None else data.clusters[split.test]
        places = np.unique(clusters[shares > 0], return_inverse=True)[1]
        totals = np.bincount(places, errors[shares > 0])
        return float(np.square(totals).sum()) if len(totals) >= _FEWEST_CLUSTERS else math.nan


def baseline_outcome(data: Dataset, split: Split) -> Outcome:
    """The best constant model of the training part: its class shares, or its mean."""
    if data.is_regression:
        mean = np.average(data.values[split.train], weights=data.weights[split.train])
        model, decisions = Model(NO_FUNCTION, Link.VALUE), np.full(len(split.test), mean)
    else:
        logs = np.log(np.maximum(data.class_shares(split.train), _EPSILON))
        model = Model(NO_FUNCTION, Link.SOFTMAX, data.classes)
        decisions = np.tile(logs, (len(split.test), 1))
        if len(logs) == 2:
            decisions = decisions[:, 1] - decisions[:, 0]
    return Outcome(model, decisions, _core.Stop.converged)


def log_probabilities(data: Dataset, outcome: Outcome) -> Floats:
    """A column for each class of `data`; one that the training part lacked has probability 0."""
    known = outcome.model.log_probabilities(outcome.decisions)
    if known.shape[1] == len(data.classes):
        return known
    logs = np.full((len(known), len(data.classes)), -np.inf)
    logs[:, np.searchsorted(data.classes, outcome.model.classes)] = known
    return logs


def _is_right(data: Dataset, split: Split, outcome: Outcome) -> NDArray[np.bool_]:
    return np.asarray(outcome.model.predictions(outcome.decisions) == data.truth(split.test))


def _log_likelihoods(data: Dataset, split: Split, outcome: Outcome) -> Floats:
    logs = log_probabilities(data, outcome)[np.arange(len(split.test)), data.labels[split.test]]
    return np.asarray(np.maximum(logs, math.log(_EPSILON)))


def _explained_shares(data: Dataset, split: Split, outcome: Outcome) -> Floats:
    """R² against the variance of all rows, which stays defined and steady in a small fold."""
    errors = outcome.decisions - data.values[split.test]
    return np.asarray(1 - np.square(errors / (data.deviation or 1.0)))


accuracy = RowMetric(_is_right)
negative_log_loss = RowMetric(_log_likelihoods)
pooled_r2 = RowMetric(_explained_shares)


def negative_rmse(data: Dataset, split: Split, outcome: Outcome) -> float:
    return -(data.deviation or 1.0) * math.sqrt(max(1 - pooled_r2(data, split, outcome), 0))
