"""A table gives the same model as a Parquet file or a workbook as it does as CSV."""

import datetime
import gzip
import json
import sys

import pytest

from tests.tables import QUICK, changed, customers, fail, succeed, with_column, write

pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")
openpyxl = pytest.importorskip("openpyxl")
pytest.importorskip("python_calamine")

# With three decimals, the first column's point could be a thousands mark.
ROWS = changed(customers(), 0, lambda cell, n: f"{cell}{n % 10}7")
ROWS = changed(ROWS, 1, lambda cell, n: cell if n % 9 else "")
TYPED = ROWS[:1] + [[float(a), float(b) if b else None, c, d] for a, b, c, d in ROWS[1:]]


def as_parquet(path, rows):
    columns = dict(zip(rows[0], map(list, zip(*rows[1:], strict=True)), strict=True))
    parquet.write_table(pa.table(columns), path, row_group_size=30)
    return path


def as_workbook(path, rows, **others):
    book = openpyxl.Workbook()
    book.active.title = "Empty"
    for name, content in {"Data": rows, **others}.items():
        sheet = book.create_sheet(name)
        for row in content:
            sheet.append(row)
    book.save(path)
    return path


def as_titled_workbook(path, rows):
    shifted = [[None, *row] for row in rows]
    return as_workbook(path, [[], [None, "Customers"], [], *shifted[:9], [], *shifted[9:]])


def as_compressed_parquet(path, rows):
    return write(path, gzip.compress(as_parquet(path, rows).read_bytes()))


each_format = pytest.mark.parametrize("save", [as_parquet, as_workbook])


def results(data, tmp_path, *options):
    model = tmp_path / "model"
    succeed("fit", data, "-o", model, *QUICK, *options)
    return [
        json.loads(succeed("info", model, "--json").out)["columns"],
        succeed("predict", model, data, "--proba", *options).out,
        succeed("evaluate", model, data, "--json", *options).out,
    ]


@pytest.fixture
def expected(tmp_path):
    return results(write(tmp_path / "data.csv", ROWS), tmp_path)


@pytest.mark.parametrize(
    "save", [as_parquet, as_compressed_parquet, as_workbook, as_titled_workbook]
)
@pytest.mark.parametrize("options", [(), ("--decimal", "comma")], ids=len)
def test_same_model_as_from_csv(save, options, expected, tmp_path):
    assert results(save(tmp_path / "data", TYPED), tmp_path, *options) == expected


@each_format
def test_decimal_commas_in_text_leave_typed_numbers_alone(save, expected, tmp_path):
    rows = changed(TYPED, 1, lambda _, n: ROWS[n + 1][1].replace(".", ","))
    assert results(save(tmp_path / "data", rows), tmp_path) == expected


@each_format
def test_typed_values_as_text(save, expected, tmp_path):
    values = {
        "day": (datetime.date(2024, 2, 1), "2024-02-01"),
        "moment": (datetime.datetime(2024, 2, 1, 13, 5), "2024-02-01T13:05:00"),
        "time": (datetime.time(13, 5), "13:05:00"),
        "wait": (datetime.timedelta(hours=30), "108000"),
        "count": (123456789012, "123456789012"),
        "flag": (True, "True"),
        "remark": ('a "b",\nc', 'a "b",\nc'),
    }
    rows = [[*TYPED[0], *values], [*TYPED[2], *(value for value, _ in values.values())]]
    kept = [word for name in values for word in ("--keep", name)]
    result = succeed("predict", tmp_path / "model", save(tmp_path / "data", rows), *kept)
    assert result.rows[1][:-1] == [text for _, text in values.values()]


def test_index_of_pandas_is_not_the_target(expected, tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(TYPED[1:], [n * n for n in range(80)], TYPED[0])
    for name in (None, "id"):
        frame.astype({"region": "category"}).rename_axis(name).to_parquet(tmp_path / "data")
        assert results(tmp_path / "data", tmp_path) == expected


def test_sheet_is_named_and_can_be_chosen(expected, tmp_path):
    data, model = as_workbook(tmp_path / "data", TYPED[:4], Rest=TYPED), tmp_path / "model"
    result = succeed("predict", model, data)
    assert len(result.rows) == 4
    assert "Read the sheet 'Data', and not 'Empty', 'Rest'" in result.err
    assert results(data, tmp_path, "--sheet", "rest") == expected
    assert "no sheet 'May'" in fail("predict", model, data, "--sheet", "May")
    assert "not a workbook" in fail("predict", model, tmp_path / "data.csv", "--sheet", "May")


def test_error_names_the_sheet_and_its_row(expected, tmp_path):
    rows = changed(TYPED, 0, lambda cell, n: "heavy" if n == 1 else cell)
    data = as_workbook(tmp_path / "data", [[], *with_column(rows, "note", lambda _: "a\nb")])
    assert "(sheet 'Data'), line 4, column 'weight_kg'" in fail("predict", tmp_path / "model", data)


@each_format
def test_damaged_file_and_missing_library(save, tmp_path, monkeypatch):
    data = save(tmp_path / "data", TYPED)
    cut = write(tmp_path / "cut", data.read_bytes()[:-200])
    assert "cannot be read as" in fail("fit", cut, "-o", tmp_path / "model")
    for module in ("pyarrow.parquet", "python_calamine"):
        monkeypatch.setitem(sys.modules, module, None)
    assert "fastklr[formats]" in fail("fit", data, "-o", tmp_path / "model")
