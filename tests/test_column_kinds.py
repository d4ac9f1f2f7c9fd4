"""What a column is taken for, and how its cells are read again."""

import hashlib
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastklr._tables import table as table_module
from fastklr._tables.kinds import Categories, Dates, FreeText, Gaps, LeftOut, Numbers
from tests.column_helpers import as_file, learn, learn_one, read_one

R = random.Random(0)
N = range(120)
WORDS = ["red", "blue", "green", "slow", "quick", "stone", "river", "cloud", "paper", "glass"]
CHINESE = ["很好", "质量", "不错", "太差", "快递", "喜欢", "价格"]
CASES = {
    "amount": (Numbers, [f"${R.randrange(500)}" for _ in N]),
    "flag": (Numbers, ["1" if n % 3 else "" for n in N]),
    "number of rooms": (Numbers, [str(n) for n in N]),
    "price_index": (Numbers, [str(n) for n in N]),
    "store_id": (Numbers, [str(n % 30) for n in N]),
    "day": (Dates, [f"{n % 28 + 1}/{n // 28 + 1}/2024" for n in N]),
    "grade": (Categories, [("1", "2", "3+")[n % 3] for n in N]),
    "city": (Categories, [f"town {n % 40}" for n in N]),
    "diagnosis": (Categories, [f"{'V' * (n % 5 == 0)}{100 + n % 30}" for n in N]),
    "answer": (Categories, [f"I would {WORDS[n % 4]} agree with that" for n in N]),
    "message": (FreeText, [" ".join(R.sample(WORDS, 5)) for _ in N]),
    "remark": (FreeText, [" ".join(R.sample(WORDS, 5)) if n % 3 == 0 else "none" for n in N]),
    "chinese": (FreeText, ["".join(R.sample(CHINESE, 5)) for _ in N]),
    "customerID": (LeftOut, [str(n) if n else "" for n in N]),
    "Order No.": (LeftOut, [str(10**17 + n) if n else str(5) for n in N]),
    "code": (LeftOut, [f"{'QR 7' * (n % 4 == 0)}{40000 + 37 * n}" for n in N]),
    "seat": (LeftOut, [f"{40000 + n}{'AC'[n % 2] * (n % 5 == 0)}" for n in N]),
    "mail": (LeftOut, [f"{WORDS[n % 10]}{n}@example.org" if n % 3 else "" for n in N]),
    "hash": (LeftOut, [hashlib.sha256(bytes(n)).hexdigest()[:8] for n in N]),
    "person": (LeftOut, [f"Dr. {WORDS[n % 10]} {WORDS[n // 12]}son".title() for n in N]),
    "constant": (LeftOut, ["7"] * len(N)),
    "blank": (LeftOut, ["NA" if n % 2 else "" for n in N]),
}  # fmt: skip
TABLE = {name: cells for name, (_, cells) in CASES.items()}
KINDS = {name: kind for name, (kind, _) in CASES.items()}


def kinds(columns):
    return {kind.name: type(kind) for kind, _ in columns}


@pytest.mark.parametrize("source", [dict, as_file])
def test_kinds(source):
    notes = []
    assert kinds(learn(source(TABLE), notes)) == KINDS
    assert all(repr(name) in " ".join(notes) for name in KINDS if KINDS[name] is LeftOut)
    assert ("--" in " ".join(notes)) == (source is as_file)


def test_the_order_of_rows_and_columns_changes_nothing():
    order = random.Random(1).sample(N, len(N))
    shuffled = {name: [TABLE[name][n] for n in order] for name in reversed(TABLE)}
    for before, after in zip(learn(TABLE), reversed(learn(shuffled)), strict=True):
        assert before.kind == after.kind
        if before.values is not None:
            assert_array_equal(np.array(before.values)[order], after.values)


def test_oversampling_changes_no_kind():
    rows = [*N, *N, *random.Random(1).choices(N, k=300)]
    assert kinds(learn({name: [it[n] for n in rows] for name, it in TABLE.items()})) == KINDS


def test_rows_with_different_targets_are_no_copies():
    X = {"shop": [f"s{n % 40}" for n in N], "area": [n % 40 * 1.5 for n in N]}
    assert isinstance(learn(X, target=np.arange(120) % 40)[0].kind, LeftOut)
    assert isinstance(learn(X, target=np.arange(120))[0].kind, Categories)


def test_thousands_of_repeated_values_stay_categories():
    cells = [f"c{n % 3000}" for n in range(9000)] + ["c7"]
    twins = {"city": cells, "twin": [cell + "x" for cell in cells]}
    for kind, values in (learn_one(cells), learn({"a": cells})[0], learn(twins)[0]):
        assert kind.vocabulary.words == ["c7", *sorted(set(cells) - {"c7"})]
        assert [kind.vocabulary.words[at] for at in values] == cells


def test_only_the_given_rows_decide():
    X = {"a": ["x", "y", "y", "z"], "b": [1, 1, 1, 2], "c": [1.5, 2, 3, 4]}
    a, b, c = learn(X, rows=np.arange(3))
    assert a.kind.vocabulary.words == ["y", "x"]
    assert a.values.tolist() == [1, 0, 0, -1]
    assert isinstance(b.kind, LeftOut)
    assert c.values.tolist() == X["c"]


def test_roles_overrule():
    roles = {"ignore": ["amount"], "text": ["hash", "store_id"], "number": ["customerID"]}
    changed = {"amount": LeftOut, "hash": Categories, "store_id": Categories, "customerID": Numbers}
    assert kinds(learn(TABLE, free_text=["city"], **roles)) == KINDS | changed | {"city": FreeText}
    assert learn_one([20240131, 20240201], date=["a"]).values[0] == 1706659200
    with pytest.raises(ValueError, match="two roles"):
        learn(TABLE, text=["day"], date=["day"])


@pytest.mark.parametrize("stray", ["12O0", "1.2K", "about 500", "inf"])
def test_a_stray_cell_among_numbers_is_named(stray):
    X = {"a": [*map(str, range(100, 160)), stray], "b": ["x"] * 61}
    with pytest.raises(ValueError, match=f"line 62, column 'a': '{stray}'.*--text"):
        learn(as_file(X))
    with pytest.raises(ValueError, match=f"row 60, column 'a': '{stray}'[^-]*$"):
        learn(X)


def test_bare_numbers_beside_many_multipliers_are_an_error():
    with pytest.raises(ValueError, match="K' is not"):
        learn_one([f"{1000 + n}{'K' * (n % 2)}" for n in N])


def test_nothing_to_predict_from():
    with pytest.raises(ValueError, match=r"no column to predict from.*one value.*empty.*identify"):
        learn({"a": [1] * 9, "b": [None] * 9, "id": range(9)})
    with pytest.raises(ValueError, match="1 sample"):
        learn([[1, 2]])


def test_a_file_of_numbers_is_parsed_once(monkeypatch):
    table, parse, calls = (
        as_file({"a": ["1.5", "2", ""], "b": "345"}),
        table_module.simple_numbers,
        [],
    )
    monkeypatch.setattr(table_module, "simple_numbers", lambda *it: calls.append(it) or parse(*it))
    assert_array_equal(learn(table)[0].values, [1.5, 2, np.nan])
    assert len(calls) == 2


SPELLINGS = [["0", "1"], [0, 1], [0.0, 1.0], [False, True], ["FALSE", "true"], np.float32([0, 1])]


@pytest.mark.parametrize("new", SPELLINGS)
def test_categories_match_in_any_type(new):
    for trained in SPELLINGS:
        kind, values = learn_one(trained, text=["a"])
        assert read_one(kind, new).tolist() == values.tolist() == [0, 1]
    assert read_one(Numbers("a"), new).tolist() == [0, 1]


def test_gaps_are_counted():
    gaps, kind = Gaps(), learn_one(["x", "y"]).kind
    assert read_one(kind, ["Y ", "z", None, "z"], gaps).tolist() == [1, -1, -1, -1]
    assert (gaps.empty, gaps.unseen, gaps.examples) == ({"a": 1}, {"a": 2}, {"a": "z"})


@pytest.mark.parametrize("dtype", [float, object, str, bool, int, "M8[ns]", "m8[s]"])
def test_an_empty_column_of_any_type_is_accepted(dtype):
    empty, gaps = np.ma.masked_array(np.zeros(2, dtype), True), Gaps()
    assert np.isnan(
        [read_one(kind, empty, gaps) for kind in (Numbers("a", "kg"), Dates("a"))]
    ).all()
    assert read_one(FreeText("a"), empty, gaps) == ["", ""]
    assert read_one(learn_one(["x", "x", ""]).kind, empty, gaps).tolist() == [1, 1]
    assert (gaps.empty, gaps.unseen) == ({"a": 8}, {})
