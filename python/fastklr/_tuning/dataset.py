"""Labelled rows, and their splits into a training and a held-out part."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats, Integers, Rows
from fastklr._fitting.targets import Targets, balanced_class_weights

_FEWEST_KEPT_PER_CLASS = 25


class Split(NamedTuple):
    """The parts need not cover the rows, and may overlap or repeat them."""

    train: Integers
    test: Integers


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Rows
    classes: NDArray[Any]
    labels: Integers
    """Positions in `classes`."""
    weights: Floats
    class_weights: Floats | None
    """None balances the classes of each training part."""

    def __sizeof__(self) -> int:
        """Dask sends a large argument to its workers once, and a small one with every task."""
        values = self.X if isinstance(self.X, np.ndarray) else getattr(self.X, "data", None)
        return int(getattr(values, "nbytes", 0)) + self.labels.nbytes + self.weights.nbytes

    def targets(self, rows: Integers | None = None) -> Targets:
        """Train on these rows alone, by giving the others weight 0."""
        weights = self.weights
        if rows is not None:
            weights = weights * np.bincount(rows, minlength=len(weights))
        class_weights = self.class_weights
        if class_weights is None:
            totals = np.asarray(np.bincount(self.labels, weights, len(self.classes)), np.float64)
            class_weights = balanced_class_weights(totals) if totals.any() else totals
        return Targets.of_weighted(self.classes, self.labels, weights, class_weights)

    def rows_in(self, splits: list[Split]) -> Integers:
        """The rows of positive weight that some split uses."""
        used = np.zeros(len(self.labels), bool)
        for split in splits:
            used[split.train] = used[split.test] = True
        return np.flatnonzero(used & (self.weights > 0))


def stratified_splits(data: Dataset, count: int, seed: int = 0) -> list[Split]:
    """Deal each class's shuffled rows to at most `count` folds. A lone row is never held out."""
    rows = _shuffled_by_class(data, np.flatnonzero(data.weights), seed)
    dealt = rows[np.bincount(data.labels[rows])[data.labels[rows]] > 1]
    tests = [np.sort(dealt[fold::count]) for fold in range(min(count, len(dealt)))]
    return [Split(np.setdiff1d(rows, test), test) for test in tests]


def thinned_splits(data: Dataset, splits: list[Split], size: int, seed: int) -> list[Split]:
    """Restrict the splits to a stratified sample of about `size` rows; groups stay apart."""
    rows = _shuffled_by_class(data, data.rows_in(splits), seed)
    labels = data.labels[rows]
    counts = np.bincount(labels)
    places = np.arange(len(rows)) - (np.cumsum(counts) - counts)[labels]
    wanted = np.maximum(np.round(counts * size / len(rows)), _FEWEST_KEPT_PER_CLASS)
    kept = np.zeros(len(data.labels), bool)
    kept[rows[places < wanted[labels]]] = True
    return [Split(train[kept[train]], test[kept[test]]) for train, test in splits]


def _shuffled_by_class(data: Dataset, rows: Integers, seed: int) -> Integers:
    rows = np.random.default_rng(seed).permutation(rows)
    return np.asarray(rows[np.argsort(data.labels[rows], kind="stable")])
