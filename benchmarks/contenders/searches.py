"""Contenders that search for parameters the usual way, with ``GridSearchCV``."""

from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse

from ..measure import seconds
from ..optimality import Matrix
from ..spec import Params, Record
from .base import Adapter, big_cache_mb, estimator_class, grid_search
from .native import Libsvm

_CS = (0.5, 4, 32, 256)
_GAMMA_FACTORS = np.array([1 / 16, 1 / 4, 1, 4])
_COMPONENTS = 500


class _Search(Adapter):
    warms_up = False
    in_process = False  # joblib's workers hold most of the memory.

    def solution(self) -> None:
        return None


class FastklrGrid(_Search):
    """The case's grid over fastklr's plain estimator, at the faster of one job and all."""

    _choice: tuple[str, int] | None = None

    def candidates(self) -> list[tuple[str, int]]:
        """Return the libraries and values of ``n_jobs`` that the pilot chooses from."""
        return [("fastklr", 1), ("fastklr", -1)]

    def estimator(self, library: str, n_jobs: int) -> Any:
        """Return the estimator to search over."""
        return estimator_class(library, self.params["model"].removesuffix("_cv"))()

    def pilot(self, rows: Matrix, y: np.ndarray) -> None:
        """Time each candidate on two points of the grid, once its workers have started."""
        Cs, gammas = self.params["Cs"], self.params["gammas"]
        gamma = [gammas[len(gammas) // 2]]
        points = self.params | {"Cs": [Cs[len(Cs) // 4], Cs[3 * len(Cs) // 4]], "gammas": gamma}
        rows_of_each = [np.flatnonzero(y == c)[: 2 * self.params["cv"]] for c in (0, 1)]
        few = np.concatenate(rows_of_each)

        def trial(choice: tuple[str, int]) -> float:
            self._choice = choice
            self.model = self._search(points).set_params(refit=False)
            self.fit(rows[few], y[few])
            return seconds(lambda: self.fit(rows, y))

        self._choice = min(self.candidates(), key=trial)

    def build(self) -> Any:
        return self._choice and self._search(self.params)

    def details(self) -> Record:
        return super().details() | {"setup": "{}, n_jobs={}".format(*self._choice)}

    def _search(self, params: Params) -> Any:
        return grid_search(self.estimator(*self._choice), params, self._choice[1])


class PeerGrid(FastklrGrid):
    """The case's grid over the faster SVC, scikit-learn's or oneDAL's, at its best ``n_jobs``."""

    def candidates(self) -> list[tuple[str, int]]:
        onedal = [("sklearnex", -1), ("sklearnex", 1)] if find_spec("sklearnex") else []
        return [("sklearn", -1), *onedal]

    def estimator(self, library: str, n_jobs: int) -> Any:
        if library == "sklearn":
            return estimator_class(library, "svc")(cache_size=big_cache_mb() / 4)
        # oneDAL takes every core unless it is told not to, and is faster with its small cache.
        return estimator_class(library, "svc")(n_jobs=1 if n_jobs == -1 else None)

    def convert(self, X: Matrix, y: np.ndarray | None = None) -> Matrix:
        return X.astype(np.float32)  # oneDAL's faster type. scikit-learn converts it back.


def _gammas(X: Matrix) -> np.ndarray:
    """Return a grid around the reciprocal of the total variance."""
    return _GAMMA_FACTORS / (X.toarray() if sparse.issparse(X) else X).var(axis=0).sum()


def _best_svc(X: Matrix, y: np.ndarray) -> Any:
    """Return an unfitted SVC with the most accurate parameters of a small grid."""
    svc = estimator_class("sklearn", "svc")(cache_size=big_cache_mb() / 4)
    grid = {"model": "svc_cv", "Cs": _CS, "gammas": _gammas(X), "cv": 5}
    return svc.set_params(
        **grid_search(svc, grid, -1).set_params(refit=False).fit(X, y).best_params_
    )


class TunedLibsvm(_Search):
    """A search over scikit-learn's build of LIBSVM, then LIBSVM's own fit with ``-b 1``."""

    def fit(self, rows: Matrix, y: np.ndarray) -> None:
        svc = _best_svc(rows, y)
        self._chosen = {"C": svc.C, "gamma": svc.gamma}
        self._final = Libsvm({"model": "svc", "probability": True} | self._chosen)
        self._final.fit(self._final.convert(rows, y), y)

    def predict(self, rows: Matrix) -> np.ndarray:
        return self.probabilities(rows).argmax(axis=1)

    def probabilities(self, rows: Matrix) -> np.ndarray:
        return self._final.probabilities(self._final.convert(rows))

    def details(self) -> Record:
        return {"chosen": self._chosen}


class CalibratedSvc(_Search):
    """The same search, then ``CalibratedClassifierCV`` with its defaults."""

    def fit(self, rows: Matrix, y: np.ndarray) -> None:
        from sklearn.calibration import CalibratedClassifierCV

        self.model = CalibratedClassifierCV(_best_svc(rows, y), n_jobs=-1).fit(rows, y)

    def details(self) -> Record:
        return {"chosen": {"C": self.model.estimator.C, "gamma": self.model.estimator.gamma}}


class _LogLossSearch(_Search):
    def search(self, estimator: Any, grid: Params, rows: Matrix, y: np.ndarray) -> None:
        from sklearn.model_selection import GridSearchCV

        self.model = GridSearchCV(estimator, grid, scoring="neg_log_loss", n_jobs=-1).fit(rows, y)


class TunedNystroem(_LogLossSearch):
    """Nystroem features and LogisticRegression on the same grid, chosen by log loss."""

    dtype = np.float32

    def fit(self, rows: Matrix, y: np.ndarray) -> None:
        from sklearn.kernel_approximation import Nystroem
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        features = Nystroem(n_components=min(_COMPONENTS, len(y) // 2), random_state=0)
        grid = {"nystroem__gamma": _gammas(rows), "logisticregression__C": _CS}
        self.search(make_pipeline(features, LogisticRegression(max_iter=300)), grid, rows, y)


class TunedBoosting(_LogLossSearch):
    """Histogram boosting with early stopping, and two sizes of tree chosen by log loss."""

    def fit(self, rows: Matrix, y: np.ndarray) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        trees = HistGradientBoostingClassifier(
            max_iter=500, early_stopping=True, l2_regularization=1, random_state=0
        )
        self.search(trees, {"max_leaf_nodes": (7, 31)}, rows, y)
