"""Checks of the rows, targets and weights that an estimator is given."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array, issparse
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fastklr._arrays import Floats, Integers, Rows, core_matrix, row_count
from fastklr._fitting.dataset import Dataset
from fastklr._fitting.targets import Targets, balanced_class_weights


def well_formed(X: Rows) -> Rows:
    """Refuse a malformed sparse matrix before SciPy follows its indices, which it trusts."""
    if not issparse(X) or X.ndim != 2:
        return X
    if X.format == "csr" and X.dtype.kind != "c":
        core_matrix(X)
        return X
    try:
        if X.format == "coo":
            coo_array((X.data, (X.row, X.col)), shape=X.shape)
        elif hasattr(X, "check_format"):
            copy.copy(X).check_format(full_check=True)  # which may replace the arrays
    except ValueError as error:
        raise ValueError(f"X is a malformed {X.format.upper()} matrix: {error}") from error
    return X


def encode_targets(
    y: Any, rows: int, sample_weight: ArrayLike | None, class_weight: Any
) -> Targets:
    classes, labels = _classes_and_labels(_check_column(y, rows))
    weights = check_sample_weights(sample_weight, rows)
    totals = np.asarray(np.bincount(labels, weights), np.float64)
    class_weights = _resolve_class_weights(class_weight, classes, totals)
    return Targets.of_weighted(classes, labels, weights, class_weights)


def encode_batch(
    y: Any, rows: int, sample_weight: ArrayLike | None, class_weight: Any, classes: NDArray[Any]
) -> Targets:
    """For a part of the data, which may lack some of the sorted `classes`."""
    present, labels = _classes_and_labels(_check_column(y, rows))
    if len(classes) < 2 or not np.isin(present, classes).all():
        raise ValueError(f"classes must name at least 2, and all of y's labels: {present!r}.")
    if isinstance(class_weight, str):
        raise ValueError("class_weight='balanced' needs all the data; give partial_fit a dict.")
    return Targets(
        classes,
        np.searchsorted(classes, present).astype(np.uint32)[labels],
        check_sample_weights(sample_weight, rows),
        _resolve_class_weights(class_weight, classes, np.ones(len(classes))),
    )


def _classes_and_labels(y: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    try:
        classes = np.unique(y)
        # Both the kind of target and the warning of too many classes follow from the classes.
        check_classification_targets(y if 2 * len(classes) > len(y) else np.tile(classes, 2))
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from error
    if len(classes) == 2:
        return classes, (y == classes[1]).view(np.uint8)
    return classes, np.searchsorted(classes, y)


def regression_targets(y: Any, rows: int, sample_weight: ArrayLike | None) -> Targets:
    values = _check_column(column_or_1d(y, dtype=np.float64, warn=True), rows)
    if np.abs(values).max() > 1e100:
        raise ValueError("y has values beyond ±1e100. Rescale it.")
    return Targets.of_values(values, check_sample_weights(sample_weight, rows))


def classification_dataset(
    X: Rows, y: Any, sample_weight: ArrayLike | None, class_weight: Any
) -> Dataset:
    classes, labels = _classes_and_labels(_check_column(y, row_count(X)))
    weights, class_weights = check_sample_weights(sample_weight, row_count(X)), None
    if class_weight != "balanced":
        class_weights = _resolve_class_weights(class_weight, classes, np.ones(len(classes)))
    data = Dataset(X, classes, labels.astype(np.uint32), weights, class_weights)
    data.targets()  # refuses weights that leave one class
    return data


def regression_dataset(X: Rows, y: Any, sample_weight: ArrayLike | None) -> Dataset:
    targets = regression_targets(y, row_count(X), sample_weight)
    weights = (targets.sample_weights, targets.class_weights)
    return Dataset(X, targets.classes, targets.labels, *weights, targets.values)


def _check_column(y: Any, rows: int) -> NDArray[Any]:
    column: NDArray[Any] = column_or_1d(y, warn=True)
    if len(column) != rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {rows} and {len(column)}.")
    assert_all_finite(column, input_name="y")
    return column


def check_sample_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    if weights.min() < 0:
        raise ValueError("Negative values in sample_weight are not allowed.")
    if weights.max() == 0:
        raise ValueError("Every sample_weight is zero; at least one weight must be positive.")
    return weights


def _resolve_class_weights(class_weight: Any, classes: NDArray[Any], totals: Floats) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        return balanced_class_weights(totals)
    # Not compute_class_weight, which looks the label "1" up as the number 1.
    names = classes.tolist()
    unnamed = [name for name in names if name not in class_weight]
    if unnamed and len(names) - len(unnamed) < len(class_weight):  # a key is likely misspelt
        raise ValueError(f"The classes, {unnamed}, are not in class_weight: {class_weight!r}.")
    weights = np.array([class_weight.get(name, 1.0) for name in names], np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative. Got {class_weight!r}.")
    return weights
