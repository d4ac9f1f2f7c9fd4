"""The perceptron."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr import _core
from fastklr._arrays import Integers, Rows, row_count
from fastklr._estimators.base import limits_of
from fastklr._estimators.inputs import encode_batch, encode_targets
from fastklr._estimators.linear_base import LinearClassifier
from fastklr._estimators.parameters import require_choice
from fastklr._fitting.fit import Fit
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear_design import LinearDesign
from fastklr._fitting.targets import OneWeightedClass, Targets
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model


class Perceptron(LinearClassifier):
    """Rosenblatt's perceptron with the pocket rule; a drop-in for scikit-learn's.

    At each mistake it adds η·yᵢ·xᵢ to the weights, for each class against the rest. That ends
    only if the classes are separable, so the pocket keeps the weights with the fewest mistakes.
    A row of weight 3 is met three times running.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"}, default=None
        Shrinks the weights at every row.
    alpha : float, default=0.0001
        The strength of the penalty.
    l1_ratio : float, default=0.15
        The L1 share of "elasticnet".
    fit_intercept : bool, default=True
        Whether the score has an intercept.
    max_iter : int, default=1000
        The limit on passes over the rows.
    tol : float or None, default=1e-3
        It stops after ``n_iter_no_change`` passes that do not lower the mean of max(0, -y·f) by
        this much, or after a pass without a mistake. With None, only the second counts.
    shuffle : bool, default=True
        Whether each pass takes the rows in a new order.
    verbose : bool, default=False
        Whether to show a progress bar.
    eta0 : float, default=1.0
        η.
    random_state : int or RandomState, default=0
        Seeds the order, and the rows that are held out.
    early_stopping : bool, default=False
        Hold out rows, and apply ``tol`` to their error rate.
    validation_fraction : float, default=0.1
        The share of each class that is held out.
    n_iter_no_change : int, default=5
        See ``tol``.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows; against the rest, in its own problem only.
    warm_start : bool, default=False
        Start from the present ``coef_`` and ``intercept_``, if they have the right shapes.
    pocket : bool, default=True
        False is the classic rule, which keeps the last weights.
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
        The weight of the training rows on the wrong side, summed over the rows of ``coef_``.
    converged_ : bool
        Whether it stopped by ``tol``, or for want of mistakes.
    n_iter_ : int
    t_ : float
        1 + the rows visited.
    """

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int | None = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        pocket: bool = True,
        max_time: float | None = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol  # type: ignore[assignment]
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.pocket = pocket
        self.max_time = max_time

    def fit(
        self,
        X: Rows,
        y: ArrayLike,
        *others: ArrayLike | None,
        sample_weight: ArrayLike | None = None,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
    ) -> Self:
        """Fit the model, with the arguments of `LinearSVC.fit`.

        By position they are ``coef_init, intercept_init, sample_weight``, as in scikit-learn. A
        lone third argument that is not 2-D is ``sample_weight``, as in the other estimators.
        """
        if not others:
            return self._refit(X, y, sample_weight, coef=coef_init, intercept=intercept_init)
        given = {"coef": coef_init, "intercept": intercept_init, "sample_weight": sample_weight}
        are_weights = len(others) == 1 and others[0] is not None and np.ndim(others[0]) < 2
        names = ["sample_weight"] if are_weights else list(given)
        if len(others) > len(names) or any(given[n] is not None for n in names[: len(others)]):
            raise TypeError("Perceptron.fit got too many arguments, or one of them twice.")
        given.update(zip(names, others, strict=False))
        return self._refit(X, y, **given)

    def partial_fit(
        self,
        X: Rows,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Make one pass of the classic rule over a batch. The first call must name all classes."""
        self._check_parameters()
        fitted = self.__sklearn_is_fitted__()
        if classes is None and not fitted:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        known = self.classes_ if classes is None else np.unique(classes)
        if fitted and not np.array_equal(known, self.classes_):
            raise ValueError(
                f"classes={known!r} is not the same as on the last call to partial_fit."
            )
        X = self._validate(X, reset=not fitted, values=False)
        targets = encode_batch(y, row_count(X), sample_weight, self.class_weight, known)
        visited = getattr(self, "t_", 1.0) - 1
        with limits_of(self) as limits:
            limits = replace(limits, max_steps=1, seed=limits.seed + int(visited))
            fit = self._train(X, targets, limits, self._function() if fitted else None, False)
        self._adopt(fit)
        self.t_ = visited + fit.attributes["t_"]
        return self

    def _link(self) -> Link:
        return Link.LARGEST

    def _check_parameters(self) -> None:
        require_choice(self, "penalty", None, "l2", "l1", "elasticnet")
        super()._check_parameters()
        if self.tol is None and self.max_time is None and self.max_iter in (None, -1):
            raise ValueError("Without tol, max_iter and max_time, the perceptron may never stop.")

    def _checked_parameters(self) -> dict[str, Any]:
        return super()._checked_parameters() | ({"tol": 0.0} if self.tol is None else {})

    def _constant_fit(self, X: Rows, problem: OneWeightedClass, limits: Limits) -> Fit:
        attributes = {"objective_": 0.0, "n_iter_": 0, "t_": 1.0} | problem.targets.attributes()
        return replace(super()._constant_fit(X, problem, limits), attributes=attributes)

    def _fit(
        self,
        X: Rows,
        y: Any,
        sample_weight: ArrayLike | None,
        limits: Limits,
        coef: ArrayLike | None = None,
        intercept: ArrayLike | None = None,
    ) -> Fit:
        targets = encode_targets(y, row_count(X), sample_weight, self.class_weight)
        start = self._start(X, targets, coef, intercept)
        fit = self._train(X, targets, limits, start, True)
        if self.tol is None and fit.stop == _core.Stop.iteration_limit:
            return replace(fit, stop=_core.Stop.converged)  # the passes that were asked for
        return fit

    def _train(
        self, X: Rows, targets: Targets, limits: Limits, start: LinearFunction | None, whole: bool
    ) -> Fit:
        """`whole` says that X is all the data, by which weights can be judged."""
        design = LinearDesign.of(
            X,
            targets,
            limits.threads,
            intercept=bool(self.fit_intercept),
            centre=False,
            merge=bool(self.shuffle),
            start=start,
        )
        labels = design.labels
        strength = 0.0 if self.penalty is None else self.alpha
        l1_share = {"l1": 1.0, "elasticnet": self.l1_ratio}.get(self.penalty or "l2", 0.0)
        options = _core.PerceptronOptions(
            rate=self.eta0,
            l1=strength * l1_share,
            l2=strength * (1 - l1_share),
            pocket=bool(self.pocket) and whole,
            shuffle=bool(self.shuffle),
            seed=limits.seed,
            tolerance=-math.inf if self.tol is None else self.tol,
            patience=self.n_iter_no_change,
            max_passes=limits.max_steps,
        )
        solved, mistakes, passes, stop = _core.fit_perceptron(
            design.core,
            labels=labels,
            weights=design.weights,
            held_out=self._held_out(labels, limits.seed) if self.early_stopping and whole else [],
            class_weights=targets.class_weights,
            start=design.start(start),
            options=options,
            run=limits.run(),
        )
        attributes = {"objective_": mistakes, "n_iter_": passes, "t_": 1.0 + passes * X.shape[0]}
        attributes |= targets.attributes()
        return Fit(Model(design.function(solved), Link.LARGEST, targets.classes), stop, attributes)

    def _held_out(self, labels: Integers, seed: int) -> NDArray[np.bool_]:
        """Every so-manyth row, in an order that is random within each class."""
        order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
        held_out = np.zeros(len(labels), bool)
        held_out[order] = np.diff(np.floor(np.arange(len(order) + 1) * self.validation_fraction))
        if not held_out.any():
            raise ValueError(
                f"validation_fraction={self.validation_fraction} of {len(labels)} rows holds out "
                "none. Raise it, or set early_stopping=False."
            )
        return held_out
