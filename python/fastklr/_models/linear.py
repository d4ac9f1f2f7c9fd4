"""The scores of a linear model, to which a linear kernel's expansion collapses too."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastklr import _core
from fastklr._arrays import (
    Floats,
    Integers,
    Rows,
    core_matrix,
    in_batches,
    on_features,
    to_dense,
    to_scipy,
)

_PRODUCTS_WITHOUT_SCIPY = 200_000  # also too few for BLAS to start threads


@dataclass(frozen=True, eq=False)
class LinearFunction:
    """Scores of the form w·x + b.

    It may keep only the features in use, so that a huge index costs no memory.
    """

    n_features: int
    used: Integers | None
    """The features that `weights` has rows for, in order; None for all."""
    weights: Rows
    """(n_used, n_scores): a C-ordered array or, if `used` is given, maybe a CSR matrix."""
    intercepts: Floats
    """(n_scores,)"""

    @classmethod
    def of_expansion(
        cls, vectors: Rows, entries: Any, intercepts: Floats, features: Integers, centre: Floats
    ) -> Self:
        """Sum β·(x - centre); `entries` are the β in COO form, by vector and score."""
        (count, n_features), used = vectors.shape, None
        if not isinstance(vectors, np.ndarray):
            used = np.union1d(vectors.indices, features)
            vectors, features = on_features(vectors, used), np.searchsorted(used, features)
        shape = (count, len(intercepts))
        is_small = count * vectors.shape[1] * len(intercepts) <= _PRODUCTS_WITHOUT_SCIPY
        if is_small:
            coefficients: Rows = np.zeros(shape)
            np.add.at(coefficients, entries[1], entries[0])
        else:
            from scipy.sparse import csr_matrix

            coefficients = csr_matrix(entries, shape=shape)
        if is_small or used is None:
            shifted = vectors.astype(np.float64) if used is None else vectors.toarray()
            shifted[:, features] -= centre
            with np.errstate(over="ignore", invalid="ignore"):  # `scores` refuses the result
                weights: Rows = np.ascontiguousarray(coefficients.T.dot(shifted).T)
        else:
            row = csr_matrix((centre, features, [0, len(features)]), shape=(1, len(used)))
            weights = ((to_scipy(vectors) - row[np.zeros(count, np.intp)]).T @ coefficients).tocsr()
        shift = centre @ to_dense(weights[features])
        return cls(n_features, used, weights, intercepts - shift)

    @property
    def checks_values(self) -> bool:
        """Whether `scores` itself refuses an X that is not finite."""
        return self.used is None

    def nonzero_features(self) -> Integers:
        rows = np.flatnonzero(to_dense(self.weights).any(axis=1))
        return rows if self.used is None else self.used[rows]

    def coef(self) -> Rows:
        """(n_scores, n_features); sparse if only some features are kept."""
        if self.used is None:
            return self.weights.T
        from scipy.sparse import csr_matrix

        rows = csr_matrix(to_scipy(self.weights).T)
        arrays = (rows.data, self.used[rows.indices], rows.indptr)
        return csr_matrix(arrays, shape=(rows.shape[0], self.n_features))

    def scores(
        self, X: Rows, run: _core.Run, finish: Callable[[Floats], Floats] = np.asarray
    ) -> Floats:
        """Score X in batches of bounded size, passing each batch's scores through `finish`."""
        if self.used is not None:
            X = on_features(X, self.used)
        rows, weights = X.shape[0], self.weights
        if not isinstance(weights, np.ndarray):
            return in_batches(
                rows,
                len(self.intercepts),
                lambda first, count: finish(self._sparse_scores(X[first : first + count])),
            )
        matrix = core_matrix(X)
        return in_batches(
            rows,
            len(self.intercepts),
            lambda first, count: finish(
                _core.linear_scores(matrix, first, count, weights, self.intercepts, run)
            ),
        )

    def _sparse_scores(self, X: Rows) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = to_dense(to_scipy(X) @ to_scipy(self.weights))
        if not np.isfinite(sums).all():
            raise ValueError("The values of X are too large: the scores overflow float64.")
        return sums + self.intercepts
