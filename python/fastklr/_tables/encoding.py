"""From the columns of a table, or the rows of a sparse file, to a model's features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fastklr._arrays import Csr, Floats, Integers, Rows, on_features
from fastklr._files.numbering import FeatureCount, uses_index_zero
from fastklr._tables.cells import counted, quoted
from fastklr._tables.table import Table, find_columns
from fastklr._tables.vocabulary import Vocabulary

_FEWEST_FOR_SPARSE = 256


@dataclass(frozen=True)
class NumberColumn:
    """One feature, (value - centre) / scale."""

    name: str
    unit: str = ""
    fill: float | None = None
    """For empty cells; None refuses them."""
    centre: float = 0.0
    scale: float = 1.0

    @property
    def feature_names(self) -> list[str]:
        return [self.name]


@dataclass(frozen=True)
class TextColumn:
    """A feature for each category: 1 for the cell's own, and 0 for the others."""

    name: str
    categories: Vocabulary

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={word}" for word in self.categories.words]


@dataclass
class Gaps:
    """The cells that gave a model nothing to go by, counted by column."""

    empty: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def notes(self) -> list[str]:
        notes = []
        if empty := +self.empty:
            parts = [f"{count:,} in {name!r}" for name, count in empty.most_common(8)]
            notes.append(
                f"Filled {counted(empty.total(), 'empty cell')} ({', '.join(parts)}"
                f"{', ...' if len(empty) > 8 else ''})."
            )
        return notes + self.unseen_notes()

    def unseen_notes(self) -> list[str]:
        return [
            f"Column {name!r} has {counted(count, 'cell')} of a category unknown to the model, "
            f"such as {quoted([self.examples[name]])}; the other columns decide those rows."
            for name, count in self.unseen.items()
        ]


@dataclass(frozen=True)
class TableEncoding:
    columns: list[NumberColumn | TextColumn]
    target: str
    names: list[str]
    """All columns of the training file, in order."""
    has_header: bool = True
    separator: str = ","
    decimal: str | None = None

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    @property
    def number_names(self) -> list[str]:
        return [column.name for column in self.columns if isinstance(column, NumberColumn)]

    @property
    def text_names(self) -> list[str]:
        return [column.name for column in self.columns if isinstance(column, TextColumn)]

    def names_by_position(self, width: int, source: str) -> list[str]:
        """Name columns that come in the training file's order, with or without the target."""
        inputs = [name for name in self.names if name != self.target]
        for names in (self.names, inputs, [column.name for column in self.columns]):
            if len(names) == width:
                return names
        raise ValueError(
            f"{source} has {counted(width, 'column')} without names, but the model takes "
            f"{len(inputs)}, or {len(inputs) + 1} with the target."
        )

    def locate(self, names: Sequence[str], source: str) -> list[int]:
        return find_columns([column.name for column in self.columns], names, source, self.names)

    def encode(self, table: Table, places: list[int], gaps: Gaps) -> Rows:
        """`places` are from `locate`. Many categories give a `Csr`."""
        located = list(zip(self.columns, places, strict=True))
        units = {at: column.unit for column, at in located if isinstance(column, NumberColumn)}
        numbers = dict(zip(units, table.numbers(units), strict=True))
        # Each column gives each row one entry.
        values = np.empty((len(table), len(located)))
        features = np.empty(values.shape, np.int32) if len(units) < len(located) else None
        width = 0
        for n, (column, at) in enumerate(located):
            if isinstance(column, NumberColumn):
                values[:, n] = _standardised(column, numbers.pop(at), table, at, gaps)
                if features is not None:
                    features[:, n] = width
                width += 1
            elif features is not None:
                positions = _categories(column, table.columns[at], gaps)
                values[:, n], features[:, n] = positions >= 0, width + np.maximum(positions, 0)
                width += len(column.categories.words)
        if features is None:
            return values
        if width >= max(_FEWEST_FOR_SPARSE, 4 * len(located)):
            offsets = np.arange(len(table) + 1, dtype=np.int64) * len(located)
            indices = features.ravel().astype(np.int64)
            return Csr(values.ravel(), indices, offsets, (len(table), width))
        dense = np.zeros((len(table), width))
        np.put_along_axis(dense, features, values, axis=1)
        return dense


def _standardised(
    column: NumberColumn, values: Floats, table: Table, at: int, gaps: Gaps
) -> Floats:
    empty = np.isnan(values)
    if empty.any():
        if column.fill is None:
            raise ValueError(
                f"{table.place(int(empty.argmax()), at)}: the cell is empty, and only models "
                "made by `fastklr fit` from a table can fill it."
            )
        gaps.empty[column.name] += int(empty.sum())
        values = np.where(empty, column.fill, values)
    with np.errstate(over="ignore"):
        scaled = (values - column.centre) / column.scale
    for row in np.flatnonzero(np.abs(scaled) > 1e100)[:1]:
        raise ValueError(f"{table.place(row, at)}: {values[row]:g} is too large for the model.")
    return scaled


def _categories(column: TextColumn, cells: Sequence[str], gaps: Gaps) -> Integers:
    positions = column.categories.positions(cells)
    gaps.empty[column.name] += list(map(str.strip, cells)).count("")
    unknown = np.flatnonzero(positions < 0).tolist()
    if unseen := [cells[row] for row in unknown if cells[row].strip()]:
        gaps.unseen[column.name] += len(unseen)
        gaps.examples.setdefault(column.name, unseen[0])
    return positions


@dataclass(frozen=True, eq=False)
class SparseScaling:
    """Keeps the features in use, and divides each by a scale.

    It does not centre them: that would fill the matrix, and would change neither a distance nor
    a linear model, whose intercept is not penalised.
    """

    used: Integers
    """The indices as the file writes them."""
    scales: Floats
    width: FeatureCount
    """That of the training file, as `load_svmlight` gives it."""

    @classmethod
    def learn(cls, X: Csr) -> Self:
        """Take the standard deviation, unless a feature is mostly 0.

        That of a rare word is tiny, and would make it outweigh all else. So those features take
        half the root mean square of their non-zeros; the two rules agree where half are 0.
        """
        rows, stored = X.shape[0], X.data != 0
        used, features, counts = np.unique(
            X.indices[stored], return_inverse=True, return_counts=True
        )
        largest = np.zeros(len(used))
        np.maximum.at(largest, features, np.abs(X.data[stored]))
        values = X.data[stored] / largest[features]
        means = np.bincount(features, values) / rows
        squares = np.bincount(features, (values - means[features]) ** 2)
        deviations = np.sqrt((squares + (rows - counts) * means**2) / rows)
        sizes = np.sqrt(np.bincount(features, values**2) / counts)
        scales = largest * np.where(2 * counts >= rows, deviations, sizes / 2)
        first = 0 if uses_index_zero(X) else 1
        return cls(used[scales > 0], scales[scales > 0], FeatureCount(X.shape[1] - first, first))

    @property
    def feature_names(self) -> list[str]:
        return [str(index) for index in self.used]

    def encode_dense(self, X: Floats) -> Floats:
        """For rows that are `width` wide."""
        return np.asarray(X[:, self.used - self.width.first_index] / self.scales)

    def encode(self, X: Csr) -> Rows:
        kept = on_features(X, self.used)
        values = kept.data / self.scales[kept.indices]
        if 2 * len(values) < kept.shape[0] * kept.shape[1]:
            indices, offsets = (np.asarray(part, np.int64) for part in (kept.indices, kept.indptr))
            return Csr(values, indices, offsets, kept.shape)
        return replace(kept, data=values).toarray()
