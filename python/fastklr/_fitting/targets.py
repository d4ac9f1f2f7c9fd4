"""Class labels or target values, with the weights of rows and classes."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats, Integers

MAX_CLASSES = 2000


@dataclass(frozen=True)
class Targets:
    """Encoded labels. A class whose rows all have weight 0 is absent, as if they were removed."""

    classes: NDArray[Any]
    labels: NDArray[np.uint32]
    """Positions in `classes`; arbitrary where the weight is 0."""
    sample_weights: Floats
    class_weights: Floats
    values: Floats = field(default_factory=lambda: np.empty(0))
    """What a regressor is to predict."""

    @classmethod
    def of_values(cls, values: Floats, weights: Floats) -> Self:
        """For models without classes: all rows have label 0."""
        return cls(np.empty(0), np.zeros(len(weights), np.uint32), weights, np.ones(1), values)

    @classmethod
    def of_weighted(
        cls, classes: NDArray[Any], labels: Integers, weights: Floats, class_weights: Floats
    ) -> Self:
        """Drop the classes without weight, and check how many remain."""
        present = np.bincount(labels, weights, len(classes)) * class_weights > 0
        count = int(present.sum())
        if count < 2:
            cause = "y has" if len(classes) < 2 else "the weights leave"
            raise ValueError(
                f"A classifier needs at least 2 classes, but {cause} {count} class only."
            )
        if count > MAX_CLASSES:
            raise ValueError(
                f"y has {count} classes, and the limit is {MAX_CLASSES}. Is it a continuous target?"
            )
        if count < len(classes):
            weights = weights * present[labels]
            labels = np.maximum(np.cumsum(present) - 1, 0)[labels]
        return cls(classes[present], labels.astype(np.uint32), weights, class_weights[present])


def balanced_class_weights(totals: Floats) -> Floats:
    """The factors that make the classes' total weights equal; 0 for an absent class."""
    even_share = totals.sum() / np.count_nonzero(totals)
    return np.asarray(even_share / np.where(totals > 0, totals, np.inf))
