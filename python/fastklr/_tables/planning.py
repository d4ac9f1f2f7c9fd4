"""What a table's size decides: the folds, the number of components, and the time to expect."""

import math

import numpy as np

from fastklr import _core
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.estimate import Workload, announce, output_count
from fastklr._fitting.folds import DEFAULT_FOLDS
from fastklr._fitting.kernel_setup import kernel_operator
from fastklr._fitting.limits import Limits
from fastklr._fitting.newton import NewtonForm
from fastklr._models.kernels import Kernel
from fastklr._resources import cache_bytes
from fastklr._tables.design import Design

_ENOUGH_HELD_OUT = 2000
"""Rows, of which 150 lie outside the largest class. A loss is then known to within about 5%, and
the difference between two settings far better."""
_ENOUGH_RARE = 150
_LARGEST_FOLD = 8000

# With 20 columns on two cores, an exact fit of this many rows takes as long as a restricted one.
_MOST_EXACT_ROWS = 50_000
_RESTRICTED_ENTRIES = 2.5e9
"""Rows times components: a million rows by 20 columns then take about a minute on two cores."""
_COMPONENTS = (1000, 4000)
"""The most take 0.8 GB."""
_LARGEST_CACHE = 1000.0
"""Megabytes. A fit makes so few passes that more memory hardly repays its page faults."""


def default_splits(design: Design, folds: int | None) -> list[Split]:
    """Without a number: the first of five folds, or of smaller ones, that hold out enough rows."""
    data, groups = design.shuffle.data, design.groups
    if folds is not None:
        return design.shuffle.folds(int(folds), groups)
    count = DEFAULT_FOLDS
    if groups is None:
        count = max(count, len(design.shuffle.order) // _LARGEST_FOLD)
    splits, held_out = [], np.zeros(max(len(data.classes), 1), np.int64)
    for split in design.shuffle.each_fold(count, groups):
        splits.append(split)
        held_out += np.bincount(data.labels[split.test], minlength=len(held_out))
        rare = held_out.sum() - (0 if data.is_regression else held_out.max())
        # The groups of one fold may all be unusual, however many rows they have.
        enough = held_out.sum() >= _ENOUGH_HELD_OUT and rare >= _ENOUGH_RARE
        if (enough and len(splits) >= (1 if groups is None else 2)) or len(splits) == DEFAULT_FOLDS:
            break
    return splits


def table_form(data: Dataset, columns: int, n_components: int | str | None) -> NewtonForm:
    if not isinstance(n_components, str):
        return NewtonForm(True, n_components)
    rows = np.count_nonzero(data.weights)
    # An entry of the kernel costs about as much as 12 columns, and each output as much as 3.
    cost = max((12 + columns + 3 * output_count(len(data.classes))) / 35, 1)
    if rows * math.sqrt(cost) <= _MOST_EXACT_ROWS:
        return NewtonForm(True, None)
    components = round(_RESTRICTED_ENTRIES / rows / cost, -2)
    return NewtonForm(True, int(np.clip(components, *_COMPONENTS)))


def table_cache(cache_size: float | str) -> float | str:
    if not isinstance(cache_size, str):
        return cache_size
    return min(cache_bytes(cache_size, _MOST_EXACT_ROWS) / 2**20, _LARGEST_CACHE)


def announced(data: Dataset, columns: int, form: NewtonForm, limits: Limits) -> Limits:
    """Warn now if the fit will be long. There is no kernel yet, so one on random rows stands in."""
    rows = int(np.count_nonzero(data.weights))
    if rows < _LARGEST_FOLD:
        return limits
    X, run = np.random.default_rng(0).random((2048, columns)), _core.Run(limits.threads)
    kernel = Kernel("laplacian", 1 / columns, 0, 0.0)
    operator = kernel_operator(X, np.arange(len(X)), kernel, run, may_centre=False, resident=True)
    # One fit gives the score, and another the model.
    return announce(operator, Workload(rows, len(data.classes), form.n_components, fits=2), limits)
