"""The support vector classifier."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse
from scipy.special import log_expit
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, both_signs, to_dense
from fastklr._base import KernelClassifier, Limits
from fastklr._kernel_setup import TrainingKernel
from fastklr._training_set import TrainingSet


def _wants_probabilities(estimator: "SVC") -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SVC(KernelClassifier):
    """A soft- or hard-margin support vector classifier; a drop-in for scikit-learn's.

    It minimises ½‖w‖² + C Σᵢ sᵢ·max(0, 1 - yᵢf(xᵢ)) for each pair of classes, by SMO on the dual.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss. ``np.inf`` is the hard margin, and raises a ValueError if the
        classes are not separable.
    kernel : {"rbf", "laplacian", "poly", "sigmoid", "linear", "precomputed"} or callable
        A callable takes two sets of rows and returns their kernel matrix.
    degree : int, default=3
        The degree of the polynomial kernel.
    gamma : {"scale", "auto", "variance"} or float, default="scale"
        "scale" is 1 / (n_features · X.var()), "auto" 1 / n_features and "variance"
        1 / Σⱼ Var(column j).
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Accepted for compatibility; it has no effect.
    probability : bool, default=False
        Fit Platt's model θ(A·f + B) on out-of-fold scores. ``predict``, ``decision_function``
        and ``predict_proba`` then all follow it.
    tol : float, default=1e-3
        The largest violation of the KKT conditions, as in LIBSVM.
    cache_size : float or "auto", default="auto"
        Megabytes of kernel values to keep; the rest are recomputed.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows, in Platt's model too.
    verbose : bool, default=False
        Whether to show a progress bar.
    max_iter : int, default=-1
        The limit on steps for each pair of classes; -1 or None for none.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether ``decision_function`` has a column per class or per pair.
    break_ties : bool, default=False
        Accepted for compatibility; tied votes are always broken by score.
    random_state : int or RandomState, default=None
        Seeds the folds of Platt's model. None is a fixed seed.
    max_time : float, default=None
        The limit in seconds.
    n_jobs : int, default=None
        Threads; None is every core that the process may use.
    warm_start : bool, default=False
        Start from the previous fit, if it had the same classes and shape of X.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    support_ : ndarray of shape (n_support,)
        The support vectors' rows, grouped by class.
    support_vectors_ : ndarray or sparse matrix of shape (n_support, n_features)
    n_support_ : ndarray of shape (n_classes,)
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_support)
    intercept_ : ndarray of shape (n_pairs,)
    coef_ : ndarray or sparse matrix of shape (n_pairs, n_features)
        For the linear kernel only.
    probA_, probB_ : ndarray of shape (n_pairs,)
        As in LIBSVM: a pair's earlier class has probability 1 / (1 + exp(A·f + B)), where f is
        the score in its favour. Empty without ``probability``.
    margin_width_ : float or ndarray of shape (n_pairs,)
        2 / ‖w‖, in the kernel's feature space.
    slack_ : ndarray of shape (n_samples,) or (n_samples, n_classes)
        Each training row's max(0, 1 - y·f); with many classes, against each other class.
        It is 0 for rows of weight 0.
    at_bound_ : ndarray of shape (n_classes - 1, n_support)
        Which entries of ``dual_coef_`` are at their bound, C times the row's weight.
    free_support_, bounded_support_ : ndarray
        ``support_``, split into the rows on the margin and those at the bound in some pair.
    class_weight_ : ndarray of shape (n_classes,)
    gamma_ : float
    objective_ : float
        The optimal value as the dual gives it, summed over the pairs.
    converged_ : bool
    fit_status_ : int
        0 if the fit converged, else 1.
    n_iter_ : ndarray of shape (n_pairs,)
    shape_fit_ : tuple
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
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
        self.C = C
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

    @property
    def dual_coef_(self) -> Rows:
        model = self._fitted()
        return csr_matrix(model.coefficients) if issparse(model.vectors) else model.coefficients

    @property
    def n_support_(self) -> NDArray[np.int32]:
        return np.bincount(self._fitted().groups, minlength=len(self.classes_)).astype(np.int32)

    @property
    def free_support_(self) -> NDArray[np.int32]:
        return np.asarray(self.support_[~self.at_bound_.any(axis=0)])

    @property
    def bounded_support_(self) -> NDArray[np.int32]:
        return np.asarray(self.support_[self.at_bound_.any(axis=0)])

    @property
    def slack_(self) -> Floats:
        self._fitted()
        slack = to_dense(self._slack)
        return slack.sum(axis=1) if len(self.classes_) == 2 else slack

    def decision_function(self, X: Rows) -> Floats:
        """Return scores whose argmax is the prediction.

        Two classes give shape (n_samples,), positive for ``classes_[1]``. More give a column per
        class, or with ``decision_function_shape="ovo"`` per pair, positive for its earlier class.
        With ``probability=True`` they are Platt's log-odds, and per class log-probabilities.
        """
        return self._decide(X, self._is_calibrated(), self.decision_function_shape)

    def raw_decision_function(self, X: Rows) -> Floats:
        """Return the SVM's own scores, in the same shapes, whatever ``probability`` is."""
        return self._decide(X, False, self.decision_function_shape)

    @available_if(_wants_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Rows) -> Floats:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    @available_if(_wants_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Rows) -> Floats:
        """Return the logarithms of the probabilities, which stay finite for extreme scores.

        With many classes, no pair counts as surer than 1 - 1e-7, as in LIBSVM.
        """
        if not self._is_calibrated():
            raise NotFittedError("This SVC was fitted with probability=False; fit it again.")
        scores = self._class_scores(X)
        return np.asarray(log_expit(both_signs(scores))) if scores.ndim == 1 else scores

    def _is_calibrated(self) -> bool:
        self._fitted()
        return len(self.probA_) > 0

    def _class_scores(self, X: Rows) -> Floats:
        return self._decide(X, self._is_calibrated(), "ovr")

    def _decide(self, X: Rows, calibrated: bool, shape: str) -> Floats:
        def finish(scores: Floats, run: _core.Run) -> Floats:
            classes = len(self.classes_)
            if calibrated:  # for two classes the score favours the later one
                scores = (self.probB_ if classes == 2 else -self.probB_) - self.probA_ * scores
            if classes == 2:
                return scores[:, 0]
            if shape == "ovo":
                return scores
            return (_core.couple_pairs if calibrated else _core.count_votes)(scores, classes, run)

        return self._scores(X, finish)

    def _solve(self, problem: TrainingKernel, limits: Limits, warm: bool) -> _core.Stop:
        training = problem.training
        classes = len(self.classes_)
        sign = -1.0 if classes == 2 else 1.0  # the solver's scores favour the earlier class
        # An odd multiplier permutes the keys, which deals other folds.
        keys = training.keys * np.uint64((2 * limits.seed * 0x9E3779B97F4A7C15 + 1) % 2**64)
        result = _core.fit_svc(
            problem.operator,
            class_sizes=np.bincount(training.labels),
            class_weights=training.targets.class_weights,
            weights=training.sample_weights,
            penalty=self.C,
            fold_keys=keys if self.probability else keys[:0],
            start=sign * self._start(problem) if warm else np.empty(0),
            tolerance=self.tol,
            max_steps=limits.max_steps,
            cache_bytes=limits.cache_bytes,
            run=limits.run,
        )
        coefficients = result.coefficients.reshape(classes - 1, -1)
        # The extra False answers for the rows of weight 0, whose point is -1.
        support = np.flatnonzero(np.append(coefficients.any(axis=0), False)[training.points])
        support = support[np.argsort(training.targets.labels[support], kind="stable")]
        self._model = problem.expansion(
            support,
            groups=training.targets.labels[support],
            targets=_pair_numbers(classes),
            coefficients=sign * training.share_out(coefficients, support),
            intercepts=sign * result.intercepts,
            allowed_error=min(self.tol / 5, 1e-3),
        )
        points = training.points[support]
        self._slack = _slack_by_row(result.slacks.reshape(classes - 1, -1), training)
        self._fitted_C = float(self.C)
        self.at_bound_ = result.at_bound.reshape(classes - 1, -1)[:, points].astype(bool)
        with np.errstate(divide="ignore"):
            widths = 2 / np.sqrt(np.maximum(result.squared_norms, 0))
        self.margin_width_ = float(widths[0]) if classes == 2 else widths
        self.probA_, self.probB_ = np.ascontiguousarray(-result.sigmoids.reshape(-1, 2).T)
        self.objective_ = float(result.objectives.sum())
        self.n_iter_ = result.steps.astype(np.int64)
        self.fit_status_ = int(result.stop != _core.Stop.converged)
        return result.stop

    def _start(self, problem: TrainingKernel) -> Floats:
        """Coefficients at their bound follow C; free ones mostly stay where they are."""
        coefficients = self._model.coefficients
        ratio = self.C / self._fitted_C
        mostly_bounded = 2 * self.at_bound_.sum() > np.count_nonzero(coefficients)
        factor = ratio if mostly_bounded and math.isfinite(ratio) else 1.0
        return factor * problem.training.collect(coefficients, self._model.support)


def _slack_by_row(slacks: Floats, training: TrainingSet) -> csr_matrix:
    """From the layout of ``dual_coef_`` to a row per training row and a column per class."""
    position, point = np.nonzero(slacks)
    rival = position + (position >= training.labels[point])
    # The extra, empty row answers for the rows of weight 0, whose point is -1.
    shape = (slacks.shape[1] + 1, len(slacks) + 1)
    return csr_matrix((slacks[position, point], (point, rival)), shape)[training.points]


def _pair_numbers(classes: int) -> Integers:
    """For each class, the number of its pair with each other class, in order."""
    own, position = np.ogrid[:classes, : classes - 1]
    rivals = position + (position >= own)
    earlier, later = np.minimum(own, rivals), np.maximum(own, rivals)
    return np.asarray(earlier * (2 * classes - earlier - 1) // 2 + later - earlier - 1)
