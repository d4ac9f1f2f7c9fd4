"""Fitting linear support vector regression."""

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Rows
from fastklr._fitting.constant_cause import constant_cause, is_practically_constant
from fastklr._fitting.fit import Fit
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective, solve_linear
from fastklr._fitting.linear_design import LinearDesign
from fastklr._fitting.target_scale import TargetScale
from fastklr._fitting.targets import Targets
from fastklr._models.linear import LinearFunction

# So many rows give the variation of the scores to a few per cent, in under a millisecond.
_SAMPLED_ROWS = 1000


def fit_linear_svr(
    X: Rows,
    targets: Targets,
    objective: LinearObjective,
    limits: Limits,
    start: LinearFunction | None,
) -> Fit:
    """The attribute ``_constant_cause_`` names the parameter, if any, that makes it constant."""
    design = objective.design(X, targets, limits.threads)
    fit, coefficients = solve_linear(
        design, targets, objective, limits, start, with_coefficients=True
    )
    fit.attributes["_constant_cause_"] = _constant_cause(
        X, design, fit, coefficients[0], objective.epsilon, limits.threads
    )
    return fit


def _constant_cause(
    X: Rows, design: LinearDesign, fit: Fit, coefficients: Floats, epsilon: float, threads: int
) -> str:
    if fit.stop != _core.Stop.converged:
        return ""
    function, run = fit.model.function, _core.Run(threads)
    values, weights = design.values, design.weights
    if len(values) > _SAMPLED_ROWS:  # A sample clears most fits without sorting all the targets.
        sample = np.random.default_rng(0).integers(len(values), size=_SAMPLED_ROWS)
        scale = TargetScale.of(values[sample], weights[sample], epsilon)
        scores = function.scores(X[design.rows[sample]], run).ravel()
        if not is_practically_constant(values[sample], weights[sample], scale, scores):
            return ""
    return constant_cause(
        values,
        weights,
        TargetScale.of(values, weights, epsilon),
        epsilon,
        function.scores(X, run).ravel()[design.rows],
        coefficients,
        lambda: float(design.core.column_mean_squares(run).sum()),
    )
