"""From a file to encoded rows and labels, with an account of what was done to them."""

import argparse
from dataclasses import dataclass

import numpy as np

from fastklr._arrays import Rows
from fastklr._commands.sources import Source
from fastklr._tables.cells import counted, quoted
from fastklr._tables.columns import Roles, learn_columns
from fastklr._tables.encoding import Gaps, SparseScaling, TableEncoding
from fastklr._tables.labels import Labels, learn_labels
from fastklr._tables.table import Table, find_columns


@dataclass(frozen=True)
class TrainingData:
    X: Rows
    labels: Labels
    encoding: TableEncoding | SparseScaling
    notes: list[str]


def read_training_data(source: Source, options: argparse.Namespace) -> TrainingData:
    roles = Roles(options.ignore, options.text, options.number, options.letter_case)
    if not source.is_sparse:
        return _read_table(source, options.target, roles, options.many_classes)
    if options.target is not None or roles.ignore or roles.text or roles.number:
        raise ValueError(
            f"{source.name} is in the sparse format, whose rows start with their label and have "
            "no named columns. Leave out --target, --ignore, --text and --number."
        )
    X, typed = source.sparse_rows()
    notes: list[str] = []
    labels = learn_labels(
        typed, f"the labels of {source.name}", "keep", options.many_classes, notes
    )
    scaling = SparseScaling.learn(X)
    if not len(scaling.used):
        raise ValueError(f"{source.name} has no feature that differs between its rows.")
    return TrainingData(scaling.encode(X), labels, scaling, notes)


def _read_table(
    source: Source, target_name: str | None, roles: Roles, many_classes: bool
) -> TrainingData:
    reader = source.table([] if target_name is None else [target_name])
    table, notes = Table.joined(reader.pieces()), reader.notes
    names = table.names[: max(n for n, name in enumerate(table.names) if name) + 1]
    if len(table.names) < 2:
        raise ValueError(
            f"{source.name} has one column only, {quoted(names)}. If it has more, name what "
            "parts them in --separator."
        )
    if not reader.layout.has_header and source.given.header is None:
        notes.append("The first row is data, so the columns are called 1, 2 and so on.")
    target = len(names) - 1
    if target_name is not None:
        (target,) = find_columns([target_name], names, source.name)
    where = f"column {names[target]!r}"
    labels = learn_labels(table.columns[target], where, roles.letter_case, many_classes, notes)
    if (labels.positions < 0).any():
        kept = np.flatnonzero(labels.positions >= 0)
        table, labels = table.only(kept.tolist()), labels._replace(positions=labels.positions[kept])
    columns = learn_columns(table, target, roles, notes)
    notation = table.notation
    encoding = TableEncoding(
        columns, names[target], names, reader.layout.has_header, notation.separator, notation.mark
    )
    gaps = Gaps()
    X = encoding.encode(table, encoding.locate(table.names, source.name), gaps)
    gaps.unseen.clear()  # only a column past the limit has any, and it has its note
    return TrainingData(X, labels, encoding, notes + gaps.notes())


def summary(data: TrainingData) -> list[str]:
    sizes = np.bincount(data.labels.positions)
    classes = [f"{label} ({size:,})" for label, size in zip(data.labels.typed, sizes, strict=True)]
    target = f" {data.encoding.target!r}" if isinstance(data.encoding, TableEncoding) else ""
    listed = ", ".join(classes[:12]) + ", ..." * (len(classes) > 12)
    return [
        f"Read {counted(int(sizes.sum()), 'row')}.",
        f"The target{target} has {len(classes)} classes: {listed}.",
        *_column_lines(data.encoding),
        *data.notes,
    ]


def _column_lines(encoding: TableEncoding | SparseScaling) -> list[str]:
    if isinstance(encoding, SparseScaling):
        return [f"Standardised {counted(len(encoding.used), 'feature')}."]
    return [
        f"{verb} {counted(len(names), noun)}: {quoted(names, most)}."
        for verb, noun, names, most in (
            ("Standardised", "numeric column", encoding.number_names, 12),
            ("Encoded", "text column", encoding.text_names, 50),
        )
        if names
    ]
