"""What the worker asks of a contender."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import joblib
import numpy as np

from ..optimality import Matrix
from ..spec import ESTIMATORS, LINEAR_MODELS, TABLE_MODELS, Params, Record

_MODEL_FILE = "model"  # in the worker's own directory


def big_cache_mb() -> float:
    """Return the peers' kernel cache size: a third of the memory, and 8 GB at most."""
    return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 3 / 2**20, 8000.0)


def estimator_class(library: str, model: str) -> Any:
    """Import a model's class from "fastklr", "sklearn" or "sklearnex"."""
    if library != "fastklr" and model == "ridge":
        library += ".kernel_ridge"
    elif library != "fastklr":
        library += ".linear_model" if model.startswith(("logistic", "perceptron")) else ".svm"
    return getattr(import_module(library), ESTIMATORS[model])


def grid_search(estimator: Any, params: Params, n_jobs: int | None) -> Any:
    """Return the ``GridSearchCV`` that scores a tuning case's grid, on the same folds."""
    from sklearn.model_selection import GridSearchCV

    grid = {"C": params["Cs"]} | ({"gamma": params["gammas"]} if "gammas" in params else {})
    scoring = "neg_log_loss" if params["model"] == "klr_cv" else "accuracy"
    return GridSearchCV(estimator, grid, scoring=scoring, cv=params["cv"], n_jobs=n_jobs)


class Adapter:
    """Drives one library. Only ``fit``, ``predict`` and ``other_calls`` are timed.

    The defaults suit a scikit-learn estimator, which ``build`` returns.
    """

    dtype: type | None = None  # None leaves the rows as the case has them.
    loosest_tol = 1.0
    warms_up = True  # whether a tiny fit comes first
    in_process = True  # whether memory and single rows can be measured
    predicts = True

    def __init__(self, params: Params) -> None:
        self.params = params
        self.model = self.build()

    def build(self) -> Any:
        """Import the library and return its unfitted model."""
        return None

    def convert(self, X: Matrix, y: np.ndarray | None = None) -> Any:
        """Put rows into the library's favourite form. Only training rows come with ``y``."""
        X = X.astype(self.dtype, copy=False) if self.dtype else X
        if self.params.get("input") == "DataFrame":
            import pandas as pd

            return pd.DataFrame(X).add_prefix("x")
        return X

    def pilot(self, rows: Any, y: np.ndarray) -> None:
        """Choose the library's best settings for these rows, untimed."""

    def fit(self, rows: Any, y: np.ndarray) -> None:
        """Fit on converted rows."""
        self.model.fit(rows, y)

    def predict(self, rows: Any) -> np.ndarray:
        """Return the classes of converted rows."""
        return self.model.predict(rows)

    def probabilities(self, rows: Any) -> np.ndarray | None:
        """Return class probabilities, if the model has them."""
        return self.model.predict_proba(rows) if hasattr(self.model, "predict_proba") else None

    def other_calls(self, rows: Any) -> dict[str, Callable[[], object]]:
        """Return, by name, what a survey times besides fitting and predicting."""
        methods = (m for m in ("decision_function", "predict_proba") if hasattr(self.model, m))
        calls = {method: partial(getattr(self.model, method), rows) for method in methods}
        save, load = self.storage()
        return calls | {
            "save": partial(save, self.model, _MODEL_FILE),
            "load": partial(load, _MODEL_FILE),
        }

    def storage(self) -> tuple[Callable[..., object], Callable[..., object]]:
        """Return the library's functions to save and to load a model."""
        return joblib.dump, joblib.load

    def at_limit(self) -> bool:
        """Tell whether the last fit ran out of iterations."""
        limit = getattr(self.model, "max_iter", None) or -1
        return 0 < limit <= np.max(self.model.n_iter_)

    def solution(self) -> dict[str, Any] | None:
        """Return the model's arguments to its optimality check, if one applies."""
        if self.params["model"] in LINEAR_MODELS:
            return {"coef": self.model.coef_, "intercept": self.model.intercept_}
        if self.params["model"].endswith("_cv") or self.params["model"] in ("ridge", *TABLE_MODELS):
            return None
        solution = {"support": self.model.support_, "dual_coef": self.model.dual_coef_}
        if self.params["model"] == "klr":
            solution["intercept"] = self.model.intercept_
            solution["restricted"] = "n_components" in self.params
        return solution

    def details(self) -> Record:
        """Return what the solver says of its own fit."""
        names = ("n_iter", "n_passes", "duality_gap", "converged")
        values = {name: getattr(self.model, f"{name}_", None) for name in names}
        record = {
            name: (np.all(value) if name == "converged" else np.sum(value)).item()
            for name, value in values.items()
            if value is not None
        }
        return record | self._search_result()

    def _search_result(self) -> Record:
        model = self.model
        if not hasattr(model, "best_score_"):
            return {}
        if self.params["model"] in TABLE_MODELS:
            return {"cv_score": float(model.best_score_), "kernel": model.estimator_.kernel}
        if hasattr(model, "C_"):
            chosen = {"C": model.C_, "gamma": getattr(model, "gamma_", None)}
        else:
            chosen = {name.split("__")[-1]: value for name, value in model.best_params_.items()}
        chosen = {name: np.ravel(v)[0].item() for name, v in chosen.items() if v is not None}
        return {"cv_score": float(model.best_score_), "chosen": chosen}
