"""Linear logistic regression."""

import math
from typing import Any

import numpy as np

from fastklr._arrays import Rows
from fastklr._estimators.base import LogisticClassifier
from fastklr._estimators.callbacks import CallbackSupport
from fastklr._estimators.linear_base import LinearClassifier
from fastklr._estimators.parameters import is_number, is_unset, require_choice
from fastklr._fitting.fit import Fit
from fastklr._fitting.linear import LinearObjective


class LogisticRegression(CallbackSupport, LinearClassifier, LogisticClassifier):
    """Logistic regression, solved to a certified optimum; a drop-in for scikit-learn's.

    It minimises r‖w‖₁ + ½(1 - r)‖w‖² + C Σᵢ sᵢ·loss(yᵢ, w·xᵢ + b): the logistic loss for two
    classes, and softmax for more. The intercept is not penalised.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None}, default="deprecated"
        "l2" is r = 0, "l1" r = 1, and None is C = ∞. Otherwise r is ``l1_ratio``.
    C : float, default=1.0
        The weight of the loss; ``np.inf`` for no penalty.
    alpha : float, default=1.0
        1 / C, as scikit-learn has it from version 1.10. Set one of the two.
    l1_ratio : float, default=0.0
        r, from 0 to 1.
    dual, intercept_scaling, solver
        Accepted for compatibility; the solver is chosen from the data's shape.
    tol : float, default=1e-6
        A bound on the relative distance of the objective from its optimum.
    fit_intercept : bool, default=True
        Whether the score has the term b.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows.
    random_state : int or RandomState, default=None
        Accepted for compatibility; the fit is deterministic.
    max_iter : int, default=1000
        The limit on Newton steps; -1 or None for none.
    multi_class : {"auto", "multinomial", "ovr"}, default="auto"
        "ovr" fits each of many classes against the rest.
    verbose : bool, default=False
        Whether to show a progress bar.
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
    n_iter_ : ndarray of shape (1,)
    solver_ : str
        For compatibility: ``solver``, or the name that scikit-learn would choose for "auto".
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-6,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        solver: str = "auto",
        max_iter: int | None = 1000,
        multi_class: str = "auto",
        verbose: bool | int = 0,
        warm_start: bool = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.multi_class = multi_class
        self.verbose = verbose
        self.warm_start = warm_start
        self.max_time = max_time
        self.n_jobs = n_jobs

    def _checked_parameters(self) -> dict[str, Any]:
        parameters = super()._checked_parameters()
        for name in ("C", "dual", "intercept_scaling"):
            if is_unset(parameters.get(name)):
                del parameters[name]
        if type(self) is not LogisticRegression and not is_number(parameters.get("alpha")):
            parameters.pop("alpha", None)  # a subclass's own, which scikit-learn 1.9 allows
        return parameters

    def _loss_weight(self) -> float:
        C, alpha = 1.0 if is_unset(self.C) else self.C, getattr(self, "alpha", 1.0)
        if not is_number(alpha) or alpha == 1:
            return C
        if C != 1:
            raise ValueError(
                f"You must set either 'alpha' or 'C', but not both. Got alpha={alpha} and C={C}."
            )
        return 1 / float(alpha) if alpha else math.inf

    def _objective(self) -> LinearObjective:
        require_choice(self, "penalty", "l2", "l1", "elasticnet", None, "deprecated")
        require_choice(self, "multi_class", "auto", "multinomial", "ovr", "deprecated")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio from 0 to 1.")
        return LinearObjective(
            "logistic_each" if self.multi_class == "ovr" else "logistic",
            C=math.inf if self.penalty is None else self._loss_weight(),
            l1_ratio={"l2": 0.0, "l1": 1.0}.get(self.penalty or "l2", self.l1_ratio or 0.0),
            intercept=bool(self.fit_intercept),
        )

    def _training_rows(self, X: Rows) -> Rows:
        X = super()._training_rows(X)
        for_l1 = "newton-cd-gram" if X.shape[0] >= X.shape[1] else "newton-cd"
        chosen = for_l1 if self._has_l1_penalty() else "lbfgs"
        self.solver_ = chosen if self.solver == "auto" else self.solver
        return X

    def _has_l1_penalty(self) -> bool:
        objective = self._objective()
        return objective.l1_ratio > 0 and math.isfinite(objective.C)

    def _adopt(self, fit: Fit) -> None:
        super()._adopt(fit)
        self.n_iter_ = np.array([fit.attributes["n_iter_"]], np.int32)
