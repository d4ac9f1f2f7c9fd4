"""Support vector regression."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastklr._arrays import Rows, row_count
from fastklr._estimators.base import Regressor
from fastklr._estimators.inputs import regression_targets
from fastklr._estimators.svm_base import SupportVectorMachine
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import Gamma
from fastklr._fitting.limits import Limits
from fastklr._fitting.svr import fit_nu_svr, fit_svr, svr_curvature
from fastklr._fitting.targets import Targets, weighted_deviation


def _noise(targets: Targets, C: float) -> float:
    deviation = weighted_deviation(targets.values, targets.sample_weights)
    return 1 / (C * svr_curvature(deviation or 1.0))


class SVR(SupportVectorMachine, Regressor):
    """Support vector regression; a drop-in for scikit-learn's.

    It minimises ½‖w‖² + C Σᵢ sᵢ·max(0, |yᵢ - f(xᵢ)| - ε), by SMO on the dual.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss. ``np.inf`` asks for every row to lie within the tube.
    epsilon : float, default=0.1
        The half-width of the tube within which errors cost nothing.
    tol : float, default=1e-3
        The largest violation of the KKT conditions, in the units of y, as in LIBSVM. If the
        spread of y is under 1 or over a million, it is scaled to match.
    kernel, degree, gamma, coef0, shrinking, cache_size, verbose, max_iter, max_time, n_jobs
        As for `SVC`.
    random_state : int or RandomState, default=None
        Accepted for uniformity; the fit draws no random numbers.
    warm_start : bool, default=False
        Start from the previous fit, if it had the same shape of X.

    Attributes
    ----------
    support_ : ndarray of shape (n_support,)
    support_vectors_ : ndarray or sparse matrix of shape (n_support, n_features)
    n_support_ : ndarray of shape (1,)
    dual_coef_ : ndarray or sparse matrix of shape (1, n_support)
    intercept_ : ndarray of shape (1,)
    coef_ : ndarray or sparse matrix of shape (1, n_features)
        For the linear kernel only.
    at_bound_, free_support_, bounded_support_, gamma_, converged_, fit_status_, shape_fit_
        As for `SVC`.
    gap_history_ : ndarray
        The KKT violation that each round of the solver saw.
    objective_ : float
        The optimal value as the dual gives it.
    n_iter_ : int
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int | None = -1,
        random_state: int | np.random.RandomState | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.random_state = random_state
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.warm_start = warm_start

    def _fit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, limits: Limits) -> Fit:
        targets = regression_targets(y, row_count(X), sample_weight)
        problem = self._set_up(X, targets, limits, _noise(targets, self.C))
        fit = fit_svr(problem, self.C, self.epsilon, False, limits, self._start(problem, self.C))
        warn_if_constant(type(self).__name__, fit, self.C)
        return fit


class NuSVR(SupportVectorMachine, Regressor):
    """Support vector regression that finds the width of its tube; a drop-in for scikit-learn's.

    It minimises ½‖w‖² + C Σᵢ sᵢ·(nu·ε + max(0, |yᵢ - f(xᵢ)| - ε)) over f and ε.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at most this share of the rows, by weight, ends outside the tube.
    C : float, default=1.0
        The weight of the loss. ``np.inf`` asks for a function through every row.
    tol : float, default=1e-3
        The largest violation of the KKT conditions, in the units of y, as in LIBSVM. If the
        spread of y is under 1 or over a million, it is scaled to match.
    kernel, degree, gamma, coef0, shrinking, cache_size, verbose, max_iter, max_time, n_jobs
        As for `SVC`.
    random_state : int or RandomState, default=None
        Accepted for uniformity; the fit draws no random numbers.
    warm_start : bool, default=False
        Start from the previous fit, if it had the same shape of X.

    Attributes
    ----------
    epsilon_ : float
        The half-width of the tube. `SVR` with this ``epsilon`` fits the same model.

    Notes
    -----
    The other attributes are those of `SVR`.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int | None = -1,
        random_state: int | np.random.RandomState | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.random_state = random_state
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.warm_start = warm_start

    def _fit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, limits: Limits) -> Fit:
        targets = regression_targets(y, row_count(X), sample_weight)
        problem = self._set_up(X, targets, limits, _noise(targets, self.C))
        fit = fit_nu_svr(problem, self.C, self.nu, False, limits, self._start(problem, self.C))
        warn_if_constant(type(self).__name__, fit, self.C)
        return fit


def warn_if_constant(name: str, fit: Fit, C: float, epsilon: float | None = None) -> None:
    """For an estimator's `_fit`: say which parameter makes its model practically constant.

    `epsilon` is for a fit that has no ``epsilon_``.
    """
    cause = fit.attributes["_constant_cause_"]
    if not cause:
        return
    if cause == "epsilon":
        epsilon = fit.attributes.get("epsilon_", epsilon)
        reason = f"epsilon={epsilon:g} is wider than the spread of y. Lower epsilon"
    else:
        reason = f"C={C:g} is too small for the spread of y. Raise C"
    message = f"{name} predicts practically a constant, because {reason}, or standardise y."
    warnings.warn(message, UserWarning, stacklevel=5)
