"""From Dask collections to chunks of rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed
from scipy import sparse

from fastklr._arrays import Rows, core_matrix, row_count

_ROWS_PER_LOCAL_CHUNK = 1 << 16


class Chunks(NamedTuple):
    """X and the columns that go with it, all from one graph.

    Computed apart, they could come from two runs of a shuffle or a random source, and not match.
    """

    blocks: list[Delayed]
    columns: list[Any]
    """Each is a `LazyColumn`, or as the caller gave it."""

    def column_parts(self) -> list[Delayed]:
        lazy = (column for column in self.columns if isinstance(column, LazyColumn))
        return [part for column in lazy for part in column.parts]

    def joined_columns(self, parts: Sequence[Any]) -> list[Any]:
        """The columns in memory, from the values of `column_parts`."""
        remaining = iter(parts)
        return [
            _join([next(remaining) for _ in column.parts])
            if isinstance(column, LazyColumn)
            else column
            for column in self.columns
        ]


class LazyColumn(NamedTuple):
    parts: list[Delayed]


def split_into_chunks(X: Any, *columns: Any) -> Chunks:
    """X may be in memory too, or None."""
    parts = [_blocks(item) if dask.is_dask_collection(item) else None for item in (X, *columns)]
    frames = {i: item for i, item in enumerate((X, *columns)) if _is_like_frame(item, X)}
    if len(frames) > 1:  # Dask optimises each frame on its own, unless one expression holds them
        bundles = X.map_partitions(
            _bundle,
            *list(frames.values())[1:],
            meta=("bundle", object),
            enforce_metadata=False,
            clear_divisions=True,
        ).to_delayed()
        for place, i in enumerate(frames):
            parts[i] = [bundle[place] for bundle in bundles]
    lazy = [c if p is None else LazyColumn(p) for c, p in zip(columns, parts[1:], strict=True)]
    return Chunks(parts[0] or ([] if X is None else _local_blocks(X)), lazy)


def whole_rows(X: Any) -> Any:
    """A Dask array whose blocks span all its columns."""
    return X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X


def as_rows(block: Any) -> Rows:
    """A float32 or float64 array, or such a CSR matrix in canonical form."""
    kinds = set(block.dtypes) if hasattr(block, "dtypes") else {block.dtype}
    if unfit := sorted(str(kind) for kind in kinds if kind.kind in "cmM"):
        raise ValueError(f"X must hold real numbers, but it has values of type {unfit[0]}.")
    dtype = np.float32 if kinds == {np.dtype(np.float32)} else np.float64
    if hasattr(block, "tocsr"):
        rows = sparse.csr_matrix(block.tocsr(), dtype=dtype, copy=True)
        core_matrix(rows)  # refuses a malformed matrix before SciPy follows its indices
        rows.sum_duplicates()
        return rows
    if hasattr(block, "to_numpy"):
        return block.to_numpy(dtype, na_value=np.nan)
    return np.asarray(np.ma.filled(block.astype(dtype, copy=False), np.nan))


def stack_rows(parts: Sequence[Rows]) -> Rows:
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_matrix(part) for part in parts], format="csr")
    return np.concatenate(parts)


def bytes_of(rows: Rows) -> int:
    return int(rows.data.nbytes + rows.indices.nbytes if sparse.issparse(rows) else rows.nbytes)


def _is_like_frame(item: Any, X: Any) -> bool:
    frames = all(dask.is_dask_collection(c) and hasattr(c, "divisions") for c in (item, X))
    return frames and item.npartitions == X.npartitions


def _bundle(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _blocks(collection: Any) -> list[Delayed]:
    if isinstance(collection, Delayed):
        return [collection]
    if hasattr(collection, "numblocks"):
        return list(whole_rows(collection).to_delayed(optimize_graph=False).ravel())
    return list(collection.to_delayed())


def _local_blocks(X: Any) -> list[Delayed]:
    size = _ROWS_PER_LOCAL_CHUNK
    rows = as_rows(X if hasattr(X, "shape") else np.asarray(X))
    parts = (rows[i * size : (i + 1) * size] for i in range(math.ceil(row_count(rows) / size)))
    return [dask.delayed(part, traverse=False) for part in parts]


def _join(parts: list[Any]) -> Any:
    """Empty parts are left out, as their type is often only a guess."""
    return np.concatenate([np.asarray(part) for part in parts if len(part)] or [np.empty(0)])
