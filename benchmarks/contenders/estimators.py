"""Contenders with scikit-learn's interface. Each imports its library only when it is built."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..newton_cg import NewtonCG
from ..optimality import Matrix
from ..spec import Params, Record
from .base import Adapter, big_cache_mb, estimator_class, grid_search

_NOT_PARAMETERS = ("model", "input", "param_grid")


class _Estimator(Adapter):
    """A library's class for the case's model, with its defaults apart from the case's parameters.

    A case that has a "param_grid" puts the estimator inside ``GridSearchCV(n_jobs=-1)``.
    """

    library: str

    def build(self) -> Any:
        options = {k: v for k, v in self.params.items() if k not in _NOT_PARAMETERS}
        estimator = self.estimator(self.params["model"], options)
        if "param_grid" not in self.params:
            return estimator
        from sklearn.model_selection import GridSearchCV

        return GridSearchCV(estimator, self.params["param_grid"], n_jobs=-1)

    def estimator(self, model: str, options: Params) -> Any:
        """Construct the estimator."""
        return estimator_class(self.library, model)(**options)


class Fastklr(_Estimator):
    """fastklr's estimators."""

    library = "fastklr"

    def storage(self) -> tuple[Callable[..., object], Callable[..., object]]:
        import fastklr

        return super().storage() if "param_grid" in self.params else (fastklr.save, fastklr.load)

    def details(self) -> Record:
        import fastklr

        return super().details() | {"build": fastklr.build_info()}


class Sklearn(_Estimator):
    """scikit-learn's estimators, and ``GridSearchCV`` where it has none that tunes itself."""

    library = "sklearn"

    def estimator(self, model: str, options: Params) -> Any:
        if model in ("svc_cv", "linear_svc_cv"):
            return grid_search(self.estimator(model.removesuffix("_cv"), {}), self.params, None)
        estimator = super().estimator(model, options)
        if hasattr(estimator, "cache_size") and "cache_size" not in options:
            estimator.cache_size = big_cache_mb()
        return estimator


class Onedal(Sklearn):
    """oneDAL's kernel models in float64. A fit that fell back to scikit-learn is an error."""

    library = "sklearnex"

    def fit(self, rows: Matrix, y: np.ndarray) -> None:
        super().fit(rows, y)
        if not hasattr(self.model, "_onedal_estimator"):
            raise RuntimeError("oneDAL fell back to scikit-learn")

    def details(self) -> Record:
        return {}  # Its n_iter_ can be the limit instead of a count.


class OnedalFloat32(Onedal):
    """oneDAL's kernel models in float32."""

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
