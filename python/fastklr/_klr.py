"""Kernel logistic regression."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, both_signs
from fastklr._base import KernelClassifier, Limits
from fastklr._kernel_setup import TrainingKernel

MAX_COMPONENTS = 30_000
_LONG_FIT_SECONDS = 180.0


class LongFitWarning(UserWarning):
    """An exact fit is expected to take many minutes."""


class KernelLogisticRegression(KernelClassifier):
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
    gamma : {"variance", "scale", "auto"} or float, default="variance"
        "variance" is 1 / Σⱼ Var(column j); the others are as in scikit-learn.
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
        gamma: float | str = "variance",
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
        return self._fitted().coefficients

    def decision_function(self, X: Rows) -> Floats:
        """Return f(x): of shape (n_samples,) for two classes, else (n_samples, n_classes)."""
        return self._class_scores(X)

    def predict_proba(self, X: Rows) -> Floats:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        scores = self._class_scores(X)
        return np.asarray(softmax(scores, 1) if scores.ndim == 2 else expit(both_signs(scores)))

    def predict_log_proba(self, X: Rows) -> Floats:
        """Return the logarithms of the probabilities, which stay finite for extreme scores."""
        scores = self._class_scores(X)
        binary = scores.ndim == 1
        return np.asarray(log_expit(both_signs(scores)) if binary else log_softmax(scores, 1))

    def _class_scores(self, X: Rows) -> Floats:
        return self._scores(X, lambda scores, _: scores[:, 0] if scores.shape[1] == 1 else scores)

    def _may_centre(self) -> bool:
        return bool(self.fit_intercept) and self.n_components is None

    def _rereads_rows(self, rows: int) -> bool:
        # With many components, converting a row costs little beside using it.
        return self.n_components is None or self.n_components < 500 or rows < 200_000

    def _solve(self, problem: TrainingKernel, limits: Limits, warm: bool) -> _core.Stop:
        if math.isinf(self.C):
            raise ValueError("The 'C' parameter of KernelLogisticRegression must be finite.")
        training = problem.training
        components = self._components(len(training.rows))
        if components is None:
            _require_definite(problem, limits.run)
            _warn_if_long(problem, float(self.C), limits)
        result = _core.fit_klr(
            problem.operator,
            _core.LogisticLoss(training.labels, self.C * training.weights, len(self.classes_)),
            intercept=bool(self.fit_intercept),
            components=components,
            start=self._start(problem, components) if warm else None,
            tolerance=self.tol,
            max_steps=limits.max_steps,
            cache_bytes=limits.cache_bytes,
            seed=limits.seed,
            run=limits.run,
        )
        intercepts = result.intercepts
        coefficients = result.coefficients.reshape(len(intercepts), -1)
        if coefficients.shape[1] == len(training.rows):
            support = np.flatnonzero(training.points >= 0)
            coefficients = training.share_out(coefficients, support)
        else:
            rows = training.rows[result.support]
            order = np.argsort(rows)
            support, coefficients = rows[order].astype(np.intp), coefficients[:, order]
        self._model = problem.expansion(
            support,
            groups=np.zeros(len(support), np.uint32),
            targets=np.arange(len(intercepts))[np.newaxis],
            coefficients=coefficients,
            intercepts=intercepts,
            # An objective within tol pins the scores down to about √tol.
            allowed_error=min(200 * self.tol, 1e-3),
        )
        self.objective_, self.duality_gap_ = result.objective, result.relative_gap
        self.n_iter_, self.n_passes_ = result.steps, result.passes
        return result.stop

    def _components(self, points: int) -> int | None:
        if self.n_components is None or self.n_components >= points:
            return None
        if self.n_components > MAX_COMPONENTS:
            raise ValueError(
                f"n_components is {self.n_components}, and the limit is {MAX_COMPONENTS}, as it "
                "takes about 50·n_components² bytes. The exact model (None) needs far less."
            )
        return self.n_components

    def _start(
        self, problem: TrainingKernel, components: int | None
    ) -> tuple[Integers, Floats, Floats] | None:
        coefficients = problem.training.collect(self._model.coefficients, self._model.support)
        points = np.flatnonzero(coefficients.any(axis=0))
        if len(points) < (components or 1):
            return None
        return points, coefficients[:, points], self._model.intercepts


def _require_definite(problem: TrainingKernel, run: _core.Run) -> None:
    """Look for a clearly negative eigenvalue in a sample; the solver keeps watch for others."""
    if problem.operator.is_surely_definite:
        return
    size = problem.operator.size
    sample = np.linspace(0, size - 1, min(size, 256)).astype(np.uint32)
    eigenvalues = np.linalg.eigvalsh(problem.operator.block(sample, sample, True, run))
    if eigenvalues[0] < -1e-6 * eigenvalues[-1]:  # more than rounding to float32 would leave
        raise ValueError(
            "The kernel is not positive semi-definite on this data (its eigenvalues run from "
            f"{eigenvalues[0]:.3g} to {eigenvalues[-1]:.3g}), so kernel logistic regression has "
            "no optimum. Choose another kernel, set n_components to fit on rows where it is, "
            "or use SVC."
        )


def _warn_if_long(problem: TrainingKernel, C: float, limits: Limits) -> None:
    """Time a small pass, and scale it up to the passes that such a fit typically takes."""
    size, classes = problem.operator.size, len(problem.training.targets.classes)
    outputs = 1 if classes == 2 else classes
    passes = 12 + 6 * math.log10(max(C, 1.0))
    modelled = passes * size**2 / 2 * (problem.operator.entry_cost + 0.03 * outputs) * 1e-9
    if modelled < _LONG_FIT_SECONDS / 10:
        return
    sample = min(size, 4096 if problem.operator.entry_cost < 10 else 1024)
    _, seconds = problem.operator.timed_passes(np.ones((outputs, sample)), 0, 2, limits.run)
    estimate = passes * min(seconds) * (size / sample) ** 2
    if estimate > _LONG_FIT_SECONDS:
        warnings.warn(
            f"An exact fit on {size:,} distinct rows will take roughly {estimate / 60:,.0f} "
            "minutes. For a much quicker model on a subset of the rows, set n_components, for "
            "example to 2000.",
            LongFitWarning,
            stacklevel=5,
        )
