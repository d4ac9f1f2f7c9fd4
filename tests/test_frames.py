"""Frames, arrays and rows give what their CSV files give."""

import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastklr._tables.frames import as_table
from fastklr._tables.kinds import Categories, Dates, Numbers
from tests.column_helpers import as_file, from_csv, learn, learn_one, read_one

pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")

COLUMNS = {
    "float": [0.1, None, -1e-30, 1.234],
    "integer": [1, None, 2**60 + 1, -4],
    "boolean": [True, None, False, True],
    "decimal": [Decimal("1.10"), None, Decimal("123456789012345.67"), Decimal("-0.07")],
    "moment": [
        datetime(2024, 1, 31, 1, 2, 3, 456789),
        None,
        datetime(1960, 5, 6, 0, 0, 0, 1),
        datetime(2000, 1, 1),
    ],
    "date": [date(2024, 1, 31), None, date(1500, 1, 1), date(2024, 2, 1)],
    "time": [time(1, 2, 3), None, time(23, 59, 59, 500), time(0)],
    "duration": [timedelta(1, 5, 7), None, timedelta(seconds=-1.25), timedelta(0)],
    "string": ["a", None, "b", "a"],
    "price": ["1,234", "7", "12", "5"],
}


def assert_same(columns, expected):
    for column, reference in zip(columns, expected, strict=True):
        assert column.kind == reference.kind
        assert_array_equal(column.values, reference.values, column.kind.name, strict=True)


@pytest.mark.parametrize(
    "convert",
    [
        dict,
        lambda X: pd.DataFrame(X, index=[7, 7, 3, 1]),
        lambda X: pd.DataFrame(X, dtype=object),
        lambda X: pd.DataFrame(X).convert_dtypes(),
        lambda X: pa.table(X).to_pandas(types_mapper=pd.ArrowDtype),
        lambda X: {name: it.array for name, it in pd.DataFrame(X).items()},
        pl.DataFrame,
        pl.LazyFrame,
        lambda X: pl.DataFrame(X).to_dict(),
        pa.table,
        pa.record_batch,
        lambda X: {name: pa.array(it) for name, it in X.items()},
        lambda X: pa.table(X).to_pylist(),
    ],
)
def test_every_library_gives_the_values_of_the_csv_file(convert):
    expected = learn(from_csv(pd.DataFrame(COLUMNS).to_csv(index=False)))
    assert [type(kind) for kind, _ in expected] == [
        Numbers, Numbers, Categories, Numbers, Dates, Dates, Dates, Numbers, Categories, Numbers
    ]  # fmt: skip
    assert_same(learn(convert(COLUMNS)), expected)


def test_zones_and_nanoseconds():
    moments = pd.date_range("2024-03-30 00:00:00.123456789", periods=9, freq="7h", tz="Europe/Oslo")
    frame = pd.DataFrame({"a": moments, "b": range(9)})
    expected = learn(from_csv(frame.to_csv(index=False)))
    assert expected[0].values[0] == pytest.approx(moments[0].timestamp(), abs=1e-6)
    for X in (frame, pl.from_pandas(frame), pa.table(frame), frame.to_numpy()):
        assert_array_equal(learn(X)[0].values, expected[0].values)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_narrow_floats_give_their_shortest_decimals(dtype):
    random = np.random.default_rng(0)
    wide = [random.normal(size=9000) * 10.0 ** random.integers(-20, 20, 9000), random.random(9000)]
    wide += [
        random.normal(size=999).round(2),
        2.0 ** np.arange(-99, 99),
        10.0 ** np.arange(-30, 30),
    ]
    values = np.concatenate([*wide, [0, np.nan]])
    values = values[~(np.abs(values) > np.finfo(dtype).max)].astype(dtype)
    assert_array_equal(learn({"a": values})[0].values, [float(str(it)) for it in values])


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical([10, 2, None, 10], categories=[2, 5, 10]),
        pa.array([10, 2, None, 10]).dictionary_encode(),
        pl.Series(["10", "2", None, "10"], dtype=pl.Categorical),
        pl.Series(["10", "2", None, "10"], dtype=pl.Enum(["2", "5", "10"])),
    ],
)
def test_a_categorical_type_means_categories(column):
    kind, values = learn_one(column)
    assert kind.vocabulary.words == ["10", "", "2"]
    assert values.tolist() == [0, 2, 1, 0]
    assert_array_equal(read_one(Numbers("a"), column), [10, 2, np.nan, 10])


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([None], dtype=it)
        for it in (pl.Null, pl.String, pl.Boolean, pl.Date, pl.Time, pl.Categorical)
    ]
    + [
        pa.nulls(1, it)
        for it in (pa.null(), pa.decimal128(5, 2), pa.timestamp("s", "UTC"), pa.list_(pa.int8()))
    ]
    + [pd.Series([None], dtype=it) for it in ("Int8", "boolean", "string", "category", "Float32")],
)
def test_empty_columns(column):
    assert np.isnan([read_one(Numbers("a"), column), read_one(Dates("a"), column)]).all()
    assert read_one(learn_one(["x", "x", ""]).kind, column).tolist() == [1]


def test_types_that_numpy_and_python_lack():
    assert_array_equal(learn_one(pl.Series([1, None, 3], dtype=pl.Int128)).values, [1, np.nan, 3])
    times = pa.array([1, None, 2 * 10**9], pa.time64("ns"))
    for column in (times, pl.Series(times)):
        assert_array_equal(learn_one(column).values, [1e-9, np.nan, 2])


def test_arrays_and_rows():
    rows = [[1.5, "a", "2024-01-31"], [np.nan, "b", "2024-02-01"], [3, "a", ""]]
    expected = learn(as_file({f"x{n}": it for n, it in enumerate(zip(*rows, strict=True))}))
    records = np.array(list(map(tuple, rows)), [("x0", "f4"), ("x1", "S1"), ("x2", "M8[D]")])
    for X in (rows, np.array(rows), np.array(rows, object), records, pd.DataFrame(rows)):
        assert_same(learn(X), expected)
    masked = np.ma.masked_equal([[1], [-9], [3]], -9)
    assert_array_equal(learn(masked)[0].values, [1, np.nan, 3])


def test_names():
    table = as_table(pd.DataFrame({" a  b": [1], 2: [2]}), ["p", "q"])
    assert (table.has_names, table.names, table.own_names) == (True, ["a b", "2"], [" a  b", "2"])
    assert as_table(table) is table
    table = as_table(pd.DataFrame([[1, 2]]), ["p", "q"])
    assert (table.has_names, table.names) == (False, ["p", "q"])
    with pytest.raises(ValueError, match=r"X has 1 features, but \w+ is expecting 2 features"):
        as_table([[1]], ["p", "q"])


def test_unused_columns_are_not_converted():
    table = as_table({"bad": [{}, [], 1j], "a": [1, 2, 4]})
    assert learn(table, ignore=["bad"])[1].values.tolist() == [1, 2, 4]
    piece = table.only([2, 0]).select([1]).part(slice(1))
    assert (piece.columns[0], piece.place(0, 0)) == (["4"], "X, row 2, column 'a'")


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.empty((0, 3)), ValueError, "0 sample"),
        ([], ValueError, "empty"),
        ({}, ValueError, "empty"),
        (pd.DataFrame(), ValueError, "empty"),
        (np.empty((12, 0)), ValueError, r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1"),
        ([[1, 2], [3]], ValueError, "row 1 has length 1"),
        ({"a": [1], "b": [1, 2]}, ValueError, "equally long"),
        ({"a": "text"}, ValueError, "must be a column"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "duplicate column names: 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), ValueError, "duplicate column names: 'a'"),
        ([1, 2], ValueError, "Reshape your data"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (pl.Series([1, 2]), ValueError, "Reshape your data"),
        (np.ones((2, 2, 2)), ValueError, "3-D"),
        (np.ones((2, 2), complex), ValueError, "Complex data not supported"),
        (pd.DataFrame({"a": [1, 1j]}), ValueError, "Complex data not supported"),
        (sparse.csr_array(np.eye(2)), TypeError, "sparse"),
        (sparse.dok_matrix(np.eye(2)), TypeError, "sparse"),
        ([[{"a": 1}], [2]], TypeError, "argument must be .* string.* number"),
        (pl.DataFrame({"a": [[1], [2]]}), TypeError, "column 'a' has an array"),
        ([[1], [-np.inf]], ValueError, "row 1, column 'x0': -inf"),
        ([[1], [10**400]], ValueError, "row 1, column 'x0'.*finite"),
        ([[1.5], [10**400]], ValueError, "row 1, column 'x0'.*finite"),
        ("data.csv", TypeError, "not str"),
        (None, TypeError, "not NoneType"),
    ],
)
def test_bad_input(X, error, message):
    with pytest.raises(error, match=message):
        learn(X)


def test_arrays_need_no_other_library():
    code = (
        "import sys; from fastklr._tables import frames, kinds\n"
        "kinds.learn_columns(frames.as_table([[1, 'a'], [2, 'b']]), [0, 1], kinds.Roles(), [])\n"
        "assert not {'sklearn', 'scipy', 'pandas', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
