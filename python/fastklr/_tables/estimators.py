"""Estimators that take a raw table, and need no settings."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastklr import _core
from fastklr._arrays import Floats, Rows
from fastklr._estimators.base import Estimator, limits_of, warn_if_stopped
from fastklr._estimators.inputs import (
    classification_dataset,
    regression_dataset,
)
from fastklr._estimators.klr import KernelLogisticRegression
from fastklr._estimators.parameters import check_parameters, refusal, require_choice
from fastklr._estimators.ridge import KernelRidge
from fastklr._fitting.dataset import Dataset
from fastklr._models.kernels import RADIAL_KERNELS
from fastklr._tables.design import MOST_LEARNED_LEVELS, Design
from fastklr._tables.encoding import TableEncoding
from fastklr._tables.pipeline import TableEncoder, encode_frame
from fastklr._tables.planning import announced, default_splits, table_cache, table_form
from fastklr._tables.preprocessing import Preprocessing
from fastklr._tables.reports import column_notes, importances, metrics_for, validation_of
from fastklr._tables.selection import Selection, select
from fastklr._tables.typed_table import TypedTable
from fastklr._tuning import scorers
from fastklr._tuning.results import warn_of_gaps
from fastklr._tuning.splitters import CV_CHOICES, given_splits, is_cv


class _TableEstimator(BaseEstimator):  # type: ignore[misc]
    _inner_class: ClassVar[type[Estimator]]
    _default_scoring: ClassVar[str]

    kernel: str
    n_components: int | str | None
    cv: Any
    scoring: str | scorers.Scorer | None
    n_jobs: int | None

    estimator_: Estimator
    _preprocessing: Preprocessing
    _progress: Callable[[float], None] | None = None
    """`fastklr fit` shows the progress in its own way."""

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Encode the columns, learn a kernel, tune and fit. A failure keeps an earlier fit.

        Parameters
        ----------
        X : pandas, polars or Arrow frame, dict of columns, or array of shape (n_samples, n_columns)
            The columns as they are: numbers, categories, dates or text, with empty cells too.
        y : array-like of shape (n_samples,)
            Class labels, or a regressor's targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the fits and for the scores.
        groups : array-like of shape (n_samples,), default=None
            The default folds keep each group whole; a splitter such as ``GroupKFold`` gets them.

        Returns
        -------
        self
        """
        name = type(self).__name__
        self._check_parameters()
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        with limits_of(self) as limits:
            limits = replace(limits, progress=self._progress or limits.progress)
            table = TypedTable.of(X, y, sample_weight)
            data = self._dataset(table, y, sample_weight)
            form = table_form(data, len(table.columns), self.n_components)
            limits = replace(limits, cache_size=table_cache(limits.cache_size))
            limits = announced(data, len(table.columns), form, limits)
            metrics = metrics_for(self, self.scoring or self._default_scoring, data, X)
            splits = given_splits(self.cv, data, X, {} if groups is None else {"groups": groups})
            design = Design.of(table.columns, data, groups, MOST_LEARNED_LEVELS, limits, splits)
            splits = splits or design.shuffle.scorable(default_splits(design, self.cv))
            kernels = ("laplacian", "rbf") if self.kernel == "auto" else (self.kernel,)
            chosen = select(design, splits, kernels, form, list(metrics.values()), limits)
        inner = self._inner(chosen, form.n_components)
        preprocessing = Preprocessing(
            table.encoding(design.columns, chosen.features),
            table.labels or list(map(str, data.classes)),
            len(design.shuffle.order),
            validation_of(chosen.board, chosen.best, list(metrics)),
        )
        for stale in ("feature_names_in_", "feature_importances_"):
            self.__dict__.pop(stale, None)
        if table.own_names is not None:
            self.feature_names_in_ = np.array(table.own_names, object)
        self.n_features_in_ = len(table.columns)
        self.estimator_, self._preprocessing = inner, preprocessing
        self.columns_ = column_notes(table.columns, design)
        self.best_score_ = chosen.board.mean(chosen.best)
        self.baseline_score_ = chosen.board.baseline()
        self.n_iter_ = inner.n_iter_
        self.converged_ = inner.converged_ and chosen.board.is_complete
        for note in table.warnings:
            warnings.warn(note, stacklevel=2)
        warn_of_gaps(chosen.board, chosen.best, whole_grid=False, stacklevel=3)
        stop = chosen.fit.stop if chosen.board.is_complete else _core.Stop.time_limit
        warn_if_stopped(name, stop, stacklevel=3)
        return self

    @cached_property
    def feature_importances_(self) -> Floats:
        """Computed on first use, as it takes a prediction for each column."""
        check_is_fitted(self)
        encoding = cast(TableEncoding, self._preprocessing.encoding)
        return importances(list(self.columns_), encoding, self.estimator_._model, self.n_jobs)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class or value, of shape (n_samples,).

        A frame's columns are matched by name, and others are ignored. An array has the columns of
        the training table, in their order.
        """
        rows = self._rows(X)
        return np.asarray(self.estimator_.predict(rows))

    def __getitem__(self, step: int | slice | str) -> Any:
        """Index it as a pipeline: ``model[:-1].transform(X)`` gives the inner model's features."""
        check_is_fitted(self)
        steps = [("table", TableEncoder(self._preprocessing)), ("model", self.estimator_)]
        return Pipeline(steps)[step]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def _rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        self.estimator_.n_jobs = self.n_jobs
        return encode_frame(X, self._preprocessing.encoding, type(self).__name__)

    def _check_parameters(self) -> None:
        require_choice(self, "kernel", "auto", *RADIAL_KERNELS)
        if not is_cv(self.cv):
            raise refusal(type(self).__name__, "cv", CV_CHOICES, self.cv)
        parameters = {name: getattr(self, name) for name in self._shared_parameters()}
        if not (isinstance(self.n_components, str) and self.n_components == "auto"):
            parameters["n_components"] = self.n_components
        check_parameters(type(self).__name__, parameters)

    def _shared_parameters(self) -> list[str]:
        """Those that mean the same to the inner model."""
        inner = set(self._inner_class._get_param_names()) - {"kernel", "n_components"}
        return [name for name in self._get_param_names() if name in inner]

    def _dataset(self, table: TypedTable, y: Any, sample_weight: ArrayLike | None) -> Dataset:
        raise NotImplementedError

    def _inner(self, chosen: Selection, n_components: int | None) -> Estimator:
        shared = {name: getattr(self, name) for name in self._shared_parameters()}
        inner = self._inner_class().set_params(
            **shared | chosen.parameters | {"verbose": False},
            kernel=chosen.kernel,
            n_components=n_components,
            fit_intercept=True,
        )
        inner.n_features_in_ = chosen.X.shape[1]
        inner._adopt(chosen.fit)
        return inner  # type: ignore[no-any-return]


class TableClassifier(ClassifierMixin, _TableEstimator):  # type: ignore[misc]
    """Kernel logistic regression on a raw table, with a kernel that is learned from it.

    It encodes numbers, categories, dates and text, and leaves out IDs. It then learns how much each
    column counts, and where along its range; chooses the kernel and C on held-out rows; and fits.

    Parameters
    ----------
    kernel : {"auto", "laplacian", "rbf"}, default="auto"
        "auto" learns both and keeps the better. The Laplacian suits steps, and RBF smooth targets.
    n_components : int, None or "auto", default="auto"
        As in `KernelLogisticRegression`. "auto" fits the exact model unless the table is large.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows, in the fits and in the scores.
    cv : int, splitter or iterable of (train, test), default=None
        None is five folds, of which a large table uses only as many as a steady score needs. A
        table with a column of dates holds out whole stretches of time.
    scoring : str or callable, default=None
        Any scikit-learn scorer; None is ``"neg_log_loss"``. A callable gets an estimator that
        answers for the held-out rows only.
    max_time : float, default=None
        The limit in seconds for the whole fit.
    tol, cache_size, max_iter, n_jobs, verbose, random_state
        As in `KernelLogisticRegression`.

    Attributes
    ----------
    estimator_ : KernelLogisticRegression
        The fitted model, on the encoded features.
    columns_ : dict
        For each input column's name, what became of it.
    feature_importances_ : ndarray of shape (n_columns,)
        Each input column's share of how far the model's score moves when a column is shuffled.
    best_score_ : float
        The score on held-out rows, from which neither the kernel nor the model was learned.
    baseline_score_ : float
        The same for a model that knows only the class shares.
    classes_ : ndarray of shape (n_classes,)
    converged_ : bool
    n_iter_ : int
        The Newton steps of the final fit.
    """

    _inner_class = KernelLogisticRegression
    _default_scoring = "neg_log_loss"

    def __init__(
        self,
        *,
        kernel: str = "auto",
        n_components: int | str | None = "auto",
        class_weight: dict[Any, float] | str | None = None,
        cv: Any = None,
        scoring: str | scorers.Scorer | None = None,
        tol: float = 1e-6,
        cache_size: float | str = "auto",
        max_iter: int | None = 200,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.kernel = kernel
        self.n_components = n_components
        self.class_weight = class_weight
        self.cv = cv
        self.scoring = scoring
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @property
    def classes_(self) -> NDArray[Any]:
        check_is_fitted(self)
        return np.asarray(self.estimator_.classes_)

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        rows = self._rows(X)
        return np.asarray(self.estimator_.predict_proba(rows))

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of the probabilities, which stay finite for extreme scores."""
        rows = self._rows(X)
        return np.asarray(self.estimator_.predict_log_proba(rows))

    def decision_function(self, X: Any) -> Floats:
        """Return f(x): of shape (n_samples,) for two classes, else (n_samples, n_classes)."""
        rows = self._rows(X)
        return np.asarray(self.estimator_.decision_function(rows))

    def _dataset(self, table: TypedTable, y: Any, sample_weight: ArrayLike | None) -> Dataset:
        return classification_dataset(table.blank_rows, y, sample_weight, self.class_weight)


class TableRegressor(RegressorMixin, _TableEstimator):  # type: ignore[misc]
    """Kernel ridge regression on a raw table, with a kernel that is learned from it.

    Parameters
    ----------
    scoring : str or callable, default=None
        Any scikit-learn scorer. None is R², as in `KernelRidgeCV`.
    kernel, n_components, cv, tol, cache_size, max_iter, max_time, n_jobs, verbose, random_state
        As in `TableClassifier`.

    Attributes
    ----------
    estimator_ : KernelRidge
        The fitted model, on the encoded features.
    columns_, feature_importances_, best_score_, baseline_score_, converged_
        As in `TableClassifier`. The baseline is the mean of y.
    """

    _inner_class = KernelRidge
    _default_scoring = scorers.POOLED_R2

    def __init__(
        self,
        *,
        kernel: str = "auto",
        n_components: int | str | None = "auto",
        cv: Any = None,
        scoring: str | scorers.Scorer | None = None,
        tol: float = 1e-6,
        cache_size: float | str = "auto",
        max_iter: int | None = 200,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.kernel = kernel
        self.n_components = n_components
        self.cv = cv
        self.scoring = scoring
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _dataset(self, table: TypedTable, y: Any, sample_weight: ArrayLike | None) -> Dataset:
        data = regression_dataset(table.blank_rows, y, sample_weight)
        if not data.deviation:
            value = data.values[data.weights.argmax()]
            raise ValueError(f"y is constant at {value:g}, so there is nothing to learn.")
        return data
