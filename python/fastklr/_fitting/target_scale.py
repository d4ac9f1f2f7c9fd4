"""The location and size of a regression's targets, which its tolerance has to follow."""

import math
import sys
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastklr._arrays import Floats

# This quantile of |y - median| ignores outliers in up to a quarter of the rows. It is 1.15 for a
# standard normal y, so that standardised targets keep LIBSVM's tolerance.
_SPREAD_QUANTILE = 0.75
# The resolution stays above this share of the mean deviation, for targets that are mostly 0 but
# for rounding. At the default tolerance it leaves six digits of the others.
_FINEST_SHARE_OF_MEAN = 1e-3
# And above this share of the spread, for huge targets. At the default tolerance it leaves nine
# digits, which float64 reaches on all but ill-conditioned problems.
_FINEST_SHARE_OF_SPREAD = 1e-6
# At the default tolerance, this keeps the solver from fitting the last two bits of y.
_NARROWEST_IN_ULPS = 4000


@dataclass(frozen=True)
class TargetScale:
    centre: float
    """The weighted median."""
    spread: float
    """An upper quantile of the deviations from the centre that are not 0; 0 for a constant y."""
    size: float
    """A typical deviation from the centre; positive."""
    resolution: float
    """What the tolerance is multiplied by: 1, as in LIBSVM, unless y is small or huge."""

    @classmethod
    def of(cls, values: Floats, weights: Floats, epsilon: float) -> Self:
        centre = weighted_quantile(values, weights, 0.5)
        with np.errstate(over="ignore"):
            deviations = np.abs(values - centre)
        if not np.isfinite(deviations).all():
            raise ValueError("The range of y overflows float64. Rescale y.")
        differs = deviations > 0
        if not differs.any():
            return cls(centre, 0.0, max(epsilon, 1.0), max(_FINEST_SHARE_OF_SPREAD * epsilon, 1.0))
        spread = weighted_quantile(deviations[differs], weights[differs], _SPREAD_QUANTILE)
        width = max(spread, epsilon, _NARROWEST_IN_ULPS * math.ulp(centre), sys.float_info.min)
        mean = min(float(np.sum(deviations * (weights / weights.sum()))), 1.0)
        resolution = max(
            min(width, 1.0), _FINEST_SHARE_OF_MEAN * mean, _FINEST_SHARE_OF_SPREAD * width
        )
        return cls(centre, spread, max(width, mean), resolution)

    @property
    def unit(self) -> float:
        """The power of two next below the size; dividing by it rounds nothing."""
        return math.ldexp(0.5, math.frexp(self.size)[1])


def weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(totals, share * totals[-1])]])
