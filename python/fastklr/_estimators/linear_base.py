"""What the linear estimators share."""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn.utils import check_array

from fastklr._arrays import Floats, Rows, row_count, to_dense
from fastklr._estimators.base import Classifier, Estimator
from fastklr._estimators.inputs import encode_targets
from fastklr._fitting.fit import Fit
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective, fit_linear
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model


class LinearEstimator(Estimator):
    """As in scikit-learn, ``coef_`` and ``intercept_`` may be assigned, also before a fit."""

    fit_intercept: bool

    @property
    def coef_(self) -> Rows:
        """The weights of the features."""
        coef = self._function().coef()
        return coef[0] if self._model.link == Link.VALUE else coef

    @coef_.setter
    def coef_(self, value: ArrayLike) -> None:
        function = _given_function(value, None)
        if "_model" not in self.__dict__:
            self._model = Model(function, self._link())
        elif self.intercept_.shape == function.intercepts.shape:
            function = replace(function, intercepts=self.intercept_)
        self._model = replace(self._model, function=function)
        if getattr(self, "n_features_in_", None) != function.n_features:  # keep a file's numbering
            self.n_features_in_ = function.n_features

    @property
    def intercept_(self) -> Floats:
        return self._function().intercepts

    @intercept_.setter
    def intercept_(self, value: ArrayLike) -> None:
        function = self._function()
        intercepts = _given_intercepts(value, len(function.intercepts))
        self._model = replace(self._model, function=replace(function, intercepts=intercepts))

    def _link(self) -> Link:
        return self._objective().link

    def _objective(self) -> LinearObjective:
        raise NotImplementedError

    def _function(self) -> LinearFunction:
        return cast(LinearFunction, self._fitted().function)

    def _start(
        self, X: Rows, classes: int, coef: ArrayLike | None, intercept: ArrayLike | None
    ) -> LinearFunction | None:
        """The weights given to `fit`, or else the previous ones if they are wanted and suit."""
        shape = (classes if classes > 2 else 1, X.shape[1])
        if coef is not None or intercept is not None:
            start = _given_function(np.zeros(shape) if coef is None else coef, intercept)
            if _shape(start) != shape:
                raise ValueError(
                    f"coef_init has shape {_shape(start)}, but the model's is {shape}."
                )
            return start
        warm = self.warm_start and "_model" in self.__dict__
        return self._function() if warm and _shape(self._function()) == shape else None


class LinearClassifier(LinearEstimator, Classifier):
    def fit(
        self,
        X: Rows,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight 2 equals a repeated row, and weight 0 a removed one.
        coef_init, intercept_init : array-like, default=None
            Weights to start from, shaped as ``coef_`` and ``intercept_``: those of another linear
            model, for example.

        Returns
        -------
        self
        """
        return self._refit(X, y, sample_weight, coef=coef_init, intercept=intercept_init)

    @property
    def classes_(self) -> NDArray[Any]:
        return self._fitted().classes

    @classes_.setter
    def classes_(self, value: ArrayLike) -> None:
        self._model = replace(self._fitted(), classes=np.asarray(value))

    def sparsify(self) -> Self:
        """Store ``coef_`` as a sparse matrix, which saves memory after an L1 fit."""
        function = self._function()
        used = np.arange(function.n_features) if function.used is None else function.used
        weights = csr_matrix(to_dense(function.weights))
        self._model = replace(self._model, function=replace(function, used=used, weights=weights))
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as an array."""
        self.coef_ = to_dense(self.coef_)
        return self

    def _fit(
        self,
        X: Rows,
        y: Any,
        sample_weight: ArrayLike | None,
        limits: Limits,
        coef: ArrayLike | None = None,
        intercept: ArrayLike | None = None,
    ) -> Fit:
        objective = self._objective()
        targets = encode_targets(y, row_count(X), sample_weight, self.class_weight)
        start = self._start(X, len(targets.classes), coef, intercept)
        return fit_linear(X, targets, objective, limits, start)


def _shape(function: LinearFunction) -> tuple[int, int]:
    return len(function.intercepts), function.n_features


def _given_function(coef: ArrayLike, intercept: ArrayLike | None) -> LinearFunction:
    weights = check_array(np.atleast_2d(to_dense(coef)).T, order="C", copy=True, input_name="coef")
    intercepts = _given_intercepts(0.0 if intercept is None else intercept, weights.shape[1])
    return LinearFunction(len(weights), None, weights, intercepts)


def _given_intercepts(value: ArrayLike, count: int) -> Floats:
    values = check_array(np.ravel(value), ensure_2d=False, dtype=np.float64, input_name="intercept")
    if len(values) not in (1, count):
        raise ValueError(f"There are {len(values)} intercepts for {count} rows of weights.")
    return np.broadcast_to(values, count).copy()
