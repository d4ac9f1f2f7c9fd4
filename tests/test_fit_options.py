"""The task, kernel, score and folds of `fastklr fit`, and the other commands on its new models."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline

import fastklr
from fastklr._commands import console
from fastklr._commands.time_folds import TimeFolds
from fastklr._tables.labels import is_measurement
from tests.file_helpers import valued, write_data
from tests.tables import QUICK, fail, orders, succeed, write

ORDERS = orders()
CLASSES, PRICES = ORDERS.drop(columns="price"), ORDERS.drop(columns="late")
SMALL = CLASSES[["size", "colour", "late"]]
LEARNED = ("--kernel", "laplacian", "--folds", 2, "-q")
each_route = pytest.mark.parametrize("route", [LEARNED, QUICK], ids=["learned", "plain"])


class Files:
    def __init__(self, folder):
        self.data, self.model = folder / "data.csv", folder / "model"

    def holding(self, frame, **options):
        frame.to_csv(self.data, index=False, **options)
        return self.data

    def fit(self, frame, *options, run=succeed):
        return run("fit", self.holding(frame), "-o", self.model, *options)

    def info(self):
        return json.loads(succeed("info", self.model, "--json").out)

    def evaluate(self, *options):
        return json.loads(succeed("evaluate", self.model, self.data, "--json", *options).out)

    def predict(self, *options):
        return np.array(succeed("predict", self.model, self.data, *options).rows[1:])


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.mark.parametrize("target", ["late", "price"])
def test_frame_and_csv_give_the_same_model(target, files):
    X, y = ORDERS.iloc[:, :-2], ORDERS[target]
    result = files.fit(X.join(y))
    for sentence in (
        "1 numeric column: 'size'",
        "2 text columns: 'colour', 'shop'",
        "1 date column: 'day'",
        "1 free-text column: 'review'",
        "Left out 'order_id'",
        "Filled 12 empty cells",
        "chosen by cross-validation",
        "regression (--task classification" if target == "price" else "classification (--task reg",
    ):
        assert sentence in result.out
    assert "100%" in result.err
    direct = (fastklr.TableRegressor if target == "price" else fastklr.TableClassifier)().fit(X, y)
    loaded, new = fastklr.load(files.model), orders(seed=1)
    assert (type(loaded), loaded.get_params()) == (type(direct), direct.get_params())
    assert loaded.best_score_ == direct.best_score_
    assert list(loaded.feature_names_in_) == list(loaded.columns_) == list(X)
    method = "predict" if target == "price" else "predict_proba"
    np.testing.assert_array_equal(getattr(loaded, method)(new), getattr(direct, method)(new))

    columns = files.info()["columns"]
    assert [c["kind"] for c in columns] == ["number", "category", "category", "date", "free text"]
    assert [c["importance"] for c in columns] == direct.feature_importances_[1:].tolist()
    assert re.search(r"review +[\d.]+% +free text", succeed("info", files.model).out)


RANDOM = np.random.default_rng(0)
TARGETS = {
    "fractions": (RANDOM.normal(size=300).round(2), True),
    "few rows": ([1.5, 2.25, 3, 7, 9], True),
    "ages": (RANDOM.integers(18, 70, 2000), True),
    "counts": (RANDOM.poisson(RANDOM.gamma(3, 2, 5000)), True),
    "round prices": (50 * RANDOM.integers(2, 60, 2000), True),
    "units": ([f"{n} kg" for n in RANDOM.integers(1, 40, 2000)], True),
    "thousands": ([f"{n:,}" for n in RANDOM.integers(900, 10**7, 300)], True),
    "many values": (RANDOM.integers(0, 10**6, 30_000), True),
    "a slip": ([*RANDOM.normal(size=99), "high"], True),
    "ratings": (RANDOM.integers(1, 11, 300) / 2, False),
    "few prices": (["$5", "$10", "$20"] * 9, False),
    "letters": (RANDOM.integers(1, 27, 300), False),
    "even classes": (np.arange(1030) % 100, False),
    "uneven classes": (np.repeat(np.arange(40), RANDOM.integers(2, 200, 40)), False),
    "postcodes": (RANDOM.choice(RANDOM.integers(10_000, 99_999, 40), 2000), False),
    "codes": ([f"{n:03}" for n in RANDOM.integers(5, 60, 2000)], False),
    "words": ([f"c{n}" for n in range(300)], False),
}


@pytest.mark.parametrize(("values", "expected"), TARGETS.values(), ids=TARGETS)
def test_what_is_a_measurement(values, expected):
    assert is_measurement("y", ["", "NA", *map(str, values)]) is expected


def test_options_overrule_or_imply_the_task(files):
    ages = pd.DataFrame({"x": np.arange(150) % 25 + np.arange(150) / 150})
    ages["age"] = 20 + np.arange(150) % 25
    assert "is regression" in files.fit(ages, *QUICK).out
    for options in ("--task classification", "--many-classes", "--balanced", "--model logistic"):
        assert "25 classes" in files.fit(ages, "-C", 1, "--folds", 2, *options.split()).out
    for options in ("--task regression", "--scoring neg_mean_absolute_error"):
        files.fit(ages.assign(age=ages["age"] // 10), *QUICK, *options.split())
        assert files.info()["model"] == "KernelRidge"


@each_route
@pytest.mark.parametrize("form", ["${:,.2f}", "{:.0f} kg", "{:,.0f}"])
def test_target_with_units_marks_and_empty_cells(form, route, files):
    bare = PRICES[["size", "colour"]].assign(price=(100 * PRICES["price"]).round())
    bare.loc[:4, "price"] = np.nan
    files.fit(bare, *route)
    expected = files.evaluate()
    typed = bare.assign(price=bare["price"].map(form.format, na_action="ignore"))
    assert "5 rows without a target" in files.fit(typed, *route).out
    assert files.evaluate() == expected
    assert expected["rows"] == 235
    assert expected["r2"] > 0.7
    files.holding(bare.assign(price="3 lb"))
    assert "'3 lb' is not" in fail("evaluate", files.model, files.data)


def test_sparse_regression(files):
    X, y = valued()
    write_data(files.data, X, y)
    assert "is regression" in succeed("fit", files.data, "-o", files.model).out
    model = fastklr.load(files.model)
    assert isinstance(model, Pipeline)
    again = clone(model).fit(X, y)
    np.testing.assert_allclose(files.predict()[:, 0].astype(float), again.predict(X), atol=1e-2)
    assert files.info()["cross_validation"]["r2"] > 0.8


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("options", [[], ["-C", 1], ["--model", "svc"]])
def test_kernel(kernel, options, files):
    files.fit(SMALL, "--kernel", kernel, "--folds", 2, *options)
    facts = files.info()
    assert facts["kernel"] == kernel
    assert isinstance(facts["gamma"], float if options else list)
    assert isinstance(fastklr.load(files.model), Pipeline) == bool(options)


def test_n_components(files):
    files.fit(SMALL, *LEARNED, "--n-components", 9)
    assert files.info()["support_vectors"] == 9
    files.fit(SMALL, *LEARNED, "--n-components", "all")
    assert fastklr.load(files.model).n_components is None


@pytest.mark.parametrize("model", ["klr", "svc", "logistic", "linear-svc"])
def test_scoring(model, files):
    out = files.fit(SMALL, "--model", model, "--scoring", "roc_auc", "--folds", 2).out
    assert re.search(r"roc_auc: 0\.[89]\d+ \(baseline 0\.5000\)", out)
    assert files.info()["cross_validation"]["accuracy"] > 0.75


@each_route
@pytest.mark.parametrize("scoring", ["f1", "recall", "average_precision", "neg_brier_score"])
def test_scoring_takes_the_second_class_for_positive(scoring, route, files):
    files.fit(SMALL.assign(late=(SMALL["late"] == "yes") + 0), *route, "--scoring", scoring)
    expected = files.info()["cross_validation"]
    files.fit(SMALL, *route, "--scoring", scoring)
    assert files.info()["cross_validation"] == expected


def test_a_warning_of_every_fold_is_shown_once(files):
    assert files.fit(SMALL, *QUICK, "--scoring", "top_k_accuracy").err.count("perfect score") == 1


@each_route
def test_groups_stay_whole_and_are_no_feature(route, files):
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(40), 6)
    X = random.normal(size=(40, 4))[patient] * 3 + random.normal(size=(240, 4)) / 50
    frame = pd.DataFrame(X, columns=list("abcd")).assign(patient=patient, y=patient % 2)
    files.fit(frame, *route, "--ignore", "patient")
    assert files.info()["cross_validation"]["accuracy"] > 0.75
    result = files.fit(frame, *route, "--groups", "patient")
    assert files.info()["cross_validation"]["accuracy"] < 0.7
    assert "fastklr: warning: The best model is no better than the class shares" in result.err
    assert all(line.startswith("fastklr: warning: ") for line in result.err.splitlines())
    files.holding(frame[list("abcd")])
    assert len(files.predict()) == 240


@pytest.mark.parametrize(
    "times",
    [np.arange(60.0), np.arange(60) // 7, [0] * 58 + [1, 2], [0] + [5] * 59, [2, np.nan, 1]],
)
def test_time_folds_train_on_the_past(times):
    times = np.random.default_rng(0).permutation(np.array(times, float))
    splits = list(TimeFolds(times, 5).split())
    assert 1 <= len(splits) <= 5
    for train, test in splits:
        assert sorted(train) == np.flatnonzero(times < times[test].min()).tolist()
        assert set(test) == set(np.flatnonzero(np.isin(times, times[test])))
    rows = [*splits[0][0], *np.concatenate([test for _, test in splits])]
    assert sorted(rows) == np.flatnonzero(~np.isnan(times)).tolist()


@each_route
def test_time_ignores_the_order_of_the_rows(route, files):
    frame = CLASSES[["day", "size", "late"]]
    files.fit(frame, *route, "--time", "day")
    facts, chances = files.info(), fastklr.load(files.model).predict_proba(frame)
    assert facts["columns"][0]["kind"] == "date"
    assert facts["cross_validation"]["rows"] == pytest.approx(160, abs=2)
    files.fit(frame.sort_values("late"), *route, "--time", "day")
    assert files.info()["cross_validation"] == pytest.approx(facts["cross_validation"], rel=1e-3)
    np.testing.assert_allclose(fastklr.load(files.model).predict_proba(frame), chances, atol=1e-3)


@pytest.mark.parametrize(("form", "route"), [("b{}", LEARNED), ("it is batch b{} no {}", QUICK)])
def test_time_keeps_the_future_out_of_the_encoding(form, route, files):
    """Each batch has a class of its own, which nothing earlier foretells."""
    random, batch = np.random.default_rng(0), np.arange(900) // 6
    names = [form.format(name, n) for n, name in enumerate(random.permutation(150)[batch])]
    frame = pd.DataFrame({"t": range(900), "batch": names, "y": random.integers(0, 2, 150)[batch]})
    files.fit(frame, *route, "--time", "t")
    assert files.info()["cross_validation"]["accuracy"] < 0.65


def test_time_scores_equal_scikit_learns(files):
    frame = PRICES[["size", "price"]].dropna().head(120)
    frame.insert(0, "week", np.arange(120) % 3)
    files.fit(frame, *QUICK, "--time", "week", "--scoring", "neg_mean_absolute_error")
    model, week = fastklr.load(files.model), frame["week"].to_numpy()
    cv = [(np.flatnonzero(week < n), np.flatnonzero(week == n)) for n in (1, 2)]
    scores = cross_val_score(model, frame, frame["price"], cv=cv, scoring="neg_mean_absolute_error")
    found = files.info()["cross_validation"]["neg_mean_absolute_error"]
    assert found == pytest.approx(scores.mean(), rel=1e-3)


def test_date_and_free_text_options(files):
    frame = SMALL.assign(day=CLASSES["day"].str.replace("-", ""))[["day", *SMALL]]
    options = (*QUICK, "--date", "day", "--free-text", "colour")
    assert "Left out 'colour': the texts share no word" in files.fit(frame, *options).out
    files.fit(frame.assign(colour=frame["colour"] + np.resize([" box", " lamp"], 240)), *options)
    assert [column["kind"] for column in files.info()["columns"]] == ["date", "number", "free text"]


def test_threshold(files):
    files.fit(SMALL, *QUICK)
    usual = files.predict("--proba")
    result = succeed("predict", files.model, files.data, "--proba", "--threshold", 0.2)
    assert "'yes' where its probability is at least 0.2" in result.err
    found = np.array(result.rows[1:])
    np.testing.assert_array_equal(found[:, 1:], usual[:, 1:])
    np.testing.assert_array_equal(found[:, 0] == "yes", usual[:, 2].astype(float) >= 0.2)
    assert (found[:, 0] != usual[:, 0]).any()
    assert "from 0 to 1" in fail("predict", files.model, files.data, "--threshold", 20)
    for options, cause in (("--target colour", "2 classes"), ("--model linear-svc", "gives none")):
        files.fit(SMALL, "-C", 1, "--folds", 2, *options.split())
        assert cause in fail("predict", files.model, files.data, "--threshold", 0.5)


def test_baselines_equal_those_of_constant_models(files):
    out = files.fit(SMALL, *QUICK).out
    y = SMALL["late"]
    dummy = DummyClassifier().fit(y, y)
    expected = {
        "accuracy": dummy.score(y, y),
        "balanced_accuracy": 0.5,
        "log_loss": metrics.log_loss(y, dummy.predict_proba(y)),
        "brier_score": metrics.brier_score_loss(y == "yes", dummy.predict_proba(y)[:, 1]),
        "roc_auc": 0.5,
    }
    assert files.evaluate()["baseline"] == pytest.approx(expected)
    assert files.info()["baseline"]["log_loss"] == pytest.approx(expected["log_loss"], abs=0.01)
    assert out.count("baseline 0.") == succeed("info", files.model).out.count("baseline 0.") == 2
    assert succeed("evaluate", files.model, files.data).out.count("(baseline 0.") == 5

    files.fit(PRICES[["size", "price"]], *QUICK)
    errors = PRICES["price"] - PRICES["price"].mean()
    expected = {"root_mean_squared_error": errors.std(ddof=0), "r2": 0}
    expected["mean_absolute_error"] = errors.abs().mean()
    assert files.evaluate()["baseline"] == pytest.approx(expected)


@each_route
def test_time_limit_is_one_line_and_leaves_a_model(route, files):
    result = files.fit(SMALL, *route, "--max-time", 1e-9)
    assert re.search("^fastklr: warning: .*--max-time", result.err, re.MULTILINE)
    assert "no fold was finished" in result.out
    assert len(files.predict()) == 240


@pytest.mark.parametrize("options", [[], ["--model", "logistic"]], ids=["learned", "plain"])
def test_progress_reaches_a_log(options, files, monkeypatch):
    monkeypatch.setattr(console, "_SECONDS_BETWEEN_LINES", 0)
    shares = list(map(int, re.findall(r"fitting: (\d+)%", files.fit(SMALL, *options).err)))
    assert (shares[0], shares[-1]) == (0, 100)
    assert len(set(shares)) > 3


def test_mistakes(files):
    frame = SMALL.assign(same=1)[["same", *SMALL]]
    for options, cause in {
        "--task regression --model svc": "--model svc is for classification",
        "--task classification --scoring r2": "--scoring r2 for regression",
        "--task regression": "line 2, column 'late'",
        "--task regression --target same": "only one value",
        "--scoring rocauc": "'roc_auc'",
        "--scoring neg_log_loss --model linear-svc": "needs probabilities",
        "--scoring f1 --target colour": "use f1_macro",
        "--model logistic --kernel rbf": "has none",
        "--groups colour --time size": "not allowed with",
        "--groups late": "names the target",
        "--groups same": "one group",
        "--time same": "2 different times",
        "--time colour": "dates or numbers",
        "--time when": "no column 'when'",
        "--date colour": "column 'colour'",
    }.items():
        assert cause in files.fit(frame, "-q", *options.split(), run=fail)
    write(files.data, "1 1:2\n2 1:3\n")
    assert "Leave out --time" in fail("fit", files.data, "-o", files.model, "--time", "t")
    assert not files.model.exists()


@pytest.mark.parametrize("names", ["columns and target", "columns", "none"])
def test_table_estimators_saved_from_python(names, files):
    frame = PRICES[["order_id", "size", "colour", "price"]]
    X, y = frame.iloc[:, :-1], frame["price"]
    X, y = X.to_numpy() if names == "none" else X, y if "target" in names else y.to_numpy()
    model = fastklr.TableRegressor(cv=2, kernel="rbf").fit(X, y)
    fastklr.save(model, files.model)
    assert files.info()["target"] == ("price" if "target" in names else None)
    assert "None" not in succeed("info", files.model).out
    for header, options in ((True, []), (False, ["--no-header"])):
        files.holding(frame, header=header)
        assert files.evaluate(*options)["r2"] == pytest.approx(model.score(X, y))
        files.holding(frame.iloc[:, :-1], header=header)
        np.testing.assert_allclose(files.predict(*options)[:, 0].astype(float), model.predict(X))
        assert re.search("the target|'price'", fail("evaluate", files.model, files.data, *options))
    files.holding(frame.assign(price=frame["price"].map("{} €".format))[["price", *frame][:-1]])
    assert files.evaluate("--target", "price")["r2"] == pytest.approx(model.score(X, y))


@pytest.mark.parametrize(
    "model",
    [
        fastklr.KernelRidge(kernel="laplacian", gamma=[0.5, 0.4, 0.1, 0.1, 0.0]),
        fastklr.KernelRidgeCV([0.1, 1], "learned", cv=2),
        fastklr.SVRCV([1, 4], [0.2], cv=2),
    ],
)
def test_regressions_saved_from_python(model, files):
    X, y = valued(60)
    fastklr.save(model.fit(X, y), files.model)
    assert files.info()["gamma"] == np.asarray(model.gamma_).tolist()
    assert re.search("^(alpha|C): .*^gamma: ", succeed("info", files.model).out, re.M | re.S)
    files.holding(pd.DataFrame(X, columns=list("abcde")).assign(y=y))
    assert files.evaluate()["r2"] == pytest.approx(model.score(X, y))
    wider = np.column_stack([X, X]) if np.ndim(model.gamma_) else X
    write_data(files.data, wider, y)
    assert files.evaluate("--first-index", 1)["r2"] == pytest.approx(model.score(X, y), abs=1e-4)


def test_several_targets(files):
    X, y = valued(60)
    Y = np.column_stack([y, 10 * X[:, 0] ** 2])
    model = fastklr.KernelRidge(kernel="rbf").fit(X, Y)
    fastklr.save(model, files.model)
    files.holding(pd.DataFrame(np.column_stack([X, Y]), columns=list("abcdeyz")))
    rows = succeed("predict", files.model, files.data).rows
    assert rows[0] == ["prediction_1", "prediction_2"]
    np.testing.assert_allclose(np.array(rows[1:], float), model.predict(X))
    scores = files.evaluate()
    assert scores == files.evaluate("--target", "y", "--target", "z")
    assert scores["r2"] == pytest.approx(model.score(X, Y))
    expected = metrics.root_mean_squared_error(Y, model.predict(X))
    assert scores["root_mean_squared_error"] == pytest.approx(expected)
    assert "2 targets" in fail("evaluate", files.model, files.data, "--target", "y")
    assert files.info()["targets"] == 2
