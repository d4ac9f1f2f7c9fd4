"""From checked input to the kernel operator that a solver takes, and back to a fitted model."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing  # public, despite its name

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, core_matrix, to_dense
from fastklr._expansion import KernelExpansion
from fastklr._kernels import Kernel
from fastklr._targets import Targets
from fastklr._training_set import TrainingSet


@dataclass(frozen=True)
class TrainingKernel:
    X: Rows
    training: TrainingSet
    kernel: Kernel
    operator: _core.Kernel
    """The kernel matrix of the training set's points."""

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
        vectors = np.empty((0, 0)) if precomputed else _safe_indexing(self.X, support)
        model = KernelExpansion(
            self.kernel, support, vectors, groups, targets, coefficients, intercepts, allowed_error
        )
        if self.kernel.function == "linear":
            model.collapse_linear(*self.operator.centre())
        return model


def set_up_kernel(
    X: Rows,
    targets: Targets,
    parameters: tuple[Any, float | str, int, float],
    *,
    may_centre: bool,
    resident: bool,
    run: _core.Run,
) -> TrainingKernel:
    """`parameters` are the estimator's kernel, gamma, degree and coef0."""
    function, gamma, degree, coef0 = parameters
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
            return kernel.call(*(_safe_indexing(X, part.astype(np.intp)) for part in (left, right)))

        return _core.Kernel.of_callable(evaluate, rows, run)
    if X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, but X is {X.shape}.")
    dense = X if isinstance(X, np.ndarray) else to_dense(X)
    return _core.Kernel.precomputed(core_matrix(dense), rows, run)
