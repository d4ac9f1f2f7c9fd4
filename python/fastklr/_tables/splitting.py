"""Splitting lines into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from typing import Any


def cell_reader(lines: Iterable[str], separator: str, width: int = 1, strict: bool = False) -> Any:
    """A `csv.reader` of rows of at least `width` cells. Only `strict` refuses an open quote."""
    lines = _bare_quotes_escaped(lines, width - 1) if separator == "\t" else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _bare_quotes_escaped(lines: Iterable[str], tabs: int) -> Iterator[str]:
    """Spreadsheets quote a TSV file's cells as in CSV, but in plain TSV a quote is just text.

    It is text wherever quoting would fail, or would hide tabs that a full row needs.
    """
    (lines,) = tee(lines, 1)  # A further tee of this one looks ahead without nesting.
    for line in lines:
        if '"' not in line:
            tabs = max(tabs, line.count("\t"))
            yield line
        elif quoting := _quoted_row(chain([line], tee(lines)[1]), tabs):
            tabs = max(tabs, quoting[0] - 1)
            yield from chain([line], islice(lines, quoting[1] - 1))
        else:
            tabs = max(tabs, line.count("\t"))
            cells = (re.sub(r'^"([^"]*)"$', r"\1", it) for it in line.rstrip("\r\n").split("\t"))
            yield "\t".join('"' + cell.replace('"', '""') + '"' for cell in cells)


def _quoted_row(lines: Iterator[str], tabs: int) -> tuple[int, int] | None:
    """The numbers of cells and of lines in the first row, if its quotes do enclose cells."""
    lines, copy = tee(lines)
    reader = csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    row = list(islice(copy, reader.line_num))
    if "\t" in "".join(cells) and row[0].count("\t") == row[-1].count("\t") == tabs:
        return None
    return len(cells), len(row)
