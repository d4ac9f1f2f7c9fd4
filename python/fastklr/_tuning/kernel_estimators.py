"""The kernel models with a built-in search for C and gamma."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastklr._estimators.klr import KernelLogisticRegression
from fastklr._estimators.svc import SVC
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.folds import Shuffle
from fastklr._fitting.newton import NewtonForm
from fastklr._tuning.family import Family
from fastklr._tuning.kernel_families import KlrFamily, SvcFamily
from fastklr._tuning.kernel_search import KernelSearch
from fastklr._tuning.leave_one_out import LeaveOneOutFamily, whole_split
from fastklr._tuning.scorers import Scorer, sees_only_predictions


class KernelLogisticRegressionCV(KernelSearch, KernelLogisticRegression):
    """Kernel logistic regression that chooses C and gamma by cross-validation.

    Parameters
    ----------
    Cs : array-like, int or None, default=None
        The values of C to score. None searches for them: from a coarse grid that suits the data
        to a fine one, growing it where the best point is on its edge. An integer gives that many
        values from 1e-4 to 1e4.
    gammas : array-like, int or None, default=None
        Likewise; the rules "variance", "scale" and "auto" are resolved on each training part. An
        integer gives that many values around the data's own scale. "learned" learns one value per
        feature from each training part, and searches for a factor on them.
    cv : int, splitter, iterable of (train, test) or "loo", default=None
        None is five stratified folds, which like any number of them follow the rows' content and
        not their order. "loo" is leave-one-out, approximated from one fit for each
        point and scored on all rows together.
    scoring : str or callable, default=None
        Any scikit-learn scorer. None is ``"neg_log_loss"``.
    refit : bool, default=True
        Whether to fit the best point on all rows, without which there is no model.
    max_time : float, default=None
        The limit in seconds for the search and the final fit together.
    kernel, degree, coef0, fit_intercept, n_components, tol, class_weight, cache_size, max_iter, \
n_jobs, verbose, random_state
        As in `KernelLogisticRegression`.

    Attributes
    ----------
    C_, gamma_ : float
        The best point. With ``gammas="learned"``, ``gamma_`` has a value for each feature.
    best_score_ : float
        Its mean score on the held-out rows, which count with their sample and class weights.
    baseline_score_ : float
        The same for a model that knows only the class shares. NaN if the scorer needs an estimator.
    cv_results_ : dict
        A row for each point, with the columns of ``GridSearchCV``; ``pandas.DataFrame`` takes it.
    best_params_, best_index_, best_estimator_, n_splits_
        As in ``GridSearchCV``.
    Cs_ : ndarray
        The values of C that were scored.
    n_rows_searched_ : int
        The rows that ``cv_results_`` rests on. An automatic search of large data uses a sample.

    Notes
    -----
    It also has all attributes of `KernelLogisticRegression`, from the final fit.
    """

    _tuned_class = KernelLogisticRegression
    _default_scoring = "neg_log_loss"
    _allows_infinite_C = False

    def __init__(
        self,
        Cs: int | float | ArrayLike | None = None,
        gammas: int | float | str | ArrayLike | None = None,
        *,
        cv: Any = None,
        scoring: str | Scorer | None = None,
        refit: bool = True,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        n_components: int | None = None,
        tol: float = 1e-6,
        class_weight: dict[Any, float] | str | None = None,
        cache_size: float | str = "auto",
        max_iter: int | None = 200,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.kernel = kernel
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
        self.random_state = random_state

    def _family(self, data: Dataset) -> Family:
        form = NewtonForm(bool(self.fit_intercept), self.n_components)
        return (LeaveOneOutFamily if self._leaves_one_out() else KlrFamily)(
            self._kernel_choice(), form
        )

    def _leaves_one_out(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "loo"

    def _splits(
        self, shuffle: Shuffle, groups: ArrayLike | None, metadata: dict[str, Any]
    ) -> list[Split]:
        if not self._leaves_one_out():
            return super()._splits(shuffle, groups, metadata)
        obstacles = {
            "n_components": self.n_components is not None,
            "groups": groups is not None,
            "gammas='learned'": isinstance(self.gammas, str) and self.gammas == "learned",
            "a scorer that is not a name or from make_scorer": callable(self.scoring)
            and not sees_only_predictions(self.scoring),
        }
        for obstacle in compress(obstacles, obstacles.values()):
            raise ValueError(
                f"cv='loo' cannot be used with {obstacle}, as it derives each row's score from "
                "one exact fit on all rows. Use folds or a splitter."
            )
        return [whole_split(shuffle.data)]


class SVCCV(KernelSearch, SVC):
    """A support vector classifier that chooses C and gamma by cross-validation.

    Parameters
    ----------
    Cs, gammas, refit, max_time
        As in `KernelLogisticRegressionCV`.
    cv : int, splitter or iterable of (train, test), default=None
        None is five stratified folds.
    scoring : str or callable, default=None
        Any scikit-learn scorer. None is ``"accuracy"``.
    probability : bool, default=False
        Calibrate the winner with Platt's model. The search scores plain SVMs, unless the scorer
        needs probabilities.
    kernel, degree, coef0, shrinking, tol, cache_size, class_weight, verbose, max_iter, \
decision_function_shape, break_ties, random_state, n_jobs
        As in `SVC`.

    Attributes
    ----------
    C_, gamma_, best_score_, baseline_score_, cv_results_, best_params_, best_index_, \
best_estimator_, n_splits_, Cs_, n_rows_searched_
        As in `KernelLogisticRegressionCV`.

    Notes
    -----
    It also has all attributes of `SVC`, from the final fit.
    """

    _tuned_class = SVC
    _default_scoring = "accuracy"

    def __init__(
        self,
        Cs: int | float | ArrayLike | None = None,
        gammas: int | float | str | ArrayLike | None = None,
        *,
        cv: Any = None,
        scoring: str | Scorer | None = None,
        refit: bool = True,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.max_time = max_time
        self.n_jobs = n_jobs

    def _family(self, data: Dataset) -> Family:
        return SvcFamily(self._kernel_choice(), self._calibrates)
