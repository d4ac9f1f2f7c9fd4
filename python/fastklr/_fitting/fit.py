"""What every fitting function returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastklr import _core
from fastklr._models.expansion import KernelExpansion
from fastklr._models.model import Model

STOP_REASONS = {
    _core.Stop.iteration_limit: "it reached max_iter",
    _core.Stop.time_limit: "it reached max_time",
    _core.Stop.precision_limit: (
        "float64 cannot resolve tol on this problem; scale the features, lower C (raise alpha) or "
        "raise tol"
    ),
}


@dataclass(frozen=True)
class Fit:
    model: Model
    stop: _core.Stop
    attributes: dict[str, Any]
    """The solver's other findings, under the names that an estimator gives them."""

    def __post_init__(self) -> None:
        function = self.model.function
        values = (
            function.coefficients if isinstance(function, KernelExpansion) else function.weights
        )
        if not (np.isfinite(values).all() and np.isfinite(function.intercepts).all()):
            raise ValueError("The fit overflowed float64. Scale the features, or lower C.")


def solved_at_once() -> dict[str, Any]:
    """The attributes of a fit that needed no step, as its loss is 0 for a constant model."""
    return {"objective_": 0.0, "duality_gap_": 0.0, "gap_history_": np.zeros(1), "n_iter_": 0}
