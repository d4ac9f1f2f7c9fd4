"""Rows on a worker, for the restricted model.

A chunk's distinct rows are cut into pieces, which are files in the worker's scratch folder. The
system caches those while it has memory, and they never count against the worker's limit. Every
result is per piece, so that no sum depends on where the pieces are.
"""

import hashlib
import math
import os
import sys
import tempfile
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, core_matrix, row_count
from fastklr._cluster.chunks import as_rows, bytes_of, stack_rows
from fastklr._cluster.session import Outcome, Session, StateLost
from fastklr._fitting.kernel_setup import kernel_operator
from fastklr._models.kernels import Kernel

PieceName: TypeAlias = tuple[int, int]
"""The number of the chunk, and of the piece in it."""

_PIECE_BYTES = 8 << 20
_PIECE_ROWS = 1 << 16


class Piece:
    def __init__(self, rows: Rows, folder: str) -> None:
        self.size = row_count(rows)
        descriptor, self._path = tempfile.mkstemp(".rows", "fastklr-", folder)
        os.close(descriptor)
        weakref.finalize(self, Path(self._path).unlink, missing_ok=True)
        joblib.dump(rows if sparse.issparse(rows) else np.ascontiguousarray(rows), self._path)

    def take(self, rows: Integers) -> Rows:
        part = joblib.load(self._path, mmap_mode="r")
        return part[rows] if sparse.issparse(part) else np.asarray(part).take(rows, axis=0)


class Survey(NamedTuple):
    """What the client learns of a chunk."""

    keys: NDArray[np.uint64]
    digests: NDArray[np.uint64]
    """Two hashes of each distinct row."""
    places: Integers
    """For each row of the chunk, its distinct row."""
    piece_sizes: list[int]
    features: int

    def fingerprint(self) -> bytes:
        return hashlib.blake2b(self.digests.tobytes()).digest()


def store_chunk(session: Session, number: int, wanted: set[int] | None, block: Any) -> Survey:
    """Keep the `wanted` pieces, or all. They are in hash order, whatever the rows' order was."""
    X, run = as_rows(block), session.run(1)
    matrix, size = core_matrix(X), row_count(X)
    try:
        rows, keys, _, places = _core.distinct_rows(matrix, np.zeros(size), np.ones(size), run)
    except ValueError as error:
        raise ValueError(f"Chunk {number}: {error}") from None
    values = int(np.diff(X.indptr)[rows].sum()) if sparse.issparse(X) else len(rows) * X.shape[1]
    count = math.ceil(max(values * X.dtype.itemsize / _PIECE_BYTES, len(rows) / _PIECE_ROWS))
    parts = np.array_split(rows, min(count, len(rows))) if size else []
    for i, part in enumerate(parts):
        session.check()
        if wanted is None or i in wanted:
            session.pieces[number, i] = Piece(X[part], session.folder)
    digests = _core.row_digests(matrix, rows, run)
    return Survey(keys, digests, places, list(map(len, parts)), X.shape[1])


def list_pieces(session: Session) -> list[PieceName]:
    # Reading is over, and Arrow holds on to several partitions' worth, which the caches could use.
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    return list(session.pieces)


def give_piece(session: Session, name: PieceName) -> Rows:
    piece = _piece(session, name)
    del session.pieces[name]
    return piece.take(np.arange(piece.size))


def accept_piece(session: Session, name: PieceName, given: Outcome | None) -> None:
    if given is None:
        raise StateLost
    session.pieces[name] = Piece(given.value, session.folder)


def _piece(session: Session, name: PieceName) -> Piece:
    session.check()
    if name not in session.pieces:
        raise StateLost
    piece: Piece = session.pieces[name]
    return piece


def on_rows(
    session: Session, function: Any, shared: Any, work: dict[PieceName, tuple[Integers, Any]]
) -> dict[PieceName, Any]:
    """Call function(session, the chosen rows, shared, the piece's own argument) for each piece."""
    return {
        name: function(session, _piece(session, name).take(rows), shared, own)
        for name, (rows, own) in work.items()
    }


def fetch(session: Session, X: Rows, _shared: None, _own: None) -> Rows:
    return X


def moments(session: Session, X: Rows, _shared: None, weights: Floats) -> tuple[float, float, Rows]:
    """The total weight, the sum of the columns' variances, and the mean as a row."""
    within, _ = _core.spread(core_matrix(X), np.arange(row_count(X)), weights, session.run())
    shares = weights[np.newaxis] / weights.sum()
    if sparse.issparse(X):
        return weights.sum(), within, as_rows(sparse.csr_matrix(shares) @ X)
    origin = X[:1].astype(np.float64)  # so that a large offset costs no digits
    return weights.sum(), within, origin + shares @ (X - origin)


def traits(session: Session, X: Rows, kernel: Kernel, _own: None) -> tuple[float, float, bool]:
    operator = operator_of(X, kernel, _run(session, kernel), resident=False)
    return operator.largest_entry, operator.entry_cost, operator.allows_float32


def block(session: Session, X: Rows, _shared: None, _own: None) -> Floats:
    """K(X, landmarks)."""
    kernel, landmarks = _landmarks(session)
    run, size = _run(session, kernel), row_count(landmarks)
    operator = operator_of(stack_rows([landmarks, X]), kernel, run, resident=False)
    values = operator.block(np.arange(size, operator.size), np.arange(size), True, run)
    return np.ascontiguousarray(values, np.float64)


def operator_of(X: Rows, kernel: Kernel, run: _core.Run, resident: bool) -> _core.Kernel:
    rows = np.arange(row_count(X))
    return kernel_operator(X, rows, kernel, run, may_centre=False, resident=resident)


def _run(session: Session, kernel: Kernel) -> _core.Run:
    return session.run(1 if callable(kernel.function) else None)


def _landmarks(session: Session) -> tuple[Kernel, Rows]:
    if session.setting is None:
        raise StateLost
    kernel, landmarks = session.setting
    return kernel, landmarks


@dataclass
class Strips:
    """A worker's part of K(some rows, landmarks): a strip for each piece, kept if it fits."""

    rows: dict[PieceName, Integers]
    float64: bool
    stores: bool
    """Whether the kernel's values are worth keeping too, and not only the rows."""

    def __post_init__(self) -> None:
        self.kept: dict[PieceName, _core.Strip] = {}
        self.bytes = 0

    def strip(self, session: Session, name: PieceName) -> _core.Strip:
        if name in self.kept:
            return self.kept[name]
        kernel, landmarks = _landmarks(session)
        piece, rows, size = _piece(session, name), self.rows[name], row_count(landmarks)
        X = stack_rows([landmarks, piece.take(rows)])
        tiles = self.stores * len(rows) * (size + 16) * (8 if self.float64 else 4)
        needed = tiles + 2 * bytes_of(X) + 64 * row_count(X)
        # Samples are swept most often, so some room is left for them.
        room = session.budget * (1 if 2 * len(rows) < piece.size else 0.75)
        keeps = sum(cache.bytes for cache in session.caches.values()) + needed <= room
        operator = operator_of(X, kernel, _run(session, kernel), resident=not self.float64)
        strip = _core.Strip(operator, size, self.float64, tiles if keeps else 0)
        if keeps:
            self.kept[name] = strip
            self.bytes += needed
        return strip


def multiply_strips(
    session: Session,
    key: int,
    definition: tuple[dict[PieceName, Integers], bool, bool] | None,
    vectors: Floats | dict[PieceName, Floats],
) -> dict[PieceName, Floats]:
    """Multiply by vectors over the landmarks or, transposed, by vectors over each piece's rows."""
    if definition is not None:
        session.caches[key] = Strips(*definition)
    strips: Strips = session.cache(key)
    run = _run(session, _landmarks(session)[0])
    if isinstance(vectors, dict):
        return {n: strips.strip(session, n).multiply(v, True, run) for n, v in vectors.items()}
    return {n: strips.strip(session, n).multiply(vectors, False, run) for n in strips.rows}
