"""A training table's features, in the two forms that models take: standardised, or for learning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fastklr._arrays import Floats, Integers, Rows
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.folds import DEFAULT_FOLDS, Shuffle
from fastklr._fitting.limits import Limits, portion
from fastklr._fitting.metric import Axis, LearningSample, Metric, content_order, quantised
from fastklr._tables.curves import Distribution
from fastklr._tables.encoding import Feature, Number, OneHot, feature_matrix
from fastklr._tables.kinds import Categories, Column, Dates, FreeText, LeftOut
from fastklr._tables.measures import DAY, YEAR, ColumnReader
from fastklr._tables.target_scores import category_means, word_scores

MOST_LEARNED_LEVELS = 64
"""One-hot features for a category with a learned kernel. Rarer ones give too few pairs."""
MOST_PLAIN_LEVELS = 1000
"""One-hot features for a category in a model with one gamma, or none."""
_WARPS = {"laplacian": 0.6, "rbf": 0.3}
"""The prior's spread of a bin's log width. On 34 public tables, twice as much did no better."""

_MOST_GIVEN_SPLITS = 20
"""Beyond this, as with leave-one-out, a word model for each split would take too long."""
_LEAST_CYCLE_COVERED = 0.9
_HELD_OUT_STRETCHES = 40
"""Of time: eight for each fold, so that each has some of every season."""
_LEARNED_STRETCHES = 1000
"""Enough that a sample can take one row from each of 320 of them."""
_TREND_WEIGHT, _SEASON_WEIGHT = 0.01, 0.06
"""Limits that keep the kernel from singling out days, which next year does not have. They were
chosen on a year-ahead forecast of electricity demand, where a tenfold trend costs 10%."""


class _Measured(NamedTuple):
    values: Floats
    """By training row."""
    distribution: Distribution
    period: float | None
    """For a date's measure; 0 for its trend."""


@dataclass(frozen=True, eq=False)
class Design:
    columns: list[ColumnReader]
    measured: list[_Measured]
    categories: list[tuple[OneHot, Integers]]
    """With each training row's position in the vocabulary."""
    shuffle: Shuffle
    """Its data has the targets, and an X that only tells rows apart."""
    groups: ArrayLike | None
    """What default folds keep together: the caller's groups, or else stretches of time."""
    fine_groups: Integers | None
    """What the learner takes one row of at a time."""

    @classmethod
    def of(
        cls,
        columns: Sequence[Column],
        data: Dataset,
        groups: ArrayLike | None,
        most_levels: int,
        limits: Limits,
        given_splits: Sequence[Split] = (),
    ) -> Self:
        """`data` has the targets and weights; its X is ignored.

        A row that one of `given_splits` holds out gets its target means and word scores from that
        split's training part. With folds by time, that is its past alone.
        """
        used = [column for column in columns if not isinstance(column.kind, LeftOut)]
        identities = np.column_stack([_identity(column, data.weights) for column in used])
        shuffle = Shuffle(replace(data, X=identities), limits.seed, limits.threads)
        if groups is not None:
            fine_groups: Integers | None = shuffle.group_numbers(groups)
        else:
            groups, fine_groups = _stretches_of_time(used, shuffle)
        builder = _Builder(shuffle, groups, most_levels, portion(limits, 0, 0), given_splits)
        for column in used:
            builder.add(column)
        if not builder.columns:
            raise ValueError("No column is left to predict from: their texts share no word.")
        return cls(
            builder.columns, builder.measured, builder.categories, shuffle, groups, fine_groups
        )

    def standardised(self) -> tuple[list[Feature], Rows]:
        """The features, column after column, and the training rows."""
        numbers = [(each.distribution.standardised(), each.values) for each in self.measured]
        pairs: list[tuple[Feature, Any]] = [*numbers, *self.categories]
        pairs.sort(key=lambda pair: pair[0].column)
        return [feature for feature, _ in pairs], self._matrix(pairs, np.float64)

    def learn(self, kernel: str, parts: Sequence[Integers], limits: Limits) -> list[Metric]:
        """A metric from each part of the rows."""
        axes = [
            _axis(number, each.period, kernel)
            for number, each in zip(self._binned, self.measured, strict=True)
        ]
        levels = [feature.width for feature, _ in self.categories]
        positions, codes = self._sampled
        return self._sample.learn(
            positions, axes, codes, levels, kernel, parts, limits, self.fine_groups
        )

    def warped(self, metric: Metric, kernel: str) -> tuple[list[Feature], Rows, Floats]:
        """The features under this metric, the training rows, and a gamma for each feature."""
        pairs: list[tuple[Feature, Any]] = []
        gammas = []
        for number, each, widths in zip(self._binned, self.measured, metric.widths, strict=True):
            stretch = widths.sum() / np.ptp(number.heights)
            heights = np.append(0, np.cumsum(widths)) / stretch
            heights -= np.interp(0, number.knots, heights)  # the median goes to 0
            pairs.append((replace(number, heights=heights), each.values))
            gammas.append(np.array([stretch if kernel == "laplacian" else stretch**2]))
        pairs, gammas = [*pairs, *self.categories], gammas + metric.costs
        pairs, order = [pairs[n] for n in self._content_order], self._content_order
        features = [feature for feature, _ in pairs]
        return features, self._matrix(pairs, np.float32), np.concatenate([gammas[n] for n in order])

    @cached_property
    def data(self) -> Dataset:
        return self.shuffle.clustered(self.groups)

    def _matrix(self, pairs: Sequence[tuple[Feature, Any]], dtype: type) -> Rows:
        def entry(feature: Feature, values: Any) -> Any:
            found = feature.of(values)
            # Even near 0, a change of units must leave no trace in the bits, which order the rows.
            is_rounded = dtype is np.float32 and isinstance(feature, Number)
            return np.round(found * 2.0**22) / 2.0**22 if is_rounded else found

        entries = starmap(entry, pairs)
        features = [feature for feature, _ in pairs]
        return feature_matrix(features, entries, len(self.shuffle.data.labels), dtype)

    @cached_property
    def _binned(self) -> list[Number]:
        # A trend has one bin, which reaches far beyond the training rows.
        return [
            each.distribution.standardised() if each.period == 0 else each.distribution.binned()
            for each in self.measured
        ]

    @cached_property
    def _sample(self) -> LearningSample:
        return LearningSample.of(self.shuffle, len(self.measured) + len(self.categories))

    @cached_property
    def _sampled(self) -> tuple[Any, Integers]:
        """The positions and the codes of the learner's rows."""
        rows = self._sample.rows
        positions = np.empty((len(rows), len(self.measured)), np.float32)
        for n, (number, each) in enumerate(zip(self._binned, self.measured, strict=True)):
            counting = replace(number, heights=np.arange(len(number.knots), dtype=np.float64))
            positions[:, n] = quantised(counting.of(each.values[rows]))
        codes = np.empty((len(rows), len(self.categories)), np.uint32)
        for n, (feature, values) in enumerate(self.categories):
            codes[:, n] = feature.of(values[rows])
        return positions, codes

    @cached_property
    def _content_order(self) -> list[int]:
        """Of the numbers and then the categories, so that the columns' own order has no effect."""
        positions, codes = self._sampled
        return [*content_order(positions), *(positions.shape[1] + n for n in content_order(codes))]


class _Builder:
    """Collects each column's measures and one-hot features."""

    def __init__(
        self,
        shuffle: Shuffle,
        groups: ArrayLike | None,
        most_levels: int,
        limits: Limits,
        given_splits: Sequence[Split],
    ) -> None:
        self._given_splits = given_splits
        self._shuffle, self._groups = shuffle, groups
        self._most_levels, self._limits = most_levels, limits
        self.columns: list[ColumnReader] = []
        self.measured: list[_Measured] = []
        self.categories: list[tuple[OneHot, Integers]] = []

    def add(self, column: Column) -> None:
        (kind, values), data, number = column, self._shuffle.data, len(self.columns)
        assert not isinstance(kind, LeftOut)
        reader, measures = ColumnReader(kind), None
        if isinstance(kind, FreeText):
            learned = word_scores(values, self._shuffle, self._folds, self._limits)
            if learned is None:
                return
            reader, measures = replace(reader, words=learned[0]), learned[1]
        elif isinstance(kind, Categories):
            levels = len(kind.vocabulary.words)
            self.categories.append((OneHot(number, min(levels, self._most_levels)), values))
            if levels > self._most_levels:
                lookup, measures = category_means(
                    values, levels, self._most_levels, data, self._folds
                )
                reader = replace(reader, lookup=lookup)
        by_measure = reader.measure(values) if measures is None else list(measures.T)
        for index, (measure, own) in enumerate(zip(reader.measures, by_measure, strict=True)):
            period = measure.period if isinstance(kind, Dates) and index != 1 else None
            if period and _span(values, data.weights) < _LEAST_CYCLE_COVERED * period:
                continue  # it would only repeat the trend, and mislead beyond it
            if distribution := Distribution.of(number, index, own, data.weights):
                self.measured.append(_Measured(own, distribution, period))
        self.columns.append(reader)

    @cached_property
    def _folds(self) -> list[Split]:
        if not 0 < len(self._given_splits) <= _MOST_GIVEN_SPLITS:
            return self._shuffle.folds(DEFAULT_FOLDS, self._groups)
        # The rows that are never held out get ordinary folds among themselves.
        weights = self._shuffle.data.weights.copy()
        weights[np.concatenate([split.test for split in self._given_splits])] = 0
        if not weights.any():
            return list(self._given_splits)
        first = replace(self._shuffle, data=replace(self._shuffle.data, weights=weights))
        return [*first.folds(DEFAULT_FOLDS), *self._given_splits]


def _identity(column: Column, weights: Floats) -> Floats:
    """Numbers that are equal where the column's values are, and do not depend on its units."""
    values = column.values
    if isinstance(column.kind, FreeText):
        places = {text: place for place, text in enumerate(sorted(set(values)))}
        return np.fromiter(map(places.__getitem__, values), np.float32, len(values))
    return np.asarray(np.searchsorted(np.unique(values[weights > 0]), values), np.float32)


def _span(seconds: Floats, weights: Floats) -> float:
    known = seconds[~np.isnan(seconds) & (weights > 0)]
    return float(np.ptp(known)) if len(known) else 0.0


def _stretches_of_time(
    columns: Sequence[Column], shuffle: Shuffle
) -> tuple[Integers | None, Integers | None]:
    """Coarse and fine groups of rows by the date column with the most days, if there is one.

    Rows that are close in time share much that no column shows. Held out one by one, they would
    reward a model that only interpolates between its neighbours, which next year has none.
    """
    dates = [np.floor(values / DAY) for kind, values in columns if isinstance(kind, Dates)]
    known = [np.unique(days[(shuffle.data.weights > 0) & ~np.isnan(days)]) for days in dates]
    if max(map(len, known), default=0) < _HELD_OUT_STRETCHES:
        return None, None
    days, distinct = max(
        zip(dates, known, strict=True), key=lambda pair: (len(pair[1]), pair[1].sum())
    )
    ranks = np.where(np.isnan(days), shuffle.keys % len(distinct), np.searchsorted(distinct, days))
    counts = (_HELD_OUT_STRETCHES, min(_LEARNED_STRETCHES, len(distinct)))
    coarse, fine = (ranks * count // len(distinct) for count in counts)
    return coarse, fine


def _axis(number: Number, period: float | None, kernel: str) -> Axis:
    widths = np.diff(number.heights).astype(np.float32).astype(np.float64)
    limit = _TREND_WEIGHT if period == 0 else _SEASON_WEIGHT if period == YEAR else math.inf
    return Axis(widths, _WARPS[kernel] if len(widths) > 1 else 0.0, limit)
