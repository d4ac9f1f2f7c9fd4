"""Models that do not know how many features there are, as those in LIBSVM's files do not."""

from dataclasses import replace

import numpy as np

from fastklr._arrays import Csr, Rows, kept_offsets
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Model


def match_widths(model: Model, X: Rows) -> tuple[Model, Rows]:
    """Make the two equally wide, taking the features that either lacks to be 0.

    Only sparse rows may be narrower than the model.
    """
    function = model.function
    if isinstance(function, LinearFunction):
        return model, _with_width(X, function.n_features)
    if function.linear is not None:
        return model, _with_width(X, function.linear.n_features)
    if not function.kernel.is_built_in:
        needed = int(function.support.max(initial=-1)) + 1
        if X.shape[1] < needed:
            raise ValueError(
                f"The model needs kernel values for {needed} training rows, but the data has "
                f"{X.shape[1]}."
            )
        return model, X
    vectors = function.vectors
    if X.shape[1] <= vectors.shape[1]:
        return model, _with_width(X, vectors.shape[1])
    # Features that no support vector has still add to distances.
    if isinstance(vectors, np.ndarray):
        rows, columns = np.nonzero(vectors)
        indptr = np.searchsorted(rows, np.arange(len(vectors) + 1))
        vectors = Csr(vectors[rows, columns], columns, indptr, vectors.shape)
    wider = replace(function, vectors=_with_width(vectors, X.shape[1]), _predictor=None)
    return replace(model, function=wider), X


def _with_width(X: Rows, width: int) -> Rows:
    if isinstance(X, np.ndarray):
        if X.shape[1] < width:
            raise ValueError(f"X has {X.shape[1]} features, but the model uses {width}.")
        return X[:, :width]
    data, indices, indptr = X.data, X.indices, X.indptr
    if X.shape[1] > width:
        kept = indices < width
        data, indices = data[kept], indices[kept]
        indptr = kept_offsets(X, kept).astype(indptr.dtype)
    arrays, shape = (data, indices, indptr), (X.shape[0], width)
    return Csr(*arrays, shape) if isinstance(X, Csr) else type(X)(arrays, shape=shape)
