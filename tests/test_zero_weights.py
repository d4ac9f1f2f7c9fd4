"""Classes and rows whose weight is 0 or negligible."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import BaggingClassifier, VotingClassifier

import fastklr
from fastklr import SVC, LinearSVC, LogisticRegression, LogisticRegressionCV, Perceptron
from tests.helpers import CLASSIFIERS, ESTIMATORS, KLR, blobs, dense, every, gram, text

pytestmark = pytest.mark.filterwarnings("ignore:The best model is no better")

FORMS = CLASSIFIERS | {
    "platt": partial(SVC, probability=True),
    "svc-linear": partial(SVC, kernel="linear"),
    "klr-linear": partial(KLR, kernel="linear"),
    "nystrom": partial(KLR, n_components=15),
    "ovr": partial(LogisticRegression, multi_class="ovr"),
    "crammer-singer": partial(LinearSVC, multi_class="crammer_singer"),
    "averaged": partial(LogisticRegressionCV, Cs=[0.5], cv=2, refit=False),
}
absences = pytest.mark.parametrize(("classes", "absent"), [(3, [0]), (4, [1]), (5, [1, 4])])


@every(FORMS)
@absences
@pytest.mark.parametrize("by_class", [False, True])
def test_a_class_of_weight_zero_keeps_its_column(make, classes, absent, by_class, tmp_path):
    X, y = blobs(100, 4, classes)
    kept, far = ~np.isin(y, absent), np.vstack([X, 50 * X])
    if by_class:
        model = make(class_weight=dict.fromkeys(absent, 0)).fit(X, y)
    else:
        model = make().fit(X, y, sample_weight=kept)
    whole, without = make().fit(X, y), make().fit(X[kept], y[kept])
    assert_array_equal(model.classes_, np.arange(classes))
    assert model.decision_function(X).shape == (len(X), classes)
    assert not np.isin(model.predict(far), absent).any()
    for name in dir(whole):
        value = getattr(whole, name, None)
        if name.endswith("_") and isinstance(value, np.ndarray):
            mine = getattr(model, name)
            if name in ("dual_coef_", "at_bound_"):
                assert mine.shape == (len(value), len(model.support_))
            elif "support_" not in name.removeprefix("n_support_") and name != "gap_history_":
                assert mine.shape == value.shape, name
    is_refitted = getattr(model, "refit", True)  # a mean over folds depends on how they are dealt
    if is_refitted:
        assert_array_equal(model.predict(X), without.predict(X))
    if hasattr(model, "predict_proba"):
        assert not model.predict_proba(far)[:, absent].any()
        assert np.isfinite(model.predict_log_proba(far)).all()
        if is_refitted:
            present = np.delete(model.predict_proba(X), absent, axis=1)
            assert_allclose(present, without.predict_proba(X), atol=1e-3)
    fastklr.save(model, tmp_path / "model")
    loaded = fastklr.load(tmp_path / "model")
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))


@absences
def test_pairs_follow_the_layout_of_dual_coef(classes, absent, tmp_path):
    X, y = blobs(100, 4, classes)
    model = SVC(gamma=0.2, decision_function_shape="ovo").fit(X, y, ~np.isin(y, absent))
    assert not model.n_support_[absent].any()
    K, owner = gram(X, model.support_vectors_), y[model.support_]
    scores = model.decision_function(X)
    for pair, (i, j) in enumerate(zip(*np.triu_indices(classes, 1), strict=True)):
        beta = model.dual_coef_[j - 1] * (owner == i) + model.dual_coef_[i] * (owner == j)
        assert_allclose(scores[:, pair], K @ beta + model.intercept_[pair], atol=1e-3)
        if i not in absent and j not in absent:
            hinge = np.maximum(1 - scores[y == i, pair], 0)
            assert_allclose(model.slack_[y == i, j], hinge, atol=5e-3)
    assert_allclose(np.abs(model.dual_coef_[model.at_bound_]), 1)
    fastklr.save(model, tmp_path / "model", format="libsvm")
    assert_array_equal(fastklr.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize("make", [partial(SVC, kernel="linear"), LinearSVC])
def test_sparse_weights_gain_a_class(make):
    X, y = text(classes=3)
    X = sparse.csr_matrix((X.data, X.indices, X.indptr), shape=(len(y), 3_000_000))
    model, without = make().fit(X, y, y != 1), make().fit(X[y != 1], y[y != 1])
    assert model.coef_.shape == (3, X.shape[1])
    assert_array_equal(model.predict(X), without.predict(X))


@every({name: make for name, make in CLASSIFIERS.items() if "shrinking" not in make().get_params()})
@pytest.mark.parametrize(("classes", "winner"), [(2, 0), (2, 1), (3, 1)])
def test_one_weighted_class_is_always_predicted(make, classes, winner, tmp_path):
    X, y = blobs(60, 4, classes)
    fastklr.save(make().fit(X, y, sample_weight=y == winner), tmp_path / "model")
    model = fastklr.load(tmp_path / "model")
    assert_array_equal(model.classes_, np.arange(classes))
    assert_array_equal(model.predict(100 * X), winner)
    assert model.score(X, y) == pytest.approx(1 / classes)
    if hasattr(model, "predict_proba"):
        assert_array_equal(model.predict_proba(X[:1]), np.eye(classes)[[winner]])


@pytest.mark.parametrize("make", [LogisticRegression, LinearSVC, KLR, SVC])
@pytest.mark.parametrize("classes", [3, 4])
def test_warm_starts_as_a_class_leaves_and_returns(make, classes):
    X, y = blobs(100, 4, classes)
    warm = make(warm_start=True, tol=1e-9)
    for weights in (None, y != 1, y != 1, y != 0, None):
        cold = make(tol=1e-9).fit(X, y, weights)
        warm.fit(X, y, weights)
        assert_allclose(warm.decision_function(X), cold.decision_function(X), atol=2e-3)


def test_starting_weights_have_a_row_for_every_class():
    X, y = blobs(90, 4, 3, distance=20)
    first = Perceptron().fit(X, y, sample_weight=y != 1)
    again = Perceptron().fit(X, y, first.coef_, first.intercept_, y != 1)
    assert_array_equal(dense(again.coef_), first.coef_)


def test_ensembles_read_the_right_columns():
    X, y = blobs(150, 4, 3, distance=9)
    members = [("a", LogisticRegression()), ("b", KLR()), ("c", SVC(probability=True))]
    vote = VotingClassifier(members, voting="soft").fit(X, y, sample_weight=1.0 * (y > 0))
    assert vote.score(X[y > 0], y[y > 0]) > 0.95
    rare = np.arange(len(y)) < 3
    bag = BaggingClassifier(LogisticRegression(), max_samples=0.1, random_state=0).fit(X, rare)
    assert bag.score(X, rare) > 0.95


@every(ESTIMATORS)
def test_negligible_weights_count_as_zero(make):
    X, y = blobs(100, 3)
    weights = np.append(np.ones(60), np.geomspace(1e-60, 1e-320, 40))
    model, reference = (make().fit(X, y, sample_weight=w) for w in (weights, weights == 1))
    assert_allclose(model.predict(X), reference.predict(X), atol=1e-9)
