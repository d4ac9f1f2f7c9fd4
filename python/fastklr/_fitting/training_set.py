"""The rows that a solver sees, and the way back to the caller's rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastklr import _core
from fastklr._arrays import Floats, Integers
from fastklr._fitting.targets import Targets


@dataclass(frozen=True)
class TrainingSet:
    """Points: the distinct rows of positive weight, grouped by class."""

    targets: Targets
    rows: Integers
    """For each point, the first of the caller's rows that it stands for."""
    keys: NDArray[np.uint64]
    """For each point, a pseudo-random number that points with equal features share."""
    sample_weights: Floats
    """For each point, the sum over its rows."""
    points: Integers
    """For each of the caller's rows, its point; -1 where the weight is 0."""

    @classmethod
    def of_features(cls, matrix: _core.Matrix, targets: Targets, run: _core.Run) -> Self:
        distinct = _core.distinct_rows(matrix, targets.labels, targets.sample_weights, run)
        training = cls(targets, *distinct)
        repeats = len(training.rows) < np.count_nonzero(targets.sample_weights)
        return training._split_by_value() if repeats and len(targets.values) else training

    def _split_by_value(self) -> Self:
        """Rows with the same features are one point only if they have the same target value."""
        rows = np.flatnonzero(self.points >= 0)
        rows = rows[np.lexsort((self.targets.values[rows], self.points[rows]))]
        old, values = self.points[rows], self.targets.values[rows]
        is_first = np.append(True, (old[1:] != old[:-1]) | (values[1:] != values[:-1]))
        points = np.full(len(self.points), -1)
        points[rows] = np.cumsum(is_first) - 1
        weights = np.asarray(np.bincount(points[rows], self.targets.sample_weights[rows]), float)
        return type(self)(self.targets, rows[is_first], self.keys[old[is_first]], weights, points)

    @classmethod
    def of_opaque_rows(cls, targets: Targets) -> Self:
        """For precomputed and callable kernels, whose rows cannot be compared."""
        kept = np.flatnonzero(targets.sample_weights)
        rows = kept[np.argsort(targets.labels[kept], kind="stable")]
        points = np.full(len(targets.labels), -1)
        points[rows] = np.arange(len(rows))
        keys = np.random.default_rng(0).permutation(len(rows)).astype(np.uint64)
        return cls(targets, rows, keys, targets.sample_weights[rows], points)

    @property
    def labels(self) -> Integers:
        return self.targets.labels[self.rows]

    @property
    def weights(self) -> Floats:
        return self.sample_weights * self.targets.class_weights[self.labels]

    def rows_of(self, chosen: NDArray[np.bool_]) -> Integers:
        """The caller's rows whose points are chosen."""
        # The extra False answers for the rows of weight 0, whose point is -1.
        return np.flatnonzero(np.append(chosen, False)[self.points])

    def share_out(self, coefficients: Floats, rows: Integers) -> Floats:
        """Give these rows their points' coefficients, repeats in proportion to their weights."""
        points = self.points[rows]
        shares = self.targets.sample_weights[rows] / self.sample_weights[points]
        return np.ascontiguousarray(coefficients[:, points] * shares)

    def collect(self, coefficients: Floats, rows: Integers) -> Floats:
        """The reverse: add up the coefficients of these rows by point."""
        bins, size = self.points[rows] + 1, len(self.rows) + 1
        return np.array([np.bincount(bins, line, size)[1:] for line in coefficients], np.float64)
