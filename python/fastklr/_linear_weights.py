"""The weights of the features that a linear kernel's expansion collapses to."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastklr._arrays import Floats, Integers, Rows, to_dense


@dataclass(frozen=True, eq=False)
class LinearWeights:
    """Sparse models keep only the features in use, so that a huge index costs no memory."""

    n_features: int
    used: Integers | None
    """The features that `values` has rows for, in order; None for all, if it is dense."""
    values: Rows
    """(n_used, n_scores)"""

    @classmethod
    def of_expansion(
        cls, vectors: Rows, entries: Any, scores: int, features: Integers, centre: Floats
    ) -> Self:
        """Sum β·(x - centre); `entries` are the β in COO form, by vector and score."""
        from scipy.sparse import csr_matrix

        coefficients = csr_matrix(entries, shape=(vectors.shape[0], scores))
        if isinstance(vectors, np.ndarray):
            shifted = vectors.astype(np.float64)
            shifted[:, features] -= centre
            return cls(vectors.shape[1], None, (coefficients.T @ shifted).T)
        used = np.union1d(vectors.indices, features)
        row = (centre, np.searchsorted(used, features), [0, len(features)])
        centres = csr_matrix(row, shape=(1, len(used)))[np.zeros(vectors.shape[0], np.intp)]
        shifted = _on_features(vectors, used) - centres
        return cls(vectors.shape[1], used, (shifted.T @ coefficients).tocsr())

    def coef(self) -> Rows:
        """(n_scores, n_features)"""
        if self.used is None:
            return self.values.T
        rows = self.values.T.tocsr()
        arrays = (rows.data, self.used[rows.indices], rows.indptr)
        return type(rows)(arrays, shape=(rows.shape[0], self.n_features))

    def scores(self, X: Rows) -> Floats:
        return to_dense((X if self.used is None else _on_features(X, self.used)) @ self.values)

    def score_of(self, features: Integers, values: Floats) -> Floats:
        """The scores of one row that is 0 outside `features`."""
        rows = features if self.used is None else np.searchsorted(self.used, features)
        return values @ to_dense(self.values[rows])


def _on_features(X: Rows, used: Integers) -> Rows:
    """X[:, used], which SciPy computes with memory in proportion to the number of features."""
    if isinstance(X, np.ndarray):
        return X[:, used]
    places = np.searchsorted(used, X.indices)
    kept = np.append(used, -1)[places] == X.indices
    offsets = np.append(0, np.cumsum(kept))[X.indptr]
    return type(X)((X.data[kept], places[kept], offsets), shape=(X.shape[0], len(used)))
