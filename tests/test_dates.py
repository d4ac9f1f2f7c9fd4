"""Dates and times, against the standard library's reading of them."""

import random
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastklr._tables.kinds import Categories, Dates
from tests.column_helpers import learn_one, read_one


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%MZ", "%Y/%m/%d",
     "%d.%m.%Y", "%d.%m.%y %H:%M", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y %I:%M %p", "%d-%m-%y",
     "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%A, %d %B %Y", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m",
     "%m/%Y", "%B %Y", "%b-%y", "%Y%m%dT%H%M%S", "%a %b %d %H:%M:%S %Y", "%d%b%Y:%H:%M:%S"],
)  # fmt: skip
def test_spellings_agree_with_strptime(spelling):
    draw = random.Random(0).uniform
    moments = [datetime(1969, 1, 2) + timedelta(seconds=draw(0, 3e9)) for _ in range(200)]
    cells = [moment.strftime(spelling) for moment in moments]
    expected = [datetime.strptime(it, spelling).replace(tzinfo=UTC).timestamp() for it in cells]
    kind, values = learn_one([*cells, "", "NA"])
    assert isinstance(kind, Dates)
    np.testing.assert_allclose(values, [*expected, np.nan, np.nan], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31T23:30:00-05:30", utc(2024, 2, 1, 5)),
        ("2024-01-31 01:00:00+0200", utc(2024, 1, 30, 23)),
        ("2024-01-31 01:00:00 PST", utc(2024, 1, 31, 9)),
        ("Wednesday, January 31st, 2024 at 12:05\u202fam", utc(2024, 1, 31, 0, 5)),
        (" 2nd of Sept. 2024 ", utc(2024, 9, 2)),
        ("1/31/2024 3 PM", utc(2024, 1, 31, 15)),
        ("31.1.2024", utc(2024, 1, 31)),
        ("05/05/2024", utc(2024, 5, 5)),
        ("12:30 PM", 45000),
        ("0:00:01.5", 1.5),
        (20240131, utc(2024, 1, 31)),
        (date(2024, 2, 29), utc(2024, 2, 29)),
        (np.datetime64("1960-01-01T06"), utc(1960, 1, 1, 6)),
    ],
)
@pytest.mark.parametrize("day_first", [None, True, False])
def test_unambiguous_cells_need_no_order(cell, expected, day_first):
    assert_array_equal(read_one(Dates("a", day_first), [cell, None]), [expected, np.nan])


@pytest.mark.parametrize(
    "cell", ["2023-02-29", "2024-13-01", "31/31/2024", "2024-01-01 25:00", "13:00 PM", "soon", 3.5]
)
def test_impossible_dates_are_named(cell):
    with pytest.raises(ValueError, match=f"row 1, column 'a': '{cell}' is not a date"):
        read_one(Dates("a"), ["2024-01-01", cell])


def test_a_stray_cell_among_dates_is_an_error():
    with pytest.raises(ValueError, match="row 9, column 'a': 'soon' is not a date"):
        learn_one([f"2024-01-0{day}" for day in range(1, 10)] + ["soon"])


def test_the_order_is_remembered():
    for cells, month in ((["01/02/2024", "13/02/2024"], 2), (["01/02/2024", "02/13/2024"], 1)):
        kind, values = learn_one(cells)
        assert kind == Dates("a", month == 2)
        assert values[0] == read_one(kind, cells[:1])[0] == utc(2024, month, 3 - month)


@pytest.mark.parametrize("spelling", ["01/{:02}/2024", "{}/1/2024"])
def test_monthly_data_settles_the_order(spelling):
    values = learn_one([spelling.format(month) for month in range(1, 13)]).values
    assert_array_equal(values, [utc(2024, month, 1) for month in range(1, 13)])


def test_an_ambiguous_column_becomes_categories():
    cells, notes = ["03/04/2024", "05/06/2024", "02/03/2024"], []
    assert isinstance(learn_one(cells, notes=notes).kind, Categories)
    assert "'02/03/2024' has the day or the month first" in notes[0]
    with pytest.raises(ValueError, match="could have the day or the month first"):
        learn_one(cells, date=["a"])


def test_contradictions_name_the_cells():
    with pytest.raises(ValueError, match=r"'13/01/2024' has the day first.*'01/14/2024'"):
        learn_one(["13/01/2024", "01/14/2024", "15/01/2024"])
    with pytest.raises(ValueError, match=r"'12:30' is a time of day alone.*'2024-01-01'"):
        learn_one(["12:30", "2024-01-01"])
    with pytest.raises(ValueError, match=r"'01/14/2024'.*other order.*'01/02/2024'"):
        read_one(Dates("a", True), ["01/02/2024", "01/14/2024"])


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2.10", "3.1.12", "2.11.13", "1.0.0"],
        ["1.2", "1.2.1", "1.3", "2.0.1", "1.10"],
        ["555-123-4567", "555-987-6543"],
        ["10-12", "1-5", "13-20"],
        ["2019-2020", "2020-2021"],
        ["2009-10", "2010-11", "2011-12"],
        ["10:00-12:00", "12:00-14:00"],
        ["12:30", "10:15", "11:00", "09:59", "45:30"],
        ["1/1000", "1/4000", "1/2000"],
        ["May", "June"],
    ],
)
def test_lookalikes_are_not_dates(cells):
    assert isinstance(learn_one(cells * 4).kind, Categories)
