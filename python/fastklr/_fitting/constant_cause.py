"""Which parameter, if any, makes the optimum of a support vector regression a constant."""

import math
from collections.abc import Callable

import numpy as np

from fastklr._arrays import Floats
from fastklr._fitting.target_scale import TargetScale

# A function that varies by less than this share of what y does has an R² under 0.2.
_LEAST_VARIATION = 0.1
# Where C holds a function back, ‖w‖² is at least about what random signs would give.
_LEAST_UNCANCELLED = 0.1


def constant_cause(
    values: Floats,
    weights: Floats,
    scale: TargetScale,
    epsilon: float,
    scores: Floats,
    coefficients: Floats,
    typical_distance: Callable[[], float],
) -> str:
    """Return "epsilon" or "C", or "" if the function varies or neither is to blame.

    The arrays have an entry per row, and `coefficients` are the β of w = Σ βᵢφ(xᵢ).
    `typical_distance` measures ½‖φ(a) - φ(b)‖² between rows.
    """
    if not is_practically_constant(values, weights, scale, scores):
        return ""
    if epsilon >= scale.spread:
        return "epsilon"
    # The optimum is also constant if the features tell nothing, and then a higher C only makes
    # the coefficients cancel. Those of random signs would give ‖w‖² = Σβ² times this distance.
    distance = typical_distance()
    total = np.abs(coefficients).sum()
    if total == 0 or distance == 0:
        return ""
    if total * distance < _visible_variation(values, weights, scale):
        return "C"  # The scores may have no digits left to measure ‖w‖ by.
    signed = coefficients / total
    norm = np.sum(signed * _centred(scores, weights))
    uncancelled = norm / (np.sum(signed**2) * total * distance)
    return "C" if uncancelled > _LEAST_UNCANCELLED else ""


def is_practically_constant(
    values: Floats, weights: Floats, scale: TargetScale, scores: Floats
) -> bool:
    """Whether the targets vary by more than rounding, and the scores by far less than they do."""
    if scale.spread <= 8 * math.ulp(scale.centre):
        return False
    variation = _mean(np.abs(_centred(scores, weights)), weights)
    return variation < _visible_variation(values, weights, scale)


def _visible_variation(values: Floats, weights: Floats, scale: TargetScale) -> float:
    deviations = np.minimum(np.abs(values - scale.centre), 3 * scale.spread)
    return _LEAST_VARIATION * _mean(deviations, weights)


def _centred(values: Floats, weights: Floats) -> Floats:
    return values - _mean(values, weights)


def _mean(values: Floats, weights: Floats) -> float:
    return float(np.sum(weights / weights.sum() * values))
