"""Kernel ridge regression."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import check_array

from fastklr._arrays import Floats, Rows, row_count
from fastklr._estimators.base import Regressor
from fastklr._estimators.inputs import regression_targets
from fastklr._estimators.kernel_base import KernelEstimator
from fastklr._estimators.parameters import is_number, refusal
from fastklr._fitting.bandwidths import with_learned_gamma
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import Gamma, KernelChoice
from fastklr._fitting.limits import Limits
from fastklr._fitting.newton import NewtonForm
from fastklr._fitting.ridge import fit_ridge
from fastklr._fitting.targets import Targets

_SCIKIT_LEARN_KERNELS = ("additive_chi2", "chi2", "cosine")
_LEAST_PENALTY = 1e-10
"""Times the kernel's largest entry, it stands for alpha=0. Much less would be lost to rounding."""


class KernelRidge(MultiOutputMixin, KernelEstimator, Regressor):  # type: ignore[misc]
    """Kernel ridge regression; a drop-in for scikit-learn's.

    It minimises alpha·‖w‖² + Σᵢ sᵢ·(yᵢ - f(xᵢ))² with f = Σⱼ βⱼK(xⱼ, ·) + b, by preconditioned
    conjugate gradients. It needs neither the whole kernel matrix in memory nor cubic time.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The weight of the penalty.
    kernel : str or callable, default="linear"
        "linear", "rbf", "laplacian", "poly" (or "polynomial"), "sigmoid" and "precomputed" are
        built in. "cosine", "chi2" and "additive_chi2" are computed by scikit-learn, and so is a
        callable, which takes two single rows. The kernel must be positive semi-definite.
    gamma : float, array-like, str or None, default=None
        None is 1 / n_features. Otherwise as in `KernelLogisticRegression`.
    degree : float, default=3
    coef0 : float, default=1
    kernel_params : dict, default=None
        Keyword arguments for a callable kernel.
    fit_intercept : bool, default=False
        Whether f has the term b, which is not penalised.
    tol : float, default=1e-12
        A bound on the relative distance of the objective from its optimum. The predictions are
        then within about √tol of the residuals' size from the exact ones.
    n_components, cache_size, max_iter, max_time, n_jobs, verbose, random_state
        As in `KernelLogisticRegression`.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_support,) or (n_support, n_targets)
        β.
    X_fit_, support_vectors_ : ndarray or sparse matrix of shape (n_support, n_features)
        The training rows, or with ``n_components`` the chosen ones.
    intercept_ : ndarray of shape (n_targets,)
    objective_ : float
        ½‖w‖² + Σᵢ sᵢ·(yᵢ - f(xᵢ))² / (2·alpha), summed over the targets.
    support_, coef_, gamma_, duality_gap_, gap_history_, converged_, n_iter_, n_passes_
        As in `KernelLogisticRegression`.
    """

    _y_is_matrix_: bool

    def __init__(
        self,
        alpha: float | ArrayLike = 1,
        *,
        kernel: str | Callable[..., Any] = "linear",
        gamma: Gamma | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        n_components: int | None = None,
        tol: float = 1e-12,
        cache_size: float | str = "auto",
        max_iter: int | None = 200,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma  # type: ignore[assignment]
        self.degree = degree  # type: ignore[assignment]
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.n_components = n_components
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @property
    def dual_coef_(self) -> Floats:
        coefficients = self._expansion().coefficients
        return coefficients.T if self._y_is_matrix_ else coefficients[0]

    @property
    def X_fit_(self) -> Rows:
        return self.support_vectors_

    def predict(self, X: Rows) -> Floats:
        """Return f(x), of shape (n_samples,), or (n_samples, n_targets) if y had two axes."""
        values = self._decisions(X)
        return values.reshape(len(values), -1) if self._y_is_matrix_ else values

    def _checked_parameters(self) -> dict[str, Any]:
        """scikit-learn's class takes more values of these than the other estimators do."""
        parameters = super()._checked_parameters()
        parameters.pop("alpha", None)
        if not (is_number(self.degree) and self.degree >= 0):
            raise refusal(type(self).__name__, "degree", "a number from 0", self.degree)
        choice = self._kernel_choice()
        return parameters | {"kernel": choice.function, "gamma": choice.gamma, "degree": 0}

    def _kernel_choice(self) -> KernelChoice:
        given = getattr(self, "gamma", None)
        kernel = "poly" if self.kernel == "polynomial" else self.kernel
        if callable(kernel):
            options = getattr(self, "kernel_params", None) or {}
            kernel = partial(pairwise_kernels, metric=kernel, **options)
        elif kernel in _SCIKIT_LEARN_KERNELS or (kernel == "poly" and self.degree % 1):
            options = {"degree": self.degree, "coef0": self.coef0}
            options |= {} if given is None else {"gamma": given}
            kernel = partial(pairwise_kernels, metric=kernel, filter_params=True, **options)
        # Components need only a few columns of a callable's matrix.
        gamma, cache_size = "auto" if given is None else given, self.cache_size
        cache_size = 0 if self.n_components else cache_size
        return KernelChoice(kernel, gamma, int(self.degree), self.coef0, cache_size)

    def _form(self) -> NewtonForm:
        return NewtonForm(bool(self.fit_intercept), self.n_components)

    def _fit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, limits: Limits) -> Fit:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        Y = y.reshape(len(y), -1)
        columns = [regression_targets(column, row_count(X), sample_weight) for column in Y.T]
        alphas, weights = self._alphas(len(columns)), columns[0].sample_weights
        form, targets = self._form(), Targets.of_values(y, weights)
        choice = with_learned_gamma(self._kernel_choice(), X, targets, limits, float(alphas.mean()))
        problem = form.set_up(X, Targets.of_values(np.empty(0), weights), choice, limits.threads)
        least = _LEAST_PENALTY * (problem.operator.largest_entry or 1) * weights.max()
        fit = fit_ridge(problem, Y, 1 / np.where(alphas > 0, alphas, least), form, limits)
        fit.attributes["_y_is_matrix_"] = y.ndim == 2
        return fit

    def _alphas(self, targets: int) -> Floats:
        given = np.ravel(np.asarray(self.alpha, object))
        usable = all(is_number(alpha) and 0 <= alpha < np.inf for alpha in given)
        if not usable or len(given) not in (1, targets):
            expected = "a finite number from 0, or one for each target"
            raise refusal(type(self).__name__, "alpha", expected, self.alpha)
        return np.broadcast_to(given.astype(np.float64), targets)
