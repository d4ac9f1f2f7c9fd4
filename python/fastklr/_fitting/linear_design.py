"""The data as the linear solvers take it, and the way between their weights and a model's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, core_matrix, on_features, to_dense
from fastklr._fitting.targets import Targets
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.linear import LinearFunction

MAX_WEIGHTS = 2_000_000_000
_FEW_FEATURES = 1 << 20


@dataclass(frozen=True)
class LinearDesign:
    """The rows of positive weight, read in place, with what is known of each."""

    core: _core.Design
    rows: Integers
    """Their positions in X."""
    weights: Floats
    labels: Integers
    values: Floats
    """A regressor's targets; otherwise empty."""
    n_features: int
    used: Integers | None
    """The features that the solver sees, if nearly all others are empty."""

    @classmethod
    def of(
        cls,
        X: Rows,
        targets: Targets,
        threads: int,
        *,
        intercept: bool,
        centre: bool,
        merge: bool,
        start: LinearFunction | None = None,
    ) -> Self:
        """`merge` joins repeated rows, and puts all in an order that their values decide.

        The features of `start` are kept even if X does not have them.
        """
        n_features, used = X.shape[1], None
        matrix = core_matrix(X)
        if not isinstance(X, np.ndarray) and n_features > _FEW_FEATURES + 4 * len(X.indices):
            used = np.union1d(X.indices, [0] if start is None else start.nonzero_features())
            matrix = core_matrix(on_features(X, used))
        size = len(targets.class_weights) * (n_features if used is None else len(used))
        if size > MAX_WEIGHTS:
            raise ValueError(
                f"The model would have {size:,} weights (classes times features), and the "
                f"limit is {MAX_WEIGHTS:,}."
            )
        run = _core.Run(threads)
        if merge:
            points = TrainingSet.of_features(matrix, targets, run)
            rows, weights = points.rows, points.sample_weights
        else:
            rows = np.flatnonzero(targets.sample_weights).astype(np.uint32)
            weights = targets.sample_weights
        chosen = rows if merge or len(rows) < len(weights) else slice(None)
        return cls(
            _core.Design(matrix, rows, intercept, centre, run),
            rows,
            weights if merge else weights[chosen],
            targets.labels[chosen],
            targets.values[chosen] if len(targets.values) else targets.values,
            n_features,
            used,
        )

    def start(self, function: LinearFunction | None) -> Floats:
        """The weights of `function` with its intercepts below them, or nothing."""
        if function is None:
            return np.empty(0)
        weights = to_dense(function.weights)
        if self.used is not None or function.used is not None:
            ours, theirs = (
                np.arange(self.n_features) if used is None else used
                for used in (self.used, function.used)
            )
            _, here, there = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
            shared, weights = weights[there], np.zeros((len(ours), weights.shape[1]))
            weights[here] = shared
        return np.vstack([weights, function.intercepts])

    def function(self, solved: Floats) -> LinearFunction:
        table = solved.reshape(1 + (self.n_features if self.used is None else len(self.used)), -1)
        return LinearFunction(self.n_features, self.used, table[:-1], table[-1])
