"""The linear models with a built-in search for C."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import sklearn
from numpy.typing import ArrayLike, NDArray

from fastklr import _core
from fastklr._arrays import Floats, to_dense
from fastklr._estimators.linear_base import LinearClassifier
from fastklr._estimators.linear_svm import LinearSVC
from fastklr._estimators.logistic import LogisticRegression
from fastklr._estimators.parameters import is_number, is_unset
from fastklr._fitting.absent_classes import with_classes
from fastklr._fitting.dataset import Dataset
from fastklr._fitting.fit import Fit
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Model
from fastklr._tuning.base import SearchEstimator, as_list, is_count
from fastklr._tuning.family import Family, Point, Setting
from fastklr._tuning.linear_family import LinearFamily
from fastklr._tuning.scoreboard import Scoreboard
from fastklr._tuning.scorers import Scorer
from fastklr._tuning.search import Found

# From this version, scikit-learn's legacy shapes have an axis for l1_ratios even if none are given.
_ALWAYS_HAS_RATIOS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)


class _LinearSearch(SearchEstimator, LinearClassifier):  # type: ignore[misc]
    """Its `fit` takes groups, and no starting weights."""

    def _objective(self) -> LinearObjective:
        return cast(LinearClassifier, self._candidate())._objective()

    def _family(self, data: Dataset) -> Family:
        return LinearFamily(self._objective())


class LogisticRegressionCV(_LinearSearch, LogisticRegression):  # type: ignore[misc]
    """Logistic regression that chooses C by cross-validation; a drop-in for scikit-learn's.

    Parameters
    ----------
    Cs : array-like, int or None, default=None
        The values of C to score. An integer gives that many from 1e-4 to 1e4. None searches for
        them: from a coarse grid that suits the data to a fine one, growing it where the best
        value is on its edge.
    alphas : array-like, int or None, default=None
        The values of 1 / C, as scikit-learn has them from version 1.10. Set this or ``Cs``.
    l1_ratios : array-like, default=None
        The values of ``l1_ratio`` to score with each C, unless ``penalty`` is "l1" or "l2".
    cv : int, splitter or iterable of (train, test), default=None
        None is five stratified folds.
    scoring : str, callable or None, default="auto"
        Any scikit-learn scorer. None is accuracy, as in scikit-learn. "auto" is
        ``"neg_log_loss"`` in the search, and accuracy in `score`.
    refit : bool, default=True
        Whether to fit the best point on all rows. If not, the weights, ``C_`` and ``l1_ratio_``
        are the means over the folds of each fold's best.
    use_legacy_attributes : bool, default=False
        Give ``C_``, ``l1_ratio_``, ``scores_``, ``coefs_paths_`` and ``n_iter_`` the shapes that
        the installed scikit-learn gives them with this option.
    max_time : float, default=None
        The limit in seconds for the search and the final fit together.
    fit_intercept, dual, penalty, solver, tol, max_iter, class_weight, n_jobs, verbose, \
intercept_scaling, multi_class, random_state
        As in `LogisticRegression`.

    Attributes
    ----------
    C_, alpha_, l1_ratio_ : float
    Cs_, alphas_, l1_ratios_ : ndarray
        The values that were scored.
    scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs, n_scores, n_dof)
        Each fit's weights, followed by its intercept if it has one. NaN for a fit that failed, or
        had one class only.
    best_score_, cv_results_, best_params_, best_index_, best_estimator_, n_splits_
        As in `KernelLogisticRegressionCV`.

    Notes
    -----
    It also has all attributes of `LogisticRegression`, from the final fit.
    """

    _tuned_class = LogisticRegression
    _default_scoring = "neg_log_loss"

    def __init__(
        self,
        Cs: int | float | ArrayLike | None = None,
        *,
        alphas: int | float | ArrayLike | None = None,
        l1_ratios: ArrayLike | None = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str | None = "deprecated",
        scoring: str | Scorer | None = "auto",
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = 1000,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        multi_class: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        use_legacy_attributes: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.multi_class = multi_class
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.max_time = max_time

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.penalty is None:
            raise self._bad_parameter("penalty", "'l1', 'l2' or 'elasticnet'")
        legacy = self.use_legacy_attributes
        if not (isinstance(legacy, bool | np.bool_) or is_unset(legacy)):
            raise self._bad_parameter("use_legacy_attributes", "True or False")

    @property
    def _scoring(self) -> str | Scorer | None:
        if self.scoring is None:
            return "accuracy"
        return None if self.scoring == "auto" else super()._scoring

    def _checked_Cs(self, data: Dataset) -> list[float] | None:
        if (alphas := self._checked_alphas()) is not None:
            return [_inverse(alpha) for alpha in alphas]
        return None if is_unset(self.Cs) else super()._checked_Cs(data)

    def _checked_alphas(self) -> list[float] | None:
        """None if the grid is not given by ``alphas``."""
        if self.alphas is None:
            return None
        if not (self.Cs is None or is_unset(self.Cs)):
            if is_count(self.alphas) and self.alphas == 10:  # scikit-learn's default
                return None
            raise ValueError("You must set either 'alphas' or 'Cs', but not both.")
        if is_count(self.alphas):
            return list(np.logspace(4, -4, cast(int, self.alphas)).tolist())
        values = as_list(self.alphas)
        if not (values and all(is_number(alpha) and 0 <= alpha < math.inf for alpha in values)):
            raise self._bad_parameter("alphas", "None, a count of values, or finite numbers from 0")
        return [float(alpha) for alpha in values]

    def _has_l1_penalty(self) -> bool:
        ratios = self._checked_ratios()
        return self.penalty == "l1" if ratios is None else max(ratios) > 0

    def _family(self, data: Dataset) -> Family:
        return LinearFamily(self._objective(), keeps_models=True)

    def _settings(self, data: Dataset, limits: Limits) -> Sequence[Setting]:
        return self._checked_ratios() or [None]

    def _checked_ratios(self) -> list[float] | None:
        is_default = self.l1_ratios is None or is_unset(self.l1_ratios)
        if self.penalty in ("l1", "l2") or (is_default and self.penalty != "elasticnet"):
            return None
        ratios = as_list(self.l1_ratios)
        if not (ratios and all(is_number(ratio) and 0 <= ratio <= 1 for ratio in ratios)):
            raise self._bad_parameter("l1_ratios", "a list of numbers from 0 to 1")
        return [float(ratio) for ratio in ratios]

    def _final_fit(self, found: Found, limits: Limits) -> Fit:
        board, best = found
        Cs = list(dict.fromkeys(point.C for point in board.cells))
        Cs = sorted(Cs) if self._checked_Cs(board.data) is None else Cs
        given = {_inverse(alpha): alpha for alpha in self._checked_alphas() or ()}
        alphas = {C: given.get(C, _inverse(C)) for C in Cs}
        settings = list(dict.fromkeys(point.setting for point in board.cells))
        points = [Point(C, setting) for setting in settings for C in Cs]
        fixed_ratio = self._objective().l1_ratio
        values = np.array(
            [(C, alphas[C], fixed_ratio if r is None else r) for C, r in points], float
        )
        classes = board.data.classes
        scores, steps, paths = _path_tables(board, points)
        chosen = values[points.index(best)]
        scored = ~np.isnan(scores).all(axis=1) & ~np.isnan(paths[..., -1]).all(axis=(1, 2))
        whole = [] if self.refit else _with_every_class(board, np.flatnonzero(scored).tolist())
        if not whole:
            fit = self._family(board.data).fit(board.data, best, limits)
        else:
            winners = np.nanargmax(scores[whole], axis=1)
            mean = paths[whole, winners].mean(axis=0)
            weights = np.ascontiguousarray(mean[:, :-1].T)
            function = LinearFunction(len(weights), None, weights, mean[:, -1].copy())
            fit = Fit(Model(function, self._link(), classes), _core.Stop.converged, {})
            chosen = values[winners].mean(axis=0)
            # The mean is of the parameter that was given, and the other is its inverse.
            chosen[0 if given else 1] = _inverse(chosen[1 if given else 0])
        shape = (len(board.splits), len(settings), len(Cs))
        paths = paths if self.fit_intercept else paths[..., :-1]
        attributes = {
            "C_": float(chosen[0]),
            "alpha_": float(chosen[1]),
            "l1_ratio_": float(chosen[2]),
            "alphas_": np.array([*alphas.values()]),
            "Cs_": np.array(Cs),
            "l1_ratios_": np.array(settings),
            "scores_": scores.reshape(shape),
            "n_iter_": steps.reshape(shape),
            "coefs_paths_": paths.reshape(*shape, *paths.shape[2:]),
        }
        # scikit-learn's default is "warn" where it means True, and "deprecated" where False.
        legacy = self.use_legacy_attributes and str(self.use_legacy_attributes) != "deprecated"
        if _ALWAYS_HAS_RATIOS or not legacy:
            attributes["l1_ratios_"] = values[:: len(Cs), 2]
        if legacy:
            attributes |= _legacy_attributes(attributes, classes)
        return replace(fit, attributes=fit.attributes | attributes)

    def _adopt(self, fit: Fit) -> None:
        super()._adopt(fit)
        self.n_iter_ = fit.attributes["n_iter_"]


def _with_every_class(board: Scoreboard, splits: list[int]) -> list[int]:
    """One fit that lacks a class would be enough to rule that class out of a mean of weights."""
    data, count = board.data, len(board.data.targets().classes)
    return [n for n in splits if len(data.targets(board.splits[n].train).classes) == count]


def _inverse(value: float) -> float:
    return 1 / float(value) if value else math.inf


def _path_tables(
    board: Scoreboard, points: list[Point]
) -> tuple[Floats, NDArray[np.int32], Floats]:
    """Scores, steps and weights with their intercept, by split and point."""
    classes = len(board.data.classes)
    scores = np.array([board.split_scores(point) for point in points]).T
    steps = np.zeros(scores.shape, np.int32)
    paths = np.zeros((*scores.shape, classes if classes > 2 else 1, board.data.X.shape[1] + 1))
    for split, number in np.ndindex(*scores.shape):
        cell = board.cells[points[number]].get(split)
        if cell is None or cell.model is None:
            paths[split, number] = np.nan
            continue
        function = cast(LinearFunction, with_classes(cell.model, board.data.classes).function)
        columns = slice(-1) if function.used is None else function.used
        paths[split, number][:, columns] = to_dense(function.weights).T
        paths[split, number, :, -1] = function.intercepts
        steps[split, number] = cell.steps
    return scores, steps, paths


def _legacy_attributes(new: dict[str, Any], classes: NDArray[Any]) -> dict[str, Any]:
    """These repeat values by class, and have the axis of l1_ratios, if at all, after that of C."""
    names = classes.tolist()[1:] if len(classes) == 2 else classes.tolist()
    has_ratios = new["l1_ratios_"][0] is not None

    def reordered(table: NDArray[Any]) -> NDArray[Any]:
        return table.swapaxes(1, 2) if has_ratios else table[:, 0]

    paths = reordered(new["coefs_paths_"])
    return {
        "C_": np.full(len(names), new["C_"]),
        "alpha_": np.full(len(names), new["alpha_"]),
        "l1_ratio_": np.full(len(names), new["l1_ratio_"] if has_ratios else None),
        "scores_": dict.fromkeys(names, reordered(new["scores_"])),
        "n_iter_": reordered(new["n_iter_"])[np.newaxis],
        "coefs_paths_": {name: paths[..., number, :] for number, name in enumerate(names)},
    }


class LinearSVCCV(_LinearSearch, LinearSVC):  # type: ignore[misc]
    """A linear support vector classifier that chooses C by cross-validation.

    Parameters
    ----------
    Cs, cv, max_time
        As in `LogisticRegressionCV`.
    scoring : str or callable, default=None
        Any scikit-learn scorer that needs no probabilities. None is ``"accuracy"``.
    refit : bool, default=True
        Whether to fit the best C on all rows, without which there is no model.
    penalty, loss, dual, tol, multi_class, fit_intercept, intercept_scaling, class_weight, \
verbose, random_state, max_iter, n_jobs
        As in `LinearSVC`.

    Attributes
    ----------
    C_, best_score_, cv_results_, best_params_, best_index_, best_estimator_, n_splits_, Cs_
        As in `KernelLogisticRegressionCV`.

    Notes
    -----
    It also has all attributes of `LinearSVC`, from the final fit.
    """

    _tuned_class = LinearSVC
    _default_scoring = "accuracy"
    _allows_infinite_C = False

    def __init__(
        self,
        Cs: int | float | ArrayLike | None = None,
        *,
        cv: Any = None,
        scoring: str | Scorer | None = None,
        refit: bool = True,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        dual: bool | str = "auto",
        tol: float = 1e-6,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = 0,
        random_state: int | np.random.RandomState | None = None,
        max_iter: int | None = 10_000,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
