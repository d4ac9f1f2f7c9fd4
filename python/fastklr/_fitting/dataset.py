"""The rows of a search with their targets and weights."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats, Integers, Rows
from fastklr._fitting.targets import Targets, balanced_class_weights, weighted_deviation


class Split(NamedTuple):
    """The parts need not cover the rows, and may overlap or repeat them."""

    train: Integers
    test: Integers
    number: int = 0
    """Its place among the splits."""


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Rows
    classes: NDArray[Any]
    """Empty for a regression."""
    labels: Integers
    """Positions in `classes`; 0 for a regression."""
    weights: Floats
    class_weights: Floats | None
    """None balances the classes of each training part."""
    values: Floats = field(default_factory=lambda: np.empty(0))
    """What a regression is to predict."""
    scorer_weights: Floats | None = None
    """The rows' weights in the score, where metadata routing makes them differ from the fit's."""
    clusters: Integers | None = None
    """A number for each row, shared by rows that are not independent: copies, or a group."""

    def __sizeof__(self) -> int:
        """Dask sends a large argument to its workers once, and a small one with every task."""
        values = self.X if isinstance(self.X, np.ndarray) else getattr(self.X, "data", None)
        return int(getattr(values, "nbytes", 0)) + self.labels.nbytes + self.weights.nbytes

    @property
    def is_regression(self) -> bool:
        return not len(self.classes)

    @cached_property
    def score_weights(self) -> Floats:
        """A class counts in the score as in the fit, or the search would undo its weight."""
        weights = self.weights if self.scorer_weights is None else self.scorer_weights
        return np.asarray(weights * self._class_weights(self.weights)[self.labels])

    @cached_property
    def deviation(self) -> float:
        """The weighted standard deviation of a regression's targets."""
        return weighted_deviation(self.values, self.weights)

    def truth(self, rows: Integers) -> NDArray[Any]:
        """The y of these rows."""
        return self.values[rows] if self.is_regression else self.classes[self.labels[rows]]

    def targets(self, rows: Integers | None = None) -> Targets:
        """Train on these rows alone, by giving the others weight 0."""
        weights = self._weights_of(rows)
        if not self.is_regression:
            class_weights = self._class_weights(weights)
            return Targets.of_weighted(self.classes, self.labels, weights, class_weights)
        if not weights.any():
            raise ValueError("A split has no row of positive weight to train on.")
        return Targets.of_values(self.values, weights)

    def fit_weights(self, rows: Integers | None) -> Floats:
        """The weight of each row, with its class's, in a fit on these rows."""
        weights = self._weights_of(rows)
        return np.asarray(weights * self._class_weights(weights)[self.labels])

    def class_shares(self, rows: Integers) -> Floats:
        """Of the weight that a fit on these rows sees."""
        totals = self._class_totals(self.fit_weights(rows))
        return np.asarray(totals / totals.sum())

    def rows_in(self, splits: list[Split]) -> Integers:
        """The rows of positive weight that some split uses."""
        used = np.zeros(len(self.labels), bool)
        for split in splits:
            used[split.train] = used[split.test] = True
        return np.flatnonzero(used & (self.weights > 0))

    def _weights_of(self, rows: Integers | None) -> Floats:
        if rows is None:
            return self.weights
        return np.asarray(self.weights * np.bincount(rows, minlength=len(self.weights)))

    def _class_totals(self, weights: Floats) -> Floats:
        return np.asarray(np.bincount(self.labels, weights, len(self.classes)), np.float64)

    def _class_weights(self, weights: Floats) -> Floats:
        if self.class_weights is not None:
            return self.class_weights
        totals = self._class_totals(weights)
        return balanced_class_weights(totals) if totals.any() else totals
