"""The peers on tables: CatBoost and LightGBM, default and tuned, and two hand-made references.

Each gets the threads that fastklr takes by default: every core that the process may use.
"""

from typing import Any

import joblib
import numpy as np
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, ParameterSampler, StratifiedKFold

from ..spec import REGRESSORS, Params, Record
from .base import Adapter

_FOLDS = 4
_MOST_TREES = 2000
_PATIENCE = 30  # Trees without a gain on the held-out fold, after which a fit stops.


class _Peer(Adapter):
    @property
    def regression(self) -> bool:
        return self.params["model"] in REGRESSORS

    def predict(self, rows: Any) -> np.ndarray:
        return self.model.predict(rows).ravel()  # CatBoost gives many classes as a column.

    def details(self) -> Record:
        return {}


def _text_columns(frame: Any) -> list[str]:
    return list(frame.select_dtypes(exclude=["number", "bool"]))


class Catboost(_Peer):
    """CatBoost at its defaults, with the text columns as categories."""

    def build(self, **settings: Any) -> Any:
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostRegressor if self.regression else CatBoostClassifier
        threads = joblib.cpu_count()
        return kind(thread_count=threads, allow_writing_files=False, verbose=False, **settings)

    def convert(self, X: Any, y: np.ndarray | None = None) -> Any:
        return X.fillna(dict.fromkeys(_text_columns(X), ""))  # It refuses a missing category.

    def fit(self, rows: Any, y: np.ndarray) -> None:
        self.model.fit(rows, y, cat_features=_text_columns(rows))


class Lightgbm(_Peer):
    """LightGBM at its defaults, with the text columns as categories."""

    def build(self, **settings: Any) -> Any:
        from lightgbm import LGBMClassifier, LGBMRegressor

        kind = LGBMRegressor if self.regression else LGBMClassifier
        return kind(n_jobs=joblib.cpu_count(), verbose=-1, **settings)

    def convert(self, X: Any, y: np.ndarray | None = None) -> Any:
        X = X.astype(dict.fromkeys(_text_columns(X), "category"))
        return X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)  # It refuses some names.


class _Tuned(_Peer):
    """The mean of the folds' models, each stopped early, at the best of some settings."""

    warms_up = False
    judging_folds = _FOLDS  # Only the best setting is fitted on the other folds.

    def settings(self, classes: int) -> list[Params]:
        """Return the settings to try."""
        raise NotImplementedError

    def fit_fold(self, setting: Params, train: tuple[Any, Any], held: tuple[Any, Any]) -> Any:
        """Return a model that stopped when its loss on ``held`` did."""
        raise NotImplementedError

    def fit(self, rows: Any, y: np.ndarray) -> None:
        splitter = KFold if self.regression else StratifiedKFold
        folds = [
            [(rows.iloc[part], y[part]) for part in parts]
            for parts in splitter(_FOLDS, shuffle=True, random_state=0).split(rows, y)
        ]
        judging, others = folds[: self.judging_folds], folds[self.judging_folds :]

        def trial(setting: Params) -> tuple[float, Params, list[Any]]:
            models = [self.fit_fold(setting, *fold) for fold in judging]
            pairs = zip(models, judging, strict=True)
            return sum(self._loss(model, *held) for model, (_, held) in pairs), setting, models

        settings = self.settings(0 if self.regression else len(np.unique(y)))
        _, self.chosen, models = min(map(trial, settings), key=lambda result: result[0])
        self.models = models + [self.fit_fold(self.chosen, *fold) for fold in others]

    def _loss(self, model: Any, rows: Any, y: np.ndarray) -> float:
        if self.regression:
            return mean_squared_error(y, model.predict(rows))
        return log_loss(y, model.predict_proba(rows), labels=model.classes_)

    def predict(self, rows: Any) -> np.ndarray:
        if self.regression:
            return np.mean([model.predict(rows) for model in self.models], axis=0)
        return self.probabilities(rows).argmax(axis=1)

    def probabilities(self, rows: Any) -> np.ndarray | None:
        if self.regression:
            return None
        return np.mean([model.predict_proba(rows) for model in self.models], axis=0)

    def details(self) -> Record:
        return {"chosen": self.chosen}


class TunedCatboost(_Tuned, Catboost):
    """Three depths, judged on one fold, because a fit costs many times LightGBM's."""

    judging_folds = 1

    def settings(self, classes: int) -> list[Params]:
        return [{"depth": depth} for depth in (3, 5, 7)]

    def fit_fold(self, setting: Params, train: tuple[Any, Any], held: tuple[Any, Any]) -> Any:
        model = self.build(iterations=_MOST_TREES, learning_rate=0.1, **setting)
        columns = _text_columns(train[0])
        return model.fit(
            *train, cat_features=columns, eval_set=held, early_stopping_rounds=_PATIENCE
        )


class TunedLightgbm(_Tuned, Lightgbm):
    """Twelve random settings, or six with over five classes, judged on all folds."""

    def settings(self, classes: int) -> list[Params]:
        space = {
            "num_leaves": [4, 8, 16, 32, 64],
            "min_child_samples": [3, 10, 20, 50],
            "colsample_bytree": [0.3, 0.5, 0.7, 1.0],
            "subsample": [0.7, 1.0],
            "reg_lambda": [0.0, 1.0, 10.0],
        }
        return list(ParameterSampler(space, 6 if classes > 5 else 12, random_state=0))

    def fit_fold(self, setting: Params, train: tuple[Any, Any], held: tuple[Any, Any]) -> Any:
        from lightgbm import early_stopping

        model = self.build(
            n_estimators=_MOST_TREES, learning_rate=0.05, subsample_freq=1, **setting
        )
        stop = early_stopping(_PATIENCE, verbose=False)
        return model.fit(*train, eval_X=held[0], eval_y=held[1], callbacks=[stop])


class CalendarCatboost(Catboost):
    """CatBoost, given the hour, weekday and day of the year in place of the first column."""

    def convert(self, X: Any, y: np.ndarray | None = None) -> Any:
        import pandas as pd

        time = pd.to_datetime(X.iloc[:, 0]).dt
        hour = time.hour + time.minute / 60
        rest = X.iloc[:, 1:].assign(hour=hour, weekday=time.day_of_week, day=time.day_of_year)
        return super().convert(rest)


class TfidfLogistic(_Peer):
    """The tf-idf of the first column's words, and ``LogisticRegressionCV`` by log loss."""

    warms_up = False

    def build(self) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegressionCV
        from sklearn.pipeline import make_pipeline

        search = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
        return make_pipeline(TfidfVectorizer(), search)

    def convert(self, X: Any, y: np.ndarray | None = None) -> Any:
        return X.iloc[:, 0].fillna("")
