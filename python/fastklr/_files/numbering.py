"""Whether a file's features are numbered from 0 or from 1."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from fastklr._arrays import Csr, Floats, Integers, kept_offsets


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


class NumberedColumns:
    """Makes a sparse matrix's width a `FeatureCount`; SciPy keeps the class when it takes rows."""

    _first_index: int

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = super().shape  # type: ignore[misc]
        if len(shape) != 2:
            return shape
        return shape[0], FeatureCount(shape[1], self._first_index)


def first_index_of(count: object) -> int:
    """The numbering of a width; data that came from no file is numbered from 1."""
    return count.first_index if isinstance(count, FeatureCount) else 1


def uses_index_zero(X: Csr) -> bool:
    return len(X.indices) > 0 and bool(X.indices.min() == 0)


def find_first_index(X: Csr, width: int, source: object, advice: str) -> int:
    """The index that stands for the first of `width` columns, in a file with the rows `X`.

    It warns where the file leaves that open, or contradicts the numbering that `width`
    remembers. `advice` tells the user how to settle it.
    """
    has_zero, last, doubt = uses_index_zero(X), X.shape[1] - 1, ""
    first_index = first_index_of(width)
    if not isinstance(width, FeatureCount):
        first_index = 0 if has_zero else 1
        if len(X.indices) and not has_zero and last < width:
            doubt = f"uses neither index 0 nor index {width}, so it may be zero-based or one-based"
        elif has_zero and last >= width:
            doubt = f"uses both index 0 and index {last}, which is too many for {width} columns"
    elif first_index == 1 and has_zero:
        doubt = "uses index 0, which the training data did not, so it may be zero-based"
    elif first_index == 0 and not has_zero and last == width:
        doubt = (
            f"uses index {last} and not index 0, unlike the zero-based training data, so it may "
            "be one-based"
        )
    if doubt:
        message = f"{source} {doubt}. Index {first_index} is taken for the first column. {advice}"
        warnings.warn(message, stacklevel=3)
    return first_index


def numbered_as_trained(
    pieces: Iterable[tuple[Csr, Floats]],
    width: int,
    source: str,
    advice: str,
    first_index: int | None = None,
) -> Iterator[tuple[Csr, Floats]]:
    """Give a file's pieces the indices of a model of this `width`. Pass `first_index` if known."""
    is_assumed = first_index is None
    for X, labels in pieces:
        if first_index is None:
            first_index = find_first_index(X, width, source, advice)
            is_assumed = first_index == 1 and not uses_index_zero(X)
        elif is_assumed and uses_index_zero(X):
            if not isinstance(width, FeatureCount):
                raise ValueError(f"{source} uses index 0, but only far from its start. {advice}")
            find_first_index(X, width, source, advice)
            is_assumed = False
        if first_index < first_index_of(width):
            yield Csr(X.data, X.indices + 1, X.indptr, (X.shape[0], X.shape[1] + 1)), labels
        else:
            yield renumber(X, first_index - first_index_of(width)), labels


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
