"""Opening the data of a command, which may be a table in any format or in the sparse format."""

import argparse
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

from fastklr._arrays import Csr, Floats
from fastklr._files.sparse_text import read_pieces, read_rows
from fastklr._files.streams import open_input
from fastklr._tables.layout import Format
from fastklr._tables.reader import TableReader, open_lines
from fastklr._tables.typed_files import open_parquet, open_workbook

_HEAD_BYTES = 1 << 16
_SPARSE_ROW = re.compile(
    rb"\s*([^\s,;]+|\d+(,\d+)+)"  # Several labels match too, so that the error names them.
    rb"\s+(qid|\d+):(\s+(?=[-+.\d]))?[^\s,;:]+(\s+[^\s,;]*:|\s*$|\s*#)"
)
_LABEL = re.compile(rb"\n[ \t]*([-+.\d][-+.\deE]{0,30})(?=\s)")
_WORKBOOK = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"  # The fifth byte starts its first header, and is in no column's name.
_NOT_TABLES = {(b"ARROW1",): "an Arrow file", (b'{"', b"{\n", b"[{", b"[\n"): "JSON"}
_MOST_SPELLINGS = 10_000


class _Replay(io.RawIOBase):
    """Gives the bytes that were looked at and then the rest, as a pipe cannot be read twice."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest
        self.head, self._tail = head, b"\n"
        self.spellings: dict[bytes, None] | None = None
        """If set, collects the ways in which lines begin."""

    def seekable_file(self) -> BinaryIO:
        """For formats whose index is at their end. Only a plain file need not be copied."""
        is_plain = isinstance(self._rest, io.BufferedReader) and self._rest.seekable()
        if is_plain and self._rest.tell() == len(self.head):
            self._rest.seek(0)
            return self._rest
        return io.BytesIO(self.head + self._rest.read())

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), 1 << 20)
        data = self._head.read(size) or self._rest.read(size)
        if self.spellings is not None and len(self.spellings) < _MOST_SPELLINGS:
            text = self._tail + data.removeprefix(b"\xef\xbb\xbf")
            self.spellings.update(dict.fromkeys(_LABEL.findall(text)))
            self._tail = text[-64:]
        buffer[: len(data)] = data
        return len(data)


@dataclass(frozen=True)
class Source:
    name: str
    is_sparse: bool
    given: Format
    first_index: int | None
    """Of a sparse file's first column, if the user has named it."""
    _stream: _Replay

    def table(self, expected: Sequence[str] = ()) -> TableReader:
        if self._stream.head.startswith(_PARQUET):
            return open_parquet(self._stream.seekable_file(), self.name, self.given)
        if self._stream.head.startswith(_WORKBOOK):
            return open_workbook(self._stream.seekable_file(), self.name, self.given, expected)
        stream = io.BufferedReader(self._stream, 1 << 16)
        text = io.TextIOWrapper(stream, self.given.encoding, newline="")
        return open_lines(text, self.name, self.given, expected)

    def sparse_pieces(self) -> Iterator[tuple[Csr, Floats]]:
        return read_pieces(self.name, io.BufferedReader(self._stream))

    def sparse_rows(self) -> tuple[Csr, list[str]]:
        """All rows, and their labels as each was first typed: +1 stays +1."""
        spellings = self._stream.spellings = {}
        X, labels = read_rows(self.name, io.BufferedReader(self._stream))
        typed = {float(text): text.decode() for text in reversed(spellings)}
        return X, [typed.get(label) or number_text(label) for label in labels.tolist()]


def number_text(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


@contextmanager
def open_source(options: argparse.Namespace) -> Iterator[Source]:
    name = "the standard input" if options.data == "-" else options.data
    given = Format(
        options.separator, options.decimal, options.header, options.encoding, options.sheet
    )
    with open_input(options.data) as stream:
        head = stream.read(_HEAD_BYTES)
        for marks, kind in _NOT_TABLES.items():
            if head.startswith(marks):
                raise ValueError(f"{name} is {kind}. Save the table as CSV or Parquet.")
        if given.sheet is not None and not head.startswith(_WORKBOOK):
            raise ValueError(f"{name} is not a workbook, so it has no --sheet.")
        is_table = given.separator or given.header or head.startswith((_PARQUET, *_WORKBOOK))
        is_sparse = not is_table and _looks_sparse(head)
        yield Source(name, is_sparse, given, options.first_index, _Replay(head, stream))


def _looks_sparse(head: bytes) -> bool:
    """Rows that have only a label say nothing either way."""
    lines = [line.partition(b"#")[0].strip() for line in head.splitlines()]
    lines = [line for line in lines if not re.fullmatch(rb"[-+.\d]*", line)][:20]
    return 0 < len(lines) <= 2 * sum(bool(_SPARSE_ROW.match(line)) for line in lines)
