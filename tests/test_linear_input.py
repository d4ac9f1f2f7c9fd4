"""What must leave a linear model the same, and input that is awkward or bad."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastklr import (
    LinearSVC,
    LinearSVCCV,
    LinearSVR,
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
)
from tests.helpers import blobs, dense_and_sparse, long_indices, two_and_many
from tests.linear_helpers import each_classifier, each_linear_model, narrow, objective, wide

FORMS = {
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "fortran32": lambda X: np.asfortranarray(X, np.float32),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "csr": sparse.csr_matrix,
    "csr32": lambda X: sparse.csr_array(X.astype(np.float32)),
    "long-indices": long_indices,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("make", [LogisticRegression, LinearSVC])
@two_and_many
@pytest.mark.parametrize("shape", [(3000, 37), (70, 3), (60, 2000)], ids=str)
def test_every_layout_gives_the_same_model(form, make, classes, shape):
    X, y = blobs(*shape, classes)
    X = X.astype(np.float32).astype(np.float64)
    model, plain = make(tol=1e-9, C=0.1).fit(form(X), y), make(tol=1e-9, C=0.1).fit(X, y)
    assert model.objective_ == pytest.approx(plain.objective_, rel=2e-9)
    expected = np.squeeze(X @ model.coef_.T + model.intercept_)
    assert_allclose(model.decision_function(form(X)), expected, atol=1e-11)
    assert_allclose(model.decision_function(form(X[:1])), expected[:1], atol=1e-11)


@each_linear_model
@pytest.mark.parametrize("data", [lambda: blobs(9000, 20, 3), lambda: wide(1500, classes=3)])
def test_the_thread_count_changes_no_bit(make, data):
    X, y = data()
    one, three = (make(n_jobs=count, C=0.1, tol=1e-3).fit(X, y) for count in (1, 3))
    assert_array_equal(one.coef_, three.coef_)


@each_linear_model
def test_weights_equal_repeats_on_data_too_large_to_merge(make):
    X, y = blobs(3000, 40, 3)
    counts = np.arange(len(y)) % 3
    weighted = make().fit(np.asfortranarray(X), y, sample_weight=counts)
    repeated = make().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=2e-6)


@each_linear_model
@dense_and_sparse
def test_offsets_change_only_the_intercept(make, form):
    X, y = narrow(classes=3)
    offsets = np.array([1.7e9, -1e6, 0, 0, 1e3, 0])
    X = (X + offsets) - offsets
    plain, shifted = make(tol=1e-9).fit(X, y), make(tol=1e-9).fit(form(X + offsets), y)
    assert shifted.objective_ == pytest.approx(plain.objective_, rel=1e-8)
    assert objective(shifted, X + offsets, y) == pytest.approx(plain.objective_, rel=1e-6)


@each_linear_model
@dense_and_sparse
@pytest.mark.parametrize("scales", [[1e-6, 1e-3, 1, 1e2, 1e4, 1e7], [1e100] * 6], ids=str)
def test_columns_of_any_scale_reach_the_optimum(make, form, scales):
    X, y = narrow()
    model = make().fit(form(X * scales), y)
    assert model.converged_
    # Large columns are as good as unpenalised, so no move along them may help.
    reached, rng = objective(model, X * scales, y), np.random.default_rng(0)
    for size in np.geomspace(1e-4, 0.1, 200):
        coef = model.coef_ + size * rng.normal(size=6) / np.maximum(scales, 1)
        assert objective(model, X * scales, y, coef=coef) > reached * (1 - 1e-6)


@each_classifier
def test_one_unscaled_column_in_wide_data_does_no_harm(make):
    X, y = wide()
    seconds = 1.7e9 + 1e6 * np.random.default_rng(0).normal(size=(len(y), 1))
    model = make().fit(sparse.hstack([X, seconds], format="csr"), y)
    assert 0.9 < model.objective_ / make().fit(X, y).objective_ < 1 + 1e-6


@pytest.mark.parametrize("search", [LogisticRegressionCV, LinearSVCCV])
@dense_and_sparse
@two_and_many
def test_a_column_of_timestamps_does_not_mislead_the_search(search, form, classes):
    X, y = narrow(classes=classes)
    stamped = form(np.c_[X, 1.7e9 + 3e7 * np.random.default_rng(0).random(len(y))])
    assert search().fit(stamped, y).score(stamped, y) > search().fit(X, y).score(X, y) - 0.03


@pytest.mark.parametrize("search", [LogisticRegressionCV, LinearSVCCV])
def test_a_large_term_in_all_columns_does_not_mislead_the_search(search):
    X, y = narrow()
    X = np.c_[X, np.zeros(len(y))]
    shifted = X + 1e4 * np.random.default_rng(0).normal(size=(len(y), 1))
    assert search().fit(shifted, y).score(shifted, y) > search().fit(X, y).score(X, y) - 0.03


def test_the_search_refuses_values_that_no_cost_could_fit():
    X, y = narrow()
    with pytest.raises(ValueError, match="Rescale"):
        LogisticRegressionCV().fit(1e-100 * X, y)


@each_classifier
@dense_and_sparse
@pytest.mark.parametrize("sentinel", [1e7, 1e9])
def test_one_huge_value_on_its_right_side_is_as_good_as_absent(make, form, sentinel):
    X, y = blobs(2000, 4)
    without = make().fit(X[1:], y[1:])
    X[0, 0] = sentinel * np.sign(without.coef_[0, 0]) * (2 * y[0] - 1)
    assert make().fit(form(X), y).objective_ == pytest.approx(without.objective_, rel=2e-6)


@each_classifier
@dense_and_sparse
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_value_past_float64s_reach_earns_no_false_certificate(make, form):
    X, y = blobs(2000, 4)
    without = make().fit(X[1:], y[1:])
    X[0, 0] = 1e12 * np.sign(without.coef_[0, 0]) * (2 * y[0] - 1)
    model = make().fit(form(X), y)
    assert model.objective_ * (1 - model.duality_gap_) <= without.objective_


@each_linear_model
@pytest.mark.parametrize("value", [0, 3, 1e-100])
def test_constant_columns_get_no_weight(make, value):
    _, y = narrow(classes=3)
    assert_array_equal(make().fit(np.full((len(y), 2), value), y).coef_, 0)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_a_constant_target_is_predicted(loss):
    X, _ = narrow()
    assert_allclose(LinearSVR(loss=loss).fit(X, np.full(len(X), 7.5)).predict(X), 7.5)


def test_separable_data_reaches_the_hard_margin_at_large_cost():
    X, y = blobs(200, 50, distance=12)
    large, moderate = (LinearSVC(loss="hinge", C=C).fit(X, y) for C in (1e8, 10))
    assert large.objective_ == pytest.approx(moderate.objective_, rel=2e-6)


@pytest.mark.parametrize("make", [LogisticRegression, LinearSVC, Perceptron])
def test_a_huge_feature_index_costs_no_memory(make):
    X, y = narrow()
    compact = sparse.csr_matrix(X)
    spread = (compact.data, compact.indices * 400_000_000, compact.indptr)
    huge = sparse.csr_matrix(spread, shape=(len(X), 2_000_000_001))
    model = make().fit(huge, y)
    assert sparse.issparse(model.coef_)
    assert_array_equal(model.predict(huge), make().fit(compact, y).predict(compact))


@pytest.mark.parametrize("make", [LogisticRegression, LinearSVR, Perceptron])
@dense_and_sparse
@pytest.mark.parametrize("rows", [30, 30_000])
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "NaN at row 7"), (np.inf, "infinity at row 7"), (1e308, "large")],
)
def test_bad_values_are_named(make, form, rows, value, message):
    X, y = narrow(rows)
    model = make().fit(X / 100, y * 100)
    model.coef_ = np.full(6, 10.0)
    X[7, 2] = value
    for call in (lambda: make().fit(form(X), y), lambda: model.predict(form(X))):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearSVC(loss="log"), "'loss' parameter"),
        (LinearSVC(penalty="l1", loss="hinge"), "not supported"),
        (LinearSVC(C=np.inf), "hard margin"),
        (LinearSVR(epsilon=-1), "'epsilon' parameter"),
        (LogisticRegression(l1_ratio=2), "'l1_ratio' parameter"),
        (LogisticRegression(penalty="elasticnet", l1_ratio=None), "needs an l1_ratio"),
        (LogisticRegression(solver="adam"), "'solver' parameter"),
        (Perceptron(tol=None, max_iter=None), "never stop"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*narrow())
