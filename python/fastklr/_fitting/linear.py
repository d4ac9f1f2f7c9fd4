"""Fitting the linear models."""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Rows
from fastklr._fitting.fit import Fit
from fastklr._fitting.limits import Limits, check_costs
from fastklr._fitting.linear_design import LinearDesign
from fastklr._fitting.targets import Targets
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model

_LINKS = {
    "logistic": Link.SOFTMAX,
    "logistic_each": Link.LOGISTIC_EACH,
    "hinge": Link.LARGEST,
    "squared_hinge": Link.LARGEST,
    "crammer_singer": Link.LARGEST,
    "epsilon_insensitive": Link.VALUE,
    "squared_epsilon_insensitive": Link.VALUE,
    "one_class": Link.OUTLIER,
}
# Merging makes weights equal repeats exactly, but large data is best read in its own order.
_MOST_MERGED_VALUES = 100_000


@dataclass(frozen=True)
class LinearObjective:
    """r‖w‖₁ + ½(1 - r)‖w‖² + C Σᵢ sᵢ·loss, where r is `l1_ratio`."""

    loss: str
    """The name of a `_core.LinearLoss`."""
    C: float = 1.0
    """Infinity leaves out the penalty of a logistic loss."""
    l1_ratio: float = 0.0
    epsilon: float = 0.0
    nu: float = 0.5
    intercept: bool = True

    @property
    def link(self) -> Link:
        return _LINKS[self.loss]

    def design(self, X: Rows, targets: Targets, threads: int) -> LinearDesign:
        stored = X.size if isinstance(X, np.ndarray) else len(X.data)
        return LinearDesign.of(
            X,
            targets,
            threads,
            intercept=self.intercept,
            centre=self.loss != "one_class",  # which measures from the origin
            merge=stored <= _MOST_MERGED_VALUES,
        )


def fit_linear(
    X: Rows,
    targets: Targets,
    objective: LinearObjective,
    limits: Limits,
    start: LinearFunction | None = None,
) -> Fit:
    design = objective.design(X, targets, limits.threads)
    return solve_linear(design, targets, objective, limits, start)[0]


def solve_linear(
    design: LinearDesign,
    targets: Targets,
    objective: LinearObjective,
    limits: Limits,
    start: LinearFunction | None = None,
    with_coefficients: bool = False,
) -> tuple[Fit, Floats]:
    """Also return, on request, the β of w = Σ βᵢxᵢ: a column for each row of the design."""
    if math.isinf(objective.C):
        return _solve_unpenalised(design, targets, objective, limits, start), np.empty(0)
    weights, labels = design.weights, design.labels
    check_costs(objective.C, weights * targets.class_weights[labels])
    solved, coefficients, summary = _core.fit_linear(
        design.core,
        _core.LinearLoss[objective.loss],
        l1_ratio=objective.l1_ratio,
        epsilon=objective.epsilon,
        nu=objective.nu,
        costs=objective.C * weights,
        labels=labels,
        targets=design.values,
        class_weights=targets.class_weights,
        start=design.start(start),
        tolerance=limits.tolerance,
        max_steps=limits.max_steps,
        with_coefficients=with_coefficients,
        run=limits.run(),
    )
    attributes = {
        "objective_": summary.objective,
        "duality_gap_": summary.relative_gap,
        "gap_history_": np.array(summary.gap_history),
        "n_iter_": summary.steps,
        **targets.attributes(),
    }
    model = Model(design.function(solved), objective.link, targets.classes)
    return Fit(model, summary.stop, attributes), coefficients.reshape(-1, len(weights))


def _solve_unpenalised(
    design: LinearDesign,
    targets: Targets,
    objective: LinearObjective,
    limits: Limits,
    start: LinearFunction | None,
) -> Fit:
    """Keep a trace of penalty, so that separable data gives finite weights.

    Even that can flatten a direction in which the rows differ far less than the columns spread.
    So unless the loss has vanished, a second fit tries a trace that float64 cannot see.
    """
    if objective.link not in (Link.SOFTMAX, Link.LOGISTIC_EACH):
        raise ValueError(
            "The 'C' parameter must be finite. For a hard margin, use SVC(C=np.inf, "
            "kernel='linear')."
        )
    total = float(design.weights @ targets.class_weights[design.labels])
    squares = design.core.column_mean_squares(limits.run())
    curvature = total * float(squares[squares > 0].min(initial=max(squares.max(), 1e-60)))

    def solve(trace: float, start: LinearFunction | None, limits: Limits) -> Fit:
        penalised = replace(objective, C=1 / (trace * curvature), l1_ratio=0.0)
        fit = solve_linear(design, targets, penalised, limits, start)[0]
        fit.attributes["objective_"] /= penalised.C
        return fit

    first = solve(1e-9, start, limits)
    loss = first.attributes["objective_"]
    if loss < 1e-4 * total or first.stop in (_core.Stop.iteration_limit, _core.Stop.time_limit):
        return first
    weights = cast(LinearFunction, first.model.function)
    second = solve(1e-20, weights, replace(limits, max_steps=min(limits.max_steps, 100)))
    return second if second.attributes["objective_"] < loss * (1 - limits.tolerance) else first
