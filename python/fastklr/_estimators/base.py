"""What all estimators share: input checks, limits and an all-or-nothing fit."""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fastklr import _core
from fastklr._arrays import Floats, Rows, row_count, to_scipy
from fastklr._estimators.inputs import well_formed
from fastklr._estimators.parameters import check_parameters
from fastklr._fitting.absent_classes import with_absent_classes
from fastklr._fitting.fit import STOP_REASONS, Fit
from fastklr._fitting.limits import NO_STEP_LIMIT, Limits
from fastklr._fitting.targets import OneWeightedClass
from fastklr._models.model import Model
from fastklr._models.widths import match_widths
from fastklr._progress import progress_bar
from fastklr._resources import thread_count

_FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
_FINEST_TOLERANCE = 1e-12  # stands for tol=0; about the least that float64 lets a solver certify


class Estimator(BaseEstimator):  # type: ignore[misc]
    """A subclass implements `_fit`.

    The fitted state is `_model` and the attributes whose names end in an underscore. Those hold
    plain values and arrays only, because a model file stores them.
    """

    tol: float
    max_iter: int | None
    max_time: float | None
    n_jobs: int | None
    random_state: int | np.random.RandomState | None
    verbose: bool | int
    warm_start: bool

    _model: Model

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Training rows; for ``kernel="precomputed"``, their kernel matrix.
        y : array-like of shape (n_samples,)
            Class labels, or a regressor's targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight 2 equals a repeated row, and weight 0 a removed one.

        Returns
        -------
        self
        """
        return self._refit(X, y, sample_weight)

    @property
    def intercept_(self) -> Floats:
        return self._fitted().function.intercepts

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, limits: Limits) -> Fit:
        """Solve on checked rows. An earlier fit's `_model` is still there, for a warm start."""
        raise NotImplementedError

    def _refit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, **options: Any) -> Self:
        """Do the work of `fit`; `options` go on to `_fit`."""
        name = type(self).__name__
        with self._fit_task(X, y, sample_weight):
            before = self.__dict__.copy()
            try:
                self._check_parameters()
                if y is None and self.__sklearn_tags__().target_tags.required:
                    raise ValueError(f"{name} requires y to be passed, but the target y is None.")
                with limits_of(self, self._threads()) as limits:
                    X = self._training_rows(X)
                    try:
                        fit = self._fit(X, y, sample_weight, limits, **options)
                    except OneWeightedClass as problem:
                        fit = self._constant_fit(X, problem, limits)
            except BaseException:
                self.__dict__ = before
                raise
            self._adopt(fit)
        warn_if_stopped(name, fit.stop, stacklevel=4)
        return self

    def _fit_task(self, X: Rows, y: Any, sample_weight: Any) -> AbstractContextManager[None]:
        """Surrounds a fit, for the estimators that take callbacks."""
        return nullcontext()

    def _constant_fit(self, X: Rows, problem: OneWeightedClass, limits: Limits) -> Fit:
        """The model that always predicts the one class with weight, if there is such a model."""
        raise ValueError(str(problem)) from None

    def _check_parameters(self) -> None:
        check_parameters(type(self).__name__, self._checked_parameters())

    def _checked_parameters(self) -> dict[str, Any]:
        """The parameters that the shared rules apply to."""
        given = self.__dict__
        kind: type = type(self)
        return {name: given[name] for name in _own_parameters(kind) if name in given}

    def _adopt(self, fit: Fit) -> None:
        fit = with_absent_classes(fit)
        for name in ("_any_width_", "classes_", "intercept_"):  # the last two, if assigned by hand
            self.__dict__.pop(name, None)
        self.__dict__.update(fit.attributes, _model=fit.model)
        self.converged_ = fit.stop == _core.Stop.converged

    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _fitted(self) -> Model:
        if "_model" not in self.__dict__:
            check_is_fitted(self)
        return self._model

    def _decisions(self, X: Rows, raw: bool = False, pairs: bool = False) -> Floats:
        model = self._fitted()
        if "_any_width_" in self.__dict__:  # from a peer's file, which does not record the width
            model, X = match_widths(model, check_array(well_formed(X), "csr", dtype=_FLOAT_TYPES))
        else:
            X = self._new_rows(X)
        run = _core.Run(1 if row_count(X) == 1 else thread_count(self.n_jobs))
        return model.decisions(X, run, raw, pairs)

    def _training_rows(self, X: Rows) -> Rows:
        return self._validate(X, reset=True, values=False)  # the core checks the values

    def _new_rows(self, X: Rows) -> Rows:
        checked_later = self._model.function.checks_values
        if checked_later and (values := self._plain_values(X)) is not None:
            return values  # validate_data would take longer than predicting many rows
        return self._validate(X, reset=False, values=not checked_later)

    def _plain_values(self, X: Rows) -> Rows | None:
        """X's array, if that has the columns of the fit and needs no conversion."""
        names = self.__dict__.get("feature_names_in_")
        if names is not None:
            if not (hasattr(X, "iloc") and np.array_equal(getattr(X, "columns", ()), names)):
                return None
            X = X.to_numpy()
        return X if _is_plain(X) and X.shape[1] == self.n_features_in_ else None

    def _validate(self, X: Rows, reset: bool, values: bool) -> Rows:
        if not values and issparse(X) and _is_plain(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(
            self,
            well_formed(X),
            reset=reset,
            accept_sparse="csr",
            dtype=_FLOAT_TYPES,
            ensure_all_finite=values,
        )


@contextmanager
def limits_of(estimator: Any, threads: int | None = None) -> Iterator[Limits]:
    """From the parameters that all estimators have. The time and the progress bar start now."""
    seed = 0
    if estimator.random_state is not None:
        seed = int(check_random_state(estimator.random_state).randint(1, 2**31 - 1))
    unlimited = estimator.max_iter is None or estimator.max_iter == -1
    with progress_bar(type(estimator).__name__, bool(estimator.verbose)) as progress:
        yield Limits(
            tolerance=estimator.tol or _FINEST_TOLERANCE,
            threads=threads or thread_count(estimator.n_jobs),
            max_steps=NO_STEP_LIMIT if unlimited else min(estimator.max_iter or 0, NO_STEP_LIMIT),
            cache_size=getattr(estimator, "cache_size", "auto"),
            seed=seed,
            deadline=time.monotonic() + (estimator.max_time or math.inf),
            progress=progress,
        )


def warn_if_stopped(name: str, stop: _core.Stop, stacklevel: int) -> None:
    if stop != _core.Stop.converged:
        message = f"{name} did not converge: {STOP_REASONS[stop]}."
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)


@cache
def _own_parameters(kind: type) -> list[str]:
    """A user's subclass may add parameters, whose names may mean something else there."""
    ours = next(base for base in kind.__mro__ if _is_ours(base))
    return list(cast(type[Estimator], ours)._get_param_names())


def _is_ours(definition: Any) -> bool:
    return str(getattr(definition, "__module__", "")).startswith("fastklr.")


def as_attribute(values: Rows) -> Rows:
    """Give sparse values the type that scikit-learn's setting ``sparse_interface`` asks for."""
    values = to_scipy(values)
    if not issparse(values):
        return values
    return (csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix)(values)


def _is_plain(X: Rows) -> bool:
    """Whether the core can take X as it is, and check its structure and values."""
    return (
        type(X) in (np.ndarray, csr_matrix, csr_array)
        and X.dtype in _FLOAT_TYPES
        and len(X.shape) == 2
        and 0 not in X.shape
    )


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    class_weight: dict[Any, float] | str | None

    @property
    def classes_(self) -> NDArray[Any]:
        if "_model" not in self.__dict__ and "classes_" in self.__dict__:
            return np.asarray(self.__dict__["classes_"])
        return self._fitted().classes

    @classes_.setter
    def classes_(self, value: ArrayLike) -> None:
        if self.__sklearn_is_fitted__():
            self._model = replace(self._model, classes=np.asarray(value))
        else:  # it waits here until there is a model
            self.__dict__["classes_"] = np.asarray(value)

    def predict(self, X: Rows) -> NDArray[Any]:
        """Return the class with the largest decision value, of shape (n_samples,)."""
        return self._fitted().predictions(np.asarray(self.decision_function(X)))

    def decision_function(self, X: Rows) -> Floats:
        """Return f(x): of shape (n_samples,) for two classes, else (n_samples, n_classes)."""
        return self._decisions(X)


class LogisticClassifier(Classifier):
    def predict_proba(self, X: Rows) -> Floats:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        return self._fitted().probabilities(np.asarray(self.decision_function(X)))

    def predict_log_proba(self, X: Rows) -> Floats:
        """Return the logarithms of the probabilities, which stay finite for extreme scores."""
        if not _is_ours(type(self).predict_proba):  # a subclass has its own probabilities
            with np.errstate(divide="ignore"):
                return np.asarray(np.log(self.predict_proba(X)))
        return self._fitted().log_probabilities(np.asarray(self.decision_function(X)))


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    def predict(self, X: Rows) -> Floats:
        """Return f(x), of shape (n_samples,)."""
        return self._decisions(X)
