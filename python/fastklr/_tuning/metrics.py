"""The common scores of held-out rows. Larger is better."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats, Integers
from fastklr._tuning.dataset import Dataset, Split
from fastklr._tuning.family import Outcome

Metric: TypeAlias = Callable[[Dataset, Split, Outcome], float]

_LOG_EPSILON = float(np.log(np.finfo(np.float64).eps))  # where scikit-learn clips


def accuracy(data: Dataset, split: Split, outcome: Outcome) -> float:
    predictions = outcome.model.predictions(outcome.decisions)
    return _mean(predictions == data.classes[data.labels[split.test]], data, split.test)


def negative_log_loss(data: Dataset, split: Split, outcome: Outcome) -> float:
    logs = log_probabilities(data, outcome)[np.arange(len(split.test)), data.labels[split.test]]
    return _mean(np.maximum(logs, _LOG_EPSILON), data, split.test)


def log_probabilities(data: Dataset, outcome: Outcome) -> Floats:
    """A column for each class of `data`; one that the training part lacked has probability 0."""
    known = outcome.model.log_probabilities(outcome.decisions)
    if known.shape[1] == len(data.classes):
        return known
    logs = np.full((len(known), len(data.classes)), -np.inf)
    logs[:, np.searchsorted(data.classes, outcome.model.classes)] = known
    return logs


def _mean(values: NDArray[Any], data: Dataset, rows: Integers) -> float:
    weights = data.weights[rows]
    return float((weights * values).sum() / weights.sum())
