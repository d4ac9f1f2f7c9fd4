"""The classic rule against scikit-learn's, and the pocket."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastklr import Perceptron
from tests.helpers import blobs, dense_and_sparse, two_and_many


# A class of weight 1e-4 against the rest keeps improving by tiny steps.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([Perceptron(), Perceptron(pocket=False)])
def test_estimator_checks(estimator, check):
    check(estimator)


@two_and_many
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"eta0": 0.1, "fit_intercept": False, "class_weight": {0: 0.5, 1: 2}},
        {"penalty": "l2", "alpha": 0.01},
        {"penalty": "l1", "alpha": 0.01},
        {"penalty": "elasticnet", "alpha": 0.01},
    ],
    ids=str,
)
def test_the_classic_rule_equals_scikit_learns(classes, options):
    X, y = blobs(classes=classes)
    options = {"shuffle": False, "max_iter": 7, "tol": None, **options}
    model = Perceptron(pocket=False, **options).fit(X, y)
    peer = linear_model.Perceptron(**options).fit(X, y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-9)
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-9)


@dense_and_sparse
@pytest.mark.parametrize("pocket", [False, True])
@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_separable_classes_are_separated(form, pocket, scale):
    X, y = blobs(distance=7)
    X -= X.mean(axis=0)
    model = Perceptron(pocket=pocket, fit_intercept=False).fit(form(X * scale), y)
    assert (model.score(X * scale, y), model.objective_, model.converged_) == (1, 0, True)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rows", [200, 20_000])
def test_the_pocket_comes_close_to_the_best_line(seed, rows):
    X, y = blobs(rows, seed=seed)
    pocket, classic = (Perceptron(pocket=flag).fit(X, y) for flag in (True, False))
    assert pocket.objective_ == (pocket.predict(X) != y).sum() <= classic.objective_
    assert pocket.score(X, y) > linear_model.LogisticRegression().fit(X, y).score(X, y) - 0.03


def test_a_weight_is_so_many_visits():
    X, y = blobs()
    counts = np.arange(len(y)) % 4
    make = lambda: Perceptron(shuffle=False, pocket=False, tol=None, max_iter=3)  # noqa: E731
    repeated = make().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(make().fit(X, y, counts).coef_, repeated.coef_)


@two_and_many
def test_batches_make_one_pass(classes):
    X, y = blobs(classes=classes)
    model = Perceptron(shuffle=False)
    for part in np.split(np.arange(len(y)), [1, 50]):
        model.partial_fit(X[part], y[part], classes=np.unique(y))
    whole = Perceptron(shuffle=False, pocket=False, tol=None, max_iter=1).fit(X, y)
    assert_array_equal(model.coef_, whole.coef_)
    with pytest.raises(ValueError, match="labels"):
        model.partial_fit(X, y + 1)


def test_early_stopping_holds_rows_out():
    X, y = blobs(1000)
    model = Perceptron(early_stopping=True, validation_fraction=0.5).fit(X, y)
    assert 0.3 < model.objective_ / (model.predict(X) != y).sum() < 0.7
