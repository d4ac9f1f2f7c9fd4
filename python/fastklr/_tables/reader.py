"""Reading a CSV or TSV file in pieces of bounded size."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice

from fastklr._tables.cells import clean, counted, is_number
from fastklr._tables.layout import Format, Layout, find_layout, is_remark
from fastklr._tables.splitting import cell_reader
from fastklr._tables.table import Notation, Table

_HEAD_LINES = 200
_HEAD_CHARACTERS = 1 << 17
_CELLS_PER_PIECE = 1 << 17
_LONGEST_CELL = 1 << 24
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


@dataclass
class TableReader(ABC):
    source: str
    layout: Layout
    notation: Notation
    notes: list[str]
    """What was passed over; complete once the pieces are read."""

    @abstractmethod
    def pieces(self) -> Iterator[Table]:
        """Yield at least one piece, and none that is empty."""


def rows_per_piece(width: int) -> int:
    return max(_CELLS_PER_PIECE // width, 64)


@dataclass
class _TextReader(TableReader):
    _lines: Iterator[str]
    _encoding: str
    _short_rows: int = 0
    _last_short: tuple[int, Sequence[str]] = (0, ())

    def pieces(self) -> Iterator[Table]:
        names, size = self.layout.names, rows_per_piece(len(self.layout.names))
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
                    self._report_short_rows(batch[-1][0])
                lines, cells = zip(*batch, strict=True)
                columns = list(zip(*cells, strict=True))
                yield Table(self.source, names, columns, lines, self.notation)
                batch = following

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        names, skipped = self.layout.names, self.layout.skipped_lines
        width, aligned = len(names), self.layout.is_aligned
        lines = islice(self._lines, skipped, None)
        reader = cell_reader(lines, self.layout.separator, width, strict=True)
        starts = ("", names[0])  # Only a row that starts so can be empty, or the header again.
        line = skipped + 1
        try:
            for cells in reader:
                if aligned:
                    cells = [cell for cell in cells if cell.strip()]
                if len(cells) != width or clean(cells[0]) in starts:
                    cells = self._fitted(cells, line)
                if cells:
                    yield line, cells
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(
                f"{self.source}, line {line}: a cell in quotes does not end at a closing quote "
                f"({error}). Is a quote missing, or does a space or other text follow it?"
            ) from error

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        """Bring a row to the header's width. Return no cells if it is not data."""
        layout, names = self.layout, self.layout.names
        filled = list(filter(None, map(clean, cells)))
        if not filled or (len(cells) != len(names) and is_remark(cells)):
            return []
        if layout.has_header and filled == list(filter(None, names)):
            return []
        if "".join(cells[len(names) :]).strip():
            raise self._wrong_width(line, cells)
        if any(names[len(cells) :]):
            if layout.is_aligned or layout.separator == " ":  # Any cell may be the absent one.
                raise self._wrong_width(line, cells)
            self._short_rows, self._last_short = self._short_rows + 1, (line, cells)
        return (cells + [""] * len(names))[: len(names)]

    def _report_short_rows(self, last_line: int) -> None:
        """Some exports drop empty last cells. A footer or a cut leaves a short row at the end."""
        line, cells = self._last_short
        lacks_several = len(self.layout.names) - len(cells) > 1
        if line == last_line and lacks_several and 1 in (self._short_rows, len(cells)):
            raise self._wrong_width(line, cells)
        if self._short_rows:
            rows = counted(self._short_rows, "short row")
            self.notes.append(f"Took the absent last cells of {rows} for empty, as on line {line}.")

    def _wrong_width(self, line: int, cells: Sequence[str]) -> ValueError:
        names = self.layout.names
        cause = "Is a cell missing?"
        if len(cells) > len(names):
            cause = f"Put cells that contain {self.layout.separator!r} in quotes."
        above = f"the header on line {self.layout.skipped_lines}"
        return ValueError(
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


def open_lines(
    text: Iterable[str], source: str, given: Format, expected: Sequence[str] = ()
) -> TableReader:
    """Read as far as the header. `expected` are names that it is likely to hold."""
    csv.field_size_limit(_LONGEST_CELL)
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
    return _TextReader(source, layout, notation, [], chain(head, lines), given.encoding)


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
