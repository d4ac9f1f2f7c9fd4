"""SVC's probabilities."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from fastklr import SVC, _core
from tests.helpers import assert_same_bits, blobs, two_and_many


def assert_coherent(model, X):
    probabilities, scores = model.predict_proba(X), model.decision_function(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(X)), probabilities)
    best = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
    assert_array_equal(probabilities.argmax(axis=1), best)
    assert_array_equal(model.predict(X), model.classes_[best])
    assert (model.probA_ < 0).all()  # LIBSVM's sign for a rising sigmoid


@two_and_many
@pytest.mark.parametrize(
    "settings",
    [{}, {"C": 1e-8}, {"C": np.inf}, {"kernel": "linear"}, {"class_weight": {0: 10}}],
    ids=str,
)
def test_predictions_agree(classes, settings):
    X, y = blobs(classes=classes)
    assert_coherent(SVC(probability=True, **settings).fit(X, y), np.vstack([X, 3 * X]))


@pytest.mark.parametrize("seed", range(5))
def test_noise_never_reverses_the_order(seed):
    X, y = blobs(40, distance=0, seed=seed)
    model = SVC(probability=True).fit(X, y)
    assert_coherent(model, X)
    order = np.argsort(model.raw_decision_function(X))
    assert (np.diff(model.predict_proba(X)[order, 1]) >= 0).all()


@two_and_many
def test_calibration_leaves_the_svm_alone(classes):
    X, y = blobs(400, classes=classes)
    plain, calibrated = SVC().fit(X, y), SVC(probability=True).fit(X, y)
    assert_same_bits(plain, calibrated)
    assert_array_equal(calibrated.raw_decision_function(X), plain.decision_function(X))


@two_and_many
def test_sigmoids_have_libsvms_signs(classes):
    X, y = blobs(classes=classes)
    model = SVC(probability=True, decision_function_shape="ovo").fit(X[15:], y[15:])
    earlier = -1 if classes == 2 else 1
    expected = 1 / (
        1 + np.exp(model.probA_ * earlier * model.raw_decision_function(X) + model.probB_)
    )
    assert_allclose(expit(earlier * model.decision_function(X)), expected)


@two_and_many
@pytest.mark.parametrize("size", [1, 2, 3])
def test_tiny_classes(classes, size):
    X, y = blobs(size * classes, 10, classes, distance=20)
    model = SVC(probability=True).fit(X, y)
    assert_coherent(model, X)
    assert_array_equal(model.predict(X), y)


def test_three_rows_against_many():
    X, y = blobs(200, distance=10)
    kept = np.r_[np.flatnonzero(y == 0), np.flatnonzero(y == 1)[:3]]
    model = SVC(probability=True, C=10).fit(X[kept], y[kept])
    assert_coherent(model, X)
    assert model.score(X[kept], y[kept]) == 1


def test_indifferent_to_the_scale_of_the_scores():
    X, y = blobs(200)
    small, tiny = (SVC(C=C, tol=C * 1e-5, probability=True).fit(X, y) for C in (1e-4, 1e-8))
    assert_allclose(small.predict_proba(X), tiny.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("C", [1e-8, 1e-3])
@pytest.mark.parametrize("rows", [200, 203])
def test_tiny_c_still_gives_informative_probabilities(C, rows):
    X, y = blobs(1000, distance=4)
    model = SVC(C=C, probability=True).fit(X[:rows], y[:rows])
    assert log_loss(y[rows:], model.predict_proba(X[rows:])) < 0.2


@pytest.mark.parametrize("rates", [[0.1, 0.9], [0.1, 0.9, 0.9, 0.1], [0.1, 0.9] * 4], ids=len)
def test_few_distinct_rows_repeated_many_times(rates):
    distinct = np.eye(len(rates))
    y = np.concatenate([np.arange(200) < 200 * rate for rate in rates])
    model = SVC(probability=True).fit(np.repeat(distinct, 200, axis=0), y)
    assert_allclose(model.predict_proba(distinct)[:, 1], rates, atol=0.05)


@pytest.mark.parametrize(
    ("rows", "features", "classes", "C"),
    [(400, 5, 2, 1), (400, 30, 2, 100), (600, 5, 4, 10), (4000, 4, 2, 1)],
)
def test_log_loss_is_that_of_an_independent_calibration(rows, features, classes, C):
    X, y = blobs(rows + 1500, features, classes, distance=3)
    reference = CalibratedClassifierCV(svm.SVC(C=C), ensemble=False)
    ours, theirs = (
        log_loss(y[rows:], model.fit(X[:rows], y[:rows]).predict_proba(X[rows:]))
        for model in (SVC(C=C, probability=True), reference)
    )
    assert ours < 1.05 * theirs


@two_and_many
def test_log_probabilities_stay_finite(classes):
    X, y = blobs(classes=classes)
    model = SVC(kernel="linear", probability=True).fit(X, y)
    assert np.isfinite(model.predict_log_proba(1e8 * X)).all()


def test_random_state_deals_the_folds():
    X, y = blobs()
    a, b, c = (SVC(probability=True, random_state=s).fit(X, y).probA_[0] for s in (1, 1, 2))
    assert a == b != c


def test_probabilities_must_be_asked_for_before_the_fit():
    X, y = blobs()
    model = SVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)


@pytest.mark.parametrize("classes", [2, 3, 7, 30])
def test_coupling_solves_its_least_squares_problem(classes):
    earlier, later = np.triu_indices(classes, 1)
    logits = np.random.default_rng(0).normal(scale=3, size=(70, len(earlier)))
    coupled = np.exp(_core.couple_pairs(logits, classes, _core.Run(2)))
    for row, probabilities in zip(logits, coupled, strict=True):
        r = np.zeros((classes, classes))
        r[earlier, later], r[later, earlier] = expit(row), expit(-row)
        Q, ones = np.diag((r**2).sum(axis=0)) - r * r.T, np.ones((classes, 1))
        system = np.block([[Q, ones], [ones.T, 0]])
        assert_allclose(
            probabilities, np.linalg.solve(system, np.eye(classes + 1)[-1])[:-1], atol=1e-10
        )


def test_coupling_recovers_consistent_probabilities():
    log_p = np.log([0.5, 0.3, 0.15, 0.05])
    logits = [[a - b for a, b in combinations(log_p, 2)]]
    assert_allclose(_core.couple_pairs(logits, 4, _core.Run(1)), [log_p])


@pytest.mark.parametrize("weighting", ["class", "sample"])
def test_a_small_weighted_class_is_still_scored_out_of_fold(weighting):
    """On labels that are pure noise, in-sample scores would give confident probabilities."""
    X, _ = blobs(2000, 20, distance=1e-9)
    y = np.arange(320) < 19
    model = SVC(probability=True, class_weight="balanced" if weighting == "class" else None)
    model.fit(X[:320], y, np.where(y, 16, 1) if weighting == "sample" else None)
    assert -model.predict_log_proba(X[320:]).mean() < 0.8
