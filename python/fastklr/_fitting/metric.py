"""Learning the distance in a radial kernel from labelled rows. cpp/learning has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastklr import _core
from fastklr._arrays import Floats, Integers
from fastklr._fitting.folds import Shuffle
from fastklr._fitting.limits import Limits

# The learner searches its rows for neighbours, which should not cost more than the rest of a step.
_MOST_ROWS, _MOST_VALUES, _ENOUGH_ROWS = 32_768, 4_000_000, 2048
_ROWS_PER_MINORITY_ROW = 10
"""Beyond this, samples would hold too few rows outside the largest class to learn from."""
_SAMPLES_PER_STEP = 4
"""For each kernel, shared among the folds. Three times as many gain under 0.5% on public tables."""
_FIRST_NOISE = 0.3
_STEPS_PER_UNIT = 4096

_FAR_SCALE = 30
"""Folds that missed a fine pattern had under a hundredth of the scale of those that found it."""


class Axis(NamedTuple):
    """As in cpp/learning/metric.hpp."""

    widths: Floats
    warp: float = 0.0
    largest_weight: float = math.inf


class Metric(NamedTuple):
    widths: list[Floats]
    """For each axis, by bin."""
    costs: list[Floats]
    """For each category, by level."""
    noise: float
    """The ridge penalty that suits it, for the weights as they were given."""

    @classmethod
    def mean(cls, metrics: Sequence[Self]) -> Self:
        """The geometric mean. That of the folds' metrics has seen all rows, and has less noise."""

        def means(parts: Sequence[list[Floats]]) -> list[Floats]:
            return [np.exp(np.log(arrays).mean(axis=0)) for arrays in zip(*parts, strict=True)]

        widths, costs, noises = zip(*metrics, strict=True)
        return cls(means(widths), means(costs), float(np.exp(np.log(noises).mean())))

    @classmethod
    def aligned(cls, metrics: Sequence[Self]) -> list[Self]:
        """Bring the metrics that are far wider than the narrowest to its scale and its noise.

        On a fine pattern, some folds find it and the others settle for a flat function. A mean of
        the two kinds would fit nothing, and no fold would have scored it.
        """
        scales = [sum(map(np.sum, each.widths)) + sum(map(np.mean, each.costs)) for each in metrics]
        largest, noise = max(scales), metrics[int(np.argmax(scales))].noise

        def stretched(metric: Self, factor: float) -> Self:
            widths, costs = ([factor * array for array in part] for part in metric[:2])
            return cls(widths, costs, noise)

        return [
            stretched(metric, largest / scale) if _FAR_SCALE * scale < largest else metric
            for metric, scale in zip(metrics, scales, strict=True)
        ]


def quantised(positions: Floats) -> NDArray[np.float32]:
    """Round away the errors of a change of units, which the optimiser would magnify.

    The odd offset keeps short decimals from falling on the boundary between two steps.
    """
    return np.asarray(np.floor(positions * _STEPS_PER_UNIT + 0.4137) / _STEPS_PER_UNIT, np.float32)


@dataclass(frozen=True, eq=False)
class LearningSample:
    """The distinct rows from which metrics are learned, in an order that their content decides."""

    shuffle: Shuffle
    rows: Integers
    """One of the data's rows for each. A very common row comes twice, with half its weight."""
    members: Integers
    """For each of the data's rows, its first place in `rows`; -1 if it is not in the sample."""
    share: float
    """Of all distinct rows."""

    @classmethod
    def of(cls, shuffle: Shuffle, columns: int) -> Self:
        data, rows = shuffle.data, shuffle.order
        keys, first, places = np.unique(shuffle.keys[rows], True, True)
        labels = data.labels[rows[first]]
        counts = np.bincount(labels)
        size = min(_MOST_ROWS, _MOST_VALUES // columns)
        if not data.is_regression:
            size = min(size, _ROWS_PER_MINORITY_ROW * int(counts.sum() - counts.max()))
        # A class's part of the sample goes by the root of its size, as far as its rows reach.
        ranks = np.argsort((keys + 1) * np.sqrt(counts[labels]), kind="stable")
        kept = np.sort(ranks[: max(size, _ENOUGH_ROWS)])
        numbers, members = np.full(len(keys), -1), np.full(len(data.labels), -1)
        # Where the folds spread a row's copies, two halves of it may vouch for each other here.
        halves = 1 + shuffle.is_spread()[first[kept]]
        numbers[kept] = np.cumsum(halves) - halves
        members[rows] = numbers[places]
        return cls(shuffle, rows[first[kept]].repeat(halves), members, len(kept) / len(keys))

    def learn(
        self,
        positions: NDArray[np.float32],
        axes: Sequence[Axis],
        codes: Integers,
        levels: Sequence[int],
        kernel: str,
        parts: Sequence[Integers],
        limits: Limits,
        groups: Integers | None = None,
        noise: float | None = None,
    ) -> list[Metric]:
        """Learn a metric from each part of the data's rows, and the noise too unless it is given.

        `positions` and `codes` describe the sample's rows, and `groups` all of the data's.
        """
        # Float32 sums depend on their order, so the columns' content decides it.
        by_axis, by_code = content_order(positions), content_order(codes)
        table = _core.LearningTable(
            positions[:, by_axis],
            [axes[n] for n in by_axis],
            codes[:, by_code],
            [levels[n] for n in by_code],
        )
        tasks, units = zip(*(self._task(kernel, part, noise) for part in parts), strict=True)
        results = _core.learn_metrics(
            table,
            tasks,
            math.ceil(_SAMPLES_PER_STEP / len(parts)),
            [] if groups is None else groups[self.rows],
            limits.seed,
            limits.run(),
        )
        sizes = [len(axis.widths) for axis in axes]
        metrics = [
            Metric(_restored(widths, sizes, by_axis), _restored(costs, levels, by_code), unit * own)
            for (widths, costs, own), unit in zip(results, units, strict=True)
        ]
        return Metric.aligned(metrics)

    def _task(
        self, kernel: str, part: Integers, noise: float | None
    ) -> tuple[_core.LearningTask, float]:
        """Also return the mean weight of a distinct row, which is the learner's unit."""
        data = self.shuffle.data
        weights = data.fit_weights(part)
        rows = self.shuffle.order
        rows = rows[(self.members[rows] >= 0) & (weights[rows] > 0)]
        if not len(rows):  # the part is tiny, and the sample has missed it
            rows, weights = self.rows, data.fit_weights(None)
        classes = max(len(data.classes), 1)
        entries, places = np.unique(self.members[rows] * classes + data.labels[rows], False, True)
        totals = np.asarray(np.bincount(places, weights[rows]), np.float64)
        targets = np.asarray(entries % classes, np.float64)
        if data.is_regression:
            values = data.values[rows] - np.average(data.values[rows], weights=weights[rows])
            means = np.bincount(places, weights[rows] * values / (data.deviation or 1)) / totals
            targets = quantised(means * 256).astype(np.float64) / 256
        members, has_twin = entries // classes, np.append(np.diff(self.rows) == 0, False)
        twins = np.flatnonzero(has_twin[members])
        totals[twins] /= 2
        members = np.append(members, members[twins] + 1)
        order = np.argsort(members, kind="stable")
        totals, targets = (np.append(each, each[twins])[order] for each in (totals, targets))
        unit = float(totals.sum()) / len(np.unique(members))
        task = _core.LearningTask(
            laplacian=kernel == "laplacian",
            noise=_FIRST_NOISE if noise is None else min(max(noise / unit, 1e-4), 100),
            learns_noise=noise is None,
            classes=len(data.classes),
            rows=members[order],
            targets=targets,
            weights=np.maximum((totals / unit).astype(np.float32), 1e-30),
            table_share=self.share,
        )
        return task, unit


def content_order(columns: NDArray[np.generic]) -> list[int]:
    """An order of the columns that their values decide."""
    return sorted(range(columns.shape[1]), key=lambda n: columns[:, n].tobytes())


def _restored(values: Floats, sizes: Sequence[int], order: list[int]) -> list[Floats]:
    """Cut what lies column after column in this order, and undo the order."""
    parts = np.split(values, np.cumsum([sizes[n] for n in order]).astype(np.intp))
    return [parts[place] for place in np.argsort(order)]
