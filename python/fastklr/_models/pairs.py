"""The numbering of a one-vs-one model's pairs: (0, 1), (0, 2), ..., (1, 2), ..."""

import numpy as np

from fastklr._arrays import Integers


def pair_number(first: Integers, second: Integers, classes: int) -> Integers:
    """Either class may be the earlier."""
    earlier, later = np.minimum(first, second), np.maximum(first, second)
    return np.asarray(earlier * (2 * classes - earlier - 1) // 2 + later - earlier - 1)


def pair_targets(classes: int) -> Integers:
    """The `targets` of an expansion: for each class, its pair with each other class, in order."""
    own, position = np.ogrid[:classes, : classes - 1]
    return pair_number(own, position + (position >= own), classes)


def pairs_among(chosen: Integers, classes: int) -> Integers:
    """The numbers of the pairs that these sorted classes form, in order."""
    earlier, later = np.triu_indices(len(chosen), 1)
    return pair_number(chosen[earlier], chosen[later], classes)
