"""Describes a case's data and judges a worker's outcome against it."""

from typing import Any

import numpy as np
from scipy import sparse

from .optimality import klr_optimality, rbf, svc_optimality
from .spec import Params, Record, Split

_CHECKS = {"svc": svc_optimality, "klr": klr_optimality}


def describe(data: Split) -> Record:
    """Return the sizes that the report shows."""
    X = data.X
    arrays = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)
    return {
        "rows": X.shape[0],
        "features": X.shape[1],
        "classes": len(np.unique(data.y)),
        "test_rows": len(data.y_test),
        "sparse": sparse.issparse(X),
        "input_mb": sum(array.nbytes for array in arrays) / 2**20,
    }


def score(outcome: dict[str, Any], data: Split, params: Params) -> Record:
    """Replace the outcome's arrays by test scores and float64 optimality."""
    record = dict(outcome)
    if (predictions := record.pop("predictions", None)) is not None:
        record["accuracy"] = float(np.mean(predictions == data.y_test))
    if (probabilities := record.pop("probabilities", None)) is not None:
        truth = probabilities[np.arange(len(data.y_test)), data.y_test]
        record["log_loss"] = float(-np.log(np.maximum(truth, 1e-15)).mean())
    if (solution := record.pop("solution", None)) is not None:
        gamma = params["gamma"]
        if gamma == "scale":
            gamma = 1 / (data.X.shape[1] * data.X.var())
        check = _CHECKS[params["model"]]
        record |= check(data.X, data.y, **solution, C=params["C"], kernel=rbf(gamma))._asdict()
        record["n_support"] = len(solution["support"])
    return record
