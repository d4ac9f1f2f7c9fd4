"""The public reader of the sparse text format."""

import warnings
from numbers import Integral
from typing import BinaryIO

from scipy.sparse import csr_matrix

from fastklr._arrays import Floats
from fastklr._files.numbering import FeatureCount, first_index_of, renumber, uses_index_zero
from fastklr._files.sparse_text import read_rows
from fastklr._files.streams import FilePath


class OneBasedMatrix(csr_matrix):  # type: ignore[misc]
    """A CSR matrix whose width is a `FeatureCount`; SciPy keeps the class when it takes rows."""

    _first_index = 1

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = super().shape
        return rows, FeatureCount(columns, self._first_index)


class ZeroBasedMatrix(OneBasedMatrix):
    _first_index = 0


def load_svmlight(
    path: FilePath | BinaryIO, n_features: int | None = None, *, zero_based: bool | None = None
) -> tuple[csr_matrix, Floats]:
    """Read a file in the sparse text format of LIBSVM and SVMlight.

    Parameters
    ----------
    path : path or binary file
        A file or a pipe, which may be compressed with gzip, bzip2 or xz.
    n_features : int, default=None
        The number of columns; by default, what the largest index needs. For a test file, pass
        the training matrix's ``shape[1]`` or the model's ``n_features_in_``. These remember
        whether the training file was numbered from 0 or 1, and the test file is numbered alike.
    zero_based : bool, default=None
        Whether the first column is index 0 or index 1. By default it follows ``n_features``, or
        else whether the file uses index 0.

    Returns
    -------
    X : scipy.sparse.csr_matrix of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)

    Raises
    ------
    ValueError
        For a bad line, with the file, the line and the cause.
    """
    if n_features is not None and not (
        isinstance(n_features, Integral) and 0 < int(n_features) < 2**31
    ):
        raise ValueError(f"n_features must be None or from 1 to 2**31 - 1. Got {n_features!r}.")
    stream = path if hasattr(path, "read") else None
    name = path if stream is None else getattr(stream, "name", "the stream")
    X, y = read_rows(name, stream)  # type: ignore[arg-type]
    has_zero = uses_index_zero(X)
    if zero_based is None:
        is_inherited = isinstance(n_features, FeatureCount)
        zero_based = first_index_of(n_features) == 0 if is_inherited else has_zero
    first_index = 0 if zero_based else 1
    if has_zero and not zero_based:
        message = f"{name} uses index 0, which is left out, as the columns start at index 1."
        warnings.warn(message, stacklevel=2)
    X = renumber(X, first_index)
    width = max(X.shape[1], 1) if n_features is None else int(n_features)
    if X.shape[1] > width:
        raise ValueError(
            f"{name} uses index {X.shape[1] - 1 + first_index}, but n_features={width} ends at "
            f"index {width - 1 + first_index}."
        )
    matrix = ZeroBasedMatrix if zero_based else OneBasedMatrix
    return matrix((X.data, X.indices, X.indptr), shape=(len(y), width)), y
