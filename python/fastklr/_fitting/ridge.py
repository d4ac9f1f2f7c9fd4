"""Fitting kernel ridge regression: the Newton solver of KLR, with the squared loss."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import TrainingKernel
from fastklr._fitting.limits import Limits, check_costs, portion
from fastklr._fitting.linear import LinearObjective
from fastklr._fitting.linear_route import LinearRoute
from fastklr._fitting.newton import NewtonForm, newton_expansion, solve_newton
from fastklr._fitting.targets import weighted_deviation
from fastklr._models.expansion import KernelExpansion
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model


class _Solution(NamedTuple):
    """For one column of y."""

    coefficients: Floats
    """By point."""
    intercept: float
    stop: _core.Stop
    report: dict[str, Any]
    weights: LinearFunction | None = None
    """If it was solved in the primal."""


def fit_ridge(
    problem: TrainingKernel,
    Y: Floats,
    Cs: Floats,
    form: NewtonForm,
    limits: Limits,
    start: KernelExpansion | None = None,
) -> Fit:
    """Minimise ½‖w‖² + C Σᵢ sᵢ·½(yᵢ - f(xᵢ))² for each column of Y, which has a row for each of X.

    Rows with the same features act as one point with their mean value. `start` is a model of one
    column, on the same rows.
    """
    training, count = problem.training, Y.shape[1]
    weights, bins = training.targets.sample_weights, training.points + 1
    means = [np.bincount(bins, weights * y)[1:] / training.sample_weights for y in Y.T]
    solutions = [
        _solve(
            problem,
            means[n],
            float(Cs[n]),
            form,
            portion(limits, n / count, (n + 1) / count),
            start,
        )
        for n in range(count)
    ]
    by_point = np.array([solution.coefficients for solution in solutions])
    support: Integers
    if form.components(len(training.rows)) is None:
        support = np.arange(len(Y))
        # A row's own coefficient is C·s·(y - f), which differs from its share of its point's.
        spreads = Cs[:, np.newaxis] * weights * (Y.T - np.array(means)[:, training.points])
        coefficients = training.share_out(by_point, support) + spreads
    else:
        points = np.flatnonzero(by_point.any(axis=0))
        points = points[np.argsort(training.rows[points])]
        support, coefficients = training.rows[points].astype(np.intp), by_point[:, points]
    intercepts = np.array([solution.intercept for solution in solutions])
    scale = min(weighted_deviation(y, weights) for y in Y.T)
    expansion = newton_expansion(
        problem, support, coefficients, intercepts, limits, _joined(solutions, intercepts), scale
    )
    reports = [solution.report for solution in solutions]
    attributes = max(reports, key=lambda report: report["duality_gap_"]) | {
        name: sum(report[name] for report in reports) for name in ("objective_", "n_passes_")
    }
    attributes["objective_"] += sum(
        C / 2 * float(weights @ np.square(y - mean[training.points]))
        for C, y, mean in zip(Cs, Y.T, means, strict=True)
    )
    stops = (solution.stop for solution in solutions if solution.stop != _core.Stop.converged)
    attributes["shape_fit_"] = problem.attributes()["shape_fit_"]
    return Fit(Model(expansion, Link.VALUE), next(stops, _core.Stop.converged), attributes)


def unit_scale(values: Floats, weights: Floats, intercept: bool) -> tuple[float, float]:
    """A centre and a unit that bring the values to about 1; the unit is 0 if nothing is left.

    The solution is linear in y, so solving for the scaled values loses nothing.
    """
    centre = float(values[0] + np.average(values - values[0], weights=weights)) if intercept else 0
    size = float(np.abs(values - centre).max())
    return centre, size and 2.0 ** math.frexp(size)[1]


def _solve(
    problem: TrainingKernel,
    values: Floats,
    C: float,
    form: NewtonForm,
    limits: Limits,
    start: KernelExpansion | None,
) -> _Solution:
    training = problem.training
    check_costs(C, training.sample_weights)
    centre, unit = unit_scale(values, training.sample_weights, form.intercept)
    coefficients = np.zeros(len(values))
    if not unit:
        report: dict[str, Any] = {
            "objective_": 0.0,
            "duality_gap_": 0.0,
            "gap_history_": np.zeros(1),
        }
        report |= {"n_iter_": 0, "n_passes_": 0.0}
        return _Solution(coefficients, centre, _core.Stop.converged, report)
    if form.components(len(values)) is None and problem.kernel.function == "linear":
        targets = replace(training.targets, values=values[training.points])
        on_means = replace(problem, training=replace(training, targets=targets))
        # The Gram matrix would lose the small features in the rounding of the large ones.
        if route := LinearRoute.of(on_means, form.intercept, limits.threads, at_any_size=True):
            return _solve_in_primal(route, C, form, limits)
    loss = _core.SquaredLoss((values - centre) / unit, C * training.sample_weights)
    if start is not None:
        intercepts = (start.intercepts - centre) / unit
        start = replace(start, coefficients=start.coefficients / unit, intercepts=intercepts)
    result, report = solve_newton(problem, loss, C, form, limits, start)
    coefficients[result.support] = unit * result.coefficients
    report["objective_"] *= unit**2
    return _Solution(coefficients, centre + unit * result.intercepts[0], result.stop, report)


def _solve_in_primal(route: LinearRoute, C: float, form: NewtonForm, limits: Limits) -> _Solution:
    objective = LinearObjective("squared_epsilon_insensitive", C / 2, intercept=form.intercept)
    fit, coefficients = route.solve(objective, limits)
    weights = cast(LinearFunction, fit.model.function)
    report = fit.attributes | {"n_passes_": 0.0}
    return _Solution(coefficients[0], weights.intercepts[0], fit.stop, report, weights)


def _joined(solutions: list[_Solution], intercepts: Floats) -> LinearFunction | None:
    """The primal weights side by side, if there are any. A constant column has weights of 0."""
    first = next((each.weights for each in solutions if each.weights is not None), None)
    if first is None:
        return None
    zeros = np.zeros_like(first.weights)
    columns = [zeros if each.weights is None else each.weights.weights for each in solutions]
    return replace(first, weights=np.hstack(columns), intercepts=intercepts)
