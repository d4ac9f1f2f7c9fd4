"""Kernel functions, as a fitted model records them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Rows, row_count, take_rows, to_dense
from fastklr._resources import cache_bytes

KERNEL_NAMES = (*_core.KernelType.__members__, "precomputed")
RADIAL_KERNELS = ("rbf", "laplacian")
GAMMA_RULES = ("scale", "auto", "variance")

_PROBED_ROWS = 64  # few enough to cost nothing beside a matrix that is too large for the cache
_PROBE_TOLERANCE = 1e-4  # of the largest value; well above the rounding of a kernel in float32
_WORKING_COPIES = 4  # a NumPy expression such as exp(-gamma * distances) holds this many at once


@dataclass(frozen=True)
class Kernel:
    """A kernel with its parameters resolved to numbers."""

    function: str | Callable[[Any, Any], Any]
    gamma: float | Floats
    """A radial kernel may have one value per feature."""
    degree: int
    coef0: float

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.function, str) and self.function != "precomputed"

    def core_function(self, centre_linear: bool = False) -> _core.KernelFunction:
        kind = _core.KernelType[str(self.function)]
        gamma = self.gamma
        common, each = (1.0, gamma) if isinstance(gamma, np.ndarray) else (gamma, np.empty(0))
        return _core.KernelFunction(kind, common, self.degree, self.coef0, centre_linear, each)

    def call(self, left: Rows, right: Rows) -> Floats:
        """Evaluate a callable kernel, and check what it returns."""
        assert callable(self.function)
        values = to_dense(self.function(left, right))
        shape = (row_count(left), row_count(right))
        if values.shape != shape:
            raise ValueError(
                f"The kernel function returned shape {values.shape} for {shape[0]} and "
                f"{shape[1]} rows; it must return their kernel matrix, of shape {shape}."
            )
        if not np.isfinite(values).all():
            raise ValueError("The kernel function returned NaN or infinity.")
        return values

    def require_pairwise(self, X: Rows) -> None:
        """Refuse a callable whose values on parts of X differ from those on the whole."""
        rows = np.arange(row_count(X))
        sample = take_rows(X, rows[:: -(-len(rows) // _PROBED_ROWS)])
        whole, rows = self.call(sample, sample), np.arange(row_count(sample))
        allowed = _PROBE_TOLERANCE * np.abs(whole).max()
        half = max(len(rows) // 2, 1)
        for left, right in [(rows[:half], rows[-half:]), (rows, rows[:2]), (rows[-2:], rows)]:
            part = self.call(take_rows(sample, left), take_rows(sample, right))
            if np.abs(part - whole[np.ix_(left, right)]).max() > allowed:
                raise ValueError(
                    "The kernel function's value for two rows depends on the other rows that it is "
                    "given, so it cannot be called on blocks of rows. That is necessary if the "
                    "matrix exceeds cache_size, with n_components, and on a cluster. Compute "
                    "constants such as gamma outside the function, or raise cache_size."
                )
        if np.abs(whole - whole.T).max() > allowed:
            raise ValueError("The kernel is not symmetric: K(a, b) must equal K(b, a).")


def fits_in_cache(rows: int, columns: int, cache_size: float | str) -> bool:
    """Whether a callable may be asked for a matrix of this shape at once."""
    entries = rows * columns * (_WORKING_COPIES if cache_size == "auto" else 1)
    return 8 * entries <= cache_bytes(cache_size, math.isqrt(entries))
