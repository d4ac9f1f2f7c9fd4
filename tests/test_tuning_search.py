"""The automatic search, limits, results and bad input of the CV estimators."""

import _thread
import json
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, NotFittedError
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, cross_val_score

import fastklr
from fastklr import SVCCV, KernelLogisticRegressionCV, LinearSVCCV, LogisticRegressionCV
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.folds import Shuffle
from tests.tables import succeed, write
from tests.test_tuning_scores import each_kernel_search, each_search, noisy_classes


def stripes(rows, frequency, seed=0):
    X = np.random.default_rng(seed).uniform(size=(rows, 2))
    return X, np.sin(2 * np.pi * frequency * X[:, 0]) > 0


@each_kernel_search
def test_the_grid_grows_towards_a_large_gamma(search):
    X, y = stripes(700, 5)
    found = search().fit(X, y)
    gammas = found.cv_results_["param_gamma"]
    assert gammas.max() > gammas[:25].max()
    assert gammas.min() < found.gamma_ < gammas.max()
    assert found.score(*stripes(500, 5, seed=1)) > 0.88


@each_search
def test_the_choice_does_not_depend_on_units(search):
    X, y = noisy_classes()
    plain = search().fit(X, y)
    scaled = search().fit(X * 1024 + 5000, y, sample_weight=np.full(len(y), 2.0**-10))
    assert_allclose(scaled.best_score_, plain.best_score_, atol=1e-3)
    assert_allclose(
        scaled.decision_function(X * 1024 + 5000), plain.decision_function(X), atol=0.02
    )


@each_search
def test_results_describe_the_winner(search):
    X, y = noisy_classes(classes=3)
    found = search(cv=StratifiedKFold()).fit(X, y)
    table = pd.DataFrame(found.cv_results_)
    best = table.iloc[found.best_index_]
    assert (best.rank_test_score, best.param_C) == (1, found.C_)
    assert found.best_score_ == best.mean_test_score == table.mean_test_score.max()
    scoring = "neg_log_loss" if "Logistic" in search.__name__ else "accuracy"
    again = cross_val_score(found.best_estimator_, X, y, scoring=scoring)
    assert_allclose(found.best_score_, again.mean(), atol=1e-3)
    assert_array_equal(found.best_estimator_.predict(X), found.predict(X))


@each_kernel_search
def test_one_parameter_may_be_given_and_the_other_searched(search):
    X, y = noisy_classes()
    results = search(Cs=[2.0]).fit(X, y).cv_results_
    assert set(results["param_C"]) == {2.0}
    assert len(set(results["param_gamma"])) > 5
    results = search(Cs=3, gammas=2).fit(X, y).cv_results_
    assert_allclose(results["param_C"], np.repeat([1e-4, 1, 1e4], 2))


def test_large_data_is_searched_on_a_sample_and_fitted_whole():
    X, y = stripes(16_000, 1)
    found = SVCCV().fit(X, y)
    assert found.n_rows_searched_ == pytest.approx(12_000, abs=2)
    assert found.shape_fit_ == X.shape
    assert found.score(*stripes(2000, 1, seed=1)) > 0.99


def test_a_sample_keeps_groups_apart_and_rare_classes():
    labels, groups = np.repeat([0, 1], [990, 10]), np.arange(1000) % 17
    data = Dataset(np.arange(1000.0)[:, None], np.arange(2), labels, np.ones(1000), None)
    splits = [Split(*parts) for parts in GroupKFold(3).split(labels, groups=groups)]
    for train, test, _ in Shuffle(data).thinned(splits, 100):
        assert not set(groups[train]) & set(groups[test])
        assert list(np.bincount(labels[np.append(train, test)])) == [99, 10]


@each_search
def test_threads_change_no_bit(search):
    X, y = noisy_classes(1300 if search is SVCCV else 300)
    one, four = (search(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 4))
    assert_array_equal(one.cv_results_["mean_test_score"], four.cv_results_["mean_test_score"])
    assert_array_equal(one.decision_function(X), four.decision_function(X))


def test_probability_calibrates_the_winner_only():
    X, y = noisy_classes()
    plain, calibrated = (SVCCV(probability=flag).fit(X, y) for flag in (False, True))
    assert calibrated.best_params_ == plain.best_params_
    assert not hasattr(plain, "predict_proba")
    winner = fastklr.SVC(**plain.best_params_, probability=True).fit(X, y)
    assert_array_equal(calibrated.predict_proba(X), winner.predict_proba(X))


@each_search
@pytest.mark.parametrize("Cs", [None, [1.0, 2.0]])
def test_no_time_still_gives_a_model(search, Cs):
    X, y = noisy_classes(classes=3)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        found = search(Cs, max_time=1e-7).fit(X, y)
    assert not found.converged_
    assert np.isnan(found.cv_results_["mean_test_score"]).all()
    assert found.predict(X).shape == y.shape


@each_search
def test_ample_time_changes_nothing(search):
    X, y = noisy_classes(classes=3)
    free, limited = (search(max_time=limit).fit(X, y) for limit in (None, 1e4))
    assert limited.converged_
    assert_allclose(
        limited.cv_results_["mean_test_score"], free.cv_results_["mean_test_score"], atol=1e-3
    )


@each_kernel_search
def test_ctrl_c_stops_all_threads_and_keeps_the_last_fit(search):
    X, y = noisy_classes(6000)
    found = search([1.0], [0.1], n_jobs=2).fit(X[:50], y[:50])
    threads, before = threading.active_count(), found.decision_function(X[:5])
    timer = threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        found.set_params(Cs=np.logspace(0, 4, 200), gammas=[0.1, 1, 2]).fit(X, y)
    timer.join()
    assert threading.active_count() == threads
    assert_array_equal(found.decision_function(X[:5]), before)


@each_search
def test_the_progress_bar_reaches_the_end(search, capsys):
    search(verbose=True).fit(*noisy_classes())
    assert f"{search.__name__}: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("search", [SVCCV, KernelLogisticRegressionCV, LinearSVCCV])
def test_without_a_refit_there_are_scores_but_no_model(search):
    X, y = noisy_classes()
    found = search().fit(X, y)
    best = found.best_params_
    found.set_params(refit=False).fit(X, y)
    assert found.best_params_ == best
    with pytest.raises(NotFittedError):
        found.predict(X)


@each_search
def test_a_split_with_one_class_is_left_out(search):
    X, y = noisy_classes(60)
    order = np.argsort(y)
    splits = [(order[:10], order[10:]), *KFold(2).split(X)]
    with pytest.warns(FitFailedWarning, match="1 of 3 splits"):
        found = search([1.0], cv=splits).fit(X, y)
    assert np.isnan(found.cv_results_["split0_test_score"]).all()
    assert found.best_score_ == search([1.0], cv=splits[1:]).fit(X, y).best_score_


@each_search
def test_one_row_for_each_class_gives_a_model_and_a_warning(search):
    with pytest.warns(FitFailedWarning, match="is a guess"):
        found = search().fit([[0.0], [1.0]], [0, 1])
    assert list(found.predict([[0.0], [1.0]])) == [0, 1]


def test_a_point_that_fails_does_not_end_the_search():
    X, y = noisy_classes(60)
    with pytest.warns(FitFailedWarning, match="not separable"):
        found = SVCCV([1.0, np.inf], kernel="linear").fit(X, y)
    assert found.C_ == 1
    assert list(found.cv_results_["rank_test_score"]) == [1, 2]


def test_a_scorer_gets_the_data_frame_and_score_uses_it():
    X, y = noisy_classes()
    X = pd.DataFrame(X, columns=list("abcdef"))

    def right_where_a_is_positive(estimator, X, y):
        return estimator.score(X[X.a > 0], y[X.a > 0])

    with warnings.catch_warnings(action="error"):
        found = LinearSVCCV([1.0], scoring=right_where_a_is_positive).fit(X, y)
        assert found.score(X, y) == np.mean((found.predict(X) == y)[X.a > 0])


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        {"use_legacy_attributes": False, "l1_ratios": [0.0]},
        {"use_legacy_attributes": False, "l1_ratios": [0.0], "refit": False},
        {"use_legacy_attributes": True},
        {
            "use_legacy_attributes": True,
            "l1_ratios": [0.2, 0.9],
            "solver": "saga",
            "fit_intercept": False,
        },
    ],
)
def test_logistic_regression_has_the_attributes_of_scikit_learn(classes, parameters):
    if "use_legacy_attributes" not in sklearn.linear_model.LogisticRegressionCV().get_params():
        pytest.skip("this scikit-learn has only the legacy attributes")
    X, y = noisy_classes(classes=classes)
    shared = {
        "Cs": [0.1, 3.0],
        "cv": StratifiedKFold(3),
        "scoring": "neg_log_loss",
        "max_iter": 5000,
    } | parameters
    ours = LogisticRegressionCV(**shared, tol=1e-10).fit(X, y)
    theirs = sklearn.linear_model.LogisticRegressionCV(**shared, tol=1e-7).fit(X, y)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert_array_equal(ours.l1_ratios_, theirs.l1_ratios_)
    for name in ("C_", "Cs_", "scores_", "coefs_paths_", "coef_", "intercept_"):
        mine, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(mine) == list(expected)
            mine, expected = list(mine.values()), list(expected.values())
        assert np.shape(mine) == np.shape(expected)
        assert_allclose(mine, expected, atol=5e-3)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (SVCCV(Cs=[]), "'Cs' parameter"),
        (SVCCV(Cs=[1, -1]), "'Cs' parameter"),
        (SVCCV(Cs=[[1, 2]]), "'Cs' parameter"),
        (SVCCV(Cs=10**9), "'Cs' parameter"),
        (LinearSVCCV(Cs=[np.inf]), "must be finite"),
        (SVCCV(gammas=["sale"]), "'gammas' parameter"),
        (SVCCV(gammas=[np.nan]), "'gammas' parameter"),
        (SVCCV(scoring="acuracy"), "'scoring' parameter"),
        (SVCCV(scoring=["accuracy", "f1"]), "'scoring' parameter"),
        (SVCCV(scoring="neg_log_loss"), "Set probability=True"),
        (LinearSVCCV(scoring="neg_brier_score"), "needs probabilities"),
        (SVCCV(cv=2.5), "'cv' parameter"),
        (SVCCV(cv=[]), "no splits"),
        (SVCCV(cv=[([0, 1], [999])]), "does not fit X"),
        (SVCCV(cv=GroupKFold(3)), "groups"),
        (SVCCV(kernel="precomputed"), "square matrix"),
        (KernelLogisticRegressionCV([1], [1], kernel="sigmoid"), "semi-definite"),
        (LogisticRegressionCV(l1_ratios=[2]), "'l1_ratios' parameter"),
        (LogisticRegressionCV(penalty="elasticnet"), "'l1_ratios' parameter"),
    ],
)
def test_bad_parameters_are_named(search, message):
    with pytest.raises(ValueError, match=message):
        search.fit(*noisy_classes())


def test_the_command_tunes_tiny_classes(tmp_path):
    labels = np.repeat([0, 1, 2, 3], [20, 20, 2, 1])
    X = labels[:, None] + np.random.default_rng(0).normal(size=(43, 2)) / 20
    data = write(tmp_path / "data.csv", [["a", "b", "y"], *np.column_stack([X, labels]).tolist()])
    succeed("fit", data, "--model", "svc", "-o", tmp_path / "model")
    scores = json.loads(succeed("info", tmp_path / "model", "--json").out)["cross_validation"]
    assert scores["accuracy"] > 0.9
    assert 0 < scores["log_loss"] < 0.6
