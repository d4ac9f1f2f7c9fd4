"""Kernel logistic regression on a Dask cluster.

Dask is imported only where it is used, so that a pickled model loads and predicts without it.
"""

import math
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import validate_data

from fastklr._arrays import Rows
from fastklr._estimators import klr
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import KernelChoice
from fastklr._fitting.limits import Limits


class KernelLogisticRegression(klr.KernelLogisticRegression):
    """`fastklr.KernelLogisticRegression`, with its kernel products on the current Dask client.

    X, y and sample_weight may be Dask arrays, frames or series, with any chunks, or in memory.
    The exact model spreads the kernel matrix over the workers' memory. With ``n_components``, the
    rows stay on the workers. Predictions on a Dask collection are lazy Dask arrays.

    The parameters and attributes are those of the local estimator, except as follows.

    Parameters
    ----------
    kernel : {"rbf", "laplacian", "poly", "sigmoid", "linear"} or callable
        A callable is given NumPy arrays or CSR matrices of a Dask collection's rows.
    cache_size : float or "auto", default="auto"
        Megabytes of kernel values to keep on each worker, within its memory limit.
    n_jobs : int, default=None
        Threads on the client. Workers use as many as they were started with.

    Attributes
    ----------
    traffic_ : dict
        What the fit's rounds of tasks cost: ``rounds``, ``bytes_sent``, ``bytes_received``,
        ``compute_seconds``, ``scheduling_seconds``, and the ``recoveries`` from lost workers.
    """

    def predict(self, X: Rows) -> Any:
        """Return the class with the largest decision value, of shape (n_samples,)."""
        return self._lazily(X, "predictions") if _is_lazy(X) else super().predict(X)

    def decision_function(self, X: Rows) -> Any:
        """Return f(x): of shape (n_samples,) for two classes, else (n_samples, n_classes)."""
        return self._lazily(X, None) if _is_lazy(X) else super().decision_function(X)

    def predict_proba(self, X: Rows) -> Any:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        return self._lazily(X, "probabilities") if _is_lazy(X) else super().predict_proba(X)

    def predict_log_proba(self, X: Rows) -> Any:
        """Return the logarithms of the probabilities, which stay finite for extreme scores."""
        return self._lazily(X, "log_probabilities") if _is_lazy(X) else super().predict_log_proba(X)

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy, computed at once. Only labels and weights come to the client."""
        if not _is_lazy(X):
            return float(super().score(X, y, sample_weight))
        from fastklr._cluster.prediction import predict_beside

        model = self._fitted()
        self._check_header(X, reset=False)
        predicted, y, sample_weight = predict_beside(model, X, y, sample_weight)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _lazily(self, X: Any, finish: str | None) -> Any:
        from fastklr._cluster.prediction import predict_lazily

        model = self._fitted()
        self._check_header(X, reset=False)
        return predict_lazily(model, X, finish)

    def _kernel_choice(self) -> KernelChoice:
        """The workers compute a callable's matrix, so the client must not ask for all of it."""
        return super()._kernel_choice()._replace(cache_size=0)

    def _training_rows(self, X: Rows) -> Rows:
        if self.kernel == "precomputed":
            raise ValueError(
                "A precomputed kernel leaves the cluster nothing to compute. Pass the features, "
                "or use fastklr.KernelLogisticRegression."
            )
        if not _is_lazy(X):
            return super()._training_rows(X)
        self._check_header(X, reset=True)
        return X

    def _check_header(self, X: Any, reset: bool) -> None:
        """Check the number and the names of the features, which needs no computing."""
        if hasattr(X, "columns") and X.ndim == 2:
            import pandas as pd

            header = pd.DataFrame(columns=X.columns)
        elif hasattr(X, "chunks") and X.ndim == 2 and not math.isnan(X.shape[1]):
            header = np.empty((0, X.shape[1]))
        else:
            raise ValueError(
                "X must be a Dask frame, or a 2D Dask array with a known number of columns. "
                "Reshape a single feature with X[:, None], or call X.compute_chunk_sizes()."
            )
        if header.shape[1] == 0:
            raise ValueError("X has 0 features, but at least 1 is required.")
        validate_data(self, header, reset=reset, skip_check_array=True)

    def _fit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, limits: Limits) -> Fit:
        from fastklr._cluster.cluster import open_cluster
        from fastklr._cluster.fitting import ClusterFit

        form, choice = self._form(), self._kernel_choice()
        learn = partial(self._learned_choice, limits=limits)
        with open_cluster(limits.deadline) as cluster:
            job = ClusterFit(
                cluster, self.C, form, choice, limits, self._targets, self._start, learn
            )
            fit = job.fit(X, y, sample_weight)
        return replace(fit, attributes=fit.attributes | {"traffic_": asdict(cluster.traffic)})


def _is_lazy(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")
