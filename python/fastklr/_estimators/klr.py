"""Kernel logistic regression."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastklr import _core
from fastklr._arrays import Floats, Rows, row_count
from fastklr._estimators.base import LogisticClassifier
from fastklr._estimators.inputs import encode_targets
from fastklr._estimators.kernel_base import KernelEstimator
from fastklr._fitting.bandwidths import with_learned_gamma
from fastklr._fitting.fit import Fit, solved_at_once
from fastklr._fitting.kernel_setup import Gamma, KernelChoice
from fastklr._fitting.klr import LOGISTIC_CURVATURE, fit_klr
from fastklr._fitting.limits import Limits
from fastklr._fitting.newton import NewtonForm
from fastklr._fitting.targets import OneWeightedClass, Targets
from fastklr._models.expansion import KernelExpansion
from fastklr._models.model import Link, Model


class KernelLogisticRegression(KernelEstimator, LogisticClassifier):
    """Logistic regression in a kernel's feature space, solved to a certified optimum.

    It minimises ½‖w‖² + C Σᵢ sᵢ·loss(yᵢ, f(xᵢ)) with f = Σⱼ βⱼK(xⱼ, ·) + b: the logistic loss
    for two classes, and softmax with one w per class for more. The intercept is not penalised.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss. The form (λ/N)‖w‖² + mean loss has C = 1/(2λ).
    kernel : {"rbf", "laplacian", "poly", "sigmoid", "linear", "precomputed"} or callable
        A callable takes two sets of rows and returns their kernel matrix. A kernel that is
        found not to be positive semi-definite raises a ValueError.
    gamma : {"variance", "scale", "auto", "learned"}, float or array-like, default="variance"
        "variance" is 1 / Σⱼ Var(column j); "scale" and "auto" are as in scikit-learn. The RBF and
        Laplacian kernels also take one value per feature, which "learned" finds from the data.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    fit_intercept : bool, default=True
        Whether f has the term b.
    n_components : int, default=None
        Restrict β to at most this many well-chosen rows (Nyström), for a model that is quicker
        to fit and to serve. None is the exact model.
    tol : float, default=1e-6
        A bound on the relative distance of the objective from its optimum.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows.
    cache_size : float or "auto", default="auto"
        Megabytes of kernel values to keep; the rest are recomputed.
    max_iter : int, default=200
        The limit on Newton steps; -1 or None for none.
    max_time : float, default=None
        The limit in seconds.
    n_jobs : int, default=None
        Threads; None is every core that the process may use.
    verbose : bool, default=False
        Whether to show a progress bar.
    warm_start : bool, default=False
        Start from the previous fit, if it had the same classes and shape of X.
    random_state : int or RandomState, default=None
        Seeds the preconditioner and the choice of components. None is a fixed seed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    support_ : ndarray of shape (n_support,)
        The rows that carry a coefficient.
    support_vectors_ : ndarray or sparse matrix of shape (n_support, n_features)
    dual_coef_ : ndarray of shape (1, n_support) or (n_classes, n_support)
        β. With two classes, positive favours ``classes_[1]``.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        For the linear kernel only.
    class_weight_ : ndarray of shape (n_classes,)
    gamma_ : float
    objective_ : float
        NaN if ``max_time`` ended the fit before its first pass over all rows.
    duality_gap_ : float
        A bound on (objective_ - optimum) / objective_.
    gap_history_ : ndarray of shape (n_iter_ + 1,)
        That bound before each Newton step, and at the end.
    converged_ : bool
    n_iter_ : int
        Newton steps on all rows.
    n_passes_ : float
        The kernel entries that the fit used, in passes over the model's whole matrix.
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: Gamma = "variance",
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        n_components: int | None = None,
        tol: float = 1e-6,
        class_weight: dict[Any, float] | str | None = None,
        *,
        cache_size: float | str = "auto",
        max_iter: int | None = 200,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.n_components = n_components
        self.tol = tol
        self.class_weight = class_weight
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.warm_start = warm_start
        self.random_state = random_state

    @property
    def dual_coef_(self) -> Floats:
        return self._expansion().coefficients

    def _fit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, limits: Limits) -> Fit:
        form, targets = self._form(), self._targets(y, row_count(X), sample_weight)
        problem = form.set_up(X, targets, self._learned_choice(X, targets, limits), limits.threads)
        return fit_klr(problem, self.C, form, limits, self._start(X, targets))

    def _constant_fit(self, X: Rows, problem: OneWeightedClass, limits: Limits) -> Fit:
        if hasattr(type(X), "__dask_graph__"):  # its rows are on the workers
            return super()._constant_fit(X, problem, limits)
        training = self._set_up(X, problem.targets, limits, noise=None)
        # One row with the coefficient 0 keeps every attribute in its usual form.
        row, zero = training.training.rows[:1].astype(np.intp), np.zeros((1, 1), np.uint32)
        function = training.expansion(row, zero[0], zero, np.zeros((1, 1)), np.zeros(1), 0.0)
        model = Model(function, Link.SOFTMAX, problem.targets.classes)
        attributes = training.attributes() | solved_at_once() | {"n_passes_": 0.0}
        return Fit(model, _core.Stop.converged, attributes)

    def _kernel_choice(self) -> KernelChoice:
        choice = super()._kernel_choice()
        # Components need only a few columns of a callable's matrix.
        return choice if self.n_components is None else choice._replace(cache_size=0)

    def _learned_choice(self, X: Rows, targets: Targets, limits: Limits) -> KernelChoice:
        noise = 1 / (self.C * LOGISTIC_CURVATURE)
        return with_learned_gamma(self._kernel_choice(), X, targets, limits, noise)

    def _form(self) -> NewtonForm:
        if math.isinf(self.C):
            raise ValueError("The 'C' parameter of KernelLogisticRegression must be finite.")
        return NewtonForm(bool(self.fit_intercept), self.n_components)

    def _targets(self, y: Any, rows: int, sample_weight: ArrayLike | None) -> Targets:
        return encode_targets(y, rows, sample_weight, self.class_weight)

    def _start(self, X: Rows, targets: Targets) -> KernelExpansion | None:
        return self._expansion() if self._may_start_warm(X, targets.classes) else None
