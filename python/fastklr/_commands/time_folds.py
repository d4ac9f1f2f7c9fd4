"""Folds that train on the past and are scored on what follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastklr._arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class TimeFolds:
    """A splitter that cuts time into `count` + 1 periods of about equally many rows.

    Unlike scikit-learn's TimeSeriesSplit, it goes by the times and not by the order of the rows,
    and never parts equal times. So few different times give fewer folds.
    """

    times: Floats
    """For each row. A row with NaN is in no fold."""
    count: int

    def __repr__(self) -> str:
        return f"{self.count} folds by time"

    def split(self, X: Any = None, y: Any = None) -> Iterator[tuple[Integers, Integers]]:
        times = self.times
        distinct, sizes = np.unique(times[~np.isnan(times)], return_counts=True)
        count = min(self.count, len(distinct) - 1)
        wanted = np.arange(1, count + 1) * sizes.sum() / (count + 1)
        # A time belongs to the period in which its middle row lies.
        firsts = np.searchsorted(np.cumsum(sizes) - sizes / 2, wanted)
        starts = distinct[np.unique(np.clip(firsts, 1, len(distinct) - 1))]
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
            yield np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < end))
