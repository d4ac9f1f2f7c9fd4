"""LIBSVM and LIBLINEAR, called through their C functions to keep Python's conversions untimed."""

import ctypes
from typing import Any

import numpy as np
from scipy import sparse

from ..linear_optimality import is_l1, loss_name
from ..optimality import Matrix
from ..spec import Params
from .base import Adapter, big_cache_mb

_SVM_TYPES = {"svc": 0, "nu_svc": 1, "one_class": 2, "svr": 3, "nu_svr": 4}
_FLAGS = {"C": "-c", "gamma": "-g", "nu": "-n", "epsilon": "-p", "tol": "-e", "probability": "-b"}
_LINEAR_SOLVERS = {  # by loss and form
    ("logistic", "primal"): 0,
    ("squared_hinge", "dual"): 1,
    ("squared_hinge", "primal"): 2,
    ("hinge", "dual"): 3,
    ("crammer_singer", "dual"): 4,
    ("logistic", "dual"): 7,
    ("squared_epsilon_insensitive", "primal"): 11,
    ("squared_epsilon_insensitive", "dual"): 12,
    ("epsilon_insensitive", "dual"): 13,
}
_L1_SOLVERS = {"squared_hinge": 5, "logistic": 6}


def _flags(params: Params) -> str:
    return " ".join(
        f"{flag} {params[name]:.17g}" for name, flag in _FLAGS.items() if name in params
    )


def _labelled_csr(X: Matrix, y: np.ndarray | None) -> tuple[np.ndarray, sparse.csr_matrix]:
    return np.zeros(X.shape[0]) if y is None else y.astype(float), sparse.csr_matrix(X)


def _nodes(problem: Any) -> list[Any]:
    """Return a pointer to each row. The C array has no length of its own."""
    return problem.x[: problem.l]


class Libsvm(Adapter):
    """LIBSVM's own build, which is threaded with OpenMP."""

    def build(self) -> None:
        from libsvm import svm, svmutil

        self._svm, self._train = svm, svmutil.svm_train
        svm_type = _SVM_TYPES[self.params["model"]]
        self._options = f"-q -s {svm_type} -m {big_cache_mb()} {_flags(self.params)}"

    def convert(self, X: Matrix, y: np.ndarray | None = None) -> Any:
        if y is not None:
            # LIBSVM numbers classes as they appear, so sorting gives scikit-learn's layout.
            self._order = np.argsort(y if self._classifies() else np.zeros(len(y)), kind="stable")
            X, y = X[self._order], y[self._order]
        return self._svm.svm_problem(*_labelled_csr(X, y))

    def fit(self, rows: Any, y: np.ndarray) -> None:
        self.model = self._train(rows, self._options)

    def predict(self, rows: Any) -> np.ndarray:
        if self.model.is_probability_model():
            return self.probabilities(rows).argmax(axis=1)
        return np.array([self._svm.libsvm.svm_predict(self.model, x) for x in _nodes(rows)])

    def probabilities(self, rows: Any) -> np.ndarray | None:
        if not self.model.is_probability_model():
            return None
        result = np.empty((rows.l, self.model.nr_class))
        for x, out in zip(_nodes(rows), result, strict=True):
            pointer = out.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
            self._svm.libsvm.svm_predict_probability(self.model, x, pointer)
        return result

    def solution(self) -> dict[str, Any]:
        coef = np.array(self.model.get_sv_coef()).T
        return {
            "support": self._order[np.array(self.model.get_sv_indices()) - 1],
            "dual_coef": -coef if self._classifies() and self.model.nr_class == 2 else coef,
        }

    def _classifies(self) -> bool:
        return self.params["model"] in ("svc", "nu_svc")


class Liblinear(Adapter):
    """LIBLINEAR's solver of the case's objective in the "form" primal or dual. No intercept."""

    loosest_tol = 10.0
    bias = -1

    def build(self) -> None:
        from liblinear import liblinear, liblinearutil

        self._liblinear, self._train = liblinear, liblinearutil.train
        self._log: list[bytes] = []
        self._parameter = liblinear.parameter(f"{self.options()} -B {self.bias}")
        self._parameter.print_func = liblinear.PRINT_STRING_FUN(self._log.append)
        ctypes.CDLL(None).srand(1)  # Repeats must shuffle alike, to end at the same objective.

    def options(self) -> str:
        """Return the flags that choose the solver and its problem."""
        loss, form = loss_name(self.params), self.params["form"]
        solver = _L1_SOLVERS[loss] if is_l1(self.params) else _LINEAR_SOLVERS[loss, form]
        return f"-s {solver} {_flags(self.params)}"

    def convert(self, X: Matrix, y: np.ndarray | None = None) -> Any:
        return self._liblinear.problem(*_labelled_csr(X, y), bias=self.bias)

    def fit(self, rows: Any, y: np.ndarray) -> None:
        self.model = self._train(rows, self._parameter)

    def predict(self, rows: Any) -> np.ndarray:
        return np.array([self._liblinear.liblinear.predict(self.model, x) for x in _nodes(rows)])

    def at_limit(self) -> bool:
        return any(b"max number of iter" in line and b"Switching" not in line for line in self._log)

    def solution(self) -> dict[str, Any] | None:
        model = self.model
        outputs = 1 if model.nr_class == 2 else model.nr_class
        coef = np.ctypeslib.as_array(model.w, (model.nr_feature, outputs)).T.copy()
        if outputs > 1:
            coef = coef[np.argsort(model.get_labels())]
        elif not model.is_regression_model() and model.get_labels()[0] == 0:
            coef = -coef
        return {"coef": coef, "intercept": 0.0}


class LinearYardstick(Liblinear):
    """A linear squared-hinge SVM at C = 1, which shows what the kernel costs and gains."""

    bias = 1

    def options(self) -> str:
        return "-s 2 -c 1"

    def solution(self) -> None:
        return None
