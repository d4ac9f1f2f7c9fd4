"""What the kernel classifiers share: input checks, kernel set-up and an all-or-nothing fit."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fastklr import _core
from fastklr._arrays import Floats, Rows, core_matrix, row_count
from fastklr._expansion import KernelExpansion
from fastklr._kernel_setup import TrainingKernel, set_up_kernel
from fastklr._parameters import check_parameters
from fastklr._progress import progress_bar
from fastklr._resources import cache_bytes, thread_count
from fastklr._targets import encode_targets

_FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
_LARGEST_COST = 1e100
_STOP_REASONS = {
    _core.Stop.iteration_limit: "it reached max_iter",
    _core.Stop.time_limit: "it reached max_time",
    _core.Stop.precision_limit: (
        "float64 cannot resolve tol on this problem; scale the features, lower C or raise tol"
    ),
}


@dataclass(frozen=True)
class Limits:
    """The parameters that steer a solver, resolved to numbers."""

    max_steps: int
    cache_bytes: int
    seed: int
    run: _core.Run


class KernelClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Base of the kernel classifiers; a subclass solves, and turns scores into decisions."""

    C: float
    kernel: str | Callable[[Any, Any], Any]
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    cache_size: float | str
    class_weight: dict[Any, float] | str | None
    max_iter: int | None
    max_time: float | None
    n_jobs: int | None
    random_state: int | np.random.RandomState | None
    verbose: bool | int
    warm_start: bool

    classes_: NDArray[Any]
    shape_fit_: tuple[int, ...]
    _model: KernelExpansion

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Training rows; for ``kernel="precomputed"``, their kernel matrix.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight 2 equals a repeated row, and weight 0 a removed one.

        Returns
        -------
        self
        """
        before = self.__dict__.copy()
        try:
            stop = self._fit(X, y, sample_weight)
        except BaseException:
            self.__dict__ = before
            raise
        if stop != _core.Stop.converged:
            message = f"{type(self).__name__} did not converge: {_STOP_REASONS[stop]}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Rows) -> NDArray[Any]:
        """Return the class with the largest decision value, of shape (n_samples,)."""
        scores = self._class_scores(X)
        best = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).view(np.uint8)
        return np.asarray(self.classes_.take(best))

    @property
    def support_(self) -> NDArray[np.int32]:
        """The rows of the training data that carry a coefficient."""
        return self._fitted().support.astype(np.int32, copy=False)

    @property
    def support_vectors_(self) -> Rows:
        """Those rows; empty for a precomputed kernel."""
        return self._fitted().vectors

    @property
    def intercept_(self) -> Floats:
        return self._fitted().intercepts

    @property
    def gamma_(self) -> float:
        """The value that ``gamma`` resolved to."""
        return self._fitted().kernel.gamma

    @property
    def coef_(self) -> Rows:
        """The weights of the features, a row per score; for the linear kernel only."""
        linear = self._fitted().linear
        if linear is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return linear.coef()

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def _solve(self, problem: TrainingKernel, limits: Limits, warm: bool) -> _core.Stop:
        """Set `_model` and the subclass's attributes. With `warm`, `_model` suits as a start."""
        raise NotImplementedError

    def _class_scores(self, X: Rows) -> Floats:
        """A score per class, or for two classes one that favours ``classes_[1]``."""
        raise NotImplementedError

    def _may_centre(self) -> bool:
        """Whether Σβ = 0, so that shifting X changes only a linear kernel's intercept."""
        return True

    def _rereads_rows(self, rows: int) -> bool:
        """Whether a packed copy of the data repays its memory."""
        return True

    def _fit(self, X: Rows, y: ArrayLike | None, sample_weight: ArrayLike | None) -> _core.Stop:
        started = time.monotonic()
        name = type(self).__name__
        check_parameters(name, self.__dict__)
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        X = self._check_rows(X, self.kernel, reset=True)
        targets = encode_targets(y, row_count(X), sample_weight, self.class_weight)
        # Workers never touch Python, so a callable kernel gets none.
        threads = 1 if callable(self.kernel) else thread_count(self.n_jobs)
        problem = set_up_kernel(
            X,
            targets,
            (self.kernel, self.gamma, self.degree, self.coef0),
            may_centre=self._may_centre(),
            resident=self._rereads_rows(row_count(X)),
            run=_core.Run(threads),
        )
        self._check_costs(problem.training.weights)

        shape = tuple(getattr(X, "shape", (row_count(X),)))
        warm = (
            self.warm_start
            and self.__sklearn_is_fitted__()
            and self.shape_fit_ == shape
            and np.array_equal(self.classes_, targets.classes)
        )
        self.classes_, self.shape_fit_ = targets.classes, shape
        self.class_weight_ = targets.class_weights
        seconds = (self.max_time or math.inf) - (time.monotonic() - started)
        with progress_bar(name, bool(self.verbose)) as progress:
            limits = Limits(
                max_steps=2**63 if self.max_iter in (None, -1) else min(self.max_iter or 0, 2**63),
                cache_bytes=cache_bytes(self.cache_size, problem.operator.size),
                seed=self._seed(),
                run=_core.Run(threads, seconds, progress),
            )
            stop = self._solve(problem, limits, warm)
        if not (np.isfinite(self._model.coefficients).all() and np.isfinite(self.intercept_).all()):
            raise ValueError("The fit overflowed float64. Scale the features, or lower C.")
        self.converged_ = stop == _core.Stop.converged
        return stop

    def _check_costs(self, weights: Floats) -> None:
        C = 1.0 if math.isinf(self.C) else float(self.C)
        if C * float(weights.max()) > _LARGEST_COST or C * float(weights.min()) < 1e-250:
            raise ValueError(
                "C times a row's weight must be 0 or lie between 1e-250 and 1e100, but it runs "
                f"from {C * float(weights.min()):.3g} to {C * float(weights.max()):.3g}."
            )

    def _seed(self) -> int:
        if self.random_state is None:
            return 0
        return int(check_random_state(self.random_state).randint(1, 2**31 - 1))

    def _fitted(self) -> KernelExpansion:
        if "_model" not in self.__dict__:
            check_is_fitted(self)
        return self._model

    def _scores(self, X: Rows, finish: Callable[[Floats, _core.Run], Floats]) -> Floats:
        model = self._fitted()
        X = self._check_rows(X, model.kernel.function, reset=False)
        run = _core.Run(1 if row_count(X) == 1 else thread_count(self.n_jobs))
        return model.scores(X, run, lambda scores: finish(scores, run))

    def _check_rows(self, X: Rows, kernel: Any, reset: bool) -> Rows:
        if callable(kernel):  # its rows may be anything: strings, graphs
            if len(getattr(X, "shape", ())) == 2:
                validate_data(self, X, reset=reset, skip_check_array=True)
            elif reset:
                self.__dict__.pop("n_features_in_", None)
                self.__dict__.pop("feature_names_in_", None)
            if row_count(X) == 0:
                raise ValueError("X has 0 rows, but at least 1 is required.")
            return X.tocsr() if issparse(X) else X
        core_checks_values = kernel != "precomputed" if reset else self._model.predicts_in_core
        if not reset and core_checks_values and self._is_plain_array(X):
            return X  # validate_data would take longer than predicting a row
        if issparse(X) and X.format == "csr" and X.ndim == 2 and X.dtype.kind != "c":
            core_matrix(X)  # refuses a malformed matrix before anything follows its indices
        return validate_data(
            self,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=_FLOAT_TYPES,
            ensure_all_finite=not core_checks_values,
        )

    def _is_plain_array(self, X: Rows) -> bool:
        return (
            type(X) is np.ndarray
            and X.dtype in _FLOAT_TYPES
            and X.shape[1:] == (self.n_features_in_,)
            and len(X) > 0
            and "feature_names_in_" not in self.__dict__
        )
