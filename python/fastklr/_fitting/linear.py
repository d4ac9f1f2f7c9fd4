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
# The solver rescales targets down to a spread of 1e-100. Those that are all below this size are
# enlarged first, which leaves room for a spread that is only their last digit.
_TINY_TARGETS = 1e-80
# The penalty is lost to rounding long before this cost, whose square is still far from overflow.
_LARGEST_SCALED_COST = 1e60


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
    unit = _target_unit(design.values, objective.epsilon)
    # Dividing y and epsilon by one number divides the solution by it, if C is divided too where
    # the loss is not squared. Against tiny targets, C has no further effect beyond the cap.
    is_squared = objective.loss == "squared_epsilon_insensitive"
    cost_unit = 1.0
    if unit != 1 and not is_squared:
        cost_unit = max(unit, objective.C * float(weights.max()) / _LARGEST_SCALED_COST)
    solved, coefficients, summary = _core.fit_linear(
        design.core,
        _core.LinearLoss[objective.loss],
        l1_ratio=objective.l1_ratio,
        epsilon=objective.epsilon / unit,
        nu=objective.nu,
        costs=objective.C / cost_unit * weights,
        labels=labels,
        targets=design.values / unit,
        class_weights=targets.class_weights,
        start=design.start(start if unit == 1 else None),
        tolerance=limits.tolerance,
        max_steps=limits.max_steps,
        with_coefficients=with_coefficients,
        run=limits.run(),
    )
    if unit != 1:
        solved, coefficients = solved * unit, coefficients * unit
    attributes = {
        "objective_": summary.objective * unit * (unit if is_squared else cost_unit),
        "duality_gap_": summary.relative_gap,
        "gap_history_": np.array(summary.gap_history),
        "n_iter_": summary.steps,
        **targets.attributes(),
    }
    model = Model(design.function(solved), objective.link, targets.classes)
    return Fit(model, summary.stop, attributes), coefficients.reshape(-1, len(weights))


def _target_unit(values: Floats, epsilon: float) -> float:
    """1, or the size of a regression's targets and epsilon if that is tiny."""
    size = max(float(np.abs(values).max(initial=0)), epsilon)
    return size if 0 < size < _TINY_TARGETS else 1.0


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
