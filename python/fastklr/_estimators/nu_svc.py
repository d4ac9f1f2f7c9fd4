"""The support vector classifier with nu in place of C."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastklr._arrays import Rows, row_count
from fastklr._estimators.inputs import encode_targets
from fastklr._estimators.svc import PairwiseClassifier
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import Gamma
from fastklr._fitting.limits import Limits
from fastklr._fitting.svc import fit_nu_svc


class NuSVC(PairwiseClassifier):
    """A support vector classifier that is told its share of margin errors; a drop-in.

    For each pair of classes it finds the `SVC` whose C leaves at most the share ``nu`` of the
    rows inside the margin, and makes at least that share support vectors.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]; shares are by weight. A ValueError explains if it is more than twice the
        lighter class's share of some pair, or so small that the classes have no margin.
    tol : float, default=1e-3
        The largest violation of the KKT conditions, both as LIBSVM measures it and in the
        final scores, whose margin is 1.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows. With "balanced", every ``nu`` is feasible.
        Where only these weights rule ``nu`` out, a pair takes the largest that it allows.
    kernel, degree, gamma, coef0, shrinking, probability, cache_size, verbose, max_iter
        As for `SVC`.
    decision_function_shape, break_ties, random_state, max_time, n_jobs, warm_start
        As for `SVC`.

    Attributes
    ----------
    objective_ : float
        The optimal value in the scale of the final scores, -½‖w‖², summed over the pairs.

    Notes
    -----
    The other attributes are those of `SVC`.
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
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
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
        self.warm_start = warm_start

    def _fit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, limits: Limits) -> Fit:
        targets = encode_targets(y, row_count(X), sample_weight, self.class_weight)
        problem = self._set_up(X, targets, limits, noise=None)
        return fit_nu_svc(problem, self.nu, self._calibrates, limits, self._start(problem))
