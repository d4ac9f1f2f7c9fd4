"""Parquet files and workbooks, whose typed values become the text that a CSV file would hold."""

import csv
import datetime
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import chain
from typing import Any, BinaryIO

from fastklr._tables.cells import clean, quoted
from fastklr._tables.layout import Format, Layout
from fastklr._tables.reader import TableReader, open_lines, rows_per_piece
from fastklr._tables.table import Notation, Table

# A zero after 1.234 shows that its point is no thousands mark.
_LIKE_THOUSANDS = r"^-?[1-9]\d{0,2}\.\d{3}$"


def open_workbook(
    stream: BinaryIO, source: str, given: Format, expected: Sequence[str] = ()
) -> TableReader:
    """Read a sheet as its CSV export would be read. A row's number counts as its line."""
    with _library("python-calamine", source, "a workbook (xlsx, xls or ods)"):
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        book = CalamineWorkbook.from_filelike(stream)
        sheets = [it for it in book.sheets_metadata if it.typ == SheetTypeEnum.WorkSheet]
        names = [it.name for it in sheets if it.visible == SheetVisibleEnum.Visible]
        wanted = names
        if given.sheet is not None:
            wanted = [it.name for it in sheets if it.name.casefold() == given.sheet.casefold()]
        loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
        sheet = next((it for it in loaded if it.start), None)
        rows = sheet.to_python() if sheet else []
    if sheet is None or sheet.start is None:
        name = "" if given.sheet is None else f" {given.sheet!r}"
        raise ValueError(f"{source} has no sheet{name} with cells. It has {quoted(names, 12)}.")

    def lines() -> Iterator[str]:
        for row in rows:
            line = io.StringIO()
            csv.writer(line).writerow(_text(value, given.decimal or ".") for value in row)
            yield line.getvalue()

    above = ["\n"] * sheet.start[0]
    place = f"{source} (sheet {sheet.name!r})" if len(names) > 1 else source
    reader = open_lines(chain(above, lines()), place, replace(given, separator=","), expected)
    if given.sheet is None and len(names) > 1:
        others = quoted(name for name in names if name != sheet.name)
        reader.notes.append(f"Read the sheet {sheet.name!r}, and not {others}; --sheet chooses.")
    return reader


def open_parquet(stream: BinaryIO, source: str, given: Format) -> TableReader:
    with _library("pyarrow", source, "a Parquet file"):
        file = import_module("pyarrow.parquet").ParquetFile(stream, pre_buffer=False)
        stored = file.schema_arrow.names
        # pandas stores its index last, where it would be taken for the target.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    first = [at for at, name in enumerate(stored) if name in index]
    order = [at for at in first if not re.fullmatch(r"__index_level_\d+__", stored[at])]
    order += [at for at in range(len(stored)) if at not in first]
    names = [clean(stored[at]) for at in order]
    if not (any(names) and file.metadata.num_rows):
        raise ValueError(f"{source} has no rows of data.")
    notation = Notation(chosen=given.decimal)
    return _ParquetReader(source, Layout(",", names, True, 0), notation, [], file, order)


@dataclass
class _ParquetReader(TableReader):
    _file: Any
    _order: list[int]

    def pieces(self) -> Iterator[Table]:
        names, mark, first = self.layout.names, self.notation.chosen or ".", 1
        with _library("pyarrow", self.source, "a Parquet file"):
            for batch in self._file.iter_batches(rows_per_piece(len(names)), use_threads=False):
                columns = [_column_text(batch.column(at), mark) for at in self._order]
                rows = range(first, first + len(batch))
                yield Table(self.source, names, columns, rows, self.notation)
                first = rows.stop


def _column_text(column: Any, mark: str) -> list[str]:
    pa, pc = import_module("pyarrow"), import_module("pyarrow.compute")
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        text = pc.replace_substring_regex(column.cast(pa.string()), _LIKE_THOUSANDS, r"\00")
        text = text if mark == "." else pc.replace_substring(text, ".", mark)
        return list(text.fill_null("").to_pylist())
    if pa.types.is_timestamp(kind):  # Python's times have no nanoseconds.
        column = column.cast(pa.timestamp("us", kind.tz), safe=False)
    return [_text(value, mark) for value in column.to_pylist()]


def _text(value: object, mark: str) -> str:
    match value:
        case str():
            return value.replace("\0", "")
        case None:
            return ""
        case float():
            text = repr(value).removesuffix(".0")
            return (text + "0" if re.match(_LIKE_THOUSANDS, text) else text).replace(".", mark)
        case datetime.date() | datetime.time():
            return value.isoformat().removesuffix("T00:00:00")
        case datetime.timedelta():
            return _text(value.total_seconds(), mark)
        case bytes():
            return _text(value.decode(errors="backslashreplace"), mark)
    return str(value)


@contextmanager
def _library(package: str, source: str, kind: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'{source} looks like {kind}, which needs {package}: pip install "fastklr[formats]"'
        ) from error
    except MemoryError:
        raise
    except Exception as error:  # Both libraries raise many types for a damaged file.
        raise ValueError(f"{source} cannot be read as {kind}: {error}") from error
