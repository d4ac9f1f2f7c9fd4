"""TableClassifier and TableRegressor on raw tables."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastklr
from fastklr import LongFitWarning, TableClassifier, TableRegressor

each_estimator = pytest.mark.parametrize("estimator", [TableClassifier, TableRegressor])


def customers(rows=600, seed=0):
    """The table, and a noisy target that depends on `age`, `income` and `plan` alone."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "customer_id": generator.permutation(10 * rows)[:rows],
            "age": generator.integers(18, 80, rows).astype(float),
            "income": np.exp(generator.normal(10, 1, rows)).round(),
            "plan": generator.choice(["basic", "plus", "pro"], rows),
            "noise": generator.normal(size=rows),
            "town": generator.choice(list("ABCDEFG"), rows),
        }
    )
    y = 2 * (X.age > 50) + (np.log(X.income) - 10) * np.where(X.plan == "pro", 2, 0.5)
    X.loc[generator.random(rows) < 0.05, "noise"] = np.nan
    return X, (y + generator.normal(0, 0.3, rows)).to_numpy()


def problem(estimator, rows=600, seed=0):
    X, y = customers(rows, seed)
    return X, np.where(y > 1, "yes", "no") if estimator is TableClassifier else y


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@parametrize_with_checks([TableClassifier(), TableRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


@each_estimator
def test_it_finds_the_columns_that_matter(estimator):
    X, y = problem(estimator)
    model = estimator().fit(X, y)
    assert model.score(*problem(estimator, seed=1)) > 0.9
    importances = dict(zip(X, model.feature_importances_, strict=True))
    assert importances["customer_id"] == 0
    assert importances["noise"] + importances["town"] < 0.02
    assert min(importances["age"], importances["income"]) > 0.15
    assert model.columns_["customer_id"].startswith("left out")
    assert (model.columns_["age"], model.columns_["plan"]) == ("number", "category, with 3 values")
    assert_array_equal(scores(model.estimator_, model[:-1].transform(X)), scores(model, X))


def test_it_chooses_the_kernel_that_suits_and_beats_boosting():
    generator = np.random.default_rng(0)
    X, noise = generator.uniform(-2, 2, (2000, 5)), generator.normal(0, 0.1, 2000)
    smooth = np.sin(X[:, 0] + X[:, 1]) * X[:, 2]
    steps = np.floor(X[:, 0] * 2) % 2 + (X[:, 1] > 0.3)
    for y, kernel in ((smooth, "rbf"), (steps, "laplacian")):
        assert TableRegressor().fit(X[:800], (y + noise)[:800]).estimator_.kernel == kernel
    ours, theirs = (
        1 - model.fit(X[:800], (smooth + noise)[:800]).score(X[800:], smooth[800:])
        for model in (TableRegressor(), HistGradientBoostingRegressor())
    )
    assert ours < theirs / 4


@each_estimator
def test_units_and_order_change_nothing(estimator):
    X, y = problem(estimator)
    moved = X.assign(age=X.age * 12.1 + 7, income=X.income / 1e6 - 3).iloc[:, ::-1]
    rows = np.random.default_rng(0).permutation(len(y))
    first, second = (
        estimator(n_jobs=1).fit(X, y),
        estimator(n_jobs=3).fit(moved.iloc[rows], y[rows]),
    )
    assert_allclose(scores(second, moved), scores(first, X), atol=1e-4)
    assert_allclose(second.best_score_, first.best_score_, atol=1e-6)
    assert_allclose(second.feature_importances_[::-1], first.feature_importances_, atol=1e-4)


def test_the_units_of_y_change_nothing():
    X, y = customers()
    plain, scaled = (TableRegressor().fit(X, each) for each in (y, 1e-9 * (y + 500)))
    assert_allclose(1e9 * scaled.predict(X) - 500, plain.predict(X), atol=5e-3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: pl.DataFrame(X.to_dict("list")),
        pa.Table.from_pandas,
        lambda X: X.to_dict("list"),
        lambda X: X.to_numpy(),
    ],
    ids=["polars", "arrow", "dict", "array"],
)
def test_every_kind_of_frame_gives_the_same_model(convert):
    X, y = customers(200)
    X = X.drop(columns="customer_id")
    expected = TableRegressor().fit(X, y).predict(X)
    assert_array_equal(TableRegressor().fit(convert(X), y).predict(convert(X)), expected)


@pytest.mark.parametrize("cells", [1, 40])
def test_wild_cells_do_not_flatten_their_column(cells):
    X, y = problem(TableClassifier)
    X.loc[: cells - 1, "age"] = 99999
    assert TableClassifier().fit(X, y).score(*problem(TableClassifier, seed=1)) > 0.9


def test_an_empty_cell_can_be_the_signal():
    X, _ = customers(300)
    y = X.noise.isna()
    assert TableClassifier().fit(X, y).score(X, y) == 1


def test_a_category_with_thousands_of_values_is_learned_honestly():
    generator = np.random.default_rng(0)
    shops, effects = generator.integers(1500, size=12_000), generator.normal(size=1500)
    X = pd.DataFrame({"shop": [f"S{shop}" for shop in shops], "x": generator.normal(size=12_000)})
    y = effects[shops] + X.x + generator.normal(0, 0.5, 12_000)
    model = TableRegressor(kernel="rbf").fit(X[:9000], y[:9000])
    with pytest.warns(UserWarning, match="category unknown to the model"):
        score = model.score(X[9000:], y[9000:])
    assert score > 0.78  # x alone gives 0.44, and adding each shop's mean of y about 0.8
    assert abs(model.best_score_ - score) < 0.03


def test_several_large_categories_do_not_leak_the_target():
    rng = np.random.default_rng(1)
    X = pd.DataFrame({f"h{n}": [f"k{i}" for i in rng.integers(0, 70, 2900)] for n in range(5)})
    y = rng.random(2900) > 0.5
    with warnings.catch_warnings(action="ignore"):
        model = TableClassifier().fit(X[:2000], y[:2000])
    assert model.best_score_ == pytest.approx(-np.log(2), abs=0.02)
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < np.log(2) + 0.02


def test_a_fine_pattern_that_only_some_folds_find_is_fitted():
    X = np.random.default_rng(0).random((2000, 2))
    y = np.floor(X * 10).sum(axis=1) % 2
    assert TableClassifier().fit(X[:1400], y[:1400]).score(X[1400:], y[1400:]) > 0.8


def test_folds_that_hold_out_one_class_choose_nothing():
    X = np.random.default_rng(0).normal(size=(200, 4))
    with pytest.warns(RuntimeWarning, match="No split could be scored"):
        model = TableClassifier().fit(X, np.arange(200) == 0)
    assert np.isnan(model.best_score_)
    assert 1e-3 < model.predict_proba(-X)[:, 1].mean() < 0.02


@pytest.mark.parametrize("labels", [[0, 1, 2], [2, 1, 0], [2020, 2021, 2022]])
def test_integer_labels_are_matched_and_arrays_go_by_position(labels):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=labels)
    model = TableRegressor().fit(X, X[labels[0]])
    assert_array_equal(model.predict(X[labels[::-1]]), model.predict(X))
    assert_array_equal(model.predict(X.to_numpy()), model.predict(X))


def test_dates_give_a_trend_and_cycles_that_work_next_year():
    times = pd.date_range("2021-01-01", "2023-12-31", freq="11h")
    y = 3 * np.sin(2 * np.pi * times.dayofyear / 365) + 2 * (times.dayofweek >= 5)
    y = (y + np.cos(2 * np.pi * times.hour / 24) + np.linspace(0, 1.5, len(times))).to_numpy()
    y = y + np.random.default_rng(0).normal(0, 0.2, len(y))
    past = times.year < 2023
    X = pd.DataFrame({"when": times.strftime("%d.%m.%Y %H:%M")})
    model = TableRegressor().fit(X[past], y[past])
    assert model.columns_ == {"when": "date"}
    assert model.score(pd.DataFrame({"when": times[~past]}), y[~past]) > 0.95


@each_estimator
def test_text_counts_beside_numbers(estimator, tmp_path):
    generator = np.random.default_rng(0)
    fillers = [f"word{n}" for n in range(200)]
    moods, x = generator.integers(3, size=900), generator.normal(size=900)
    texts = [" ".join([*generator.choice(fillers, 6), ("Bad", "fine", "GREAT")[m]]) for m in moods]
    X, y = pd.DataFrame({"review": texts, "x": x}), moods + x / 2
    y = np.digitize(y, [0.5, 1.5]) if estimator is TableClassifier else y
    model = estimator().fit(X[:600], y[:600])
    assert model.columns_["review"] == "text"
    assert model.score(X[600:], y[600:]) > 0.88
    fastklr.save(model, tmp_path / "model")
    for copy in (fastklr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(scores(copy, X), scores(model, X))
        assert_array_equal(copy.feature_importances_, model.feature_importances_)
        assert (copy.best_score_, copy.columns_) == (model.best_score_, model.columns_)


def test_the_score_is_honest_where_the_learner_could_overfit():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(4400, 80))
    y = X[:, 0] + generator.logistic(size=4400) > 0
    model = TableClassifier().fit(np.tile(X[:400], (2, 1)), np.tile(y[:400], 2))
    assert abs(-model.best_score_ - log_loss(y[400:], model.predict_proba(X[400:]))) < 0.05


@pytest.mark.parametrize("cv", [None, GroupKFold(4)])
def test_groups_do_not_vouch_for_themselves(cv):
    generator = np.random.default_rng(0)
    groups = np.arange(800) % 100
    X = generator.normal(size=(100, 4))[groups] + generator.normal(0, 0.01, (800, 4))
    y = generator.integers(2, size=100)[groups]
    with pytest.warns(UserWarning, match="no better than the class shares"):
        assert TableClassifier(cv=cv).fit(X, y, groups=groups).best_score_ < -0.6


def test_a_time_splitter_keeps_the_future_out_of_category_means():
    generator = np.random.default_rng(0)
    batches = np.arange(1200) // 8
    X = pd.DataFrame({"batch": [f"B{n}" for n in batches], "x": generator.normal(size=1200)})
    y = generator.integers(2, size=150)[batches]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert (
            TableClassifier(cv=TimeSeriesSplit(3), scoring="accuracy").fit(X, y).best_score_ < 0.65
        )


def test_class_weights_and_scorers_count():
    X, y = customers()
    rare = y + np.random.default_rng(0).normal(0, 1.5, len(y)) > 4
    plain = TableClassifier(scoring="roc_auc").fit(X, rare)
    assert abs(plain.best_score_ - roc_auc_score(rare, y)) < 0.1
    assert plain.baseline_score_ == 0.5
    balanced = TableClassifier(class_weight="balanced").fit(X, rare)
    assert balanced.predict(X)[rare].mean() > plain.predict(X)[rare].mean() + 0.2
    own = TableClassifier(scoring=lambda model, X, y: np.mean((model.predict(X) == y)[X.age > 30]))
    assert 0.8 < own.fit(X, rare).best_score_ < 1


def test_few_distinct_rows_are_learned():
    X = np.random.default_rng(0).integers(2, size=(500, 3))
    assert TableClassifier().fit(X, X.sum(axis=1) % 2).score(X, X.sum(axis=1) % 2) == 1


@each_estimator
def test_a_large_table_is_tuned_on_a_sample_and_restricted(estimator, monkeypatch):
    monkeypatch.setattr("fastklr._tables.selection._TUNED_ROWS", 500)
    monkeypatch.setattr("fastklr._tables.planning._MOST_EXACT_ROWS", 1000)
    monkeypatch.setattr("fastklr._tables.planning._COMPONENTS", (100, 200))
    model = estimator().fit(*problem(estimator, 2500))
    assert model.estimator_.n_components == 200 >= len(model.estimator_.support_)
    assert model.score(*problem(estimator, seed=1)) > 0.92


@pytest.mark.parametrize("model", [TableRegressor(), fastklr.KernelRidgeCV()], ids=repr)
def test_a_long_fit_warns_before_any_tuning(model, monkeypatch):
    monkeypatch.setattr("fastklr._fitting.estimate._LONG_FIT_SECONDS", 0)
    monkeypatch.setattr("fastklr._tuning.scoreboard.Scoreboard.score", None)
    X = np.random.default_rng(0).normal(size=(13_000, 2))
    with warnings.catch_warnings(action="error"), pytest.raises(LongFitWarning, match="minutes"):
        model.fit(X, X[:, 0])


@each_estimator
def test_no_time_still_gives_a_model(estimator):
    X, y = problem(estimator)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = estimator(max_time=1e-6).fit(X, y)
    assert not model.converged_
    assert np.isfinite(scores(model, X)).all()


@each_estimator
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X[:0], "empty"),
        (lambda X: X[[]], "empty"),
        (lambda X: X[["age", "plan"]].assign(age=1, plan="pro"), "only one value"),
        (lambda X: X[["age", "noise"]] * np.nan, "all cells are empty"),
        (lambda X: X[["customer_id"]], "identify the rows"),
        (lambda X: X.assign(age=np.inf), "not a finite number"),
    ],
)
def test_a_table_with_nothing_to_learn_from_is_refused(estimator, change, message):
    X, y = problem(estimator, 100)
    model = estimator().fit(X, y)
    before = scores(model, X)
    with pytest.raises(ValueError, match=message):
        model.fit(change(X), y[: len(change(X))])
    assert_array_equal(scores(model, X), before)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (TableRegressor(), np.ones(100), "y is constant"),
        (TableRegressor(), np.full(100, np.nan), "NaN"),
        (TableClassifier(), np.ones(100), "at least 2 classes"),
        (TableClassifier(kernel="poly"), np.arange(100) % 2, "'kernel' parameter"),
        (TableClassifier(n_components="all"), np.arange(100) % 2, "'n_components' parameter"),
        (TableClassifier(cv=1), np.arange(100) % 2, "'cv' parameter"),
        (TableRegressor(scoring="accuracy"), np.arange(100) / 7, "a score of regressions"),
    ],
)
def test_bad_targets_and_parameters_are_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(customers(100)[0], y)


def test_prediction_matches_columns_by_name():
    X, y = customers(200)
    model = TableRegressor().fit(X, y)
    others = X.iloc[:, :0:-1].assign(extra=1)
    assert_array_equal(model.predict(others), model.predict(X))
    with pytest.raises(ValueError, match="no column 'age'"):
        model.predict(X.drop(columns="age"))
