"""Describes a case's data and judges a worker's outcome against it."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import r2_score

from .linear_optimality import linear_lower_bound, linear_objective
from .optimality import dual_objective, klr_optimality, rbf, svc_optimality
from .spec import LINEAR_MODELS, REGRESSORS, TABLE_MODELS, Params, Record, Split

_CHECKS = {"svc": svc_optimality, "klr": klr_optimality}
_CALIBRATION_BINS = 15


def describe(data: Split, params: Params) -> Record:
    """Return the sizes that the report shows."""
    X = data.X
    if params["model"] in TABLE_MODELS:
        size = int(X.memory_usage(index=False, deep=True).sum())
    else:
        arrays = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)
        size = sum(array.nbytes for array in arrays)
    sizes = {
        "rows": X.shape[0],
        "features": X.shape[1],
        "test_rows": len(data.y_test),
        "sparse": sparse.issparse(X),
        "input_mb": size / 2**20,
    }
    if params["model"] not in (*REGRESSORS, "one_class"):
        sizes["classes"] = len(np.unique(data.y))
    return sizes


def score(outcome: dict[str, Any], data: Split, params: Params, certify: bool = False) -> Record:
    """Replace the outcome's arrays by test scores and float64 optimality.

    ``certify`` also bounds a linear model's distance from the optimum.
    """
    record = dict(outcome)
    if (predictions := record.pop("predictions", None)) is not None:
        if params["model"] in REGRESSORS:
            record["rmse"] = float(np.sqrt(np.mean((predictions - data.y_test) ** 2)))
            record["r2"] = float(r2_score(data.y_test, predictions))
        elif params["model"] == "one_class":
            record["outliers"] = float(np.mean(predictions < 0))
        else:
            record["accuracy"] = float(np.mean(predictions == data.y_test))
    if (probabilities := record.pop("probabilities", None)) is not None:
        truth = probabilities[np.arange(len(data.y_test)), data.y_test]
        record["log_loss"] = float(-np.log(np.maximum(truth, 1e-15)).mean())
        record["calibration_error"] = calibration_error(probabilities, data.y_test)
    if (solution := record.pop("solution", None)) is None:
        return record
    if params["model"] not in LINEAR_MODELS:
        return record | _kernel_optimality(solution, data, params)
    record["objective"] = linear_objective(data.X, data.y, **solution, params=params)
    if certify and (bound := linear_lower_bound(data.X, data.y, solution["coef"], params)):
        record["gap"] = 1 - bound / record["objective"]
    return record


def calibration_error(probabilities: np.ndarray, y: np.ndarray) -> float:
    """Return the mean distance between confidence and accuracy, over equal bins of confidence."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(y))


def _kernel_optimality(solution: dict[str, Any], data: Split, params: Params) -> Record:
    model, gamma = params["model"], params["gamma"]
    kernel = rbf(1 / (data.X.shape[1] * data.X.var()) if gamma == "scale" else gamma)
    record = {"n_support": len(solution["support"])}
    if check := _CHECKS.get(model):
        return record | check(data.X, data.y, **solution, C=params["C"], kernel=kernel)._asdict()
    objective = dual_objective(
        data.X,
        **solution,
        kernel=kernel,
        targets=data.y if model in REGRESSORS else None,
        epsilon=params.get("epsilon", 0.0),
        total=params["nu"] * len(data.y) if model == "nu_svc" else None,
    )
    return record | {"objective": objective}
