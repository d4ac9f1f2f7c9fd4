"""LIBSVM and LIBLINEAR, called through their C functions to keep Python's conversions untimed."""

import ctypes
from typing import Any

import numpy as np
from scipy import sparse

from ..optimality import Matrix
from .base import Adapter, big_cache_mb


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
        self._options = (
            f"-q -c {self.params['C']} -g {self.params['gamma']} -m {big_cache_mb()} "
            f"-b {int(self.params.get('probability', False))}"
        )

    def convert(self, X: Matrix, y: np.ndarray | None = None) -> Any:
        if y is not None:
            # LIBSVM numbers classes as they appear, so sorting gives scikit-learn's layout.
            self._order = np.argsort(y, kind="stable")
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
            "dual_coef": -coef if self.model.nr_class == 2 else coef,
        }


class Liblinear(Adapter):
    """A linear squared-hinge SVM at C = 1, which shows what the kernel costs and gains."""

    def build(self) -> None:
        from liblinear import liblinear, liblinearutil

        self._liblinear, self._train = liblinear, liblinearutil.train

    def convert(self, X: Matrix, y: np.ndarray | None = None) -> Any:
        return self._liblinear.problem(*_labelled_csr(X, y), bias=1)

    def fit(self, rows: Any, y: np.ndarray) -> None:
        self.model = self._train(rows, "-q -s 2 -c 1 -B 1")

    def predict(self, rows: Any) -> np.ndarray:
        return np.array([self._liblinear.liblinear.predict(self.model, x) for x in _nodes(rows)])

    def solution(self) -> None:
        return None
