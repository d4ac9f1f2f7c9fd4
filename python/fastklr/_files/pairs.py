"""One-vs-one arrays under another order of the classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastklr._arrays import Floats, Integers
from fastklr._models.pairs import pair_number


def move_pairs(places: Integers) -> tuple[Integers, Floats]:
    """If class c moves to `places[c]`: each pair's new number, and -1 if its classes swap."""
    first, second = (places[side] for side in np.triu_indices(len(places), 1))
    return pair_number(first, second, len(places)), np.where(first < second, 1.0, -1.0)


@dataclass(frozen=True)
class PairArrays:
    """A model as LIBSVM lays it out: every score favours the earlier class of its pair."""

    groups: Integers
    """(n_vectors,): each one's class."""
    coefficients: Floats
    """(n_classes - 1, n_vectors): against each other class, in order."""
    intercepts: Floats
    sigmoids: Floats
    """The rows probA and probB, or empty."""

    def negated(self) -> Self:
        """To and from a `Model` of two classes, whose score favours the later."""
        return type(self)(self.groups, -self.coefficients, -self.intercepts, self.sigmoids)

    def moved(self, places: Integers) -> Self:
        """Move class c to `places[c]`. The vectors keep their order."""
        own = self.groups.astype(np.intp)
        rivals = np.arange(len(places) - 1)[:, np.newaxis]
        rivals = rivals + (rivals >= own)
        is_later = places[rivals] > places[own]
        coefficients = np.empty_like(self.coefficients)
        coefficients[places[rivals] - is_later, np.arange(len(own))] = np.where(
            is_later == (rivals > own), self.coefficients, -self.coefficients
        )
        numbers, signs = move_pairs(places)
        intercepts, sigmoids = np.empty_like(self.intercepts), np.empty_like(self.sigmoids)
        intercepts[numbers] = signs * self.intercepts
        if sigmoids.size:
            sigmoids[:, numbers] = self.sigmoids[0], signs * self.sigmoids[1]
        return type(self)(places[own], coefficients, intercepts, sigmoids)
