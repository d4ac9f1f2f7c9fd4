"""What `fastklr fit` made of its data, in sentences."""

from collections import Counter

import numpy as np

from fastklr._commands.training_data import TrainingData
from fastklr._tables.cells import counted, quoted
from fastklr._tables.kinds import Categories, Dates, FreeText, Gaps, Numbers
from fastklr._tables.labels import Labels
from fastklr._tables.typed_table import TypedTable

_MOST_CLASSES_LISTED = 12


def summary(data: TrainingData, task_is_guessed: bool) -> list[str]:
    inputs = data.inputs
    return [
        f"Read {counted(len(data.y), 'row')}.",
        *_target_lines(data, task_is_guessed),
        *(
            _column_lines(inputs)
            if isinstance(inputs, TypedTable)
            else [f"Standardised {counted(len(inputs.scaling.used), 'feature')}."]
        ),
        *data.notes,
    ]


def _target_lines(data: TrainingData, task_is_guessed: bool) -> list[str]:
    target, subject, unit = data.target, "The target", None
    if isinstance(data.inputs, TypedTable):
        subject, unit = f"{subject} {data.inputs.layout.target!r}", data.inputs.layout.target_unit
    if isinstance(target, Labels):
        sizes = np.bincount(target.positions)
        classes = [f"{label} ({size:,})" for label, size in zip(target.typed, sizes, strict=True)]
        listed = ", ".join(classes[:_MOST_CLASSES_LISTED])
        listed += ", ..." * (len(classes) > _MOST_CLASSES_LISTED)
        advice = " (--task regression overrules this)" * task_is_guessed
        return [
            f"{subject} has {len(classes)} classes: {listed}.",
            f"The task is classification{advice}.",
        ]
    advice = " (--task classification overrules this)" * task_is_guessed
    return [
        f"{subject} is a measurement{f' in {unit}' if unit else ''}, from {target.min():g} to "
        f"{target.max():g}, with mean {target.mean():g}.",
        f"The task is regression{advice}.",
    ]


def _column_lines(table: TypedTable) -> list[str]:
    lines = []
    for verb, noun, wanted, most in (
        ("Standardised", "numeric column", Numbers, 12),
        ("Encoded", "text column", Categories, 50),
        ("Took the trend and cycles of", "date column", Dates, 12),
        ("Scored the words of", "free-text column", FreeText, 12),
    ):
        if names := [kind.name for kind, _ in table.columns if isinstance(kind, wanted)]:
            lines.append(f"{verb} {counted(len(names), noun)}: {quoted(names, most)}.")
    empty = {
        kind.name: int(np.isnan(values).sum())
        for kind, values in table.columns
        if isinstance(kind, Numbers | Dates)
    }
    return lines + Gaps(Counter(empty)).notes()
