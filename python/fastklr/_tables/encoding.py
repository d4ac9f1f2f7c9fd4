"""From the columns of a table to a model's features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastklr._arrays import Csr, Floats, Integers, Rows
from fastklr._tables.kinds import Categories, Gaps, read_columns
from fastklr._tables.measures import ColumnReader
from fastklr._tables.table import Table, find_columns

_FEWEST_FOR_SPARSE = 256
_LARGEST_FEATURE = 1e100


@dataclass(frozen=True, eq=False)
class Number:
    """One feature: a column's measure, standardised and then mapped by a piecewise-linear curve."""

    column: int
    measure: int = 0
    fill: float | None = None
    """For an unknown measure; None refuses it."""
    centre: float = 0.0
    scale: float = 1.0
    knots: Floats = field(default_factory=lambda: np.empty(0))
    """The curve is level beyond them. Without any, the standardised measure is the feature."""
    heights: Floats = field(default_factory=lambda: np.empty(0))

    width = 1

    def standardised(self, measures: Floats) -> Floats:
        if self.fill is not None:
            measures = np.where(np.isnan(measures), self.fill, measures)
        with np.errstate(over="ignore"):
            return np.asarray((measures - self.centre) / self.scale)

    def of(self, measures: Floats) -> Floats:
        scores = self.standardised(measures)
        return (
            np.asarray(np.interp(scores, self.knots, self.heights)) if len(self.knots) else scores
        )


@dataclass(frozen=True)
class OneHot:
    """A feature for each of a category's first values: 1 for the cell's own, and 0 for the rest."""

    column: int
    width: int
    """If the category has more values, the last feature stands for all the rarer ones."""

    def of(self, positions: Integers) -> Integers:
        """Each row's feature; -1 for a value that training did not have."""
        return np.asarray(np.minimum(positions, self.width - 1))


Feature = Number | OneHot


def feature_matrix(
    features: Sequence[Feature], entries: Iterable[Any], rows: int, dtype: type = np.float64
) -> Rows:
    """Join what each feature's `of` gave. Many categories give a `Csr`."""
    width = sum(feature.width for feature in features)
    values: Floats = np.empty((rows, len(features)), dtype)
    places = np.empty(values.shape, np.int32) if width > len(features) else None
    first = 0
    for n, (feature, entry) in enumerate(zip(features, entries, strict=True)):
        is_number = isinstance(feature, Number)
        values[:, n] = entry if is_number else entry >= 0
        if places is not None:
            places[:, n] = first if is_number else first + np.maximum(entry, 0)
        first += feature.width
    if places is None:
        return values
    if width >= max(_FEWEST_FOR_SPARSE, 4 * len(features)):
        offsets = np.arange(rows + 1, dtype=np.int64) * len(features)
        return Csr(values.ravel(), places.ravel().astype(np.int64), offsets, (rows, width))
    dense: Floats = np.zeros((rows, width), dtype)
    np.put_along_axis(dense, places, values, axis=1)
    return dense


@dataclass(frozen=True)
class TableEncoding:
    columns: list[ColumnReader]
    """Those that the features use."""
    features: list[Feature]
    target: str
    """Empty if y had no name."""
    names: list[str]
    """All columns of the training table, in order."""
    has_header: bool = True
    separator: str = ","
    decimal: str | None = None
    target_unit: str | None = None
    """Of a regression's target; None unless it was read from a file."""

    @property
    def feature_names(self) -> list[str]:
        return [name for feature in self.features for name in self._names_of(feature)]

    @property
    def inputs(self) -> list[str]:
        return [name for name in self.names if name != self.target or not name]

    def names_by_position(self, width: int) -> list[str] | None:
        """Name columns that come in the training table's order, with or without the target."""
        used = [column.name for column in self.columns]
        layouts = [self.names, self.inputs, *([used] if self.target in self.names else [])]
        return next((names for names in layouts if len(names) == width), None)

    def locate(self, names: Sequence[str], source: str) -> list[int]:
        return find_columns([column.name for column in self.columns], names, source, self.names)

    def encode(self, table: Table, places: list[int], gaps: Gaps) -> Rows:
        """`places` are from `locate`."""
        values = read_columns(table, [column.kind for column in self.columns], places, gaps)
        measures = [column.measure(own) for column, own in zip(self.columns, values, strict=True)]

        def entry(feature: Feature) -> Any:
            if isinstance(feature, OneHot):
                return feature.of(values[feature.column])
            given = measures[feature.column][feature.measure]
            encoded = feature.of(given)
            if not (usable := np.abs(encoded) < _LARGEST_FEATURE).all():
                row = int(usable.argmin())
                raise _refusal(table.place(row, places[feature.column]), given[row])
            return encoded

        return feature_matrix(self.features, map(entry, self.features), len(table))

    def _names_of(self, feature: Feature) -> list[str]:
        column = self.columns[feature.column]
        if isinstance(feature, Number):
            return [column.name + column.measures[feature.measure].suffix]
        assert isinstance(column.kind, Categories)
        words = column.kind.vocabulary.words
        if len(words) > feature.width:
            words = [*words[: feature.width - 1], "(rarer)"]
        return [f"{column.name}={word}" for word in words]


def _refusal(place: str, value: float) -> ValueError:
    if np.isnan(value):
        return ValueError(f"{place}: the cell is empty, and only a table model can fill it.")
    return ValueError(f"{place}: {value:g} is too large for the model.")
