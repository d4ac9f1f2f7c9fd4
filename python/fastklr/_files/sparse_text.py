"""Reading and writing rows in the sparse text format. Column j holds index j, as written."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import BinaryIO

import numpy as np

from fastklr import _core
from fastklr._arrays import Csr, Floats, Rows, core_matrix
from fastklr._files.streams import FilePath, open_input
from fastklr._resources import thread_count

_PIECE_BYTES = 32 << 20
_MAX_LINE_BYTES = 256 << 20
_NUMBERS_PER_WRITE = 1 << 20
_NOT_TEXT = {
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text; save it as UTF-8",
    (b"PK\3\4",): "is a zip archive; unpack it",
    (b"\x28\xb5\x2f\xfd",): "is compressed with Zstandard; use gzip, bzip2 or xz, or a pipe",
}


def read_rows(path: FilePath, stream: BinaryIO | None = None) -> tuple[Csr, Floats]:
    """Read a whole file. If `stream` is given, `path` only names it in errors."""
    pieces = list(read_pieces(path, stream))
    if len(pieces) == 1:
        return pieces[0]
    labels = np.concatenate([piece[1] for piece in pieces])
    entries = sum(len(X.data) for X, _ in pieces)
    shape = (len(labels), max(X.shape[1] for X, _ in pieces))
    integer = np.int32 if entries < 2**31 else np.int64
    whole = Csr(
        np.empty(entries), np.empty(entries, integer), np.zeros(len(labels) + 1, integer), shape
    )
    row = 0
    while pieces:  # each is freed once it is copied, so the data is never held twice
        X, _ = pieces.pop(0)
        first = int(whole.indptr[row])
        whole.data[first : first + len(X.data)] = X.data
        whole.indices[first : first + len(X.data)] = X.indices
        whole.indptr[row : row + len(X.indptr)] = X.indptr.astype(integer) + first
        row += X.shape[0]
    return whole, labels


def read_pieces(path: FilePath, stream: BinaryIO | None = None) -> Iterator[tuple[Csr, Floats]]:
    """Yield rows and their labels, a piece at a time; each is as wide as its own indices need."""
    line, rows = 1, 0
    with open_input(path) if stream is None else nullcontext(stream) as source:
        while text := source.read(_PIECE_BYTES):
            for marks, cause in _NOT_TEXT.items():
                if line == 1 and text.startswith(marks):
                    raise ValueError(f"{path} {cause}")
            rest = source.readline(_MAX_LINE_BYTES)
            if len(rest) == _MAX_LINE_BYTES:
                raise ValueError(f"{path} has a line of over 256 MB, which is the limit")
            try:
                X, labels, lines = parse_rows(text + rest, first_line=line)
            except ValueError as error:
                raise ValueError(f"{path}: Wrong input format at {error}") from None
            line, rows = line + lines, rows + len(labels)
            if len(labels):
                yield X, labels[:, 0]
    if not rows:
        raise ValueError(f"{path} has no rows")


def parse_rows(
    text: bytes | bytearray | memoryview, labels: int = 1, first_line: int = 1
) -> tuple[Csr, Floats, int]:
    """Return the features, the `labels` numbers that start each row, and the count of lines."""
    run = _core.Run(thread_count(None))
    numbers, data, indices, indptr, columns, lines = _core.parse_text(
        np.frombuffer(text, np.uint8), labels, first_line, run
    )
    rows = len(indptr) - 1
    return Csr(data, indices, indptr, (rows, columns)), numbers.reshape(rows, labels), lines


def write_rows(
    file: BinaryIO,
    numbers: Floats,
    features: Rows | None = None,
    *,
    digits: tuple[int, int] = (0, 0),
    first_index: int = 0,
    trailing_blank: bool = True,
) -> None:
    """Write a line per row: its `numbers`, then its non-zero `features` as index:value.

    `digits` are those of %g, for a line's first number and for the others; 0 is the shortest text
    that reads back exactly.
    """
    rows, run = len(numbers), _core.Run(thread_count(None))
    size = numbers.size
    if features is not None:
        size += features.size if isinstance(features, np.ndarray) else len(features.data)
    step = max(rows * _NUMBERS_PER_WRITE // max(size, 1), 1)
    for first in range(0, rows, step):
        part = slice(first, first + step)
        matrix = None
        if features is not None:
            matrix = core_matrix(features if step >= rows else features[part])
        file.writelines(
            _core.format_text(
                core_matrix(numbers[part]), matrix, *digits, first_index, trailing_blank, run
            )
        )
