"""Reading a CSV or TSV file in pieces of bounded size."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import BinaryIO

from fastklr._tables.cells import clean, counted, is_number
from fastklr._tables.layout import Format, Layout, find_layout
from fastklr._tables.table import Notation, Table

_HEAD_LINES = 200
_HEAD_CHARACTERS = 1 << 17
_CELLS_PER_PIECE = 1 << 17
_LONGEST_CELL = 1 << 24
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


@dataclass
class TableReader:
    source: str
    layout: Layout
    notation: Notation
    notes: list[str]
    """What was passed over; complete once the pieces are read."""
    _lines: Iterator[str]
    _encoding: str

    def pieces(self) -> Iterator[Table]:
        """Yield at least one piece, and none that is empty."""
        names = self.layout.names
        size = max(_CELLS_PER_PIECE // len(names), 64)
        with _reading(self.source, self._encoding):
            rows = self._rows()
            batch = list(islice(rows, size))
            if not batch:
                raise ValueError(f"{self.source} has a header, but no rows of data.")
            while batch:
                batch.extend(islice(rows, 1))
                if following := list(islice(rows, size - 1)):
                    following.insert(0, batch.pop())
                else:
                    self._drop_total(batch)
                lines, cells = zip(*batch, strict=True)
                columns = list(zip(*cells, strict=True))
                yield Table(self.source, names, columns, lines, self.notation)
                batch = following

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        names, skipped = self.layout.names, self.layout.skipped_lines
        reader = csv.reader(
            islice(self._lines, skipped, None),
            delimiter=self.layout.separator,
            skipinitialspace=True,
            strict=True,  # or else an open quote would swallow the rest of the file
        )
        width, header = len(names), names if self.layout.has_header else None
        line = skipped + 1
        try:
            for cells in reader:
                if len(cells) != width:
                    cells = self._fitted(cells, line)
                if cells != header and "".join(cells).strip():
                    yield line, cells
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(
                f"{self.source}, line {line}: a cell in quotes does not end at a closing quote "
                f"({error}). Is a quote missing, or does a space or other text follow it?"
            ) from error

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        """Bring a row to the header's width, if that loses and invents nothing."""
        names = self.layout.names
        if not "".join(cells).strip() or cells[0].startswith(("# ", "```")):
            return []
        if not "".join(chain(cells[len(names) :], names[len(cells) :])).strip():
            return (cells + [""] * len(names))[: len(names)]
        cause = "Is a cell missing?"
        if len(cells) > len(names):
            cause = f"Put cells that contain {self.layout.separator!r} in quotes."
        above = f"the header on line {self.layout.skipped_lines}"
        raise ValueError(
            f"{self.source}, line {line}: the row has {counted(len(cells), 'cell')}, but "
            f"{above if self.layout.has_header else 'the first row'} has {len(names)}. {cause}"
        )

    def _drop_total(self, batch: list[tuple[int, list[str]]]) -> None:
        line, (first, *rest) = batch[-1]
        others = [clean(cells[0]) for _, cells in batch[:-1]]
        if not (_TOTAL.fullmatch(clean(first)) and others) or clean(first) in others:
            return
        # Total may also be a name, so the row must differ from data in some other way.
        if not all(map(clean, rest)) or is_number(others[0]):
            self.notes.append(f"Passed over line {line}, a row of totals.")
            batch.pop()


def open_table(
    stream: BinaryIO, source: str, given: Format, expected: Sequence[str] = ()
) -> TableReader:
    """Read as far as the header. `expected` are names that it is likely to hold."""
    csv.field_size_limit(_LONGEST_CELL)
    text = io.TextIOWrapper(stream, given.encoding, newline="")
    lines = (line.replace("\0", "").removeprefix("\ufeff") for line in text)
    with _reading(source, given.encoding):
        head = list(islice(lines, given.header or 0))
        filled = size = 0
        for line in lines:
            head.append(line)
            filled, size = filled + bool(line.strip()), size + len(line)
            if filled >= _HEAD_LINES or (filled >= 20 and size >= _HEAD_CHARACTERS):
                break
        layout = find_layout(head, source, given, expected)
    notation = Notation(layout.separator, given.decimal)
    return TableReader(source, layout, notation, [], chain(head, lines), given.encoding)


@contextmanager
def _reading(source: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{source} is not {encoding} text. Save it as CSV in UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except csv.Error as error:
        raise ValueError(f"{source} cannot be read as a table: {error}.") from error
