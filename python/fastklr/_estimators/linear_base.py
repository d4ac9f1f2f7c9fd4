"""What the linear estimators share."""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.utils import check_array

from fastklr import _core
from fastklr._arrays import Floats, Rows, row_count, to_dense
from fastklr._estimators.base import Classifier, Estimator, as_attribute
from fastklr._estimators.inputs import encode_targets
from fastklr._fitting.absent_classes import of_present_classes
from fastklr._fitting.fit import Fit, solved_at_once
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective, fit_linear
from fastklr._fitting.linear_design import LinearDesign
from fastklr._fitting.targets import OneWeightedClass, Targets
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model


class LinearEstimator(Estimator):
    """As in scikit-learn, ``coef_`` and ``intercept_`` may be assigned, also before a fit."""

    fit_intercept: bool

    @property
    def coef_(self) -> Rows:
        """The weights of the features."""
        coef = as_attribute(self._function().coef())
        return coef[0] if self._model.link == Link.VALUE else coef

    @coef_.setter
    def coef_(self, value: ArrayLike) -> None:
        function = _given_function(value, self.__dict__.get("intercept_"))
        if "_model" not in self.__dict__:
            self._model = Model(function, self._link(), self.__dict__.pop("classes_", np.empty(0)))
            self.__dict__.pop("intercept_", None)
        elif self.intercept_.shape == function.intercepts.shape:
            function = replace(function, intercepts=self.intercept_)
        self._model = replace(self._model, function=function)
        if getattr(self, "n_features_in_", None) != function.n_features:  # keep a file's numbering
            self.n_features_in_ = function.n_features

    @property
    def intercept_(self) -> Floats:
        if "intercept_" in self.__dict__:
            return np.asarray(self.__dict__["intercept_"])
        return self._function().intercepts

    @intercept_.setter
    def intercept_(self, value: ArrayLike) -> None:
        if "_model" not in self.__dict__:  # it waits here until coef_ is assigned
            self.__dict__["intercept_"] = _given_intercepts(value, np.size(value))
            return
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
        self, X: Rows, targets: Targets, coef: ArrayLike | None, intercept: ArrayLike | None
    ) -> LinearFunction | None:
        """Where the solver starts, which has no scores for the classes of weight 0."""
        classes = targets.all_classes
        start = self._given_start(X, len(classes) or len(targets.classes), coef, intercept)
        if start is None or not len(classes):
            return start
        return of_present_classes(start, np.searchsorted(classes, targets.classes), self._link())

    def _given_start(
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

    def sparsify(self) -> Self:
        """Store ``coef_`` as a sparse matrix, which saves memory after an L1 fit."""
        function = self._function()
        used = np.arange(function.n_features) if function.used is None else function.used
        weights = csr_array(to_dense(function.weights))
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
        start = self._start(X, targets, coef, intercept)
        return fit_linear(X, targets, objective, limits, start)

    def _constant_fit(self, X: Rows, problem: OneWeightedClass, limits: Limits) -> Fit:
        targets = problem.targets
        design = LinearDesign.of(
            X, targets, limits.threads, intercept=True, centre=False, merge=False
        )
        size = X.shape[1] if design.used is None else len(design.used)
        model = Model(design.function(np.zeros(size + 1)), self._link(), targets.classes)
        return Fit(model, _core.Stop.converged, solved_at_once() | targets.attributes())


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
