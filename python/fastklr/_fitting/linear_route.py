"""The linear solvers in the service of kernel models whose kernel is linear."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastklr._arrays import Floats, Integers
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import TrainingKernel
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective, solve_linear
from fastklr._fitting.linear_design import LinearDesign
from fastklr._fitting.targets import Targets
from fastklr._models.linear import LinearFunction

_FEWEST_POINTS = 500


@dataclass(frozen=True)
class LinearRoute:
    """The training set's points as a design, in the caller's order, which reads quickest."""

    design: LinearDesign
    targets: Targets
    positions: Integers
    """Each point's row in the design."""

    @classmethod
    def of(
        cls, problem: TrainingKernel, intercept: bool, threads: int, at_any_size: bool = False
    ) -> Self | None:
        """None unless the kernel is linear and the points are many, or any number will do."""
        training = problem.training
        is_large_enough = at_any_size or len(training.rows) >= _FEWEST_POINTS
        if problem.kernel.function != "linear" or not is_large_enough:
            return None
        weights = np.zeros(len(training.points))
        weights[training.rows] = training.sample_weights
        targets = replace(training.targets, sample_weights=weights)
        design = LinearDesign.of(
            problem.X, targets, threads, intercept=intercept, centre=True, merge=False
        )
        return cls(design, targets, (np.cumsum(weights > 0) - 1)[training.rows])

    def solve(
        self, objective: LinearObjective, limits: Limits, start: LinearFunction | None = None
    ) -> tuple[Fit, Floats]:
        """Return the linear model, and its β with a column per point."""
        fit, coefficients = solve_linear(
            self.design, self.targets, objective, limits, start, with_coefficients=True
        )
        return fit, coefficients[:, self.positions]
