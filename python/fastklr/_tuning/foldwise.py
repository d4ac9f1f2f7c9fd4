"""A family whose kernel is learned anew from each training part, so that its scores are honest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fastklr._arrays import Rows
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.fit import Fit
from fastklr._fitting.limits import Limits
from fastklr._tuning.family import Column, Family, Point, Scales, Setting, WrappingFamily


@dataclass(frozen=True, eq=False)
class FoldwiseFamily(WrappingFamily):
    """`inner` has the kernel for all rows. A point's setting is a factor on the learned gammas."""

    by_split: list[Family]
    start: Scales
    rows_by_split: list[Rows] | None = None
    """Each split's own features, if they are not the data's."""

    def scales(self, data: Dataset, limits: Limits) -> Scales:
        return self.start

    def fit(self, data: Dataset, point: Point, limits: Limits) -> Fit:
        return self.inner.fit(data, point, limits)

    def columns(
        self, data: Dataset, splits: list[Split], setting: Setting, Cs: list[float], limits: Limits
    ) -> Iterator[Column]:
        def path(split: Split) -> Iterator[Column]:
            rows = self.rows_by_split
            own = data if rows is None else replace(data, X=rows[split.number])
            return self.by_split[split.number].columns(own, [split], setting, Cs, limits)

        for columns in zip(*map(path, splits), strict=True):
            yield [outcome for (outcome,) in columns]
