"""What the CV estimators share."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor
from sklearn.metrics import get_scorer
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter

from fastklr import _core
from fastklr._arrays import Rows, row_count
from fastklr._estimators.base import Estimator
from fastklr._estimators.inputs import (
    check_sample_weights,
    classification_dataset,
    regression_dataset,
)
from fastklr._estimators.parameters import is_number, refusal
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.fit import Fit
from fastklr._fitting.folds import Shuffle
from fastklr._fitting.limits import Limits, portion
from fastklr._fitting.targets import OneWeightedClass
from fastklr._models.model import Link, Model
from fastklr._tuning import scorers
from fastklr._tuning.family import NO_FUNCTION, Family, Setting
from fastklr._tuning.metrics import Metric
from fastklr._tuning.results import search_attributes, warn_of_gaps
from fastklr._tuning.routing import Routed, is_routing_enabled, route, router_of
from fastklr._tuning.search import SEARCH_SHARE, Found, announced, search
from fastklr._tuning.splitters import CV_CHOICES, is_cv, splits_of

MAX_GRID_VALUES = 10_000


class SearchEstimator(Estimator):
    """Comes before the tuned class among the bases, whose predictions and attributes it takes."""

    _tuned_class: ClassVar[type[Estimator]]
    _default_scoring: ClassVar[str]
    _allows_infinite_C: ClassVar[bool] = True

    # The default folds keep groups together, so the search itself asks for them.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    Cs: int | float | ArrayLike | None
    cv: Any
    scoring: str | scorers.Scorer | None
    refit: bool
    class_weight: dict[Any, float] | str | None

    best_params_: dict[str, Any]

    def fit(
        self,
        X: Rows,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Search, then fit the best point on all rows. A failure leaves an earlier fit as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Training rows; for ``kernel="precomputed"``, their kernel matrix.
        y : array-like of shape (n_samples,)
            Class labels, or a regressor's targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the fits and for the scores.
        groups : array-like of shape (n_samples,), default=None
            The default folds keep each group whole; a splitter such as ``GroupKFold`` gets them.
        **params
            With scikit-learn's metadata routing, for the splitter and the scorer.

        Returns
        -------
        self
        """
        frame = X if hasattr(X, "columns") else None
        own = {"sample_weight": sample_weight, "groups": groups}
        return self._refit(X, y, sample_weight, own=own, params=params, frame=frame)

    def score(
        self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> float:
        """Return the score by ``scoring`` or, if that is None, the accuracy or R²."""
        metadata = route(self, "score", {"sample_weight": sample_weight}, params).scorer
        if self._scoring is None:
            return float(super().score(X, y, **metadata))
        scorer = get_scorer(self._scoring)
        return scorers.call_scorer(scorer, self.best_estimator_, X, y, **metadata)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routes to the splitter and the scorer. A named scorer asks for weights."""
        scorer = self._scoring
        if not callable(scorer) and is_routing_enabled():
            scorer = get_scorer("accuracy").set_score_request(sample_weight=True)
        return router_of(self, scorer)

    @property
    def best_estimator_(self) -> Estimator:
        """The fitted model, as an estimator of the tuned class."""
        model = self._fitted()
        estimator = self._candidate(**self.best_params_)
        state = {name: value for name, value in self.__dict__.items() if name.endswith("_")}
        estimator.__dict__.update(state, _model=model)
        return estimator

    @property
    def _scoring(self) -> str | scorers.Scorer | None:
        """scikit-learn spells its default, accuracy, as "warn"."""
        return "accuracy" if self.scoring == "warn" else self.scoring

    def _family(self, data: Dataset) -> Family:
        raise NotImplementedError

    def _settings(self, data: Dataset, limits: Limits) -> Sequence[Setting] | None:
        """The values to try beside C; None to search for them."""
        return [None]

    def _learn(
        self,
        family: Family,
        shuffle: Shuffle,
        splits: list[Split],
        groups: ArrayLike | None,
        limits: Limits,
    ) -> Family:
        """The family to search, once whatever it learns from the splits is learned."""
        return family

    def _candidate(self, **parameters: Any) -> Estimator:
        estimator = self._tuned_class()
        shared = {
            name: self.__dict__[name] for name in estimator.get_params() if name in self.__dict__
        }
        estimator.set_params(**shared | {"verbose": False} | parameters)
        return estimator

    def _fit(
        self,
        X: Rows,
        y: Any,
        sample_weight: ArrayLike | None,
        limits: Limits,
        **options: Any,
    ) -> Fit:
        groups = options["own"]["groups"]
        routed = route(self, "fit", options["own"], options["params"])
        data = self._dataset(X, y, sample_weight)
        if (weights := routed.scorer.get("sample_weight")) is not sample_weight:
            data = replace(data, scorer_weights=check_sample_weights(weights, row_count(X)))
        Cs, settings = self._checked_Cs(data), self._settings(data, limits)
        points = len(Cs or [0]) * len(settings or [0])
        if points > MAX_GRID_VALUES:
            raise ValueError(f"The grid has {points:,} points; the limit is {MAX_GRID_VALUES:,}.")
        family, metric = self._judge(data, options["frame"], y, sample_weight is not None, routed)
        shuffle = Shuffle(data, limits.seed, limits.threads, get_tags(self).input_tags.pairwise)
        splits = self._splits(shuffle, groups, routed.splitter)
        limits = announced(family, data, splits, points if Cs and settings else None, limits)
        family = self._learn(family, shuffle, splits, groups, limits)
        found = search(family, shuffle, splits, [metric], limits, Cs, settings, groups)
        warn_of_gaps(*found, whole_grid=Cs is not None, stacklevel=5)
        fit = self._final_fit(found, portion(limits, SEARCH_SHARE, 1))
        attributes = search_attributes(found.board, found.best)
        stop = fit.stop if found.board.is_complete else _core.Stop.time_limit
        return Fit(fit.model, stop, attributes | fit.attributes)

    def _final_fit(self, found: Found, limits: Limits) -> Fit:
        if not self.refit:
            return Fit(Model(NO_FUNCTION, Link.LARGEST), _core.Stop.converged, {})
        data, family = found.board.data, self._family(found.board.data)
        gamma = found.board.family.parameters(found.best).get("gamma")
        if isinstance(gamma, np.ndarray):
            return family.with_gammas(gamma).fit(data, found.best._replace(setting=1.0), limits)
        return family.fit(data, found.best, limits)

    def _constant_fit(self, X: Rows, problem: OneWeightedClass, limits: Limits) -> Fit:
        """Every point gives this model, so there is no search."""
        fit = super()._constant_fit(X, problem, limits)
        nothing = {"best_params_": {}, "best_score_": math.nan, "cv_results_": {}, "C_": math.nan}
        return replace(fit, attributes=fit.attributes | nothing)

    def _adopt(self, fit: Fit) -> None:
        if fit.model.function is NO_FUNCTION:
            self.__dict__.pop("_model", None)
            self.__dict__.update(fit.attributes, converged_=fit.stop == _core.Stop.converged)
        else:
            super()._adopt(fit)

    def _dataset(self, X: Rows, y: Any, sample_weight: ArrayLike | None) -> Dataset:
        if is_regressor(self):
            return regression_dataset(X, y, sample_weight)
        return classification_dataset(X, y, sample_weight, self.class_weight)

    def _checked_Cs(self, data: Dataset) -> list[float] | None:
        if self.Cs is None:
            return None
        if is_count(self.Cs):
            return list(np.logspace(-4, 4, self.Cs).tolist())  # type: ignore[arg-type]
        values = as_list(self.Cs)
        if not (values and all(is_number(C) and C > 0 for C in values)):
            raise self._bad_parameter("Cs", "None, a count of values, or positive numbers")
        if math.inf in values and not self._allows_infinite_C:
            raise self._bad_parameter("Cs", "finite")
        return [float(C) for C in values]

    def _judge(
        self, data: Dataset, frame: Any, y: Any, weighted: bool, routed: Routed
    ) -> tuple[Family, Metric]:
        """The cheapest fits that give the scorer all that it may look at."""
        scoring = self._default_scoring if self._scoring is None else self._scoring
        scorer, family = scorers.checked_scorer(self, scoring), self._family(data)
        others = {name: value for name, value in routed.scorer.items() if name != "sample_weight"}
        arguments = scorers.ScorerArguments(bool((data.score_weights != 1).any()), others)
        if not scorers.sees_only_predictions(scorer):
            y = y if hasattr(y, "iloc") and y.ndim == 1 else data.truth(np.arange(len(data.labels)))
            weights = data.weights if weighted else None
            real = scorers.EstimatorFamily(
                family, self._candidate(), scorer, frame, y, weights, arguments
            )
            return real, real.score
        if data.is_regression:
            return family, scorers.prediction_metric(scoring, arguments)
        need = scorers.need_of(scorer, data.classes)
        if need != "probabilities":
            family = family.for_ranking(by_predictions=need == "predictions")
        elif not family.gives_probabilities:
            remedy = " Set probability=True." if hasattr(self, "probability") else ""
            raise ValueError(
                f"scoring={scoring!r} needs probabilities, which this {type(self).__name__} does "
                f"not give.{remedy}"
            )
        return family, scorers.prediction_metric(scoring, arguments)

    def _splits(
        self, shuffle: Shuffle, groups: ArrayLike | None, metadata: dict[str, Any]
    ) -> list[Split]:
        if not is_cv(self.cv):
            expected = f"{CV_CHOICES} ('loo' is for KernelLogisticRegressionCV)"
            raise self._bad_parameter("cv", expected)
        return splits_of(self.cv, shuffle, shuffle.data.X, groups, metadata)

    def _bad_parameter(self, name: str, expected: str) -> ValueError:
        return refusal(type(self).__name__, name, expected, getattr(self, name))


def is_count(value: Any) -> bool:
    return is_number(value) and isinstance(value, Integral) and 0 < int(value) <= MAX_GRID_VALUES


def as_list(values: Any) -> list[Any]:
    """A grid's values. A lone value makes a list too, but for an integer, which is a count."""
    if isinstance(values, Integral):
        return []
    return list(np.atleast_1d(np.asarray(values, dtype=object)))
