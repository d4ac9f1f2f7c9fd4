"""The linear support vector classifier and regressor."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastklr._arrays import Rows, row_count
from fastklr._estimators.base import Regressor
from fastklr._estimators.inputs import regression_targets
from fastklr._estimators.linear_base import LinearClassifier, LinearEstimator
from fastklr._estimators.parameters import require_choice
from fastklr._estimators.svr import warn_if_constant
from fastklr._fitting.fit import Fit
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective
from fastklr._fitting.linear_svr import fit_linear_svr


class LinearSVC(LinearClassifier):
    """A linear support vector classifier at its certified optimum; a drop-in for scikit-learn's.

    It minimises ½‖w‖² + C Σᵢ sᵢ·max(0, 1 - yᵢ(w·xᵢ + b)), or the same with that loss squared, for
    each class against the rest. The intercept is not penalised.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" puts ‖w‖₁ in the place of ½‖w‖², and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        Whether the loss is squared.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        "crammer_singer" fits all classes in one problem, and ignores ``penalty`` and ``loss``.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows; against the rest, in its own problem only.
    dual, intercept_scaling
        Accepted for compatibility; the solver is chosen from the data's shape.
    tol : float, default=1e-6
        A bound on the relative distance of the objective from its optimum.
    C : float, default=1.0
        The weight of the loss.
    fit_intercept : bool, default=True
        Whether the score has the term b.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int or RandomState, default=None
        Accepted for compatibility; the fit is deterministic.
    max_iter : int, default=10000
        The limit on Newton steps and passes over the rows; -1 or None for none.
    warm_start : bool, default=False
        Start from the present ``coef_`` and ``intercept_``, if they have the right shapes.
    max_time : float, default=None
        The limit in seconds.
    n_jobs : int, default=None
        Threads; None is every core that the process may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    objective_ : float
    duality_gap_ : float
        A bound on (objective_ - optimum) / objective_.
    gap_history_ : ndarray
        That bound before each step, and at the end.
    converged_ : bool
    n_iter_ : int
        The most steps that any class took.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-6,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = 0,
        random_state: int | np.random.RandomState | None = None,
        max_iter: int | None = 10_000,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.warm_start = warm_start

    def _objective(self) -> LinearObjective:
        require_choice(self, "penalty", "l2", "l1")
        require_choice(self, "loss", "squared_hinge", "hinge")
        require_choice(self, "multi_class", "ovr", "crammer_singer")
        intercept = bool(self.fit_intercept)
        if self.multi_class == "crammer_singer":
            return LinearObjective("crammer_singer", self.C, intercept=intercept)
        if (self.penalty, self.loss) == ("l1", "hinge"):
            raise ValueError(
                "penalty='l1' is not supported with loss='hinge'; use 'squared_hinge'."
            )
        return LinearObjective(self.loss, self.C, float(self.penalty == "l1"), intercept=intercept)


class LinearSVR(LinearEstimator, Regressor):
    """A linear support vector regressor at its certified optimum; a drop-in for scikit-learn's.

    It minimises ½‖w‖² + C Σᵢ sᵢ·max(0, |yᵢ - w·xᵢ - b| - ε), or the same with that loss squared.
    The intercept is not penalised.

    Parameters
    ----------
    epsilon : float, default=0.0
        ε, the error that costs nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        Whether the loss is squared.
    dual, intercept_scaling
        Accepted for compatibility; the solver is chosen from the data's shape.
    tol : float, default=1e-6
        A bound on the relative distance of the objective from its optimum.
    C : float, default=1.0
        The weight of the loss.
    fit_intercept : bool, default=True
        Whether the score has the term b.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int or RandomState, default=None
        Accepted for compatibility; the fit is deterministic.
    max_iter : int, default=10000
        The limit on Newton steps and passes over the rows; -1 or None for none.
    warm_start : bool, default=False
        Start from the present ``coef_`` and ``intercept_``, if they have the right shapes.
    max_time : float, default=None
        The limit in seconds.
    n_jobs : int, default=None
        Threads; None is every core that the process may use.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : ndarray of shape (1,)
    objective_ : float
    duality_gap_ : float
        A bound on (objective_ - optimum) / objective_.
    gap_history_ : ndarray
        That bound before each step, and at the end.
    converged_ : bool
    n_iter_ : int
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-6,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: int | np.random.RandomState | None = None,
        max_iter: int | None = 10_000,
        max_time: float | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.warm_start = warm_start

    def _objective(self) -> LinearObjective:
        require_choice(self, "loss", "epsilon_insensitive", "squared_epsilon_insensitive")
        intercept = bool(self.fit_intercept)
        return LinearObjective(self.loss, self.C, epsilon=self.epsilon, intercept=intercept)

    def _fit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, limits: Limits) -> Fit:
        targets = regression_targets(y, row_count(X), sample_weight)
        start = self._start(X, targets, None, None)
        fit = fit_linear_svr(X, targets, self._objective(), limits, start)
        warn_if_constant(type(self).__name__, fit, self.C, self.epsilon)
        return fit
