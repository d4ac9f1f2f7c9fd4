"""Data frames, arrays, dicts of columns and lists of rows, as tables."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from numbers import Integral
from typing import Any, ClassVar, Self, overload

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats
from fastklr._tables.cells import Distinct, clean, quoted, simple_numbers
from fastklr._tables.table import Notation, Table
from fastklr._tables.typed_arrays import TypedArray

_Loader = Callable[[], TypedArray]


class _LazyColumns(Sequence[Sequence[str]]):
    """Each column is converted when it is first used, and becomes text only if asked for."""

    def __init__(self, loaders: Sequence[_Loader]) -> None:
        self.loaders = [cache(load) for load in loaders]

    def __len__(self) -> int:
        return len(self.loaders)

    @overload
    def __getitem__(self, column: int) -> list[str]: ...
    @overload
    def __getitem__(self, column: slice) -> Sequence[Sequence[str]]: ...
    def __getitem__(self, column: int | slice) -> list[str] | Sequence[Sequence[str]]:
        if isinstance(column, slice):
            return _LazyColumns(self.loaders[column])
        return self.loaders[column]().distinct.expanded()


@dataclass(frozen=True)
class Frame(Table):
    """A table from Python, whose typed columns skip the text."""

    columns: _LazyColumns
    own_names: list[str] | None
    """The input's column names just as it spells them, or None if it has none."""

    has_options: ClassVar[bool] = False

    @property
    def has_names(self) -> bool:
        return self.own_names is not None

    def select(self, places: list[int]) -> Self:
        return replace(
            self,
            names=[self.names[at] for at in places],
            columns=_LazyColumns([self.columns.loaders[at] for at in places]),
            own_names=self.own_names and [self.own_names[at] for at in places],
        )

    def part(self, rows: slice) -> Self:
        return self._taken(rows, self.lines[rows])

    def only(self, rows: list[int]) -> Self:
        return self._taken(rows, [self.lines[row] for row in rows])

    def _taken(self, rows: slice | list[int], lines: Sequence[int]) -> Self:
        def load(column: int) -> TypedArray:
            return self._array(column).take(rows)

        loaders = [partial(load, column) for column in range(len(self.names))]
        return replace(self, columns=_LazyColumns(loaders), lines=lines)

    def _array(self, column: int) -> TypedArray:
        return self.columns.loaders[column]()

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, row {self.lines[row]}, column {self.names[column]!r}"

    def distinct(self, column: int) -> Distinct:
        return self._array(column).distinct

    def typed_numbers(self, column: int) -> Floats | None:
        values = self._array(column).numbers()
        if values is not None and (infinite := np.isinf(values)).any():
            row = int(infinite.argmax())
            raise ValueError(
                f"{self.place(row, column)}: {values[row]} is not a finite number. Correct the "
                "cell, or empty it with NaN."
            )
        return values

    def typed_dates(self, column: int) -> Floats | None:
        return self._array(column).dates()

    def is_categorical(self, column: int) -> bool:
        return self._array(column).is_categorical

    def plain_numbers(self, column: int) -> Floats | None:
        cells, codes = self.distinct(column)
        values = simple_numbers(cells, ".")
        return None if values is None else values[codes]

    def numbers_reusing(
        self, plain: Mapping[int, Floats], units: dict[int, str], advice: str = ""
    ) -> list[Floats]:
        found: dict[int, Floats] = {}
        for at in units:
            is_typed = self._array(at).values.dtype.kind in "iufm"
            values = plain[at] if is_typed and at in plain else self.typed_numbers(at)
            if values is not None:
                found[at] = values
        texts = {at: unit for at, unit in units.items() if at not in found}
        # In the frame's CSV file, these fractions would show the decimal mark.
        if texts and not self.notation.assumed and any((it % 1 > 0).any() for it in found.values()):
            self.notation.proven.add(".")
        found.update(zip(texts, super().numbers_reusing(plain, texts, advice), strict=True))
        return [found[at] for at in units]


def as_table(X: Any, names: Sequence[str] | None = None, notation: Notation | None = None) -> Table:
    """Take any table. One without string column names gets `names`, or else x0, x1 and so on."""
    if isinstance(X, Table):
        return X
    keys, loaders, length = _columns(X)
    for size, noun in ((length, "sample"), (len(loaders), "feature")):
        if not size:
            raise ValueError(
                f"X is empty: it has 0 {noun}(s) (shape=({length}, {len(loaders)})) while a "
                "minimum of 1 is required."
            )
    own_names = list(map(str, keys)) if any(isinstance(key, str) for key in keys) else None
    if own_names is not None:
        names = list(map(clean, own_names))
        _refuse_duplicates(names)
    elif names is None:
        are_labels = all(isinstance(key, Integral) for key in keys) and len(set(keys)) == len(keys)
        names = [f"x{at}" for at in (keys if keys and are_labels else range(len(loaders)))]
    elif len(names) != len(loaders):
        raise ValueError(
            f"X has {len(loaders)} features, but fastklr is expecting {len(names)} features as "
            "input."
        )

    def checked(load: _Loader, name: str) -> TypedArray:
        return load().checked(f"X, column {name!r}")

    columns = _LazyColumns([partial(checked, *pair) for pair in zip(loaders, names, strict=True)])
    return Frame("X", list(names), columns, range(length), notation or Notation(), own_names)


def _refuse_duplicates(names: Sequence[Any]) -> None:
    if repeated := [str(name) for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has duplicate column names: {quoted(repeated)}. Rename them.")


def _columns(X: Any) -> tuple[Sequence[Any], Sequence[_Loader], int]:
    """The input's own keys, a function that converts each column, and the number of rows."""
    if hasattr(type(X), "collect_schema") or hasattr(type(X), "columns"):
        return _frame_columns(X)
    if hasattr(type(X), "nnz"):
        raise TypeError(
            "X is a sparse matrix, but a table is required. Pass X.toarray(), or use one of the "
            "kernel estimators, which take sparse input."
        )
    if isinstance(X, Mapping):
        return _dict_columns(X)
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        keys = dict.fromkeys(key for row in X for key in row)
        return _dict_columns({key: [row.get(key) for row in X] for key in keys})
    array = _stacked(X) if isinstance(X, list | tuple) else np.asanyarray(X)
    if array.dtype.names and array.ndim == 1:
        return _dict_columns({name: array[name] for name in array.dtype.names})
    if array.ndim == 0:
        raise TypeError(
            "X must be a data frame, a dict of columns, a 2-D array or a list of rows, not "
            f"{type(X).__name__}."
        )
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but it is {array.ndim}-D, of shape "
            f"{array.shape}. Reshape your data: X.reshape(-1, 1) makes an array one column, and "
            "X.reshape(1, -1) one row."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: X has complex numbers.")
    array = np.asarray(array) if isinstance(array, np.matrix) else array
    return (), [partial(_from_numpy, column) for column in array.T], len(array)


def _is_sequence(value: Any) -> bool:
    is_sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return is_sized and not isinstance(value, str | bytes | Mapping | set | frozenset)


def _objects(values: Sequence[Any]) -> NDArray[Any]:
    return np.fromiter(values, object, len(values))


def _stacked(rows: Sequence[Any]) -> NDArray[Any]:
    """Each cell keeps its type, where NumPy would turn the numbers beside a string into text."""
    if rows and not any(map(_is_sequence, rows)):
        return _objects(rows)
    widths = [len(row) if _is_sequence(row) else 1 for row in rows]
    array = np.empty((len(rows), widths[0] if rows else 0), object)
    for at, row in enumerate(rows):
        if widths[at] != widths[0]:
            raise ValueError(
                f"The rows of X must be equally long, but row 0 has length {widths[0]} and row "
                f"{at} has length {widths[at]}."
            )
        array[at] = _objects(row) if _is_sequence(row) else row
    return array


def _dict_columns(X: Mapping[Any, Any]) -> tuple[Sequence[Any], Sequence[_Loader], int]:
    for key, column in X.items():
        if not _is_sequence(column):
            raise ValueError(
                f"X[{key!r}] must be a column of values, not {type(column).__name__}. For one "
                "row, put each value in a list."
            )
    lengths = {len(column): key for key, column in X.items()}
    if len(lengths) > 1:
        found = " and ".join(f"{key!r} has length {length}" for length, key in lengths.items())
        raise ValueError(f"The columns of X must be equally long, but {found}.")
    return list(X), [partial(_from_any, column) for column in X.values()], max(lengths, default=0)


def _frame_columns(X: Any) -> tuple[Sequence[Any], Sequence[_Loader], int]:
    import narwhals as nw

    if hasattr(type(X), "column_names"):
        _refuse_duplicates(X.column_names)
        frame = nw.from_arrow(X, backend="pyarrow")
    else:
        if not hasattr(type(X), "collect_schema"):
            _refuse_duplicates(list(X.columns))
        frame = nw.from_native(X)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()

    def load(key: Any) -> TypedArray:
        return _from_series(frame.get_column(key))

    return frame.columns, [partial(load, key) for key in frame.columns], len(frame)


def _from_any(column: Any) -> TypedArray:
    library = type(column).__module__.partition(".")[0]
    if library not in ("pandas", "polars", "pyarrow"):
        return _from_numpy(
            _objects(column) if isinstance(column, Sequence) else np.asanyarray(column)
        )
    import narwhals as nw

    # narwhals takes only series, and not the libraries' bare arrays and indexes.
    module = sys.modules[library]
    series = module.chunked_array(column) if library == "pyarrow" else module.Series(column)
    return _from_series(nw.from_native(series, series_only=True))


def _from_numpy(column: NDArray[Any]) -> TypedArray:
    missing = np.ma.getmaskarray(column) if np.ma.isMaskedArray(column) else None
    return TypedArray(np.asarray(column), missing)


def _from_series(series: Any) -> TypedArray:
    import narwhals as nw

    dtype = series.dtype
    if series.null_count() == len(series):
        return TypedArray(np.full(len(series), np.nan))
    if dtype.is_nested():
        return TypedArray(np.empty((len(series), 0)))
    if dtype == nw.Datetime and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    elif dtype == nw.Time:  # Python's times are slow to make, and have no nanoseconds.
        is_polars = series.implementation.is_polars()
        series = series.dt.to_string("%H:%M:%S%.f") if is_polars else series.cast(nw.String)
    elif dtype in (nw.Int128, nw.UInt128):  # NumPy has no such types.
        series = series.cast(nw.String)
    elif dtype == nw.Decimal:
        # A direct cast does not always give the nearest float, as reading the digits does.
        series = series.cast(nw.String).cast(nw.Float64)
    dtype, missing = series.dtype, None
    if not dtype.is_float() and series.null_count():
        missing = np.asarray(series.is_null().to_numpy(), bool)
        if dtype.is_integer() or dtype == nw.Boolean:  # They would become floats or objects.
            series = series.fill_null(False if dtype == nw.Boolean else 0)
    return TypedArray(np.asarray(series.to_numpy()), missing, dtype in (nw.Categorical, nw.Enum))
