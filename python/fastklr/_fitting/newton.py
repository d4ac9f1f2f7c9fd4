"""What kernel logistic and kernel ridge regression share: the call of the Newton solver."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, row_count
from fastklr._fitting.estimate import Workload, announce
from fastklr._fitting.kernel_setup import KernelChoice, TrainingKernel, set_up_kernel
from fastklr._fitting.limits import Limits
from fastklr._fitting.targets import Targets
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.expansion import KernelExpansion
from fastklr._models.linear import LinearFunction
from fastklr._resources import cache_bytes

MAX_COMPONENTS = 30_000


class ProductSource(Protocol):
    """Computes the solver's large kernel products elsewhere.

    cpp/bindings/cluster.cpp also calls `multiply_once`, and `gram` or `rectangle`.
    """

    def watch(self, check: Callable[[], None]) -> None:
        """Call `check` while waiting, from now on. It raises to end the wait."""

    def pace(self) -> tuple[float, float, float]:
        """The latency, slowdown and bytes of `Pace` in cpp/klr/gram_cache.hpp."""


@dataclass(frozen=True)
class NewtonForm:
    """The terms that f has."""

    intercept: bool
    n_components: int | None

    def set_up(
        self, X: Rows, targets: Targets, choice: KernelChoice, threads: int
    ) -> TrainingKernel:
        exact = self.n_components is None
        return set_up_kernel(
            X,
            targets,
            choice,
            threads=threads,
            may_centre=self.intercept and exact,
            # With many components, converting a row costs little beside using it.
            resident=(self.n_components or 0) < 500 or row_count(X) < 200_000,
        )

    def components(self, points: int) -> int | None:
        """None for the exact model."""
        if self.n_components is None or self.n_components >= points:
            return None
        if self.n_components > MAX_COMPONENTS:
            raise ValueError(
                f"n_components is {self.n_components}, and the limit is {MAX_COMPONENTS}, as it "
                "takes about 50·n_components² bytes. The exact model (None) needs far less."
            )
        return self.n_components


def solve_newton(
    problem: TrainingKernel,
    loss: _core.KernelLoss,
    C: float,
    form: NewtonForm,
    limits: Limits,
    start: KernelExpansion | None = None,
    source: ProductSource | None = None,
) -> tuple[_core.KlrModel, dict[str, Any]]:
    """Return the solution, and the attributes that report on it. `loss` includes C."""
    components = form.components(problem.operator.size)
    if components is None:
        require_definite(problem, limits.run())
    if components is None or source is None:  # a cluster's restricted kernel cannot be timed here
        classes, slowdown = len(problem.training.targets.classes), source.pace()[1] if source else 1
        work = Workload(problem.operator.size, classes, components, slowdown, float(C))
        announce(problem.operator, work, limits)
    result = _core.fit_klr(
        problem.operator,
        loss,
        intercept=form.intercept,
        components=components,
        start=_start_arrays(start, problem.training, components) if start else None,
        tolerance=limits.tolerance,
        max_steps=limits.max_steps,
        cache_bytes=cache_bytes(limits.cache_size, problem.operator.size),
        seed=limits.seed,
        run=limits.run(),
        source=source,
    )
    return result, {
        "objective_": result.objective,
        "duality_gap_": result.relative_gap,
        "gap_history_": result.gap_history,
        "n_iter_": result.steps,
        "n_passes_": result.passes,
    }


def newton_expansion(
    problem: TrainingKernel,
    support: Integers,
    coefficients: Floats,
    intercepts: Floats,
    limits: Limits,
    linear: LinearFunction | None = None,
    unit: float = 1.0,
) -> KernelExpansion:
    """`unit` is the size of the scores."""
    return problem.expansion(
        support,
        groups=np.zeros(len(support), np.uint32),
        targets=np.arange(len(intercepts))[np.newaxis],
        coefficients=coefficients,
        intercepts=intercepts,
        # An objective within tol pins the scores down to about √tol.
        allowed_error=unit * min(200 * limits.tolerance, 1e-3),
        linear=linear,
    )


def _start_arrays(
    start: KernelExpansion, training: TrainingSet, components: int | None
) -> tuple[Integers, Floats, Floats] | None:
    coefficients = training.collect(start.coefficients, start.support)
    points = np.flatnonzero(coefficients.any(axis=0))
    if len(points) < (components or 1):
        return None
    return points, coefficients[:, points], start.intercepts


def require_definite(problem: TrainingKernel, run: _core.Run) -> None:
    """Look for a clearly negative eigenvalue in a sample; the solver keeps watch for others."""
    if problem.operator.is_surely_definite:
        return
    size = problem.operator.size
    sample = np.linspace(0, size - 1, min(size, 256)).astype(np.uint32)
    eigenvalues = np.linalg.eigvalsh(problem.operator.block(sample, sample, True, run))
    if eigenvalues[0] < -1e-6 * eigenvalues[-1]:  # more than rounding to float32 would leave
        raise ValueError(
            "The kernel is not positive semi-definite on this data (its eigenvalues run from "
            f"{eigenvalues[0]:.3g} to {eigenvalues[-1]:.3g}), so the objective has no minimum. "
            "Choose another kernel, set n_components to fit on rows where it is, or use SVC or SVR."
        )
