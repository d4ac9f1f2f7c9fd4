"""Seeded properties of every estimator: changes to the data that leave the model the same."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tests.helpers import (
    CLASSIFIERS,
    ESTIMATORS,
    assert_same_scores,
    blobs,
    dense_and_sparse,
    every,
    gram,
    scores,
    taking,
)

each_seed = pytest.mark.parametrize("seed", range(3))


def drawn(seed):
    """A problem of random shape with many zeros, and a weight of 0 to 3 for each row."""
    rng = np.random.default_rng(seed)
    X, y = blobs(rng.integers(70, 200), rng.integers(3, 12), 2 + seed % 3, 4, seed)
    X = np.round(X * 64) / 64  # so that shifts are exact
    X[np.abs(X) < 0.5] = 0
    return X, y, rng.integers(0, 4, len(y))


def tight(make, **settings):
    is_gap = not {"shrinking", "pocket"} & make().get_params().keys()
    return make(tol=1e-12 if is_gap else 1e-9, **settings)


def repeated(X, y, weights):
    rows = np.repeat(np.arange(len(y)), weights)
    return X[rows], y[rows]


def shuffled(X, y, weights):
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order], weights[order]


def with_wild_rows_of_weight_zero(X, y, weights):
    return np.where(weights[:, None], X, 1e30), np.where(weights, y, 0), weights


CHANGES = {
    "repeated": repeated,
    "shuffled": shuffled,
    "wild": with_wild_rows_of_weight_zero,
    "sparse": lambda X, y, weights: (sparse.csc_array(X), y, weights),
    "lists": lambda *data: [part.tolist() for part in data],
    "pandas": lambda X, y, weights: (pd.DataFrame(X), pd.Series(y), pd.Series(weights)),
}


@every(ESTIMATORS)
@each_seed
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_same_data_in_another_form(make, seed, change):
    X, y, weights = drawn(seed)
    reference = tight(make).fit(X, y, weights)
    assert_same_scores(tight(make).fit(*change(X, y, weights)), reference, X, atol=1e-4)


@every(ESTIMATORS)
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, object])
def test_other_types_of_number(make, dtype):
    X, y, _ = drawn(0)
    X = (X > 0).astype(float)
    model, reference = (tight(make).fit(rows, y) for rows in (X.astype(dtype), X))
    assert_allclose(scores(model, X.astype(dtype)), scores(reference, X), atol=1e-4)


@every({name: make for name, make in CLASSIFIERS.items() if name != "perceptron"})
@each_seed
def test_label_names(make, seed):
    X, y, weights = drawn(seed)
    names = np.array(list("zyxw"))[y]  # which reverses the classes
    expected = scores(tight(make).fit(X, y, weights), X)
    expected = -expected if expected.ndim == 1 else expected[:, ::-1]
    assert_allclose(scores(tight(make).fit(X, names, weights), X), expected, atol=1e-4)


@every({name: make for name, make in ESTIMATORS.items() if name != "perceptron"})
@each_seed
@dense_and_sparse
def test_column_shifts(make, seed, form):
    X, y, weights = drawn(seed)
    parameters = make().get_params()
    rule = {"gamma": "variance", "gammas": ["variance"]}
    make = partial(make, **{name: rule[name] for name in rule if name in parameters})
    shifted = form(X + np.resize([1.7e9, 0, -1e4], X.shape[1]))
    model, reference = (tight(make).fit(rows, y, weights) for rows in (shifted, X))
    assert_allclose(scores(model, shifted), scores(reference, X), atol=1e-3)


@every(taking("kernel"))
@dense_and_sparse
def test_weights_with_a_precomputed_kernel(make, form):
    X, y, weights = drawn(1)
    rows, K = np.repeat(np.arange(len(y)), weights), gram(X, X)
    if "gammas" in make().get_params():
        make = partial(make, gammas=None)
    model = tight(make, kernel="precomputed").fit(form(K), y, weights)
    reference = tight(make, kernel="precomputed").fit(K[rows][:, rows], y[rows])
    assert weights[model.support_].all()
    assert_allclose(scores(model, form(K)), scores(reference, K[:, rows]), atol=1e-4)


@every(ESTIMATORS)
@dense_and_sparse
def test_prediction_is_independent_of_the_batch(make, form):
    X, y = blobs(300, 9, 3, distance=4)
    model = make().fit(form(X), y)
    X[5] *= 1e4
    X = form(X)
    whole = scores(model, X)
    for part in (slice(0, 1), slice(5, 6), slice(299, 300), slice(6, 23), slice(100, 271)):
        assert_allclose(scores(model, X[part]), whole[part], rtol=1e-12, atol=1e-12)


@every(ESTIMATORS)
def test_the_thread_count_changes_no_bit(make):
    X, y = blobs(1500, 30, 3, distance=4)
    one, three = (make(n_jobs=count).fit(X, y) for count in (1, 3))
    assert_array_equal(scores(one, X), scores(three, X))
