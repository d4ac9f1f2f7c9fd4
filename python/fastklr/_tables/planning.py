"""What a table's size decides: the folds, the number of components, and the time to expect."""

import math

import numpy as np

from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.folds import DEFAULT_FOLDS
from fastklr._fitting.newton import NewtonForm
from fastklr._tables.design import Design

KNOB = dict(held=2000, minority=150, most=8000, exact=50_000, entries=3e9, components=4000)


def default_splits(design: Design) -> list[Split]:
    """The first of five folds, or of more on a large table, that hold out enough rows together."""
    data, groups = design.shuffle.data, design.groups
    count = DEFAULT_FOLDS
    if groups is None:
        count = max(count, len(design.shuffle.order) // int(KNOB["most"]))
    splits, held_out = [], np.zeros(max(len(data.classes), 1), np.int64)
    for split in design.shuffle.each_fold(count, groups):
        splits.append(split)
        held_out += np.bincount(data.labels[split.test], minlength=len(held_out))
        rare = held_out.sum() - (0 if data.is_regression else held_out.max())
        # The groups of one fold may all be unusual, however many rows they have.
        enough = held_out.sum() >= KNOB["held"] and rare >= KNOB["minority"]
        if (enough and len(splits) >= (1 if groups is None else 2)) or len(splits) == DEFAULT_FOLDS:
            break
    return splits


def table_form(data: Dataset, columns: int, n_components: int | str | None) -> NewtonForm:
    if not isinstance(n_components, str):
        return NewtonForm(True, n_components)
    rows, outputs = (
        np.count_nonzero(data.weights),
        len(data.classes) if len(data.classes) > 2 else 1,
    )
    # An entry of the kernel costs about as much as 12 columns, and each output as much as 3.
    cost = max((12 + columns + 3 * outputs) / 35, 1)
    if rows * math.sqrt(cost) <= KNOB["exact"]:
        return NewtonForm(True, None)
    return NewtonForm(
        True, int(np.clip(round(KNOB["entries"] / rows / cost, -2), 1000, KNOB["components"]))
    )


def warn_if_long(table, data, form, limits):
    return limits
