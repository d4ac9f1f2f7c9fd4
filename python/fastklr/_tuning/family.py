"""What the search needs to know about a kind of model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Rows
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.fit import Fit
from fastklr._fitting.limits import Limits
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Model

Setting: TypeAlias = float | str | None
"""The parameter beside C: gamma or its rule, the L1 ratio, or None if there is none."""

NO_FUNCTION = LinearFunction(0, None, np.empty((0, 0)), np.empty(0))


class Point(NamedTuple):
    C: float
    setting: Setting


class Scales(NamedTuple):
    """Where an automatic search begins: the coarse grid, whose steps are factors of 4."""

    Cs: list[float]
    settings: list[Any]
    """The search keeps a lone value fixed."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """One fit's verdict on its held-out rows."""

    model: Model
    """It turns decisions into predictions; its function may be `NO_FUNCTION`."""
    decisions: Floats
    stop: _core.Stop
    steps: int = 0
    estimator: Any = None
    """For a scorer that needs one."""


Column: TypeAlias = list[Outcome | ValueError]
"""For one C, each split's outcome, or why it has none."""


class Traits(NamedTuple):
    """How a family's fits may be run and scored."""

    narrows_on_samples: bool = False
    """Whether large data is searched on samples first."""
    is_thread_safe: bool = True
    keeps_models: bool = False
    """Whether the scoreboard keeps each fit's model."""
    scores_predictions: bool = True
    """Whether the metrics need only an outcome's predictions, and so can score the baseline."""


class Family:
    """A model with all its parameters but those of a `Point`."""

    gives_probabilities = True
    traits = Traits()

    def for_ranking(self, by_predictions: bool) -> "Family":
        """A cheaper family for scores of decisions alone, or even of predictions alone."""
        return self

    def cheap_rows(self, data: Dataset) -> float:
        """The rows that an automatic search may use, however quick the final fit is."""
        return 12_000

    def largest_sample(self, data: Dataset) -> float:
        """A limit on the rows of an automatic search."""
        return math.inf

    def scales(self, data: Dataset, limits: Limits) -> Scales:
        raise NotImplementedError

    def parameters(self, point: Point) -> dict[str, Any]:
        """The point, as arguments of the estimator."""
        raise NotImplementedError

    def announce(self, data: Dataset, fits: float, limits: Limits) -> Limits:
        """Warn if this many fits on all rows would be long, where the time can be foreseen."""
        return limits

    def with_gammas(self, gammas: Floats) -> "Family":
        """The same kernel model with one gamma per feature, which a point's setting multiplies."""
        raise NotImplementedError

    def fit(self, data: Dataset, point: Point, limits: Limits) -> Fit:
        """Fit on all rows."""
        raise NotImplementedError

    def path(
        self, data: Dataset, split: Split, setting: Setting, Cs: list[float], limits: Limits
    ) -> Iterator[Outcome]:
        """Fit one split for each of the increasing `Cs`."""
        raise NotImplementedError

    def splits_per_piece(self, data: Dataset, setting: Setting) -> int:
        """How many splits `columns` should be given at once, to share work between them."""
        return 1

    def columns(
        self, data: Dataset, splits: list[Split], setting: Setting, Cs: list[float], limits: Limits
    ) -> Iterator[Column]:
        """Fit all splits for one C after the other. A path that fails stays failed."""
        report = limits.progress
        if report is not None:  # one fit's progress says little about the whole
            limits = replace(limits, progress=lambda _: report(0.0))
        paths = [self.path(data, split, setting, Cs, limits) for split in splits]
        errors: dict[int, ValueError] = {}

        def advance(number: int) -> Outcome | ValueError:
            try:
                return errors.get(number) or next(paths[number])
            except ValueError as error:
                errors[number] = error
                return error

        for _ in Cs:
            yield [advance(number) for number in range(len(paths))]


@dataclass(frozen=True, eq=False)
class WrappingFamily(Family):
    """Changes how another family's splits are fitted, and nothing else."""

    inner: Family

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return self.inner.traits

    def cheap_rows(self, data: Dataset) -> float:
        return self.inner.cheap_rows(data)

    def largest_sample(self, data: Dataset) -> float:
        return self.inner.largest_sample(data)

    def scales(self, data: Dataset, limits: Limits) -> Scales:
        return self.inner.scales(data, limits)

    def parameters(self, point: Point) -> dict[str, Any]:
        return self.inner.parameters(point)

    def announce(self, data: Dataset, fits: float, limits: Limits) -> Limits:
        return self.inner.announce(data, fits, limits)


def held_out_outcome(fit: Fit, X: Rows, limits: Limits) -> Outcome:
    run = _core.Run(limits.threads, math.inf, limits.progress)
    decisions = fit.model.decisions(X, run)
    return Outcome(replace(fit.model, function=NO_FUNCTION), decisions, fit.stop)


def powers_of_four(unit: float, first: int, last: int) -> list[float]:
    return [unit * 4.0**power for power in range(first, last + 1)]


def nearest_power_of_two(value: float) -> float:
    """Rounding keeps a grid readable, and the same whatever the last digits of `value` are."""
    return 2.0 ** round(math.log2(value)) if 0 < value < math.inf else 1.0
