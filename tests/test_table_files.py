"""A table's preprocessing in model files, and the newer kinds of model in the peers' formats."""

import copy
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fastklr
from fastklr._files.model_file import read_model, write_model
from tests.file_helpers import FIXTURES, predicted, theirs, valued, write_data
from tests.tables import fail, orders, succeed

OLD = FIXTURES / "version-1"


@pytest.mark.parametrize("name", ["table", "table-sparse"])
def test_version_1_opens_whole(name, tmp_path):
    path, again, data = OLD / f"{name}.fastklr", tmp_path / "again", tmp_path / "data.csv"
    expected = json.loads(path.with_suffix(".json").read_text())
    pd.DataFrame(expected["rows"]).to_csv(data, index=False, header=name == "table")
    stored = read_model(path).preprocessing
    fastklr.save(fastklr.load(path), again)
    for model in (path, again):
        rows = succeed("predict", model, data, "--proba").rows[1:]
        assert [row[0] for row in rows] == list(map(str, expected["predict"]))
        chances = np.array([row[1:] for row in rows], float)
        np.testing.assert_allclose(chances, expected["predict_proba"], atol=1e-5)
        facts = json.loads(succeed("info", model, "--json").out)
        assert facts["cross_validation"] == stored["validation"]
        assert (facts["classes"], facts["training_rows"]) == (stored["labels"], stored["rows"])
        columns = stored["encoding"].get("columns", [])
        for old, new in zip(columns, facts.get("columns", []), strict=True):
            assert old.items() <= new.items()
        assert "baseline" not in succeed("info", model).out


def test_version_1_encodes_as_it_did():
    size, weight, colour = read_model(OLD / "table.fastklr").preprocessing["encoding"]["columns"]
    frame = pd.DataFrame({"size": [1e6, None], "weight": [None, -3], "colour": ["red", "mauve"]})
    numbers = [
        (frame[column["name"]].fillna(column["fill"]) - column["centre"]) / column["scale"]
        for column in (size, weight)
    ]
    expected = np.column_stack([*numbers, *(frame["colour"] == c for c in colour["categories"])])
    with pytest.warns(UserWarning, match="mauve"):
        found = fastklr.load(OLD / "table.fastklr")[0].transform(frame)
    np.testing.assert_array_equal(found, expected)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    table, path = orders(), tmp_path_factory.mktemp("table") / "model"
    model = fastklr.TableClassifier(cv=2, kernel="rbf").fit(table.iloc[:, :-2], table["late"])
    fastklr.save(model, path)
    return read_model(path)


def part(plain, key):
    """The first record that has this key."""
    encoding = plain["encoding"]
    records = [plain, encoding, *encoding["columns"], *encoding["features"], plain["validation"]]
    return next(each for each in [*records, plain["owner"][2]] if each.get(key) is not None)


FAULTS = [
    ("labels", lambda labels: labels[:1]),
    ("validation", lambda _: None),
    ("scores", lambda scores: dict.fromkeys(scores, np.nan)),
    ("baselines", lambda _: {}),
    ("columns", lambda columns: columns[1:]),
    ("features", lambda features: features[1:]),
    ("names", lambda names: [name.upper() for name in names]),
    ("target", lambda _: "size"),
    ("encoding", lambda encoding: encoding | {"target_unit": 5}),
    ("columns", lambda all: [c | {"day_first": "no"} if "day_first" in c else c for c in all]),
    ("categories", lambda _: []),
    ("lookup", lambda lookup: lookup[1:]),
    ("lookup", lambda lookup: lookup * np.nan),
    ("terms", lambda terms: terms[1:]),
    ("rarities", lambda rarities: 0 * rarities),
    ("weights", lambda weights: weights[1:]),
    ("intercepts", lambda intercepts: np.tile(intercepts, 2)),
    ("column", lambda _: -1),
    ("column", lambda _: 99),
    ("measure", lambda _: 99),
    ("width", lambda _: 1000),
    ("fill", lambda _: None),
    ("scale", lambda _: 0.0),
    ("knots", lambda knots: knots[::-1]),
    ("heights", lambda heights: heights[1:]),
    ("heights", lambda heights: heights + np.inf),
    ("owner", lambda owner: ["TableRegressor", *owner[1:]]),
    ("owner", lambda owner: ["save", *owner[1:]]),
    ("owner", lambda owner: [*owner[:2], owner[2] | {"predict": 1}]),
    ("owner", lambda owner: owner[:2]),
    ("feature_importances_", lambda shares: shares[1:]),
]


@pytest.mark.parametrize(("key", "spoil"), FAULTS, ids=[key for key, _ in FAULTS])
def test_inconsistent_preprocessing_is_refused(key, spoil, saved, tmp_path):
    plain = copy.deepcopy(saved.preprocessing)
    record = part(plain, key)
    record[key] = spoil(record[key])
    write_model(replace(saved, preprocessing=plain), tmp_path / "model")
    assert "inconsistent" in fail("info", tmp_path / "model")
    with pytest.raises(ValueError, match="inconsistent"):
        fastklr.load(tmp_path / "model")


@pytest.mark.parametrize("gamma", [np.ones(2), np.array([1, 1, 1, 1, -1.0]), np.ones((5, 1))])
def test_inconsistent_gammas_are_refused(gamma, tmp_path):
    model = fastklr.SVR(gamma=np.ones(5)).fit(*valued(20))
    fastklr.save(model, tmp_path / "model")
    saved = read_model(tmp_path / "model")
    function = saved.model.function
    function = replace(function, kernel=replace(function.kernel, gamma=gamma))
    with pytest.raises(ValueError, match="gamma"):
        write_model(replace(saved, model=replace(saved.model, function=function)), tmp_path / "bad")


@pytest.mark.parametrize(
    ("model", "family"),
    [
        (fastklr.KernelRidge(), "svm"),
        (fastklr.KernelRidge(fit_intercept=True), "svm"),
        (fastklr.KernelRidge(fit_intercept=True), "linear"),
        (fastklr.KernelRidge(fit_intercept=True, n_components=3), "svm"),
        (fastklr.KernelRidge(kernel="polynomial", degree=2), "svm"),
        (fastklr.KernelRidge(kernel="rbf", fit_intercept=True, n_components=20), "svm"),
        (fastklr.KernelRidgeCV([0.1, 1], [0.2], cv=2), "svm"),
        (fastklr.SVRCV([1, 4], [0.2], cv=2), "svm"),
    ],
)
def test_regressions_in_the_peers_formats(model, family, tmp_path):
    (X, y), path = valued(60), tmp_path / "model"
    fastklr.save(model.fit(X, y), path, f"lib{family}")
    np.testing.assert_allclose(fastklr.load(path).predict(X), model.predict(X), atol=1e-4)
    found = predicted(theirs, family, write_data(tmp_path / "data", X, y), path)
    np.testing.assert_allclose(found, model.predict(X), atol=1e-4)


def test_what_the_peers_formats_cannot_hold_is_named(tmp_path):
    (X, y), path = valued(30), tmp_path / "model"
    for model, file_format, cause in (
        (fastklr.SVC(gamma=np.arange(5.0)).fit(X, y > 2), "libsvm", "one for each feature"),
        (fastklr.SVR(gamma=[0.5]).fit(X[:, :1], y), "libsvm", "one for each feature"),
        (fastklr.KernelRidge().fit(X, X[:, :2]), "libsvm", "one target"),
        (fastklr.KernelRidge().fit(X, X[:, :2]), "liblinear", "one target"),
        (fastklr.TableRegressor(cv=2, kernel="rbf").fit(X, y), "libsvm", "preprocessing"),
    ):
        with pytest.raises(ValueError, match=cause):
            fastklr.save(model, path, file_format)
    assert not path.exists()
