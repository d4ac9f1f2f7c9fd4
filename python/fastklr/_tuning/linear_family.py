"""The linear models, as the search sees them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from fastklr import _core
from fastklr._arrays import Rows, core_matrix, take_rows
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.fit import Fit
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective, fit_linear, solve_linear
from fastklr._fitting.linear_design import LinearDesign
from fastklr._fitting.targets import Targets
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.linear import LinearFunction
from fastklr._tuning.family import (
    Family,
    Outcome,
    Point,
    Scales,
    Setting,
    Traits,
    held_out_outcome,
    nearest_power_of_two,
    powers_of_four,
)
from fastklr._tuning.spreads import (
    SMALLEST_SPREAD,
    dense_sample,
    distinct_spreads,
    spread_of_close_rows,
    spread_of_minor_directions,
)


@dataclass(frozen=True)
class LinearFamily(Family):
    """A point's setting, if it has one, is the L1 ratio."""

    objective: LinearObjective
    keeps_models: bool = False

    @property
    def gives_probabilities(self) -> bool:  # type: ignore[override]
        return self.objective.loss.startswith("logistic")

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return Traits(keeps_models=self.keeps_models)

    def parameters(self, point: Point) -> dict[str, Any]:
        return {"C": point.C} | ({} if point.setting is None else {"l1_ratio": point.setting})

    def scales(self, data: Dataset, limits: Limits) -> Scales:
        """A unit of C is 1 / a spread of the rows."""
        matrix, run, targets = core_matrix(data.X), _core.Run(limits.threads), data.targets()
        training = TrainingSet.of_features(matrix, targets, run)
        whole, _ = _core.spread(matrix, training.rows, training.sample_weights, run)
        small_columns = _spread_of_small_columns(data.X, targets, limits)
        sample = dense_sample(data.X, training.rows)
        spreads = distinct_spreads(
            whole, (small_columns, spread_of_close_rows(sample), spread_of_minor_directions(sample))
        )
        weight, first = float(training.weights.mean()), -1 if self.gives_probabilities else -2
        if 0 < whole < SMALLEST_SPREAD:
            raise ValueError("X varies so little that no C could fit it. Rescale the features.")
        units = [nearest_power_of_two(1 / (spread * weight or 1.0)) for spread in spreads]
        return Scales([C for unit in units for C in powers_of_four(unit, first, first + 4)], [None])

    def fit(self, data: Dataset, point: Point, limits: Limits) -> Fit:
        return fit_linear(data.X, data.targets(), self._objective_at(point), limits)

    def path(
        self, data: Dataset, split: Split, setting: Setting, Cs: list[float], limits: Limits
    ) -> Iterator[Outcome]:
        targets, start = data.targets(split.train), None
        design = self.objective.design(data.X, targets, limits.threads)
        held_out = take_rows(data.X, split.test)
        for C in Cs:
            objective = self._objective_at(Point(C, setting))
            fit, _ = solve_linear(design, targets, objective, limits, start)
            start = cast(LinearFunction, fit.model.function)
            outcome = held_out_outcome(fit, held_out, limits)
            model = fit.model if self.keeps_models else outcome.model
            yield replace(outcome, model=model, steps=int(np.max(fit.attributes["n_iter_"])))

    def _objective_at(self, point: Point) -> LinearObjective:
        ratio = self.objective.l1_ratio if point.setting is None else float(point.setting)
        return replace(self.objective, C=point.C, l1_ratio=ratio)


def _spread_of_small_columns(X: Rows, targets: Targets, limits: Limits) -> float:
    """What the spread would be if all columns that vary were like their lower quartile."""
    design = LinearDesign.of(X, targets, limits.threads, intercept=True, centre=True, merge=False)
    squares = design.core.column_mean_squares(_core.Run(limits.threads))
    squares = squares[squares > 0]
    return len(squares) * float(np.quantile(squares, 0.25, method="lower")) if len(squares) else 0.0
