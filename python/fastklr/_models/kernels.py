"""Kernel functions, as a fitted model records them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Rows, row_count, to_dense

KERNEL_NAMES = (*_core.KernelType.__members__, "precomputed")
GAMMA_RULES = ("scale", "auto", "variance")


@dataclass(frozen=True)
class Kernel:
    """A kernel with its parameters resolved to numbers."""

    function: str | Callable[[Any, Any], Any]
    gamma: float
    degree: int
    coef0: float

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.function, str) and self.function != "precomputed"

    def core_function(self, centre_linear: bool = False) -> _core.KernelFunction:
        kind = _core.KernelType[str(self.function)]
        return _core.KernelFunction(kind, self.gamma, self.degree, self.coef0, centre_linear)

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
