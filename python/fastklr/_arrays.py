"""Array types, and the hand-over of a data matrix to the core."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastklr import _core

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Rows: TypeAlias = Any
"""A 2-D float array or a CSR matrix; for a callable kernel, whatever sequence it accepts."""


_VALUES_PER_BATCH = 1 << 20


@dataclass(frozen=True, eq=False)
class Csr:
    """Sparse rows with sorted indices, for code that must start quicker than SciPy imports."""

    data: NDArray[np.floating[Any]]
    indices: Integers
    indptr: Integers
    shape: tuple[int, int]

    def __getitem__(self, rows: Integers | slice) -> Self:
        starts = self.indptr[:-1][rows]
        sizes = self.indptr[1:][rows] - starts
        indptr = np.append(0, np.cumsum(sizes, dtype=np.int64))
        entries = np.repeat(starts - indptr[:-1], sizes) + np.arange(indptr[-1])
        return type(self)(
            self.data[entries],
            self.indices[entries],
            indptr.astype(self.indptr.dtype),
            (len(sizes), self.shape[1]),
        )

    def entry_rows(self) -> Integers:
        """The row of each entry."""
        return np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))

    def toarray(self) -> Floats:
        places = self.entry_rows() * self.shape[1] + self.indices
        values = np.bincount(places, self.data, self.shape[0] * self.shape[1])
        return np.asarray(values, np.float64).reshape(self.shape)


def to_scipy(X: Rows) -> Rows:
    """Turn a `Csr` into SciPy's type without a copy; anything else passes through."""
    if not isinstance(X, Csr):
        return X
    from scipy.sparse import csr_matrix

    return csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)


def take_rows(X: Rows, rows: Integers) -> Rows:
    if isinstance(X, np.ndarray | Csr):
        return X[rows]
    from sklearn.utils import _safe_indexing  # public, despite its name

    return _safe_indexing(X, rows)


def on_features(X: Rows, used: Integers) -> Rows:
    """X[:, used], which SciPy computes with memory in proportion to the number of features."""
    if isinstance(X, np.ndarray):
        return X[:, used]
    places = np.searchsorted(used, X.indices)
    kept = np.append(used.astype(np.int64, copy=False), -1)[places] == X.indices
    return Csr(X.data[kept], places[kept], kept_offsets(X, kept), (X.shape[0], len(used)))


def kept_offsets(X: Rows, kept: NDArray[np.bool_]) -> Integers:
    """The `indptr` of sparse rows that keep only these entries."""
    return np.asarray(np.append(0, np.cumsum(kept))[X.indptr])


def in_batches(rows: int, width: int, compute: Callable[[int, int], Floats]) -> Floats:
    """Join compute(first, count) over all rows, each of which needs `width` values meanwhile."""
    batch = max(_VALUES_PER_BATCH // width, 64)
    if rows <= batch:
        return compute(0, rows)
    return np.concatenate([compute(i, min(batch, rows - i)) for i in range(0, rows, batch)])


def row_count(X: Rows) -> int:
    return int(shape_of(X)[0])


def shape_of(X: Rows) -> tuple[int, ...]:
    return tuple(X.shape) if hasattr(X, "shape") else (len(X),)


def core_matrix(X: Rows) -> _core.Matrix:
    """Wrap X without copying it, unless it is misaligned or has unsorted or repeated indices."""
    if isinstance(X, np.ndarray):
        return _core.Matrix.dense(X if X.flags.aligned else X.copy())
    # The core checks the structure first: SciPy's own routines trust it.
    matrix = _core.Matrix.csr(X.data, X.indices, X.indptr, X.shape[0], X.shape[1])
    if matrix.is_canonical:
        return matrix
    X = to_scipy(X)
    canonical = type(X)((X.data.copy(), X.indices.copy(), X.indptr.copy()), shape=X.shape)
    canonical.sum_duplicates()
    return core_matrix(canonical)


def to_dense(values: Any) -> Floats:
    values = to_scipy(values)
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values, dtype=np.float64)
