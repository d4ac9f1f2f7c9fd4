"""The kernel regressions, as the search sees them."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from fastklr._fitting.dataset import Dataset
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import TrainingKernel
from fastklr._fitting.limits import Limits
from fastklr._fitting.ridge import fit_ridge
from fastklr._fitting.svr import fit_svr, svr_curvature
from fastklr._models.expansion import KernelExpansion
from fastklr._models.model import Link
from fastklr._tuning.family import Point, Scales
from fastklr._tuning.kernel_families import KernelFamily, KlrFamily


@dataclass(frozen=True)
class RidgeFamily(KlrFamily):
    """C is 1 / alpha. The solution is linear in y, so no scale of y moves the best one."""

    link = Link.VALUE
    gives_probabilities = False
    coarse_powers = (-1, 3)
    curvature = 1.0

    def cheap_rows(self, data: Dataset) -> float:
        return KernelFamily.cheap_rows(self, data)

    def parameters(self, point: Point) -> dict[str, Any]:
        parameters = super().parameters(point)
        # Fifteen digits undo the rounding of two divisions, so a given alpha comes back as it was.
        return {"alpha": float(f"{1 / parameters.pop('C'):.15g}")} | parameters

    def solve(
        self, problem: TrainingKernel, C: float, limits: Limits, start: Fit | None = None
    ) -> Fit:
        Y = problem.training.targets.values[:, np.newaxis]
        earlier = cast(KernelExpansion, start.model.function) if start else None
        fit = fit_ridge(problem, Y, np.array([C]), self.form, limits, earlier)
        return replace(fit, attributes=fit.attributes | {"_y_is_matrix_": False})


@dataclass(frozen=True)
class SvrFamily(KernelFamily):
    epsilon: float
    chose_epsilon: bool
    """Whether it came from the data, and not from the user."""
    spread: float
    """Of y. The loss is in the units of y, so C and the tolerance are too."""

    link = Link.VALUE
    gives_probabilities = False
    coarse_powers = (-1, 2)
    resumes_paths = True

    @property
    def curvature(self) -> float:  # type: ignore[override]
        return svr_curvature(self.spread)

    def scales(self, data: Dataset, limits: Limits) -> Scales:
        Cs, gammas = super().scales(data, limits)
        return Scales([self.spread * C for C in Cs], gammas)

    def parameters(self, point: Point) -> dict[str, Any]:
        return super().parameters(point) | ({"epsilon": self.epsilon} if self.chose_epsilon else {})

    def solve(
        self, problem: TrainingKernel, C: float, limits: Limits, start: Fit | None = None
    ) -> Fit:
        coefficients = None
        if start is not None:
            earlier = cast(KernelExpansion, start.model.function)
            coefficients = problem.training.collect(earlier.coefficients, earlier.support)
        return fit_svr(problem, C, self.epsilon, False, limits, coefficients, relative=True)
