"""Scoring points by cross-validation, and remembering the scores."""

import math
import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.limits import Limits
from fastklr._models.model import Model
from fastklr._tuning.family import Column, Family, Outcome, Point, Setting
from fastklr._tuning.metrics import Metric, RowMetric, baseline_outcome
from fastklr._tuning.workers import remote_slots, run_pieces

_MOST_ROWS_SIDE_BY_SIDE = 30_000
"""Larger kernel problems keep all threads busy one at a time, and need the whole cache."""


class Cell(NamedTuple):
    """What is kept of one fit."""

    scores: tuple[float, ...]
    stop: _core.Stop
    steps: int
    model: Model | None
    variance: float = math.nan
    """Of the first score's gain over the baseline, if the metric can tell."""
    seconds: float = 0.0


class _Scored(NamedTuple):
    columns: list[list[Cell | ValueError]]
    seconds: float
    """Per fit. Fits that share their work have no times of their own."""


@dataclass(frozen=True)
class _Paths:
    """Some splits, with one setting and increasing values of C."""

    family: Family
    splits: list[Split]
    setting: Setting
    Cs: list[float]
    metrics: list[Metric]

    @property
    def rows(self) -> int:
        return max(len(split.train) + len(split.test) for split in self.splits)

    def compute(self, data: Dataset, limits: Limits) -> Iterator[tuple[Column, float]]:
        """Yield each column that there is time for, with the seconds that it took."""
        columns = self.family.columns(data, self.splits, self.setting, self.Cs, limits)
        start = time.monotonic()
        for done, column in enumerate(columns if start < limits.deadline else (), 1):
            yield column, time.monotonic() - start
            if any(isinstance(o, Outcome) and o.stop == _core.Stop.time_limit for o in column):
                return
            if limits.progress is not None:
                limits.progress(done / len(self.Cs))
            start = time.monotonic()

    def finish(self, data: Dataset, computed: Iterator[tuple[Column, float]]) -> _Scored:
        columns, total = [], 0.0
        for column, seconds in computed:
            pairs = zip(self.splits, column, strict=True)
            columns.append([self._cell(data, split, outcome) for split, outcome in pairs])
            total += seconds
        return _Scored(columns, total / max(len(columns) * len(self.splits), 1))

    def _cell(
        self, data: Dataset, split: Split, outcome: Outcome | ValueError
    ) -> Cell | ValueError:
        if isinstance(outcome, ValueError):
            return outcome
        if outcome.stop == _core.Stop.time_limit:
            return Cell((), outcome.stop, outcome.steps, None)
        try:
            scores = tuple(metric(data, split, outcome) for metric in self.metrics)
        except ValueError as error:
            return error
        kept = outcome.model if self.family.traits.keeps_models else None
        cell, first = Cell(scores, outcome.stop, outcome.steps, kept), self.metrics[0]
        if isinstance(first, RowMetric):
            return cell._replace(variance=first.variance_of_gain(data, split, outcome))
        return cell


@dataclass(eq=False)
class Scoreboard:
    """The first metric ranks the points."""

    family: Family
    data: Dataset
    splits: list[Split]
    metrics: list[Metric]
    cells: dict[Point, dict[int, Cell]] = field(default_factory=dict)
    """In the order of asking, by split. Fits that failed or ran out of time are absent."""
    errors: list[ValueError] = field(default_factory=list)
    is_complete: bool = True
    """False once the deadline has cost a fit."""

    def __post_init__(self) -> None:
        self.usable = [n for n, split in enumerate(self.splits) if self._is_usable(split)]
        self.rows = len(self.data.rows_in(self.splits))

    def _is_usable(self, split: Split) -> bool:
        """Whether it has two classes to learn, and a row to score."""
        try:
            self.data.targets(split.train)
        except ValueError:
            return False
        return bool(self.data.score_weights[split.test].any())

    def score(self, points: Iterable[Point], limits: Limits) -> None:
        """Cross-validate those of the points that are new."""
        paths: dict[Setting, list[float]] = {}
        for point in points:
            if point not in self.cells:
                self.cells[point] = {}
                paths.setdefault(point.setting, []).append(point.C)
        groups = [
            (s, group) for s in paths for group in self._groups(s, len(paths), limits.deadline)
        ]
        pieces = [
            _Paths(
                self.family,
                [self.splits[number] for number in group],
                setting,
                sorted(paths[setting]),
                self.metrics,
            )
            for setting, group in groups
        ]
        results = run_pieces(pieces, self.data, limits, self._workers(limits)) if pieces else []
        for (setting, group), piece, (columns, seconds) in zip(
            groups, pieces, results, strict=True
        ):
            self.is_complete &= len(columns) == len(piece.Cs)
            for C, column in zip(piece.Cs, columns, strict=False):
                for number, cell in zip(group, column, strict=True):
                    self._record(Point(C, setting), number, cell, seconds)
        self.usable = [number for number in self.usable if not self._defies_scorer(number)]

    def _defies_scorer(self, split: int) -> bool:
        """As one held-out class defies ROC AUC."""
        scores = [cells[split].scores[0] for cells in self.cells.values() if split in cells]
        return bool(scores) and all(map(math.isnan, scores))

    def _groups(self, setting: Setting, settings: int, deadline: float) -> list[list[int]]:
        size = self.family.splits_per_piece(self.data, setting)
        if deadline < math.inf:  # a point counts only once all its splits are done
            size = max(size, 10)
        if (spare := remote_slots() // settings) > 1:  # sharing is not worth idle workers
            size = min(size, max(math.ceil(len(self.usable) / spare), 1))
        return [self.usable[first : first + size] for first in range(0, len(self.usable), size)]

    def _workers(self, limits: Limits) -> int:
        too_large = self.family.traits.narrows_on_samples and self.rows > _MOST_ROWS_SIDE_BY_SIDE
        return 1 if too_large or not self.family.traits.is_thread_safe else limits.threads

    def _record(self, point: Point, split: int, cell: Cell | ValueError, seconds: float) -> None:
        if isinstance(cell, ValueError):
            self.errors.append(cell)
        elif cell.stop == _core.Stop.time_limit:
            self.is_complete = False
        else:
            self.cells[point][split] = cell._replace(seconds=seconds)

    def split_scores(self, point: Point, metric: int = 0) -> Floats:
        """A score per split; NaN where there is none."""
        scores = np.full(len(self.splits), np.nan)
        for split, cell in self.cells[point].items():
            scores[split] = cell.scores[metric]
        return scores

    def mean(self, point: Point, metric: int = 0) -> float:
        """Over the usable splits; NaN unless they all have a score."""
        if not self.usable:
            return math.nan
        return float(self.split_scores(point, metric)[self.usable].mean())

    def best(self) -> Point | None:
        """The first point with the highest score."""
        scored = [point for point in self.cells if not math.isnan(self.mean(point))]
        return max(scored, key=self.mean, default=None)

    def baseline(self, metric: int = 0) -> float:
        """The mean score of a model that ignores the features; NaN if it cannot be scored."""
        return float(self._baselines(metric).mean()) if self.usable else math.nan

    def is_at_chance(self, point: Point) -> bool:
        """Whether its gain over the baseline is within noise. False if either has no score."""
        gains = self.split_scores(point)[self.usable] - self._baselines(0)
        if not len(gains) or np.isnan(gains).any():
            return False
        variance = float(np.mean([self.cells[point][split].variance for split in self.usable]))
        if math.isnan(variance):
            variance = float(gains.var(ddof=1)) if len(gains) > 1 else 0.0
        # On random labels, the best of n points gains about √(log n) standard errors.
        errors = 1 + math.sqrt(math.log(len(self.cells)))
        return bool(gains.mean() <= errors * math.sqrt(variance / len(gains)))

    def _baselines(self, metric: int) -> Floats:
        """For each usable split."""
        if not self.family.traits.scores_predictions:
            return np.full(len(self.usable), np.nan)
        splits, score = [self.splits[number] for number in self.usable], self.metrics[metric]
        # Scorers warn of a constant model, as when it leaves the precision undefined.
        with warnings.catch_warnings(action="ignore"):
            return np.array([score(self.data, s, baseline_outcome(self.data, s)) for s in splits])
