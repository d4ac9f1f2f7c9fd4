"""From checked input to the kernel operator that a solver takes, and back to a fitted model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from fastklr import _core
from fastklr._arrays import (
    Floats,
    Integers,
    Rows,
    core_matrix,
    row_count,
    shape_of,
    take_rows,
    to_dense,
)
from fastklr._fitting.targets import Targets
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.expansion import KernelExpansion
from fastklr._models.kernels import RADIAL_KERNELS, Kernel, fits_in_cache
from fastklr._models.linear import LinearFunction

MAX_ROWS_TIMES_CLASSES = 200_000_000
_SAMPLED_ROWS = 256  # as many as the core inspects for asymmetry
_ROUNDING = 1e-6  # of the largest entry; rounding to float32 leaves less asymmetry than this


Gamma: TypeAlias = float | str | ArrayLike
"""A number, the name of a rule, or one number per feature."""


class KernelChoice(NamedTuple):
    """A kernel as the user chose it: `gamma` may still name a rule."""

    function: str | Callable[[Any, Any], Any]
    gamma: Gamma
    degree: int
    coef0: float
    cache_size: float | str = "auto"
    """A callable is called once on all rows if their matrix fits in this, or else on blocks."""

    @property
    def is_opaque(self) -> bool:
        """Whether the core sees only kernel values, and no features."""
        return callable(self.function) or self.function == "precomputed"


@dataclass(frozen=True)
class TrainingKernel:
    X: Rows
    training: TrainingSet
    kernel: Kernel
    operator: _core.Kernel
    """The kernel matrix of the training set's points."""
    called_once: bool = False
    """Whether a callable kernel saw all of X at once."""

    def attributes(self) -> dict[str, Any]:
        return {
            "shape_fit_": shape_of(self.X),
            "class_weight_": self.training.targets.class_weights,
            **self.training.targets.attributes(),
        }

    def expansion(
        self,
        support: Integers,
        groups: Integers,
        targets: Integers,
        coefficients: Floats,
        intercepts: Floats,
        allowed_error: float,
        linear: LinearFunction | None = None,
    ) -> KernelExpansion:
        """Make the fitted model, with its own copy of the caller's rows `support`."""
        precomputed = self.kernel.function == "precomputed"
        vectors = np.empty((0, 0)) if precomputed else take_rows(self.X, support)
        model = KernelExpansion(
            self.kernel,
            support,
            vectors,
            groups,
            targets,
            coefficients,
            intercepts,
            allowed_error,
            linear,
            take_rows(self.X, np.arange(row_count(self.X))) if self.called_once else None,
        )
        if self.kernel.function == "linear" and linear is None:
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
    """Merge repeated rows and resolve gamma. The options are those of `kernel_operator`."""
    run = _core.Run(threads)
    if choice.is_opaque:
        training = TrainingSet.of_opaque_rows(targets)
    else:
        training = TrainingSet.of_features(core_matrix(X), targets, run)
    rows, classes = len(training.rows), len(targets.classes)
    if classes > 2 and rows * classes > MAX_ROWS_TIMES_CLASSES:
        raise ValueError(
            f"A kernel model of {rows:,} rows and {classes:,} classes is past the limit of "
            f"{MAX_ROWS_TIMES_CLASSES:,} rows times classes. Is y a continuous target?"
        )

    def spread() -> tuple[float, float]:
        return _core.spread(core_matrix(X), training.rows, training.sample_weights, run)

    kernel = resolve_kernel(choice, shape_of(X)[-1], spread)
    if callable(kernel.function) and fits_in_cache(row_count(X), row_count(X), choice.cache_size):
        operator = _matrix_operator(kernel.call(X, X), training.rows, run)
        return TrainingKernel(X, training, kernel, operator, called_once=True)
    operator = kernel_operator(
        X, training.rows, kernel, run, may_centre=may_centre, resident=resident
    )
    return TrainingKernel(X, training, kernel, operator)


def resolve_kernel(
    choice: KernelChoice, features: int, spread: Callable[[], tuple[float, float]]
) -> Kernel:
    """`spread` gives what `_core.spread` does, and is called only if gamma needs it."""
    function, gamma, degree, coef0, _ = choice
    if choice.is_opaque:
        gamma = 0.0
    elif isinstance(gamma, str):
        gamma = 1 / features if gamma == "auto" else _gamma_of_spread(gamma, *spread())
    elif np.ndim(gamma) > 0:
        return Kernel(function, _gamma_per_feature(choice, features), int(degree), float(coef0))
    return Kernel(function, float(cast(float, gamma)), int(degree), float(coef0))


def require_radial(function: Any) -> None:
    if function not in RADIAL_KERNELS:
        raise ValueError(
            "Only the kernels 'rbf' and 'laplacian' take one gamma per feature, given or learned, "
            f"but the kernel is {function!r}."
        )


def _gamma_per_feature(choice: KernelChoice, features: int) -> Floats:
    require_radial(choice.function)
    gammas = np.array(choice.gamma, np.float64)
    if gammas.shape != (features,):
        raise ValueError(f"gamma has {gammas.size} values, but X has {features} features.")
    return gammas


def kernel_operator(
    X: Rows, rows: Integers, kernel: Kernel, run: _core.Run, *, may_centre: bool, resident: bool
) -> _core.Kernel:
    """The kernel matrix of these rows of X.

    `may_centre` says that Σβ = 0, so that shifting X changes only a linear kernel's intercept;
    `resident`, that a packed copy of the data repays its memory.
    """
    if not kernel.is_built_in:
        return _opaque_operator(X, kernel, rows, run)
    function = kernel.core_function(centre_linear=kernel.function == "linear" and may_centre)
    return _core.Kernel.of_features(core_matrix(X), rows, function, resident, run)


def _gamma_of_spread(rule: str, within: float, between: float) -> float:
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
        kernel.require_pairwise(take_rows(X, _spaced(rows)))

        def evaluate(left: Integers, right: Integers) -> Floats:
            return kernel.call(*(take_rows(X, part.astype(np.intp)) for part in (left, right)))

        return _core.Kernel.of_callable(evaluate, rows, run)
    if X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, but X is {X.shape}.")
    return _matrix_operator(X if isinstance(X, np.ndarray) else to_dense(X), rows, run)


def _matrix_operator(K: Floats, rows: Integers, run: _core.Run) -> _core.Kernel:
    """The core refuses gross asymmetry. A slight one is averaged away, as it can stall a solver."""
    operator = _core.Kernel.precomputed(core_matrix(K), rows, run)
    sample = K[np.ix_(_spaced(rows), _spaced(rows))]
    if np.abs(sample - sample.T).max() <= _ROUNDING * operator.largest_entry:
        return operator
    mean = K + K.T
    mean /= 2
    return _core.Kernel.precomputed(core_matrix(mean), rows, run)


def _spaced(rows: Integers) -> Integers:
    return rows[:: -(-len(rows) // _SAMPLED_ROWS)].astype(np.intp)
