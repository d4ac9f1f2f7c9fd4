"""Whether a file's features are numbered from 0 or from 1."""

from typing import Self

import numpy as np

from fastklr._arrays import Csr, Integers, kept_offsets


class FeatureCount(int):
    """A number of columns that remembers which index of a file the first column stands for.

    A test file cannot show its own numbering: it may be zero-based and just never use index 0.
    So the numbering travels with the width, from the training matrix to ``n_features_in_``, to
    model files and to ``load_svmlight(test, n_features=...)``.
    """

    first_index: int

    def __new__(cls, count: int, first_index: int = 1) -> Self:
        self = super().__new__(cls, count)
        self.first_index = first_index
        return self


def first_index_of(count: object) -> int:
    """The numbering of a width; data that came from no file is numbered from 1."""
    return count.first_index if isinstance(count, FeatureCount) else 1


def uses_index_zero(X: Csr) -> bool:
    return len(X.indices) > 0 and bool(X.indices.min() == 0)


def compact_columns(X: Csr) -> tuple[Integers, Integers]:
    """Sorted columns that include all in use, and each entry's place among them.

    There are no more of them than entries, so a huge index costs nothing.
    """
    if X.shape[1] <= len(X.indices):
        return np.arange(X.shape[1]), X.indices.astype(np.intp)
    columns, places = np.unique(X.indices, return_inverse=True)
    return columns, places


def renumber(X: Csr, first_index: int) -> Csr:
    """From column = index to column = index - `first_index`, which may drop index 0."""
    if first_index == 0:
        return X
    shape = (X.shape[0], max(X.shape[1] - 1, 0))
    if not uses_index_zero(X):
        return Csr(X.data, X.indices - 1, X.indptr, shape)
    kept = X.indices > 0
    indptr = kept_offsets(X, kept).astype(X.indptr.dtype)
    return Csr(X.data[kept], X.indices[kept] - 1, indptr, shape)
