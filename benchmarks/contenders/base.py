"""What the worker asks of a contender."""

import os
from typing import Any

import numpy as np

from ..optimality import Matrix
from ..spec import Params, Record


def big_cache_mb() -> float:
    """Return the peers' kernel cache size: a third of the memory, and 8 GB at most."""
    return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 3 / 2**20, 8000.0)


class Adapter:
    """Drives one library. Only ``fit`` and ``predict`` are timed.

    The defaults suit a scikit-learn estimator, which ``build`` returns.
    """

    dtype: type = np.float64

    def __init__(self, params: Params) -> None:
        self.params = params
        self.model = self.build()

    def build(self) -> Any:
        """Import the library and return its unfitted model."""
        return None

    def convert(self, X: Matrix, y: np.ndarray | None = None) -> Any:
        """Put rows into the library's favourite form. Only training rows come with ``y``."""
        return X.astype(self.dtype, copy=False)

    def fit(self, rows: Any, y: np.ndarray) -> None:
        """Fit on converted rows."""
        self.model.fit(rows, y)

    def predict(self, rows: Any) -> np.ndarray:
        """Return the classes of converted rows."""
        return self.model.predict(rows)

    def probabilities(self, rows: Any) -> np.ndarray | None:
        """Return class probabilities, if the model has them."""
        return self.model.predict_proba(rows) if hasattr(self.model, "predict_proba") else None

    def solution(self) -> dict[str, Any] | None:
        """Return the model's arguments to its optimality check, if one applies."""
        solution = {"support": self.model.support_, "dual_coef": self.model.dual_coef_}
        if self.params["model"] == "klr":
            solution["intercept"] = self.model.intercept_
            solution["restricted"] = "n_components" in self.params
        return solution

    def details(self) -> Record:
        """Return what the solver says of its own fit."""
        names = ("n_iter", "n_passes", "duality_gap", "converged")
        values = {name: getattr(self.model, f"{name}_", None) for name in names}
        return {
            name: (np.all(value) if name == "converged" else np.sum(value)).item()
            for name, value in values.items()
            if value is not None
        }
