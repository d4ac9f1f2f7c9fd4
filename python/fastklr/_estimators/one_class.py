"""The one-class support vector machine."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin

from fastklr._arrays import Floats, Rows, row_count
from fastklr._estimators.inputs import check_sample_weights
from fastklr._estimators.svm_base import SupportVectorMachine
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import Gamma
from fastklr._fitting.limits import Limits
from fastklr._fitting.one_class import fit_one_class
from fastklr._fitting.targets import Targets


class OneClassSVM(OutlierMixin, SupportVectorMachine):  # type: ignore[misc]
    """An outlier detector that encloses most of the data; a drop-in for scikit-learn's.

    It minimises ½‖w‖² + Σᵢ sᵢ·(nu·b + max(0, -f(xᵢ))), where f(x) = w·φ(x) + b.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at most this share of the rows, by weight, ends outside the boundary, and at
        least this share are support vectors.
    tol : float, default=1e-3
        The largest violation of the KKT conditions, as in LIBSVM, times the scale of the scores
        where that is under 1. Rows on the boundary are put inside it by up to this much.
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
    offset_ : ndarray of shape (1,)
        ``score_samples`` less ``decision_function``; the negative of ``intercept_``.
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
        nu: float = 0.5,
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

    @property
    def offset_(self) -> Floats:
        return -self.intercept_

    def fit(self, X: Rows, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the boundary of the rows of X, which `sample_weight` may weight; y is ignored."""
        return self._refit(X, None, sample_weight)

    def decision_function(self, X: Rows) -> Floats:
        """Return f(x), which is positive for an inlier, of shape (n_samples,)."""
        return self._decisions(X)

    def score_samples(self, X: Rows) -> Floats:
        """Return the scores without the intercept, of shape (n_samples,)."""
        return self._decisions(X) + self.offset_

    def predict(self, X: Rows) -> NDArray[np.intp]:
        """Return 1 for an inlier and -1 for an outlier, of shape (n_samples,)."""
        return self._fitted().predictions(self._decisions(X))

    def _fit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, limits: Limits) -> Fit:
        targets = Targets.of_values(np.empty(0), check_sample_weights(sample_weight, row_count(X)))
        problem = self._set_up(X, targets, limits, noise=None, may_centre=False)
        return fit_one_class(problem, self.nu, False, limits, self._start(problem))
