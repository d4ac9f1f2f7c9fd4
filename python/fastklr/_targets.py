"""Class labels and the weights of rows and classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import assert_all_finite, check_array, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from fastklr._arrays import Floats

MAX_CLASSES = 2000


@dataclass(frozen=True)
class Targets:
    """Encoded labels. A class whose rows all have weight 0 is absent, as if they were removed."""

    classes: NDArray[Any]
    labels: NDArray[np.uint32]
    """Positions in `classes`; arbitrary where the weight is 0."""
    sample_weights: Floats
    class_weights: Floats


def encode_targets(
    y: Any, rows: int, sample_weight: ArrayLike | None, class_weight: Any
) -> Targets:
    y = column_or_1d(y, warn=True)
    if len(y) != rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {rows} and {len(y)}.")
    assert_all_finite(y, input_name="y")
    try:
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from error
    weights = _check_sample_weights(sample_weight, rows)
    totals = np.asarray(np.bincount(labels, weights), np.float64)
    class_weights = _resolve_class_weights(class_weight, classes, totals)

    present = totals * class_weights > 0
    count = int(present.sum())
    if count < 2:
        cause = "y has" if len(classes) < 2 else "the weights leave"
        raise ValueError(f"A classifier needs at least 2 classes, but {cause} {count} class only.")
    if count > MAX_CLASSES:
        raise ValueError(
            f"y has {count} classes, and the limit is {MAX_CLASSES}. Is it a continuous target?"
        )
    if count < len(classes):
        weights = weights * present[labels]
        labels = np.maximum(np.cumsum(present) - 1, 0)[labels]
    return Targets(classes[present], labels.astype(np.uint32), weights, class_weights[present])


def _check_sample_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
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
        even_share = totals.sum() / np.count_nonzero(totals)
        return np.asarray(even_share / np.where(totals > 0, totals, np.inf))
    weights: Floats = compute_class_weight(class_weight, classes=classes, y=classes)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative. Got {class_weight!r}.")
    return weights
