"""Fitting support vector regression."""

import math
from dataclasses import replace

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats
from fastklr._fitting.constant_cause import constant_cause
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import TrainingKernel
from fastklr._fitting.limits import Limits, check_costs
from fastklr._fitting.linear import LinearObjective
from fastklr._fitting.linear_route import LinearRoute
from fastklr._fitting.single_function import fit_of, solver_arguments
from fastklr._fitting.target_scale import TargetScale
from fastklr._models.model import Link


def fit_svr(
    problem: TrainingKernel,
    C: float,
    epsilon: float,
    probability: bool,
    limits: Limits,
    start: Floats | None = None,
    relative: bool = False,
) -> Fit:
    """`probability` estimates the scale of the noise; `start` has a coefficient per point.

    With `relative`, the tolerance is relative to the spread of y, whatever its size.

    The attribute ``_constant_cause_`` names the parameter, if any, that makes the model constant.
    """
    return _fit_tube(problem, C, epsilon, 0.0, probability, limits, start, relative)


def fit_nu_svr(
    problem: TrainingKernel,
    C: float,
    nu: float,
    probability: bool,
    limits: Limits,
    start: Floats | None = None,
) -> Fit:
    """Like `fit_svr`, with the epsilon that leaves at most the share `nu` outside the tube."""
    return _fit_tube(problem, C, 0.0, nu, probability, limits, start)


def _fit_tube(
    problem: TrainingKernel,
    C: float,
    epsilon: float,
    nu: float,
    probability: bool,
    limits: Limits,
    start: Floats | None,
    relative: bool = False,
) -> Fit:
    training, C = problem.training, float(C)
    check_costs(C, training.sample_weights)
    values = training.targets.values[training.rows]
    scale = TargetScale.of(values, training.sample_weights, epsilon)
    scale = replace(scale, resolution=scale.size) if relative else scale
    unit, tolerance = scale.unit, limits.tolerance
    if start is None and not nu and math.isfinite(C):
        start = _linear_start(problem, C, epsilon, limits)
    # Dividing y, epsilon and C by one number divides the solution by it.
    result = _core.fit_svr(
        values=(values - scale.centre) / unit,
        weights=training.sample_weights,
        penalty=C / unit,
        epsilon=epsilon / unit,
        nu=nu,
        estimate_noise=probability,
        loosest_tolerance=tolerance * scale.size / unit,
        **solver_arguments(
            problem,
            replace(limits, tolerance=tolerance * scale.resolution / unit),
            None if start is None else start / unit,
        ),
    )
    result.rescale(unit)
    if math.isinf(C) and result.lowered_penalty and result.stop == _core.Stop.precision_limit:
        tube = "passes through every row" if nu else f"is within epsilon={epsilon:g} of every row"
        raise ValueError(
            f"C=inf asks for a function that {tube}, but this kernel has none (to float64 "
            "precision). Use a finite C."
        )
    noise = np.array([result.noise] if probability else [])
    allowed_error = min(tolerance / 5, 1e-3) * scale.resolution
    C = result.lowered_penalty or C
    fit = fit_of(problem, result, Link.VALUE, noise, C, allowed_error, scale.centre)
    fit.attributes["_constant_cause_"] = _constant_cause(problem, result, scale, epsilon)
    return fit


def _constant_cause(
    problem: TrainingKernel, result: _core.SingleFunction, scale: TargetScale, epsilon: float
) -> str:
    """The parameter that makes the optimum practically constant: "epsilon", "C", or "" for none."""
    if result.stop != _core.Stop.converged:
        return ""
    training = problem.training
    return constant_cause(
        training.targets.values[training.rows],
        training.sample_weights,
        scale,
        epsilon,
        result.scores,
        result.coefficients,
        lambda: _core.typical_distance(problem.operator, _core.Run(1)),
    )


def _linear_start(
    problem: TrainingKernel, C: float, epsilon: float, limits: Limits
) -> Floats | None:
    """Rough coefficients from the linear solver, if the kernel is linear and the rows are many."""
    route = LinearRoute.of(problem, True, limits.threads)
    if route is None:
        return None
    objective = LinearObjective("epsilon_insensitive", C, epsilon=epsilon)
    rough = replace(limits, tolerance=1e-5, max_steps=2000, progress=None)
    return np.asarray(route.solve(objective, rough)[1][0])


def svr_curvature(spread: float) -> float:
    """The curvature of a parabola that matches |error| at a typical error, half y's spread."""
    return 2 / spread
