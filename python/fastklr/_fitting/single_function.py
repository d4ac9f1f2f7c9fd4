"""What regression and the one-class model share: one score, and one dual problem."""

from typing import Any

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import TrainingKernel
from fastklr._fitting.limits import Limits
from fastklr._models.model import Link, Model
from fastklr._resources import cache_bytes


def solver_arguments(
    problem: TrainingKernel, limits: Limits, start: Floats | None
) -> dict[str, Any]:
    return {
        "kernel": problem.operator,
        "start": np.empty(0) if start is None else start,
        "tolerance": limits.tolerance,
        "max_steps": limits.max_steps,
        "cache_bytes": cache_bytes(limits.cache_size, problem.operator.size),
        "run": limits.run(),
    }


def fit_of(
    problem: TrainingKernel,
    result: _core.SingleFunction,
    link: Link,
    calibration: Floats,
    C: float,
    allowed_error: float,
    offset: float = 0.0,
) -> Fit:
    """Turn the solver's result into a model; its bounds were C times the weights.

    `allowed_error` is that of `KernelExpansion`, and `offset` is added to the intercept.
    """
    training, coefficients = problem.training, result.coefficients
    support = training.rows_of(coefficients != 0)
    expansion = problem.expansion(
        support,
        groups=np.zeros(len(support), np.uint32),
        targets=np.zeros((1, 1), np.uint32),
        coefficients=training.share_out(coefficients[np.newaxis], support),
        intercepts=np.array([result.intercept + offset]),
        allowed_error=allowed_error,
    )
    at_bound = (np.abs(coefficients) == C * training.sample_weights)[training.points[support]]
    subproblems = {
        "objective": np.array([result.objective]),
        "iterations": np.array([result.steps]),
        "rho": -expansion.intercepts,
        "support": np.array([len(support)]),
        "bounded": np.array([at_bound.sum()]),
        "epsilon": np.array([result.epsilon]),
    }
    attributes = {
        "_subproblems_": subproblems,
        "_C_": C,
        "shape_fit_": problem.attributes()["shape_fit_"],
        "at_bound_": at_bound[np.newaxis],
        "objective_": -result.objective,
        "n_iter_": result.steps,
        "gap_history_": result.violations,
        "fit_status_": int(result.stop != _core.Stop.converged),
    }
    if link == Link.VALUE:
        attributes["epsilon_"] = result.epsilon
    return Fit(Model(expansion, link, calibration=calibration), result.stop, attributes)
