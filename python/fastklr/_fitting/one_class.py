"""Fitting the one-class support vector machine."""

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import TrainingKernel
from fastklr._fitting.limits import Limits, check_costs
from fastklr._fitting.single_function import fit_of, solver_arguments
from fastklr._models.model import Link

_MARKS_EACH_SIDE = 5
# Rows on the boundary lie inside by about the tolerance. Prediction's root-mean-square error must
# fit into that so often that the largest error of a million rows does too.
_ERRORS_IN_MARGIN = 10


def fit_one_class(
    problem: TrainingKernel,
    nu: float,
    probability: bool,
    limits: Limits,
    start: Floats | None = None,
) -> Fit:
    """`problem` must be set up with ``may_centre=False``, as the coefficients do not sum to 0."""
    training = problem.training
    check_costs(1.0, training.sample_weights)
    if (total := nu * training.sample_weights.sum()) < 1e-250:
        raise ValueError(f"nu times the total weight must be at least 1e-250, but is {total:.3g}.")
    result = _core.fit_one_class(
        weights=training.sample_weights, nu=nu, **solver_arguments(problem, limits, start)
    )
    marks = np.empty(0)
    if probability:
        marks = _density_marks(result.scores[training.points[training.points >= 0]])
    allowed_error = min(result.tolerance / _ERRORS_IN_MARGIN, 1e-3)
    return fit_of(problem, result, Link.OUTLIER, marks, 1.0, allowed_error)


def _density_marks(scores: Floats) -> Floats:
    """The middles of five bins of training scores on each side of 0; none if a side has too few."""
    scores = np.sort(scores)
    below = int(np.searchsorted(scores, 0))
    above = len(scores) - below
    if min(below, above) < _MARKS_EACH_SIDE:
        return np.empty(0)
    steps = np.arange(_MARKS_EACH_SIDE)
    lower = scores[steps * below // _MARKS_EACH_SIDE]
    upper = scores[below - 1 + (steps + 1) * above // _MARKS_EACH_SIDE]
    edges = np.concatenate([lower, [0.0], upper])
    return np.asarray((edges[:-1] + edges[1:]) / 2)
