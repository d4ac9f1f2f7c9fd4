"""Fitting kernel logistic regression."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, row_count
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import KernelChoice, TrainingKernel, set_up_kernel
from fastklr._fitting.limits import Limits, check_costs
from fastklr._fitting.linear import LinearObjective
from fastklr._fitting.linear_route import LinearRoute
from fastklr._fitting.targets import Targets
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.expansion import KernelExpansion
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model
from fastklr._resources import cache_bytes

MAX_COMPONENTS = 30_000
_LONG_FIT_SECONDS = 180.0


class LongFitWarning(UserWarning):
    """An exact fit is expected to take many minutes."""


class ProductSource(Protocol):
    """Computes the solver's large kernel products elsewhere.

    cpp/bindings/cluster.cpp also calls `multiply_once`, and `gram` or `rectangle`.
    """

    def watch(self, check: Callable[[], None]) -> None:
        """Call `check` while waiting, from now on. It raises to end the wait."""

    def pace(self) -> tuple[float, float, float]:
        """The latency, slowdown and bytes of `Pace` in cpp/klr/gram_cache.hpp."""


@dataclass(frozen=True)
class KlrForm:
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


def fit_klr(
    problem: TrainingKernel,
    C: float,
    form: KlrForm,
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
    if components is None:
        require_definite(problem, limits.run())
        _warn_if_long(problem, float(C), limits, source.pace()[1] if source else 1.0)
    classes = training.targets.classes
    result = _core.fit_klr(
        problem.operator,
        _core.LogisticLoss(training.labels, C * training.weights, len(classes)),
        intercept=form.intercept,
        components=components,
        start=_start_arrays(start, training, components) if start else None,
        tolerance=limits.tolerance,
        max_steps=limits.max_steps,
        cache_bytes=cache_bytes(limits.cache_size, problem.operator.size),
        seed=limits.seed,
        run=limits.run(),
        source=source,
    )
    intercepts = result.intercepts
    coefficients = result.coefficients.reshape(len(intercepts), -1)
    if coefficients.shape[1] == len(training.rows):
        support = np.flatnonzero(training.points >= 0)
        coefficients = training.share_out(coefficients, support)
    else:
        rows = training.rows[result.support]
        order = np.argsort(rows)
        support, coefficients = rows[order].astype(np.intp), coefficients[:, order]
    expansion = _expansion(problem, support, coefficients, intercepts, limits)
    attributes = {
        "objective_": result.objective,
        "duality_gap_": result.relative_gap,
        "gap_history_": result.gap_history,
        "n_iter_": result.steps,
        "n_passes_": result.passes,
    }
    model = Model(expansion, Link.SOFTMAX, classes)
    return Fit(model, result.stop, problem.attributes() | attributes)


def _fit_in_primal(
    problem: TrainingKernel,
    route: LinearRoute,
    C: float,
    form: KlrForm,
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
    expansion = _expansion(problem, support, coefficients, linear.intercepts, limits, linear)
    stop = _core.Stop.converged if fit.attributes["duality_gap_"] <= limits.tolerance else fit.stop
    attributes = problem.attributes() | fit.attributes | {"n_passes_": 0.0}
    return Fit(replace(fit.model, function=expansion), stop, attributes)


def _expansion(
    problem: TrainingKernel,
    support: Integers,
    coefficients: Floats,
    intercepts: Floats,
    limits: Limits,
    linear: LinearFunction | None = None,
) -> KernelExpansion:
    return problem.expansion(
        support,
        groups=np.zeros(len(support), np.uint32),
        targets=np.arange(len(intercepts))[np.newaxis],
        coefficients=coefficients,
        intercepts=intercepts,
        # An objective within tol pins the scores down to about √tol.
        allowed_error=min(200 * limits.tolerance, 1e-3),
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
            f"{eigenvalues[0]:.3g} to {eigenvalues[-1]:.3g}), so kernel logistic regression has "
            "no optimum. Choose another kernel, set n_components to fit on rows where it is, "
            "or use SVC."
        )


def _warn_if_long(problem: TrainingKernel, C: float, limits: Limits, slowdown: float) -> None:
    """Time a small pass, and scale it up to the passes that such a fit typically takes."""
    size, classes = problem.operator.size, len(problem.training.targets.classes)
    outputs = 1 if classes == 2 else classes
    passes = 12 + 6 * math.log10(max(C, 1.0))
    modelled = passes * size**2 / 2 * (problem.operator.entry_cost + 0.03 * outputs) * 1e-9
    if modelled < _LONG_FIT_SECONDS / 10:
        return
    sample = min(size, 4096 if problem.operator.entry_cost < 10 else 1024)
    _, seconds = problem.operator.timed_passes(np.ones((outputs, sample)), 0, 2, limits.run())
    estimate = slowdown * passes * min(seconds) * (size / sample) ** 2
    if estimate > _LONG_FIT_SECONDS:
        warnings.warn(
            f"An exact fit on {size:,} distinct rows will take roughly {estimate / 60:,.0f} "
            "minutes. For a much quicker model on a subset of the rows, set n_components, for "
            "example to 2000.",
            LongFitWarning,
            stacklevel=6,
        )
