"""Where the table is in a file: its separator and its header, judged from the first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fastklr._tables.cells import clean, is_missing, is_number, name_key, quoted, whole_number
from fastklr._tables.splitting import cell_reader

_SEPARATORS = "\t;|,"  # a tie goes to the earlier, as 1,5;2,5 splits evenly at commas too
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(\.\d{3})*,\d+")


@dataclass(frozen=True)
class Format:
    """What the user has said about a file. None leaves it to be found out."""

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    """The line that names the columns, or 0 if none does."""
    encoding: str = "utf-8"
    sheet: str | None = None


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    """Without a header they are "1", "2" and so on."""
    has_header: bool
    skipped_lines: int
    """Those above the first row of data."""
    is_aligned: bool = False
    """Whether a run of separators counts as one, so that no cell can be empty."""


class _Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]
    is_quoted: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(head: list[str], source: str, given: Format, expected: Sequence[str]) -> Layout:
    """`expected` are names that the header is likely to hold."""
    keys = {name_key(name) for name in expected}
    hint = re.fullmatch(r'"?sep=(.)"?\s*', head[0], re.IGNORECASE) if head else None
    head = ["\n", *head[1:]] if hint else head
    if given.header:
        head = ["\n"] * (given.header - 1) + head[given.header - 1 :]
    separator = given.separator or (hint[1] if hint else _find_separator(head, keys))
    rows = _split(head, separator)
    if not rows or (given.header and rows[0].first_line != given.header):
        where = f": line {given.header}, given as the header," if given.header else ""
        raise ValueError(f"{source}{where} is empty.")
    if not given.header:
        rows = rows[_first_row(rows, keys) :]
    aligned = separator == "\t" and _tabs_align(rows)
    if aligned:
        rows = [row._replace(cells=list(filter(None, row.cells))) for row in rows]
    top = rows[0]
    if given.header or (given.header is None and _is_header(rows, keys, source)):
        names = [""] * _has_row_names(top, rows, separator) + top.cells
        return Layout(separator, names, True, top.last_line, aligned)
    length = max(len(top.cells), Counter(len(row.cells) for row in rows).most_common(1)[0][0])
    width = max(_used_width(row) for row in rows if len(row.cells) == length)
    width = max(width, length - 1)  # one empty last column is a trailing separator
    return Layout(separator, [str(n + 1) for n in range(width)], False, top.first_line - 1, aligned)


def is_remark(cells: list[str]) -> bool:
    return cells[0].startswith(("# ", "```"))


def _tabs_align(rows: list[_Row]) -> bool:
    """Whether most rows fill equally many cells, and runs of tabs put those in other places."""
    full = [row for row in rows if row.filled == rows[0].filled]
    return (
        4 * len(full) > 3 * len(rows)
        and len({_used_width(row) for row in full}) > 1
        and len({len(row.cells) for row in full}) > 1
        and any("" in row.cells[1 : _used_width(row)] for row in full)
    )


def _has_row_names(header: _Row, rows: list[_Row], separator: str) -> bool:
    """R's write.table starts each row with a distinct name, for which the header has no cell."""
    rows = [row for row in rows if row.cells != header.cells and not is_remark(row.cells)]
    width, labels = len(header.cells) + 1, {row.cells[0] for row in rows}
    if {len(row.cells) for row in rows} != {width} or max(map(_used_width, rows)) < width:
        return False
    if len(labels) < len(rows) or any(is_number(it) and whole_number(it) is None for it in labels):
        return False
    if rows[0].is_quoted or separator != ",":
        return True
    # Unquoted decimal commas add a cell to each row too.
    pairs = ([",".join(row.cells[n : n + 2]) for row in rows] for n in range(width - 1))
    return not any(all(map(_DECIMAL_COMMA.fullmatch, column)) for column in pairs)


def _split(lines: list[str], separator: str) -> list[_Row]:
    reader = cell_reader(lines, separator)
    rows, previous = [], 0
    for cells in reader:
        is_quoted = lines[previous].startswith('"')
        row = _Row(previous + 1, reader.line_num, [clean(cell) for cell in cells], is_quoted)
        previous = reader.line_num
        if row.filled:
            rows.append(row)
    return rows


def _find_separator(head: list[str], keys: set[str]) -> str:
    def merit(separator: str) -> tuple[int, int]:
        """The expected names that it reveals, and the rows that it splits alike."""
        rows = _split(head, separator)
        widths = Counter(len(row.cells) for row in rows)
        alike = max((count for width, count in widths.items() if width > 1), default=0)
        return max((_matches(row, keys) for row in rows[:30]), default=0), alike

    text = "".join(head)
    merits = {each: merit(each) for each in _SEPARATORS if each in text}
    best = max(merits, key=merits.__getitem__, default=",")
    names, alike = merits.get(best) or merit(best)
    if keys and not names and "," not in text and best == ",":
        return " "
    rows = _split(head, "\t")
    # A single column, whose decimal commas part nothing.
    if len(keys) > 1 and rows and _matches(rows[0], keys) and len(rows[0].cells) == 1:
        return ";" if best == "," and '"' not in text and names == 1 else best
    widths = [len(row.cells) for row in _split(head, best)]
    is_uneven = not names and 2 * alike < len(widths) and not 1 < widths[0] == max(widths)
    return " " if is_uneven and merit(" ")[1] > alike else best


def _matches(row: _Row, keys: set[str]) -> int:
    return len(keys.intersection(map(name_key, row.cells))) if keys else 0


def _used_width(row: _Row) -> int:
    return max(position for position, cell in enumerate(row.cells) if cell) + 1


def _first_row(rows: list[_Row], keys: set[str]) -> int:
    """Pass over titles, remarks and group names, which fill fewer cells than the header."""
    fullest = sorted(row.filled for row in rows)[len(rows) * 3 // 4]
    wide = [n for n, row in enumerate(rows) if 2 * row.filled > fullest]
    named = max(wide[:30], key=lambda n: _matches(rows[n], keys))
    if _matches(rows[named], keys) and not all(map(is_number, keys)):
        return named
    first = wide[0]
    for n in wide[1:30]:
        if rows[n].filled <= rows[first].filled < fullest:
            continue
        if rows[n].filled <= rows[first].filled or any(map(is_number, rows[n].cells)):
            break
        if _resembles_data(rows[n:]):
            break
        first = n
    return first


def _columns_below(rows: list[_Row]) -> list[list[str]]:
    top = rows[0].cells
    below = [row.cells for row in rows[1:] if row.cells != top]
    return [
        [cells[n] for cells in below if n < len(cells) and not is_missing(cells[n])]
        for n in range(len(top))
    ]


def _resembles_data(rows: list[_Row]) -> bool:
    """Whether the first row has numbers where the others do or, failing those, their words."""
    pairs = list(zip(rows[0].cells, _columns_below(rows), strict=True))
    if not any(column for _, column in pairs):
        return any(map(is_number, rows[0].cells))
    numeric = [
        cell
        for cell, column in pairs
        if not is_missing(cell) and 2 * sum(map(is_number, column[:9])) > len(column[:9])
    ]
    if numeric:
        return all(map(is_number, numeric))
    return 2 * sum(cell in column for cell, column in pairs) > len(pairs)


def _is_header(rows: list[_Row], keys: set[str], source: str) -> bool:
    top = rows[0]
    if not _resembles_data(rows):
        return True
    numbers = [cell for cell in top.cells if is_number(cell)]
    new_words = [
        cell
        for cell, column in zip(top.cells, _columns_below(rows), strict=True)
        if column and not (is_number(cell) or is_missing(cell) or cell in column)
    ]
    counts = any(numbers == [str(n + start) for n in range(len(numbers))] for start in (0, 1))
    if counts and len(numbers) >= (2 if new_words else 3):  # as pandas names a matrix's columns
        return True
    if keys.intersection(map(name_key, new_words)) or _matches(top, keys) == top.filled:
        return True
    if new_words and numbers:
        raise ValueError(
            f"{source}: line {top.first_line} ({quoted(top.cells)}) could be the header or data. "
            f"Add --header {top.first_line} or --no-header."
        )
    return False
