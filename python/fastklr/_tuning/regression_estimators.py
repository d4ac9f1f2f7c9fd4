"""The kernel regressions with a built-in search."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fastklr._estimators.parameters import is_number
from fastklr._estimators.ridge import KernelRidge
from fastklr._estimators.svr import SVR
from fastklr._fitting.dataset import Dataset
from fastklr._fitting.kernel_setup import KernelChoice
from fastklr._fitting.target_scale import TargetScale
from fastklr._tuning.base import as_list, is_count
from fastklr._tuning.family import Family
from fastklr._tuning.kernel_search import KernelSearch
from fastklr._tuning.regression_families import RidgeFamily, SvrFamily
from fastklr._tuning.scorers import POOLED_R2, Scorer

_TUBE_SHARE = 0.02
"""Of y's spread. A tube this narrow costs at most 0.0004 of R²; a wider one only saves vectors."""


class KernelRidgeCV(KernelSearch, KernelRidge):
    """Kernel ridge regression that chooses alpha and gamma by cross-validation.

    Unlike `KernelRidge`, it has an RBF kernel and an intercept by default, and takes one target.

    Parameters
    ----------
    alphas : array-like, int or None, default=None
        The values of alpha to score, which are positive. None searches for them, and an integer
        gives that many from 1e-4 to 1e4. The units of y have no effect on the best one.
    gammas, cv, refit, max_time
        As in `SVCCV`.
    scoring : str or callable, default=None
        Any scikit-learn scorer. None is R², with each fold's errors measured against the variance
        of all rows.
    kernel, degree, coef0, kernel_params, fit_intercept, n_components, tol, cache_size, max_iter, \
n_jobs, verbose, random_state
        As in `KernelRidge`.

    Attributes
    ----------
    alpha_, gamma_ : float
        The best point. With ``gammas="learned"``, ``gamma_`` has a value for each feature.
    alphas_ : ndarray
        The values of alpha that were scored.
    best_score_, baseline_score_, cv_results_, best_params_, best_index_, best_estimator_, \
n_splits_, n_rows_searched_
        As in `KernelLogisticRegressionCV`. The baseline is the mean of y.

    Notes
    -----
    It also has all attributes of `KernelRidge`, from the final fit.
    """

    _tuned_class = KernelRidge
    _default_scoring = POOLED_R2

    def __init__(
        self,
        alphas: int | float | ArrayLike | None = None,
        gammas: int | float | str | ArrayLike | None = None,
        *,
        cv: Any = None,
        scoring: str | Scorer | None = None,
        refit: bool = True,
        kernel: str | Callable[..., Any] = "rbf",
        degree: int = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = True,
        n_components: int | None = None,
        tol: float = 1e-6,
        cache_size: float | str = "auto",
        max_iter: int | None = 200,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.alphas = alphas
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.kernel = kernel
        self.degree = degree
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _kernel_choice(self) -> KernelChoice:
        return KernelRidge._kernel_choice(self)

    def _family(self, data: Dataset) -> Family:
        return RidgeFamily(self._kernel_choice(), self._form())

    def _checked_Cs(self, data: Dataset) -> list[float] | None:
        if self.alphas is None:
            return None
        alphas = as_list(self.alphas)
        if is_count(self.alphas):
            alphas = np.logspace(-4, 4, self.alphas).tolist()  # type: ignore[arg-type]
        if not (alphas and all(is_number(alpha) and 0 < alpha < math.inf for alpha in alphas)):
            raise self._bad_parameter("alphas", "None, a count of values, or positive numbers")
        return [1 / float(alpha) for alpha in alphas]


class SVRCV(KernelSearch, SVR):
    """Support vector regression that chooses C and gamma by cross-validation.

    Parameters
    ----------
    Cs : array-like, int or None, default=None
        The values of C to score. None searches for them, and an integer gives that many from 1e-4
        to 1e4 times the spread of y.
    gammas, cv, refit, max_time
        As in `SVCCV`.
    scoring : str or callable, default=None
        As in `KernelRidgeCV`.
    epsilon : float, default=None
        The half-width of the tube. None is a fiftieth of the spread of y.
    tol : float, default=1e-3
        The largest violation of the KKT conditions, relative to the spread of y.
    kernel, degree, coef0, shrinking, cache_size, verbose, max_iter, random_state, n_jobs
        As in `SVR`.

    Attributes
    ----------
    C_, gamma_, best_score_, baseline_score_, cv_results_, best_params_, best_index_, \
best_estimator_, n_splits_, Cs_, n_rows_searched_
        As in `KernelLogisticRegressionCV`. The baseline is the mean of y.
    epsilon_ : float

    Notes
    -----
    It also has all attributes of `SVR`, from the final fit.
    """

    _tuned_class = SVR
    _default_scoring = POOLED_R2
    _allows_infinite_C = False

    def __init__(
        self,
        Cs: int | float | ArrayLike | None = None,
        gammas: int | float | str | ArrayLike | None = None,
        *,
        cv: Any = None,
        scoring: str | Scorer | None = None,
        refit: bool = True,
        epsilon: float | None = None,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int | None = -1,
        random_state: int | np.random.RandomState | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.epsilon = epsilon  # type: ignore[assignment]
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.random_state = random_state
        self.max_time = max_time
        self.n_jobs = n_jobs

    def _checked_parameters(self) -> dict[str, Any]:
        return super()._checked_parameters() | ({"epsilon": 0} if self.epsilon is None else {})

    def _family(self, data: Dataset) -> Family:
        spread = _spread(data)
        epsilon = _TUBE_SHARE * spread if self.epsilon is None else float(self.epsilon)
        return SvrFamily(self._kernel_choice(), epsilon, self.epsilon is None, spread)

    def _checked_Cs(self, data: Dataset) -> list[float] | None:
        Cs = super()._checked_Cs(data)
        return [_spread(data) * C for C in Cs] if Cs and is_count(self.Cs) else Cs


def _spread(data: Dataset) -> float:
    rows = data.weights > 0
    return TargetScale.of(data.values[rows], data.weights[rows], 0.0).size
