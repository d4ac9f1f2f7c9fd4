"""How a measure becomes a feature before anything is learned from the target."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastklr._arrays import Floats
from fastklr._fitting.target_scale import TargetScale
from fastklr._fitting.targets import weighted_deviation
from fastklr._tables.encoding import Number

# On 34 public tables, 16 to 64 bins and a share of 0.2 to 0.8 for the rank did about equally well.
_BINS = 48
_RANK_SHARE = 0.5
_SOFT_LIMIT = 6.0
"""In spreads. The softened score is nearly linear within half of this, and never passes it."""
_GAP_OF_TWO_VALUES = 1.5
"""Two random rows are then about as far apart on average as on a normal column."""
_FENCE = 10.0
"""In spreads from the median. A normal column never gets there, and a log-normal one in 0.5%."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """A measure's distinct values, in spreads from its median, and their shares of the weight."""

    number: Number
    """It standardises so, and fills with the median."""
    scores: Floats
    shares: Floats

    @classmethod
    def of(cls, column: int, measure: int, values: Floats, weights: Floats) -> Self | None:
        """None unless the known values of positive weight differ."""
        known = ~np.isnan(values) & (weights > 0)
        if not known.any() or (values[known] == values[known.argmax()]).all():
            return None
        distinct, places = np.unique(values[known], return_inverse=True)
        totals = np.asarray(np.bincount(places, weights[known]), np.float64)
        quarters = TargetScale.of(distinct / 4, totals, 0.0)  # whose differences cannot overflow
        median, spread = 4 * quarters.centre, min(4 * quarters.spread, np.finfo(float).max)
        number = Number(column, measure, median, median, spread or 1.0)
        totals[np.searchsorted(distinct, median)] += weights[np.isnan(values)].sum()
        return cls(
            number, np.clip(number.standardised(distinct), -1e12, 1e12), totals / totals.sum()
        )

    def standardised(self) -> Number:
        """The standard score, once outliers are brought in to a fence."""
        fenced = np.clip(self.scores, -_FENCE, _FENCE)
        mean, deviation = fenced @ self.shares, weighted_deviation(fenced, self.shares)
        centre, scale = self.number.centre, self.number.scale
        knots = (np.array([-_FENCE, _FENCE]) - mean) / deviation
        return replace(
            self.number,
            centre=float(centre + scale * mean),
            scale=scale * deviation,
            knots=knots,
            heights=knots,
        )

    def binned(self) -> Number:
        """A mean of the softened standard score and the rank, with knots at even steps of it.

        The rank spreads out crowded values, and the score keeps the gaps between clusters.
        """
        if len(self.scores) == 2:
            return replace(
                self.number, knots=self.scores, heights=np.array([0, _GAP_OF_TWO_VALUES])
            )
        softened = self.scores / np.hypot(1, self.scores / _SOFT_LIMIT)
        ranks = np.cumsum(self.shares) - self.shares / 2
        heights = sum(
            share * form / weighted_deviation(form, self.shares)
            for share, form in ((1 - _RANK_SHARE, softened), (_RANK_SHARE, ranks))
        )
        assert isinstance(heights, np.ndarray)
        chosen = np.arange(len(heights))
        if len(heights) > _BINS + 1:
            # The nearest value serves each step, so a gap gets a knot at both of its ends. The
            # offset settles a step that is midway between two values in the same way in any units.
            steps = np.linspace(heights[0], heights[-1], _BINS + 1) + 1e-7
            nearest = np.searchsorted((heights[1:] + heights[:-1]) / 2, steps)
            chosen = np.union1d(nearest[1:-1], [0, len(heights) - 1])
        knots, first = np.unique(self.scores[chosen], return_index=True)
        return replace(self.number, knots=knots, heights=heights[chosen][first])
