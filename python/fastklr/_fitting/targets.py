"""Class labels or target values, with the weights of rows and classes."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats, Integers

MAX_CLASSES = 2000
# A weight this far below both 1 and the largest weight counts as 0. It is far below float64's
# resolution of any sum, and leaves room for a small C within the range of `check_costs`.
_NEGLIGIBLE = 1e-50


class OneWeightedClass(ValueError):
    """All the weight is on one of several classes, so there is nothing to solve."""

    def __init__(self, targets: "Targets") -> None:
        super().__init__(targets)
        self.targets = targets

    def __str__(self) -> str:
        return "A classifier needs at least 2 classes, but the weights leave 1 class only."


@dataclass(frozen=True)
class Targets:
    """Encoded labels, as a solver takes them: without the classes that have no weight."""

    classes: NDArray[Any]
    labels: NDArray[np.uint32]
    """Positions in `classes`; arbitrary where the weight is 0."""
    sample_weights: Floats
    class_weights: Floats
    values: Floats = field(default_factory=lambda: np.empty(0))
    """What a regressor is to predict."""
    all_classes: NDArray[Any] = field(default_factory=lambda: np.empty(0))
    """If some classes have no weight, the classes with those among them; otherwise empty."""
    all_class_weights: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of_values(cls, values: Floats, weights: Floats) -> Self:
        """For models without classes: all rows have label 0."""
        if weights.min() < _NEGLIGIBLE:
            weights = weights * _counts(weights)
        return cls(np.empty(0), np.zeros(len(weights), np.uint32), weights, np.ones(1), values)

    @classmethod
    def of_weighted(
        cls, classes: NDArray[Any], labels: Integers, weights: Floats, class_weights: Floats
    ) -> Self:
        """Drop the classes without weight, and check how many remain."""
        if weights.min() * class_weights.min() < _NEGLIGIBLE:
            weights = weights * _counts(weights * class_weights[labels])
        present = np.bincount(labels, weights, len(classes)) > 0
        count = int(present.sum())
        if len(classes) < 2 or count == 0:
            cause = "y has" if len(classes) < 2 else "the weights leave"
            raise ValueError(
                f"A classifier needs at least 2 classes, but {cause} {count} class only."
            )
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"y has {len(classes)} classes, and the limit is {MAX_CLASSES}. "
                "Is it a continuous target?"
            )
        if count == len(classes):
            return cls(classes, labels.astype(np.uint32), weights, class_weights)
        targets = cls(
            classes[present],
            np.maximum(np.cumsum(present) - 1, 0).astype(np.uint32)[labels],
            weights,
            class_weights[present],
            all_classes=classes,
            all_class_weights=class_weights,
        )
        if count == 1:
            raise OneWeightedClass(targets)
        return targets

    def attributes(self) -> dict[str, Any]:
        """What a fit must carry for `with_absent_classes`."""
        if not len(self.all_classes):
            return {}
        return {"_all_classes_": self.all_classes, "_all_class_weights_": self.all_class_weights}


def _counts(weights: Floats) -> NDArray[np.bool_]:
    return np.asarray(weights > _NEGLIGIBLE * min(weights.max(), 1.0))


def balanced_class_weights(totals: Floats) -> Floats:
    """The factors that make the classes' total weights equal; 0 for an absent class."""
    present = totals > totals.max() * 1e-250  # a lighter class's factor could overflow
    even_share = totals.sum() / np.count_nonzero(present)
    return np.asarray(even_share / np.where(present, totals, np.inf))


def weighted_deviation(values: Floats, weights: Floats) -> float:
    """It is exactly 0 for a constant, and its squares neither overflow nor underflow."""
    offsets = values[weights > 0] - values[weights.argmax()]
    size, weights = float(np.abs(offsets).max()) or 1.0, weights[weights > 0]
    centred = offsets / size - np.average(offsets / size, weights=weights)
    return size * float(np.sqrt(np.average(np.square(centred), weights=weights)))
