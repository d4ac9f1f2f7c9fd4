"""Array types, and the hand-over of a data matrix to the core."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastklr import _core

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Rows: TypeAlias = Any
"""A 2-D float array or a CSR matrix; for a callable kernel, whatever sequence it accepts."""


def row_count(X: Rows) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def core_matrix(X: Rows) -> _core.Matrix:
    """Wrap X without copying it, unless it is misaligned or has unsorted or repeated indices."""
    if isinstance(X, np.ndarray):
        return _core.Matrix.dense(X if X.flags.aligned else X.copy())
    # The core checks the structure first: SciPy's own routines trust it.
    matrix = _core.Matrix.csr(X.data, X.indices, X.indptr, X.shape[0], X.shape[1])
    if matrix.is_canonical:
        return matrix
    canonical = type(X)((X.data.copy(), X.indices.copy(), X.indptr.copy()), shape=X.shape)
    canonical.sum_duplicates()
    return core_matrix(canonical)


def both_signs(scores: Floats) -> Floats:
    """From the score of the second of two classes to a column for each."""
    return np.column_stack([-scores, scores])


def to_dense(values: Any) -> Floats:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values, dtype=np.float64)
