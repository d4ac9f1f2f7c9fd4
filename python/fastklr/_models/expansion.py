"""The scores of a kernel model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastklr import _core
from fastklr._arrays import (
    Floats,
    Integers,
    Rows,
    core_matrix,
    in_batches,
    row_count,
    to_dense,
    to_scipy,
)
from fastklr._models.kernels import Kernel, fits_in_cache
from fastklr._models.linear import LinearFunction


@dataclass(eq=False)
class KernelExpansion:
    """Scores of the form Σⱼ βⱼK(xⱼ, x) + b.

    Each support vector belongs to a group, and its r-th coefficient adds to the score
    ``targets[group, r]``. One-vs-one models have a group per class; KLR has one group.
    """

    kernel: Kernel
    support: Integers
    """(n_vectors,): the training rows, which are the columns of a precomputed kernel."""
    vectors: Rows
    groups: Integers
    """(n_vectors,)"""
    targets: Integers
    """(n_groups, depth)"""
    coefficients: Floats
    """(depth, n_vectors)"""
    intercepts: Floats
    """(n_scores,)"""
    allowed_error: float
    """The rounding error in a score up to which prediction may use float32."""
    linear: LinearFunction | None = None
    """For a linear kernel, whose sums collapse."""
    training_rows: Rows = None
    """All the rows, if a callable kernel saw them at once: its values may depend on them all."""
    _predictor: _core.Predictor | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_predictor": None}

    @property
    def checks_values(self) -> bool:
        """Whether `scores` itself refuses an X that is not finite."""
        return self.linear.checks_values if self.linear else self._predicts_in_core

    @property
    def _predicts_in_core(self) -> bool:
        return self.kernel.is_built_in and len(self.support) > 0

    def scores(
        self, X: Rows, run: _core.Run, finish: Callable[[Floats], Floats] = np.asarray
    ) -> Floats:
        """Score X in batches of bounded size, passing each batch's scores through `finish`."""
        if self.linear is not None:
            return self.linear.scores(X, run, finish)
        rows, width = row_count(X), len(self.intercepts)
        if self.training_rows is not None:
            if fits_in_cache(rows, row_count(self.training_rows), "auto"):
                values = self.kernel.call(X, self.training_rows)
                return finish(self._scores_of(values[:, self.support]))
            self.kernel.require_pairwise(self.training_rows)
        if not self._predicts_in_core:
            return in_batches(
                rows,
                width + len(self.support),
                lambda first, count: finish(self._score_with_numpy(X[first : first + count])),
            )
        predictor, matrix = self._predictor or self._make_predictor(run), core_matrix(X)
        return in_batches(
            rows, width, lambda first, count: finish(predictor.predict(matrix, first, count, run))
        )

    def collapse_linear(self, features: Integers, centre: Floats) -> None:
        """Set `linear`, for a model that was fitted on rows less `centre` in these features."""
        scores, vectors = self.targets[self.groups].T, np.arange(len(self.groups))
        places = (np.broadcast_to(vectors, scores.shape).ravel(), scores.ravel())
        self.linear = LinearFunction.of_expansion(
            self.vectors, (self.coefficients.ravel(), places), self.intercepts, features, centre
        )
        self.intercepts = self.linear.intercepts

    def _make_predictor(self, run: _core.Run) -> _core.Predictor:
        # The predictor copies these, so a later change would silently have no effect.
        self.coefficients.flags.writeable = self.intercepts.flags.writeable = False
        self._predictor = _core.Predictor(
            core_matrix(self.vectors),
            self.kernel.core_function(),
            self.groups,
            self.targets,
            self.coefficients,
            self.intercepts,
            self.allowed_error,
            run,
        )
        return self._predictor

    def _score_with_numpy(self, X: Rows) -> Floats:
        if not len(self.support):
            return np.tile(self.intercepts, (row_count(X), 1))
        if self.kernel.function == "precomputed":
            return self._scores_of(to_dense(to_scipy(X)[:, self.support]))
        return self._scores_of(self.kernel.call(X, self.vectors))

    def _scores_of(self, values: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = self._sum_by_target(values)
        if not np.isfinite(sums).all():
            raise ValueError("The values of X are too large: the scores overflow float64.")
        return sums + self.intercepts

    def _sum_by_target(self, values: Floats) -> Floats:
        """From a column per support vector to a column per score."""
        sums = np.zeros((len(values), len(self.intercepts)))
        for group, targets in enumerate(self.targets):
            members = self.groups == group if len(self.targets) > 1 else slice(None)
            sums[:, targets] += values[:, members] @ self.coefficients[:, members].T
        return sums
