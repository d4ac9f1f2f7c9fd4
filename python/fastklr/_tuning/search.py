"""The search that all CV estimators share: a given grid, or one that goes from coarse to fine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, product
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.folds import Shuffle
from fastklr._fitting.limits import Limits, portion, within_share
from fastklr._tuning.family import Family, Point, Setting
from fastklr._tuning.metrics import Metric
from fastklr._tuning.scoreboard import Scoreboard

SEARCH_SHARE = 0.75
"""Of the time limit and of the progress; the rest is the final fit's."""

_REACH = 4.0**8  # how far a grid may grow beyond its coarse values
_SMALLEST_GAIN = 1e-4  # for which it grows further
_LARGEST_FIRST_SAMPLE = 3000


def announced(
    family: Family, data: Dataset, splits: list[Split], points: int | None, limits: Limits
) -> Limits:
    """Warn at the start if the search and the final fit will be long. None is an automatic search.

    That costs about two fits on all rows. With a given grid, a fold's fit costs about a third.
    """
    return family.announce(data, 1 + (2 if points is None else points * len(splits) / 3), limits)


class Found(NamedTuple):
    board: Scoreboard
    """Of the largest sample that was searched."""
    best: Point
    """If no point has a score, the middle of the grid."""


@dataclass(frozen=True)
class _Axis:
    values: Sequence[Any]
    is_fixed: bool

    def around(self, value: Any, factor: float) -> Sequence[Any]:
        if self.is_fixed:
            return self.values
        lowest, highest = self.values[0] / _REACH, self.values[-1] * _REACH
        return [v for v in (value, value / factor, value * factor) if lowest <= v <= highest]

    def beyond(self, factor: float) -> list[Any]:
        """Larger values than the coarse ones, as far as the grid may grow."""
        steps = 0 if self.is_fixed else round(math.log(_REACH, factor))
        return [self.values[-1] * factor**step for step in range(1, steps + 1)]


def search(
    family: Family,
    shuffle: Shuffle,
    splits: list[Split],
    metrics: list[Metric],
    limits: Limits,
    Cs: Sequence[float] | None = None,
    settings: Sequence[Setting] | None = None,
    groups: ArrayLike | None = None,
) -> Found:
    """Find the point with the best first metric. Values that are not given are searched for."""
    limits, data = within_share(limits, SEARCH_SHARE), shuffle.clustered(groups)
    scales = (Cs, settings) if Cs and settings else family.scales(data, limits)
    axes = (
        _Axis(Cs or scales[0], Cs is not None),
        _Axis(settings or scales[1], settings is not None or len(scales[1]) == 1),
    )
    grid = [Point(*values) for values in product(*(axis.values for axis in axes))]
    board = Scoreboard(family, data, splits, metrics)
    if all(axis.is_fixed for axis in axes):
        board.score(grid, limits)
    else:
        board = _narrow(board, shuffle, axes, grid, limits)
    best = board.best()
    if best is None and board.errors:
        raise board.errors[0]
    return Found(board, best or Point(*(axis.values[len(axis.values) // 2] for axis in axes)))


def _narrow(
    whole: Scoreboard,
    shuffle: Shuffle,
    axes: tuple[_Axis, _Axis],
    coarse: list[Point],
    limits: Limits,
) -> Scoreboard:
    """Score the coarse grid on the smallest sample, then climb on each larger one."""
    sizes = _sample_sizes(whole)
    # Fine patterns show only on many rows, so the largest cheap sample is the one to explore.
    cheap = whole.family.cheap_rows(whole.data)
    explored = max((size for size in sizes if size <= cheap), default=sizes[0])
    last: Scoreboard | None = None
    for stage, size in enumerate(sizes):
        board = whole
        if size < whole.rows:
            splits = shuffle.thinned(whole.splits, size)
            board = Scoreboard(whole.family, whole.data, splits, whole.metrics)
        share = portion(
            limits, sum(sizes[:stage]) / sum(sizes), sum(sizes[: stage + 1]) / sum(sizes)
        )
        start = last.best() if last else None
        if start is None:
            board.score(coarse, portion(share, 0, 0.5))
            _climb(board, axes, 4, portion(share, 0.5, 0.75))
            share = portion(share, 0.75, 1)
        _climb(board, axes, 2, portion(share, 0, 0.8), start)
        if size == explored:
            _explore(board, axes, portion(share, 0.8, 1))
        if last and start and math.isnan(board.mean(start)):
            last.is_complete = board.is_complete
            return last
        last = board
        if not board.is_complete:
            break
    return board


def _explore(board: Scoreboard, axes: tuple[_Axis, _Axis], limits: Limits) -> None:
    """If the best point is at chance, no slope leads anywhere: try far more flexible models."""
    best = board.best()
    if best is None or not board.is_complete or not board.is_at_chance(best):
        return
    Cs, settings = axes
    far = list(product(Cs.beyond(16), settings.values))
    if not settings.is_fixed:  # a narrow kernel needs no large C, which is slow on noise
        some_Cs = Cs.values if Cs.is_fixed else Cs.values[1::2]
        far = [*product(Cs.beyond(16)[:1], settings.values)]
        far += product(some_Cs, [*settings.values, *settings.beyond(4)])
    board.score(map(Point._make, far), portion(limits, 0, 0.6))
    if board.best() != best:
        _climb(board, axes, 4, portion(limits, 0.6, 0.8))
        _climb(board, axes, 2, portion(limits, 0.8, 1))


def _sample_sizes(whole: Scoreboard) -> list[int]:
    """Increasing. A few dozen fits on a quarter of the rows cost about as much as one on all."""
    family, rows = whole.family, max(whole.rows, 1)
    if not family.traits.narrows_on_samples:
        return [rows]
    sizes = [
        int(
            min(
                rows,
                max(rows // 4, family.cheap_rows(whole.data)),
                family.largest_sample(whole.data),
            )
        )
    ]
    while sizes[0] > _LARGEST_FIRST_SAMPLE:
        sizes.insert(0, max(sizes[0] // 4, _LARGEST_FIRST_SAMPLE // 2))
    return sizes


def _climb(
    board: Scoreboard,
    axes: tuple[_Axis, _Axis],
    factor: float,
    limits: Limits,
    start: Point | None = None,
) -> None:
    """Score the best point's neighbours, until it has them all or they gain next to nothing."""
    centre = start or board.best()
    for step in count():
        if centre is None or not board.is_complete:
            return
        settings = axes[1].around(centre.setting, factor)
        if start and not axes[1].is_fixed:  # a lone point costs as much as a path of three
            tried = {point.setting for point in board.cells} - {centre.setting}
            settings = [setting for setting in settings if setting not in tried]
        around = map(Point._make, product(axes[0].around(centre.C, factor), settings))
        board.score(around, portion(limits, 1 - 0.5**step, 1 - 0.5 ** (step + 1)))
        best = board.best()
        if best is None or best == centre:
            return
        # A regression's scores may be in the units of y, so there the gain is relative.
        absolute, relative = (
            (0, _SMALLEST_GAIN) if board.data.is_regression else (_SMALLEST_GAIN, 0)
        )
        if math.isclose(board.mean(best), board.mean(centre), abs_tol=absolute, rel_tol=relative):
            return
        centre = best
