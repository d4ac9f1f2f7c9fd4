"""A training table whose columns have been read: what the table estimators learn from."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr._arrays import Floats
from fastklr._estimators.inputs import check_sample_weights
from fastklr._tables.cells import Distinct, clean
from fastklr._tables.encoding import Feature, TableEncoding
from fastklr._tables.frames import Frame, as_table
from fastklr._tables.kinds import Column, Roles, learn_columns
from fastklr._tables.measures import ColumnReader


@dataclass(frozen=True, eq=False)
class TypedTable:
    columns: list[Column]
    """The input columns."""
    rows: int
    layout: TableEncoding
    """The names and the notation; it has no features yet."""
    own_names: list[str] | None
    labels: list[str] | None = None
    """Each class as a file spelt it."""
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: ArrayLike | None) -> Self:
        """`fastklr fit` passes its own, having read the columns as its options say."""
        if isinstance(X, cls):
            return X
        table = as_table(X)
        assert isinstance(table, Frame)
        rows = np.flatnonzero(check_sample_weights(sample_weight, len(table)))
        notes: list[str] = []
        columns = learn_columns(
            table, range(len(table.names)), Roles(), notes, rows, _comparable(y, len(table))
        )
        target = getattr(y, "name", None)
        target = (
            clean(target) if isinstance(target, str) and clean(target) not in table.names else ""
        )
        notation = table.notation
        layout = TableEncoding([], [], target, table.names, table.has_names, ",", notation.mark)
        # What was left out stands in `columns_`. A guess that may be wrong deserves more.
        doubts = [note for note in notes if note.startswith("Took column")]
        return cls(columns, len(table), layout, table.own_names, warnings=doubts)

    @property
    def shape(self) -> tuple[int, int]:
        """For splitters, which only count the rows."""
        return self.rows, len(self.columns)

    @property
    def blank_rows(self) -> Floats:
        """An X for the checks of y and the weights."""
        return np.empty((self.rows, 0))

    def encoding(self, columns: list[ColumnReader], features: list[Feature]) -> TableEncoding:
        return replace(self.layout, columns=columns, features=features)


def _comparable(y: Any, rows: int) -> NDArray[Any] | None:
    """y as values that can be compared. One of the wrong shape gets its error later."""
    values = np.asarray(y)
    if values.shape not in ((rows,), (rows, 1)):
        return None
    return (
        Distinct.of(list(map(str, values.flat))).codes if values.dtype == object else values.ravel()
    )
