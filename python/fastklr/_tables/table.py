"""Named columns of cells: a whole table, or a piece of one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self, overload

import numpy as np

from fastklr._arrays import Floats
from fastklr._tables.cells import (
    NO_NUMBER,
    Distinct,
    clean,
    is_multiplier,
    name_key,
    number,
    proven_marks,
    quoted,
    simple_numbers,
)


@dataclass
class Notation:
    """What is known of a file's decimal mark. It settles cells such as 1,234."""

    separator: str = ","
    chosen: str | None = None
    """By the user."""
    assumed: str | None = None
    """Where the file itself gives no sign."""
    proven: set[str] = field(default_factory=set)
    """By the numbers read so far."""

    @property
    def mark(self) -> str | None:
        return self.chosen or (next(iter(self.proven)) if len(self.proven) == 1 else None)


@dataclass(frozen=True)
class Table:
    source: str
    names: list[str]
    columns: Sequence[Sequence[str]]
    lines: Sequence[int]
    """Where each row is in the source."""
    notation: Notation

    has_options: ClassVar[bool] = True
    """Whether messages may recommend the command's options."""

    @classmethod
    def joined(cls, pieces: Iterable[Self]) -> Self:
        """Join one piece or more."""
        chunks: list[list[str]] = []
        lines: list[int] = []
        for piece in pieces:
            chunks.append(["\0".join(column) for column in piece.columns])
            lines.extend(piece.lines)
        columns = _PackedColumns(list(zip(*chunks, strict=True)))
        return cls(piece.source, piece.names, columns, lines, piece.notation)

    @classmethod
    def of_labels(cls, source: str, labels: list[str]) -> Self:
        """For a sparse file."""
        return cls(source, ["label"], [labels], range(len(labels)), Notation(chosen="."))

    def __len__(self) -> int:
        return len(self.lines)

    def select(self, places: list[int]) -> Self:
        names, columns = [self.names[at] for at in places], [self.columns[at] for at in places]
        return replace(self, names=names, columns=columns)

    def part(self, rows: slice) -> Self:
        columns = [column[rows] for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def only(self, rows: list[int]) -> Self:
        picked = [("\0".join(map(column.__getitem__, rows)),) for column in self.columns]
        lines = [self.lines[row] for row in rows]
        return type(self)(self.source, self.names, _PackedColumns(picked), lines, self.notation)

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, line {self.lines[row]}, column {self.names[column]!r}"

    @property
    def has_names(self) -> bool:
        """False for an array or rows, whose names were made up or given by the caller."""
        return True

    def advice(self, for_command: str, for_python: str = "") -> str:
        return for_command if self.has_options else for_python

    def distinct(self, column: int) -> Distinct:
        return Distinct.of(self.columns[column])

    def typed_numbers(self, column: int) -> Floats | None:
        """The values, if the source holds them as numbers and not as text."""
        return None

    def typed_dates(self, column: int) -> Floats | None:
        """Seconds since 1970, if the source holds them as dates and not as text."""
        return None

    def is_categorical(self, column: int) -> bool:
        """Whether the source declares that the values are categories."""
        return False

    def plain_numbers(self, column: int) -> Floats | None:
        """The values under a decimal point, if all cells are bare numbers or empty."""
        return simple_numbers(self.columns[column], ".")

    def numbers(self, units: dict[int, str], advice: str = "") -> list[Floats]:
        """Read these columns, each in its unit. Empty cells are NaN."""
        return self.numbers_reusing({}, units, advice)

    def numbers_reusing(
        self, plain: Mapping[int, Floats], units: dict[int, str], advice: str = ""
    ) -> list[Floats]:
        """As `numbers`, but `plain` has results of `typed_numbers` or `plain_numbers`."""
        proofs = {column: proven_marks(self.columns[column]) for column in units}
        self.notation.proven.update(*proofs.values())
        found = []
        for column, unit in units.items():
            proven = proofs[column]
            own = next(iter(proven)) if len(proven) == 1 else None
            mark = self.notation.chosen or own or self._unproven_mark(column, unit, proven)
            if column in plain and mark == ".":
                found.append(plain[column])
            else:
                found.append(self._numbers(column, unit, mark, advice))
        return found

    def _numbers(self, column: int, unit: str, mark: str, advice: str) -> Floats:
        cells = self.columns[column]
        values = None if is_multiplier(unit) else simple_numbers(cells, mark)
        if values is None and not unit:
            values = simple_numbers(["" if it.lower() in NO_NUMBER else it for it in cells], mark)
        if values is None:
            known = {cell: number(cell, mark, unit) for cell in set(cells)}
            values = np.fromiter(map(known.__getitem__, cells), np.float64, len(cells))
        for row in np.flatnonzero(np.isinf(values))[:1]:
            kind = f"a number in {unit}" if unit else "a plain, finite number"
            if np.isfinite(number(cells[row], "," if mark == "." else ".", unit)):
                kind = f"a number with the decimal mark {mark!r}" + self.advice(" (see --decimal)")
            elif is_multiplier(unit):
                kind += f", which must be written, as {unit} may be a unit or a multiplier"
            raise ValueError(
                f"{self.place(row, column)}: {quoted([cells[row]])} is not {kind}. "
                f"Correct or empty the cell{advice}."
            )
        return values

    def _unproven_mark(self, column: int, unit: str, proven: set[str]) -> str:
        notation = self.notation
        if mark := notation.mark or (None if notation.proven else notation.assumed):
            return mark
        cells = self.columns[column]
        # Where semicolons part the cells, 1.234 may well be a thousand.
        doubtful = ".," if notation.separator == ";" or "," in notation.proven else ","
        if proven or not any(mark in "".join(cells) for mark in doubtful):
            return "."
        for row, cell in enumerate(cells):
            if any(mark in cell for mark in doubtful):
                readings = [number(cell, mark, unit) for mark in ".,"]
                if np.isfinite(readings).all() and readings[0] != readings[1]:
                    remedy = self.advice(
                        "Name the decimal mark: --decimal point or --decimal comma.",
                        "Convert the column to numbers.",
                    )
                    raise ValueError(
                        f"{self.place(row, column)}: {cell!r} could be {readings[0]:g} or "
                        f"{readings[1]:g}. {remedy}"
                    )
        return "."


class _PackedColumns(Sequence[Sequence[str]]):
    """Cells joined by NULs, which takes a tenth of the memory of a string for each."""

    def __init__(self, chunks: Sequence[Sequence[str]]) -> None:
        self._chunks = chunks

    def __len__(self) -> int:
        return len(self._chunks)

    @overload
    def __getitem__(self, column: int) -> list[str]: ...
    @overload
    def __getitem__(self, column: slice) -> Sequence[Sequence[str]]: ...
    def __getitem__(self, column: int | slice) -> list[str] | Sequence[Sequence[str]]:
        if isinstance(column, slice):
            return _PackedColumns(self._chunks[column])
        return "\0".join(self._chunks[column]).split("\0")


def find_columns(
    wanted: Sequence[str], names: Sequence[str], source: str, others: Iterable[str] = ()
) -> list[int]:
    """Match names exactly or else by `name_key`. A name in `others` stands only for itself."""
    taken = {*wanted, *others}
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        exact.setdefault(name, []).append(position)
        if name and name not in taken:
            loose.setdefault(name_key(name), []).append(position)
    found = [exact.get(clean(name)) or loose.get(name_key(name), []) for name in wanted]
    if missing := [name for name, places in zip(wanted, found, strict=True) if not places]:
        raise ValueError(
            f"{source} has no column {quoted(missing)}. Its columns are "
            f"{quoted(filter(None, names), 12)}."
        )
    first_use: dict[int, str] = {}
    for name, places in zip(wanted, found, strict=True):
        if len(places) > 1:
            raise ValueError(f"{source} has {len(places)} columns named {name!r}. Rename them.")
        if first_use.setdefault(places[0], name) != name:
            both = quoted([first_use[places[0]], name])
            raise ValueError(f"{source}: column {names[places[0]]!r} could be either of {both}.")
    return [places[0] for places in found]
