"""Lazy prediction, block by block. It needs no cluster: any Dask scheduler will do."""

from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastklr import _core
from fastklr._arrays import row_count
from fastklr._cluster.chunks import as_rows, split_into_chunks, whole_rows
from fastklr._models.model import Model


def predict_lazily(model: Model, X: Any, finish: str | None) -> Any:
    """A Dask array of decisions or, if `finish` names a method of the model, of its results."""
    if hasattr(X, "divisions"):
        X = X.map_partitions(as_rows, meta=np.empty((0, len(X.columns))), enforce_metadata=False)
    X, empty = whole_rows(X), _no_predictions(model, finish)
    return da.map_blocks(
        _predict_block,
        X,
        dask.delayed(model, traverse=False),  # one copy for all the blocks
        finish,
        chunks=(X.chunks[0], *((size,) for size in empty.shape[1:])),
        drop_axis=[1] if empty.ndim == 1 else [],
        meta=empty,
    )


def predict_beside(model: Model, X: Any, *columns: Any) -> list[Any]:
    """Compute the predictions, and in the same graph the columns that go with X."""
    chunks, shared = split_into_chunks(X, *columns), dask.delayed(model, traverse=False)
    blocks = [dask.delayed(_predict_block)(block, shared, "predictions") for block in chunks.blocks]
    predictions, parts = dask.compute(blocks, chunks.column_parts())
    return [np.concatenate(predictions), *chunks.joined_columns(parts)]


def _finished(model: Model, decisions: NDArray[Any], finish: str | None) -> NDArray[Any]:
    return decisions if finish is None else getattr(model, finish)(decisions)


def _no_predictions(model: Model, finish: str | None) -> NDArray[Any]:
    scores = np.empty((0, len(model.function.intercepts)))
    return _finished(model, model.decide(scores, _core.Run(1)), finish)


def _predict_block(block: Any, model: Model, finish: str | None) -> NDArray[Any]:
    X = as_rows(block)
    if row_count(X) == 0:
        return _no_predictions(model, finish)
    checked_later = model.function.checks_values
    if not checked_later and not np.isfinite(X.data if sparse.issparse(X) else X).all():
        raise ValueError("Input X contains NaN or infinity.")
    # One thread, as Dask runs a block on each of its own.
    return _finished(model, model.decisions(X, _core.Run(1)), finish)
