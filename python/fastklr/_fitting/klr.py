"""Fitting kernel logistic regression."""

from dataclasses import replace

import numpy as np

from fastklr import _core
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import TrainingKernel
from fastklr._fitting.limits import Limits, check_costs
from fastklr._fitting.linear import LinearObjective
from fastklr._fitting.linear_route import LinearRoute
from fastklr._fitting.newton import NewtonForm, ProductSource, newton_expansion, solve_newton
from fastklr._models.expansion import KernelExpansion
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model

LOGISTIC_CURVATURE = 0.25
"""p(1 - p) at the boundary between classes."""


def fit_klr(
    problem: TrainingKernel,
    C: float,
    form: NewtonForm,
    limits: Limits,
    start: KernelExpansion | None = None,
    source: ProductSource | None = None,
) -> Fit:
    """`start` is a model on the same rows and classes."""
    training = problem.training
    check_costs(C, training.weights)
    components = form.components(len(training.rows))
    if components is None and source is None:
        route = LinearRoute.of(problem, form.intercept, limits.threads)
        if route is not None:
            return _fit_in_primal(problem, route, C, form, limits, start)
    classes = training.targets.classes
    loss = _core.LogisticLoss(training.labels, C * training.weights, len(classes))
    result, attributes = solve_newton(problem, loss, C, form, limits, start, source)
    intercepts = result.intercepts
    coefficients = result.coefficients.reshape(len(intercepts), -1)
    if coefficients.shape[1] == len(training.rows):
        support = np.flatnonzero(training.points >= 0)
        coefficients = training.share_out(coefficients, support)
    else:
        rows = training.rows[result.support]
        order = np.argsort(rows)
        support, coefficients = rows[order].astype(np.intp), coefficients[:, order]
    expansion = newton_expansion(problem, support, coefficients, intercepts, limits)
    model = Model(expansion, Link.SOFTMAX, classes)
    return Fit(model, result.stop, problem.attributes() | attributes)


def _fit_in_primal(
    problem: TrainingKernel,
    route: LinearRoute,
    C: float,
    form: NewtonForm,
    limits: Limits,
    start: KernelExpansion | None,
) -> Fit:
    """Solve for w, and so closely that Σ βⱼxⱼ, whose error the Hessian magnifies, is as good."""
    training = problem.training
    curvature = 1 + C * float(training.weights.sum()) * route.design.core.mean_squared_norm / 4
    fit, coefficients = route.solve(
        LinearObjective("logistic", C, intercept=form.intercept),
        replace(limits, tolerance=max(limits.tolerance / curvature, min(limits.tolerance, 1e-20))),
        start.linear if start else None,
    )
    linear = fit.model.function
    assert isinstance(linear, LinearFunction)
    support = np.flatnonzero(training.points >= 0)
    coefficients = training.share_out(coefficients, support)
    expansion = newton_expansion(problem, support, coefficients, linear.intercepts, limits, linear)
    stop = _core.Stop.converged if fit.attributes["duality_gap_"] <= limits.tolerance else fit.stop
    attributes = problem.attributes() | fit.attributes | {"n_passes_": 0.0}
    return Fit(replace(fit.model, function=expansion), stop, attributes)
