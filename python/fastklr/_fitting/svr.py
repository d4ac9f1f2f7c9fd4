"""Fitting support vector regression."""

import math
from dataclasses import replace

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import TrainingKernel
from fastklr._fitting.limits import Limits, check_costs
from fastklr._fitting.linear import LinearObjective
from fastklr._fitting.linear_route import LinearRoute
from fastklr._fitting.single_function import fit_of, solver_arguments
from fastklr._models.model import Link


def fit_svr(
    problem: TrainingKernel,
    C: float,
    epsilon: float,
    probability: bool,
    limits: Limits,
    start: Floats | None = None,
) -> Fit:
    """`probability` estimates the scale of the noise; `start` has a coefficient per point."""
    return _fit_tube(problem, C, epsilon, 0.0, probability, limits, start)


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
) -> Fit:
    training, C = problem.training, float(C)
    if math.isinf(C):
        raise ValueError("C must be finite for regression.")
    check_costs(C, training.sample_weights)
    if start is None and not nu and (route := LinearRoute.of(problem, True, limits.threads)):
        objective = LinearObjective("epsilon_insensitive", C, epsilon=epsilon)
        rough = replace(limits, tolerance=1e-5, max_steps=2000, progress=None)
        start = route.solve(objective, rough)[1][0]
    result = _core.fit_svr(
        values=training.targets.values[training.rows],
        costs=C * training.sample_weights,
        epsilon=epsilon,
        nu=nu,
        estimate_noise=probability,
        **solver_arguments(problem, limits, start),
    )
    noise = np.array([result.noise] if probability else [])
    return fit_of(problem, result, Link.VALUE, noise, C, limits)
