"""Contenders with scikit-learn's interface. Each imports its library only when it is built."""

from typing import Any

import numpy as np

from ..newton_cg import NewtonCG
from ..optimality import Matrix
from ..spec import Record
from .base import Adapter, big_cache_mb


class Fastklr(Adapter):
    """fastklr with its defaults, apart from the case's parameters."""

    def build(self) -> Any:
        import fastklr

        options = dict(self.params)
        estimator = {"svc": "SVC", "klr": "KernelLogisticRegression"}[options.pop("model")]
        return getattr(fastklr, estimator)(**options)

    def details(self) -> Record:
        import fastklr

        return super().details() | {"build": fastklr.build_info()}


class Sklearn(Adapter):
    """scikit-learn's SVC."""

    def build(self) -> Any:
        from sklearn.svm import SVC

        return SVC(C=self.params["C"], gamma=self.params["gamma"], cache_size=big_cache_mb())


class Onedal(Adapter):
    """oneDAL's SVC in float64. A fit that fell back to scikit-learn is an error."""

    def build(self) -> Any:
        from sklearnex.svm import SVC

        cache_size = self.params.get("cache_size", big_cache_mb())
        return SVC(C=self.params["C"], gamma=self.params["gamma"], cache_size=cache_size)

    def fit(self, rows: Matrix, y: np.ndarray) -> None:
        super().fit(rows, y)
        if not hasattr(self.model, "_onedal_estimator"):
            raise RuntimeError("oneDAL fell back to scikit-learn")

    def details(self) -> Record:
        return {}  # Its n_iter_ can be the limit instead of a count.


class OnedalFloat32(Onedal):
    """oneDAL's SVC in float32."""

    dtype = np.float32


class NumpyNewton(Adapter):
    """The NumPy Newton-CG baseline."""

    dtype = np.float32

    def build(self) -> Any:
        return NewtonCG(self.params["C"], self.params["gamma"])


class GaussianProcess(Adapter):
    """A Gaussian process with a fixed kernel, whose mode is KLR without an intercept."""

    def build(self) -> Any:
        from sklearn.gaussian_process import GaussianProcessClassifier
        from sklearn.gaussian_process.kernels import RBF

        kernel = self.params["C"] * RBF((2 * self.params["gamma"]) ** -0.5)
        return GaussianProcessClassifier(kernel, optimizer=None, copy_X_train=False)

    def solution(self) -> None:
        return None


class NystroemLogistic(Adapter):
    """Nystroem features followed by LogisticRegression, in float32 because that is faster."""

    dtype = np.float32

    def build(self) -> Any:
        from sklearn.kernel_approximation import Nystroem
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        size = self.params.get("n_components", 1000)
        return make_pipeline(
            Nystroem(gamma=self.params["gamma"], n_components=size, random_state=0),
            LogisticRegression(C=self.params["C"], solver=self.params["solver"], max_iter=1000),
        )

    def solution(self) -> dict[str, Any]:
        features, linear = self.model
        return {
            "support": features.component_indices_,
            "dual_coef": linear.coef_.astype(float) @ features.normalization_,
            "intercept": linear.intercept_,
            "restricted": True,
        }
