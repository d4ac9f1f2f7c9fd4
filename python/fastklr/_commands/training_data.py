"""From a file to typed columns or scaled rows, with their target and what decides their folds."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats, Rows
from fastklr._commands.sources import Source
from fastklr._commands.task import CLASSIFICATION, REGRESSION
from fastklr._tables import contents
from fastklr._tables.cells import Distinct, counted, exact_key, is_missing, proven_marks, quoted
from fastklr._tables.dates import are_dates
from fastklr._tables.encoding import TableEncoding
from fastklr._tables.kinds import Column, LeftOut, Roles, learn_columns
from fastklr._tables.labels import Labels, is_measurement, learn_labels, sample_of
from fastklr._tables.sparse_scaling import SparseScaling
from fastklr._tables.table import Table, find_columns
from fastklr._tables.typed_table import TypedTable

_COLUMN_OPTIONS = ("target", "ignore", "text", "number", "free_text", "date", "groups", "time")


class ScaledRows(NamedTuple):
    X: Rows
    scaling: SparseScaling


@dataclass(frozen=True)
class TrainingData:
    inputs: TypedTable | ScaledRows
    target: Labels | Floats
    notes: list[str]
    groups: NDArray[Any] | None = None
    times: Floats | None = None

    @property
    def y(self) -> NDArray[Any]:
        target = self.target
        return target.classes[target.positions] if isinstance(target, Labels) else target


def read_training_data(
    source: Source, options: argparse.Namespace, task: str | None
) -> TrainingData:
    """Without a `task`, the target decides."""
    return (_read_sparse if source.is_sparse else _read_table)(source, options, task)


def _read_sparse(source: Source, options: argparse.Namespace, task: str | None) -> TrainingData:
    if given := [name for name in _COLUMN_OPTIONS if getattr(options, name) not in (None, [])]:
        raise ValueError(
            f"{source.name} is in the sparse format, whose rows start with their label and have "
            f"no named columns. Leave out --{', --'.join(given).replace('_', '-')}."
        )
    X, typed = source.sparse_rows()
    notes: list[str] = []
    where = f"the labels of {source.name}"
    target = _classes(typed, "", where, "keep", options, task, notes) or _varying(
        np.array(typed, np.float64), where
    )
    scaling = SparseScaling.learn(X)
    if not len(scaling.used):
        raise ValueError(f"{source.name} has no feature that differs between its rows.")
    return TrainingData(ScaledRows(scaling.encode(X), scaling), target, notes)


def _read_table(source: Source, options: argparse.Namespace, task: str | None) -> TrainingData:
    named = [name for name in (options.target, options.groups, options.time) if name is not None]
    reader = source.table(named)
    table, notes = Table.joined(reader.pieces()), reader.notes
    names = table.names[: max(n for n, name in enumerate(table.names) if name) + 1]
    if len(table.names) < 2:
        raise ValueError(
            f"{source.name} has one column only, {quoted(names)}. If it has more, name what "
            "parts them in --separator."
        )
    has_header = reader.layout.has_header
    if not has_header and source.given.header is None:
        notes.append("The first row is data, so the columns are called 1, 2 and so on.")
    target_name = names[-1] if options.target is None else options.target
    (at,) = find_columns([target_name], names, source.name)
    cells, where = table.columns[at], f"column {names[at]!r}"

    labels = _classes(cells, names[at], where, options.letter_case, options, task, notes)
    target: Labels | Floats
    if labels:
        table = _only(table, labels.positions >= 0)
        target = labels = labels._replace(positions=labels.positions[labels.positions >= 0])
        columns, unit = _input_columns(table, at, labels.positions, options, notes), ""
    else:
        table = _only(table, _have_values(cells, where, notes))
        # The target and the other columns may each show the decimal mark that the other needs.
        distinct = table.distinct(at)
        table.notation.proven.update(proven_marks(distinct.cells))
        columns = _input_columns(table, at, distinct.codes, options, notes)
        unit = contents.unit_of(sample_of(distinct))
        advice = ", or add --task classification"
        target = _varying(table.numbers({at: unit}, advice)[0], where)

    groups = None if options.groups is None else _groups(table, options.groups, at)
    times = None if options.time is None else _times(table, options.time, at, notes)
    notation = table.notation
    layout = TableEncoding(
        [], [], names[at], names, has_header, notation.separator, notation.mark, unit
    )
    inputs = TypedTable(
        columns[: len(names) - 1],
        len(table),
        layout,
        layout.inputs if has_header else None,
        labels.typed if labels else None,
    )
    return TrainingData(inputs, target, notes, groups, times)


def _classes(
    cells: Sequence[str],
    name: str,
    where: str,
    letter_case: str,
    options: argparse.Namespace,
    task: str | None,
    notes: list[str],
) -> Labels | None:
    """None for a regression."""
    if task == REGRESSION or (task is None and is_measurement(name, cells)):
        return None
    are_classes = options.many_classes or options.task == CLASSIFICATION
    return learn_labels(cells, where, letter_case, are_classes, notes)


def _have_values(cells: Sequence[str], where: str, notes: list[str]) -> NDArray[np.bool_]:
    distinct = Distinct.of(cells)
    kept = np.array([not is_missing(cell) for cell in distinct.cells], bool)[distinct.codes]
    if not kept.any():
        raise ValueError(f"There are no values in {where}.")
    if not kept.all():
        notes.append(f"Left out {counted(int((~kept).sum()), 'row')} without a target.")
    return kept


def _only(table: Table, kept: NDArray[np.bool_]) -> Table:
    return table if kept.all() else table.only(np.flatnonzero(kept).tolist())


def _varying(values: Floats, where: str) -> Floats:
    if values.min() == values.max():
        raise ValueError(f"There is only one value, {values[0]:g}, in {where}: nothing to learn.")
    return values


def _input_columns(
    table: Table, target: int, codes: NDArray[Any], options: argparse.Namespace, notes: list[str]
) -> list[Column]:
    roles = Roles(
        options.ignore,
        options.text,
        options.number,
        options.letter_case,
        options.free_text,
        options.date,
    )
    if options.groups is not None:
        _place(table, "--groups", options.groups, target)
        roles = replace(roles, ignore=[*roles.ignore, options.groups])
    places = [at for at in range(len(table.names)) if at != target]
    columns = learn_columns(table, places, roles, notes, target=codes)
    used = [kind.name for kind, _ in columns if not isinstance(kind, LeftOut)]
    find_columns(used, table.names, table.source)  # refuses a name that two columns have
    return columns


def _place(table: Table, option: str, name: str, target: int) -> int:
    (at,) = find_columns([name], table.names, table.source)
    if at == target:
        raise ValueError(f"{option} names the target, {table.names[at]!r}. Is --target right?")
    return at


def _groups(table: Table, name: str, target: int) -> NDArray[Any]:
    """The rows with an empty cell are one group, as they may belong together."""
    cells, codes = table.distinct(_place(table, "--groups", name, target))
    return Distinct.of(list(map(exact_key, cells))).codes[codes]


def _times(table: Table, name: str, target: int, notes: list[str]) -> Floats:
    """They are read apart from the features, as the column may be left out of those."""
    at = _place(table, "--time", name, target)
    sample = sample_of(table.distinct(at))
    if len(sample) < 2:
        raise ValueError(f"--time needs 2 different times or more, which column {name!r} lacks.")
    if are_dates(list(sample)):
        roles = Roles(date=[name])
    elif contents.are_numbers("", sample, []):
        roles = Roles(number=[name])
    else:
        raise ValueError(f"--time needs dates or numbers, but {name!r} has {quoted(sample, 3)}.")
    times: Floats = learn_columns(table, [at], roles, [])[0].values
    if unknown := int(np.isnan(times).sum()):
        notes.append(f"Left {counted(unknown, 'row')} without a time out of the folds only.")
    return times
