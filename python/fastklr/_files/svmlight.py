"""The public reader of the sparse text format."""

import warnings
from numbers import Integral
from typing import Any, BinaryIO

from scipy.sparse import csr_array
from sklearn import get_config

from fastklr._arrays import Floats
from fastklr._files.numbering import NumberedColumns, find_first_index, renumber, uses_index_zero
from fastklr._files.sparse_text import read_rows
from fastklr._files.streams import FilePath


class OneBasedArray(NumberedColumns, csr_array):  # type: ignore[misc]
    _first_index = 1


class ZeroBasedArray(NumberedColumns, csr_array):  # type: ignore[misc]
    _first_index = 0


def load_svmlight(
    path: FilePath | BinaryIO, n_features: int | None = None, *, zero_based: bool | None = None
) -> tuple[Any, Floats]:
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
        else whether the file uses index 0. A warning says if that leaves a doubt.

    Returns
    -------
    X : scipy.sparse.csr_matrix or csr_array of shape (n_samples, n_features)
        scikit-learn's setting ``sparse_interface`` chooses the type.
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
    if zero_based is not None:
        first_index = 0 if zero_based else 1
        if not zero_based and uses_index_zero(X):
            message = f"{name} uses index 0, which is left out, as the columns start at index 1."
            warnings.warn(message, stacklevel=2)
    elif n_features is None:
        first_index = 0 if uses_index_zero(X) else 1
    else:
        first_index = find_first_index(X, n_features, name, "Pass zero_based=True or False.")
    X = renumber(X, first_index)
    width = max(X.shape[1], 1) if n_features is None else int(n_features)
    if X.shape[1] > width:
        raise ValueError(
            f"{name} uses index {X.shape[1] - 1 + first_index}, but n_features={width} ends at "
            f"index {width - 1 + first_index}."
        )
    return _sparse_type(first_index)((X.data, X.indices, X.indptr), shape=(len(y), width)), y


def _sparse_type(first_index: int) -> Any:
    if get_config().get("sparse_interface") == "sparray":  # a setting since scikit-learn 1.9
        return OneBasedArray if first_index else ZeroBasedArray
    from fastklr._files.numbered_matrices import OneBasedMatrix, ZeroBasedMatrix

    return OneBasedMatrix if first_index else ZeroBasedMatrix
