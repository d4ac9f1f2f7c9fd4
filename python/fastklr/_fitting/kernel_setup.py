"""From checked input to the kernel operator that a solver takes, and back to a fitted model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, core_matrix, shape_of, take_rows, to_dense
from fastklr._fitting.targets import Targets
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.expansion import KernelExpansion
from fastklr._models.kernels import Kernel


class KernelChoice(NamedTuple):
    """A kernel as the user chose it: `gamma` may still name a rule."""

    function: str | Callable[[Any, Any], Any]
    gamma: float | str
    degree: int
    coef0: float


@dataclass(frozen=True)
class TrainingKernel:
    X: Rows
    training: TrainingSet
    kernel: Kernel
    operator: _core.Kernel
    """The kernel matrix of the training set's points."""

    def attributes(self) -> dict[str, Any]:
        return {
            "shape_fit_": shape_of(self.X),
            "class_weight_": self.training.targets.class_weights,
        }

    def expansion(
        self,
        support: Integers,
        groups: Integers,
        targets: Integers,
        coefficients: Floats,
        intercepts: Floats,
        allowed_error: float,
    ) -> KernelExpansion:
        """Make the fitted model, with its own copy of the caller's rows `support`."""
        precomputed = self.kernel.function == "precomputed"
        vectors = np.empty((0, 0)) if precomputed else take_rows(self.X, support)
        model = KernelExpansion(
            self.kernel, support, vectors, groups, targets, coefficients, intercepts, allowed_error
        )
        if self.kernel.function == "linear":
            model.collapse_linear(*self.operator.centre())
        return model


def set_up_kernel(
    X: Rows,
    targets: Targets,
    choice: KernelChoice,
    *,
    threads: int,
    may_centre: bool = True,
    resident: bool = True,
) -> TrainingKernel:
    """Merge repeated rows and resolve gamma.

    `may_centre` says that Σβ = 0, so that shifting X changes only a linear kernel's intercept;
    `resident`, that a packed copy of the data repays its memory.
    """
    function, gamma, degree, coef0 = choice
    run = _core.Run(threads)
    if callable(function) or function == "precomputed":
        training = TrainingSet.of_opaque_rows(targets)
        kernel = Kernel(function, 0.0, int(degree), float(coef0))
        return TrainingKernel(X, training, kernel, _opaque_operator(X, kernel, training.rows, run))

    matrix = core_matrix(X)
    training = TrainingSet.of_features(matrix, targets, run)
    if isinstance(gamma, str):
        gamma = 1 / X.shape[1] if gamma == "auto" else _data_gamma(gamma, matrix, training, run)
    kernel = Kernel(function, float(gamma), int(degree), float(coef0))
    core_function = kernel.core_function(centre_linear=function == "linear" and may_centre)
    operator = _core.Kernel.of_features(matrix, training.rows, core_function, resident, run)
    return TrainingKernel(X, training, kernel, operator)


def _data_gamma(rule: str, matrix: _core.Matrix, training: TrainingSet, run: _core.Run) -> float:
    within, between = _core.spread(matrix, training.rows, training.sample_weights, run)
    variance = within + between if rule == "scale" else within
    gamma = 1 / variance if variance != 0 else 1.0
    if not 0 < gamma < math.inf:
        raise ValueError(
            f"gamma={rule!r} is undefined, as the variance of X is out of float64's range. "
            "Rescale the features."
        )
    return gamma


def _opaque_operator(X: Rows, kernel: Kernel, rows: Integers, run: _core.Run) -> _core.Kernel:
    if kernel.function != "precomputed":

        def evaluate(left: Integers, right: Integers) -> Floats:
            return kernel.call(*(take_rows(X, part.astype(np.intp)) for part in (left, right)))

        return _core.Kernel.of_callable(evaluate, rows, run)
    if X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, but X is {X.shape}.")
    dense = X if isinstance(X, np.ndarray) else to_dense(X)
    return _core.Kernel.precomputed(core_matrix(dense), rows, run)
