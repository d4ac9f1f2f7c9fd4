"""What each column of a table holds, and its cells as values of that kind."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats, Integers
from fastklr._tables import contents
from fastklr._tables.cells import NO_VALUE, TRUTH_VALUES, Distinct, counted, is_missing, quoted
from fastklr._tables.dates import DateCells, are_dates
from fastklr._tables.table import Table, find_columns
from fastklr._tables.vocabulary import Vocabulary

_FEW_VALUES = 20
"""So many different values may all be rare categories, in a small table."""
_FEWEST_IDS = 5
"""Fewer different values than this say nothing about whether new rows will repeat them."""
_NEARLY_ALL = 0.9
"""Leaves room for some IDs that were entered twice."""
_SENTENCE_WORDS = 8
"""The mean number of words from which many different cells are text even if each is repeated."""
_EXACT_INTEGERS = 2.0**53

_EMPTY = "all cells are empty"
_CONSTANT = "there is only one value"
_IGNORED = "it was to be ignored"
_UNNAMED = "it has no name, so it labels the rows"


@dataclass(frozen=True)
class Numbers:
    """The values are floats, with NaN for an empty cell."""

    name: str
    unit: str = ""


@dataclass(frozen=True)
class Dates:
    """The values are seconds since 1970, or since midnight, with NaN for an empty cell."""

    name: str
    day_first: bool | None = None
    """How to read 01/02/2024; None if no training cell showed it."""


@dataclass(frozen=True)
class Categories:
    """The values are positions in the vocabulary, with -1 for a cell that it lacks."""

    name: str
    vocabulary: Vocabulary


@dataclass(frozen=True)
class FreeText:
    """The values are strings, with "" for an empty cell."""

    name: str


@dataclass(frozen=True)
class LeftOut:
    """The values are None."""

    name: str
    reason: str


Kind: TypeAlias = Numbers | Dates | Categories | FreeText | LeftOut


class Column(NamedTuple):
    kind: Kind
    values: Any
    """They may share the input's memory, and must not be changed in place."""


@dataclass(frozen=True)
class Roles:
    """What the user has said about the columns. `text` means categories."""

    ignore: Sequence[str] = ()
    text: Sequence[str] = ()
    number: Sequence[str] = ()
    letter_case: str = "auto"
    free_text: Sequence[str] = ()
    date: Sequence[str] = ()


@dataclass
class Gaps:
    """The cells that gave a model nothing to go by, counted by column."""

    empty: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def notes(self) -> list[str]:
        notes = []
        if empty := +self.empty:
            parts = [f"{count:,} in {name!r}" for name, count in empty.most_common(8)]
            notes.append(
                f"Filled {counted(empty.total(), 'empty cell')} ({', '.join(parts)}"
                f"{', ...' if len(empty) > 8 else ''})."
            )
        return notes + self.unseen_notes()

    def unseen_notes(self) -> list[str]:
        return [
            f"Column {name!r} has {counted(count, 'cell')} of a category unknown to the model, "
            f"such as {quoted([self.examples[name]])}; the other columns decide those rows."
            for name, count in self.unseen.items()
        ]


def learn_columns(
    table: Table,
    places: Sequence[int],
    roles: Roles,
    notes: list[str],
    rows: Integers | None = None,
    target: NDArray[Any] | None = None,
) -> list[Column]:
    """One column for each place. Only `rows` decide the kinds, but the values cover all rows.

    `target` has a value for each row of the table. Rows with different targets are no copies of
    each other, which keeps a shop's code from being taken for an oversampled ID.
    """
    size = len(table) if rows is None else len(rows)
    if size < 2:
        raise ValueError(
            f"{table.source} has {counted(size, 'sample')} to learn from, and at least 2 rows "
            "are needed."
        )
    columns = _Learner(table, places, roles, notes, rows, target).columns()
    left_out: dict[str, list[str]] = {}
    for kind, _ in columns:
        if isinstance(kind, LeftOut) and kind.name and kind.reason != _IGNORED:
            left_out.setdefault(kind.reason, []).append(kind.name)
    omissions = [f"Left out {quoted(names, 8)}: {reason}." for reason, names in left_out.items()]
    if all(isinstance(kind, LeftOut) for kind, _ in columns):
        raise ValueError(" ".join([f"{table.source} has no column to predict from.", *omissions]))
    notes.extend(omissions)
    return columns


def read_columns(
    table: Table, kinds: Sequence[Kind], places: Sequence[int], gaps: Gaps
) -> list[Any]:
    """The values of new rows. No kind may be `LeftOut`."""
    located = list(zip(kinds, places, strict=True))
    units = {at: kind.unit for kind, at in located if isinstance(kind, Numbers)}
    numbers = _read_numbers(table, units)
    columns: list[Any] = []
    for kind, at in located:
        values: Any
        if isinstance(kind, Categories):
            values, empty = _read_categories(kind, table.distinct(at), gaps)
        elif isinstance(kind, FreeText):
            values = _read_text(table.distinct(at))
            empty = values.count("")
        else:
            values = _read_dates(table, at, kind) if isinstance(kind, Dates) else numbers[at]
            empty = int(np.isnan(values).sum())
        if empty:
            gaps.empty[kind.name] += empty
        columns.append(values)
    return columns


def _read_numbers(table: Table, units: dict[int, str]) -> dict[int, Floats]:
    """Booleans count as 0 and 1."""
    found = {}
    for at in units:
        if (values := table.typed_numbers(at)) is not None:
            found[at] = values
    plain = dict(found)
    for at in units.keys() - found.keys():
        filled = (cell for cell in table.columns[at] if not is_missing(cell))
        if next(filled, "").strip().lower() in TRUTH_VALUES:
            cells, codes = table.distinct(at)
            digits = [TRUTH_VALUES.get(cell.strip().lower(), "nan") for cell in cells]
            if digits.count("nan") == sum(map(is_missing, cells)):
                found[at] = np.array(digits, np.float64)[codes]
    rest = {at: unit for at, unit in units.items() if at in plain or at not in found}
    return found | dict(zip(rest, table.numbers_reusing(plain, rest), strict=True))


def _read_categories(kind: Categories, column: Distinct, gaps: Gaps) -> tuple[Integers, int]:
    positions = kind.vocabulary.positions(column.cells)[column.codes]
    empty = np.array([not cell.strip() for cell in column.cells], bool)[column.codes]
    unseen = np.flatnonzero((positions < 0) & ~empty)
    if len(unseen):
        gaps.unseen[kind.name] += len(unseen)
        gaps.examples.setdefault(kind.name, column.cells[column.codes[unseen[0]]])
    return positions, int(empty.sum())


def _read_text(column: Distinct) -> list[str]:
    cells = ["" if cell.lower() in NO_VALUE else cell for cell in map(str.strip, column.cells)]
    return column._replace(cells=cells).expanded()


def _read_dates(table: Table, at: int, kind: Dates) -> Floats:
    if (values := table.typed_dates(at)) is not None:
        return values
    return DateCells(table, at, table.distinct(at)).seconds(kind.day_first)


class _Text(NamedTuple):
    """A column that holds categories, free text or IDs."""

    column: Distinct
    counts: Integers
    sample: Counter[str]


class _Learner:
    """Numbers and dates are read first, as they help to tell IDs from categories."""

    def __init__(
        self,
        table: Table,
        places: Sequence[int],
        roles: Roles,
        notes: list[str],
        rows: Integers | None,
        target: NDArray[Any] | None,
    ) -> None:
        self._table, self._places, self._notes = table, places, notes
        self._rows = slice(None) if rows is None else rows
        self._target = target
        self._letter_case = roles.letter_case
        self._roles = _roles_by_place(table, places, roles)
        self._advice = table.advice(
            ", or name the column in --text or --ignore",
            ", or give the column a categorical type, or drop it",
        )
        self._learnt: dict[int, Column] = {}
        self._texts: dict[int, _Text] = {}
        self._units: dict[int, str] = {}
        self._plain: dict[int, Floats] = {}
        self._candidates: set[int] = set()
        """The columns that may turn out to be IDs."""

    def columns(self) -> list[Column]:
        table = self._table
        for at in self._places:
            self._sort(at)
        numbers = table.numbers_reusing(self._plain, self._units, self._advice)
        for (at, unit), values in zip(self._units.items(), numbers, strict=True):
            self._learnt[at] = self._measured(Numbers(table.names[at], unit), values)
        ids = {at: self._integer_ids(at) for at in self._units}
        self._candidates = {at for at, codes in ids.items() if codes is not None} | {
            at for at, text in self._texts.items() if np.count_nonzero(text.counts) > _FEW_VALUES
        }
        columns = self._learnt | {at: self._text_column(at) for at in self._texts}
        for at, codes in ids.items():
            if codes is not None and self._are_nearly_distinct(at, codes):
                advice = table.advice(" (--number keeps such a column)")
                columns[at] = self._left_out(at, "the values identify the rows" + advice)
        return [columns[at] for at in self._places]

    def _left_out(self, at: int, reason: str) -> Column:
        return Column(LeftOut(self._table.names[at], reason), None)

    def _sort(self, at: int) -> None:
        """Settle the column, or else file it among the numbers or the texts."""
        table, role = self._table, self._roles.get(at)
        name = table.names[at]
        if role == "ignore" or not name:
            self._learnt[at] = self._left_out(at, _IGNORED if role else self._unnamed(at))
            return
        is_open = role is None and not table.is_categorical(at)
        if (is_open or role == "date") and (values := table.typed_dates(at)) is not None:
            self._learnt[at] = self._measured(Dates(name), values)
            return
        if is_open or role == "number":
            values = table.typed_numbers(at)
            if values is not None or (values := table.plain_numbers(at)) is not None:
                self._units[at], self._plain[at] = "", values
                return
        column = table.distinct(at)
        counts = np.bincount(column.codes[self._rows], minlength=len(column.cells))
        text = _Text(column, counts, contents.sample(column.cells, counts))
        if not text.sample and role != "text":
            self._learnt[at] = self._left_out(at, _EMPTY)
        elif role == "date" or (is_open and are_dates(list(text.sample))):
            self._learnt[at] = self._date_column(at, text)
        elif role == "number" or (is_open and contents.are_numbers(name, text.sample, self._notes)):
            self._units[at] = contents.unit_of(text.sample)
        else:
            self._texts[at] = text

    def _unnamed(self, at: int) -> str:
        table = self._table
        cells = table.columns[at]
        row = next((row for row, cell in enumerate(cells) if cell.strip()), None)
        if row is None:
            return _EMPTY
        if at > 0:
            remedy = table.advice(
                f" on line {table.lines[row]}. Name it in the header, or give the header's line "
                "in --header.",
                ". Name it or drop it.",
            )
            raise ValueError(
                f"{table.source}: column {at + 1} has no name, but has {quoted([cells[row]])}"
                + remedy
            )
        self._notes.append(f"Left out the first column: {_UNNAMED}.")
        return _UNNAMED

    def _measured(self, kind: Numbers | Dates, values: Floats) -> Column:
        """One value beside empty cells is kept, since being empty may be what matters."""
        deciding = values[self._rows]
        if deciding.min() == deciding.max():
            return Column(LeftOut(kind.name, _CONSTANT), None)
        if np.isnan(deciding).all():
            return Column(LeftOut(kind.name, _EMPTY), None)
        return Column(kind, values)

    def _date_column(self, at: int, text: _Text) -> Column:
        dates, used = DateCells(self._table, at, text.column), text.counts > 0
        day_first = dates.proven_order(used)
        if day_first is None and (ambiguous := dates.readings.ambiguous & used).any():
            day_first = dates.readings.monthly_order(used)
            if day_first is None and at not in self._roles:
                example = min(text.column.cells[n] for n in np.flatnonzero(ambiguous))
                self._notes.append(
                    f"Took column {self._table.names[at]!r} for categories, as no cell shows "
                    f"whether {example!r} has the day or the month first. To use it as dates, "
                    "write them as 2024-01-31."
                )
                return self._categories(at, text)
        kind = Dates(self._table.names[at], day_first)
        return self._measured(kind, dates.seconds(day_first, self._advice))

    def _text_column(self, at: int) -> Column:
        table, text, role = self._table, self._texts[at], self._roles.get(at)
        if role == "text":
            return self._categories(at, text)
        cells, codes = text.column
        counts = text.counts.copy()
        for common in np.argsort(-counts)[: np.count_nonzero(counts > 1)].tolist():
            counts[common] *= not is_missing(cells[common])
        values = np.count_nonzero(counts)
        once, filled = self._occurrences(at, codes, counts)
        all_once = once >= max(_FEWEST_IDS, _NEARLY_ALL * filled)
        is_open = not table.is_categorical(at)
        length = contents.phrase_length(list(text.sample)) if is_open or all_once else 0
        if role == "free_text" or (
            length
            and (
                all_once
                or (once > _FEW_VALUES and 2 * once > values)
                or (length >= _SENTENCE_WORDS and values > 2 * _FEW_VALUES)
            )
        ):
            return Column(FreeText(table.names[at]), _read_text(text.column))
        if all_once or (is_open and once > _FEW_VALUES and 2 * once > filled):
            advice = table.advice(" (--text keeps such a column)")
            return self._left_out(at, "most values occur once, like names or IDs" + advice)
        return self._categories(at, text)

    def _categories(self, at: int, text: _Text) -> Column:
        name, (cells, codes) = self._table.names[at], text.column
        counts = +Counter(dict(zip(cells, text.counts.tolist(), strict=True)))
        vocabulary = Vocabulary.learn(
            counts, self._letter_case, f"column {name!r}", self._notes, self._table.has_options
        )
        if len(vocabulary.words) < 2:
            return self._left_out(at, _CONSTANT if text.sample else _EMPTY)
        return Column(Categories(name, vocabulary), vocabulary.positions(cells)[codes])

    def _integer_ids(self, at: int) -> Integers | None:
        """A code for each row's value, if the column has whole numbers and the name of an ID."""
        kind, values = self._learnt[at]
        if at in self._roles or values is None or not contents.is_id_name(kind.name):
            return None
        deciding = values[self._rows]
        if (deciding % 1 > 0).any():
            return None
        if (np.abs(deciding) > _EXACT_INTEGERS).any():
            return self._table.distinct(at).codes
        return np.unique(values, return_inverse=True)[1]

    def _are_nearly_distinct(self, at: int, codes: Integers) -> bool:
        counts = np.bincount(codes[self._rows], minlength=codes.max() + 1)
        counts[codes[np.isnan(self._learnt[at].values)]] = 0
        values = np.count_nonzero(counts)
        return bool(values > 1 and values >= _NEARLY_ALL * self._occurrences(at, codes, counts)[1])

    def _occurrences(self, at: int, codes: Integers, counts: Integers) -> tuple[int, int]:
        """How many values occur once, and how many cells have a value, not counting copied rows.

        Oversampling repeats an ID with its whole row. Rows also repeat by chance in a table of
        few columns, so they count as copies only if the columns that cannot be IDs tell most of
        the values apart.
        """
        as_counted = int(np.count_nonzero(counts == 1)), int(counts.sum())
        values = np.count_nonzero(counts)
        if values <= _FEW_VALUES or as_counted[0] == values:
            return as_counted
        codes = codes[self._rows]
        example = np.zeros(len(counts), np.intp)
        example[codes] = np.arange(len(codes))
        others = [(n, it.values) for n, it in self._learnt.items() if it.values is not None]
        others += [(n, it.column.codes) for n, it in self._texts.items()]
        others += [] if self._target is None else [(at, self._target)]
        copied, witnesses = counts > 0, []
        for other, column in others:
            column = column[self._rows]
            typical = column[example]
            expected = typical[codes]
            differs = (column != expected) & ((column == column) | (expected == expected))
            copied[codes[differs]] = False
            if 2 * np.count_nonzero(copied) <= values:
                return as_counted
            if other != at and other not in self._candidates:
                witnesses.append(typical)
        groups = np.zeros(np.count_nonzero(copied), np.int64)
        for typical in witnesses:
            own = np.unique(typical[copied], return_inverse=True)[1]
            different, groups = np.unique(groups * len(groups) + own, return_inverse=True)
            if 2 * len(different) > len(groups):
                # The other values are taken to have been copied as often as these.
                originals = np.maximum(2, counts[~copied & (counts > 0)] / counts[copied].mean())
                return len(groups), len(groups) + round(originals.sum())
        return as_counted


def _roles_by_place(table: Table, places: Sequence[int], roles: Roles) -> dict[int, str]:
    """A column outside `places` is the target or the like, and may at most be called text."""
    found: dict[int, str] = {}
    for role in ("ignore", "text", "number", "free_text", "date"):
        names = list(dict.fromkeys(getattr(roles, role)))
        for at in find_columns(names, table.names, table.source):
            if found.setdefault(at, role) != role or (role != "text" and at not in places):
                raise ValueError(f"The options give column {table.names[at]!r} two roles.")
    return found
