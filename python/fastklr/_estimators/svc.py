"""The support vector classifier."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from fastklr._arrays import Csr, Floats, Rows, row_count, to_dense
from fastklr._estimators.base import Classifier
from fastklr._estimators.inputs import encode_targets
from fastklr._estimators.svm_base import SupportVectorMachine
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import Gamma
from fastklr._fitting.limits import Limits
from fastklr._fitting.svc import fit_svc


def _wants_probabilities(estimator: "PairwiseClassifier") -> bool:
    if not estimator._calibrates:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class PairwiseClassifier(SupportVectorMachine, Classifier):
    """What SVC and NuSVC share: a machine for each pair of classes, and Platt's model."""

    probability: bool | str
    decision_function_shape: str
    break_ties: bool

    _slack_: Csr

    @property
    def _calibrates(self) -> bool:
        """scikit-learn spells its default, False, as "deprecated"."""
        return bool(self.probability) and not isinstance(self.probability, str)

    @property
    def probA_(self) -> Floats:
        return np.asarray(self._fitted().calibration.reshape(2, -1)[0])

    @property
    def probB_(self) -> Floats:
        return np.asarray(self._fitted().calibration.reshape(2, -1)[1])

    @property
    def slack_(self) -> Floats:
        self._fitted()
        slack = to_dense(self._slack_)
        return slack.sum(axis=1) if len(self.classes_) == 2 else slack

    def predict(self, X: Rows) -> NDArray[Any]:
        """Return the class with the largest decision value, of shape (n_samples,)."""
        # As in scikit-learn, only this case follows a subclass's decision_function.
        if self.break_ties and self.decision_function_shape == "ovr" and len(self.classes_) > 2:
            return super().predict(X)
        return self._fitted().predictions(self._decisions(X))

    def decision_function(self, X: Rows) -> Floats:
        """Return scores whose argmax is the prediction.

        Two classes give shape (n_samples,), positive for ``classes_[1]``. More give a column per
        class, or with ``decision_function_shape="ovo"`` per pair, positive for its earlier class.
        With ``probability=True`` they are Platt's log-odds, and per class log-probabilities.
        """
        return self._decisions(X, pairs=self.decision_function_shape == "ovo")

    def raw_decision_function(self, X: Rows) -> Floats:
        """Return the SVM's own scores, in the same shapes, whatever ``probability`` is."""
        return self._decisions(X, raw=True, pairs=self.decision_function_shape == "ovo")

    @available_if(_wants_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Rows) -> Floats:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    @available_if(_wants_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Rows) -> Floats:
        """Return the logarithms of the probabilities, which stay finite for extreme scores.

        With many classes, no pair counts as surer than 1 - 1e-7, as in LIBSVM.
        """
        if not self._fitted().has_probabilities:
            raise NotFittedError("This model was fitted with probability=False; fit it again.")
        return self._model.log_probabilities(self._decisions(X))


class SVC(PairwiseClassifier):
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
    gamma : {"scale", "auto", "variance", "learned"}, float or array-like, default="scale"
        "scale" is 1 / (n_features · X.var()), "auto" 1 / n_features and "variance"
        1 / Σⱼ Var(column j). The RBF and Laplacian kernels also take one value per feature, which
        "learned" finds from the data.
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
    gap_history_ : ndarray
        The KKT violation that each round of the solver saw, for the pair with the most rounds.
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

    def _fit(self, X: Rows, y: Any, sample_weight: ArrayLike | None, limits: Limits) -> Fit:
        targets = encode_targets(y, row_count(X), sample_weight, self.class_weight)
        problem = self._set_up(X, targets, limits, noise=1 / self.C)
        return fit_svc(problem, self.C, self._calibrates, limits, self._start(problem, self.C))
