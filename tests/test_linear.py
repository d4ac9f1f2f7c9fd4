"""The linear models against other solvers, and what `tol` promises."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastklr import SVC, SVR, LinearSVC, LinearSVR, LogisticRegression
from tests.helpers import KLR, blobs, dense_and_sparse, two_and_many
from tests.linear_helpers import (
    LINEAR,
    crammer_singer_optimum,
    each_classifier,
    each_linear_model,
    narrow,
    objective,
    wide,
)

each_shape = pytest.mark.parametrize("data", [narrow, wide])
# scikit-learn 1.10 prefers alpha, which 1.9 lacks.
pytestmark = pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")

TIGHT = {"tol": 1e-10, "max_iter": 100_000}


@parametrize_with_checks([make() for make in LINEAR.values()])
def test_estimator_checks(estimator, check):
    check(estimator)


def assert_same_optimum(model, peer, X, y, weights=1.0):
    ours = objective(model, X, y, weights)
    theirs = objective(model, X, y, weights, peer.coef_, peer.intercept_)
    assert model.objective_ == pytest.approx(ours, rel=1e-9)
    assert ours * (1 - model.duality_gap_) <= theirs * (1 + 1e-12)
    assert theirs * (1 - 2e-5) < ours < theirs * (1 + 1e-6)  # LIBSVM keeps its kernel in float32


@each_shape
@two_and_many
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("C", [0.01, 30])
def test_logistic_regression_equals_scikit_learns(data, classes, intercept, C):
    X, y = data(classes=classes)
    options = {"C": C, "fit_intercept": intercept, "class_weight": {0: 3}}
    weights = np.random.default_rng(0).random(len(y))
    model = LogisticRegression(**options).fit(X, y, weights)
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-9, **options)
    assert_same_optimum(model, peer.fit(X, y, weights), X, y, weights * np.where(y == 0, 3, 1))
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=3e-3)
    assert (model.coef_.shape, model.n_iter_.shape) == (peer.coef_.shape, peer.n_iter_.shape)


@each_shape
@two_and_many
@pytest.mark.parametrize(
    "options",
    [{"loss": "hinge"}, {}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}],
    ids=str,
)
def test_linear_svc_equals_liblinear_without_an_intercept(data, classes, options):
    X, y = data(classes=classes)
    model = LinearSVC(fit_intercept=False, **options).fit(X, y)
    peer = svm.LinearSVC(fit_intercept=False, tol=1e-7, max_iter=10**6, random_state=0, **options)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the peer's
        peer.fit(X, y)
    assert_same_optimum(model, peer, X, y)


@each_shape
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("epsilon", [0, 2])
def test_linear_svr_equals_liblinear_without_an_intercept(data, loss, epsilon):
    X, y = data()
    y = 10 * y + np.random.default_rng(0).normal(size=len(y))
    options = {"loss": loss, "epsilon": epsilon, "fit_intercept": False}
    peer = svm.LinearSVR(dual=True, tol=1e-8, max_iter=10**6, random_state=0, **options).fit(X, y)
    model = LinearSVR(**options).fit(X, y)
    assert_same_optimum(model, peer, X, y)
    assert model.coef_.shape == peer.coef_.shape


@each_shape
@pytest.mark.parametrize("C", [0.01, 3])
@pytest.mark.parametrize("regression", [False, True])
def test_the_intercept_is_as_free_as_libsvms(data, C, regression):
    X, y = data()
    y[:80] = 1
    model = LinearSVR(C=C, epsilon=0.1) if regression else LinearSVC(C=C, loss="hinge")
    y = y + 50.0
    peer = (svm.SVR if regression else svm.SVC)(kernel="linear", C=C, tol=1e-7)
    peer.fit(X.toarray() if sparse.issparse(X) else X, y)
    assert_same_optimum(model.fit(X, y), peer, X, y)


def test_crammer_singer_with_intercepts_equals_a_quadratic_programme():
    X, y = blobs(30, 2, 3)
    model = LinearSVC(multi_class="crammer_singer", C=2).fit(X + 3, y)
    assert objective(model, X + 3, y) == pytest.approx(crammer_singer_optimum(X, y, 2), rel=2e-6)


@each_shape
@two_and_many
@pytest.mark.parametrize("ratio", [1, 0.3])
def test_sparse_penalties_meet_their_optimality_conditions(data, classes, ratio):
    X, y = data(classes=classes)
    model = LogisticRegression(l1_ratio=ratio, C=0.5, tol=1e-9).fit(X, y)
    errors = 0.5 * (model.predict_proba(X) - np.eye(classes)[y])[:, -len(model.coef_) :]
    slopes = (X.T @ errors).T + (1 - ratio) * model.coef_
    used = model.coef_ != 0
    assert_allclose(errors.sum(axis=0), 0, atol=1e-4)
    assert_allclose(slopes[used], -ratio * np.sign(model.coef_[used]), atol=1e-3)
    assert (np.abs(slopes[~used]) <= ratio + 1e-3).all()
    assert used.any()
    assert classes == 2 or model.intercept_.sum() == pytest.approx(0, abs=1e-12)


def test_class_weights_against_the_rest_are_liblinears():
    X, y = narrow(classes=3)
    options = {"class_weight": {0: 5, 2: 0.2}, "fit_intercept": False, **TIGHT}
    ours, theirs = (make(**options).fit(X, y).coef_ for make in (LinearSVC, svm.LinearSVC))
    assert_allclose(ours, theirs, atol=1e-4)


@each_linear_model
@each_shape
@pytest.mark.parametrize("tol", [0.1, 1e-3])
def test_the_gap_bounds_the_distance_from_the_optimum(make, data, tol):
    X, y = data(classes=3)
    model, optimum = make(tol=tol).fit(X, y), make(tol=1e-8).fit(X, y).objective_
    assert model.objective_ == pytest.approx(objective(model, X, y), rel=1e-9)
    assert 1 - optimum / model.objective_ - 1e-9 <= model.duality_gap_ <= tol
    assert model.gap_history_[-1] == model.duality_gap_


def test_a_small_penalty_weight_predicts_the_base_rate():
    X, y = narrow()
    y[:200] = 1
    assert_allclose(LogisticRegression(C=1e-9).fit(X, y).predict_proba(X)[:, 1], y.mean(), 1e-5)


@pytest.mark.parametrize("options", [{"penalty": None}, {"C": np.inf}], ids=str)
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_no_penalty_gives_maximum_likelihood_at_any_scale(options, scale):
    X, y = narrow()
    peer = linear_model.LogisticRegression(C=1e12, tol=1e-10).fit(X, y)
    model = LogisticRegression(tol=1e-10, **options).fit(X * scale, y)
    assert_allclose(model.coef_ * scale, peer.coef_, atol=1e-4)


def test_no_penalty_sees_small_differences_within_far_clusters():
    X, y = narrow()
    cluster = np.arange(len(y))[:, None] % 2
    far = LogisticRegression(penalty=None).fit(X + 1e6 * cluster, y)
    assert far.objective_ < 1.5 * LogisticRegression(penalty=None).fit(X, y).objective_


def test_no_penalty_stays_finite_on_separable_data():
    X, y = blobs(distance=30)
    assert LogisticRegression(C=np.inf).fit(X, y).score(X, y) == 1


@each_linear_model
@each_shape
def test_a_warm_start_reaches_the_same_optimum(make, data):
    X, y = data(classes=3)
    warm = make(C=0.3, warm_start=True).fit(X, y).set_params(C=1).fit(X, y)
    assert warm.objective_ == pytest.approx(make().fit(X, y).objective_, rel=2e-6)


@two_and_many
def test_logistic_regression_starts_from_given_weights(classes):
    X, y = narrow(classes=classes)
    X += 20
    cold, other = LogisticRegression(tol=1e-10).fit(X, y), LinearSVC().fit(X, y)
    given = LogisticRegression().fit(X, y, coef_init=other.coef_, intercept_init=other.intercept_)
    assert given.objective_ == pytest.approx(cold.objective_, rel=1e-6)
    assigned = LogisticRegression(warm_start=True)
    assigned.coef_, assigned.intercept_ = cold.coef_, cold.intercept_
    assert assigned.fit(X, y).n_iter_ == 0
    with pytest.raises(ValueError, match="coef_init has shape"):
        LogisticRegression().fit(X, y, coef_init=np.ones((7, 6)))


def test_a_model_can_be_put_together_from_its_attributes():
    X, y = narrow(classes=3)
    fitted, built = LogisticRegression().fit(X, y), LogisticRegression()
    built.coef_, built.intercept_, built.classes_ = fitted.coef_, fitted.intercept_, [0, 1, 2]
    assert_array_equal(built.predict_proba(X), fitted.predict_proba(X))


@each_classifier
@each_shape
def test_the_step_limit_is_reported(make, data):
    X, y = data(classes=3)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = make(max_iter=1, C=10).fit(X, y)
    assert not model.converged_
    assert model.objective_ == pytest.approx(objective(model, X, y))


@each_classifier
def test_the_time_limit_reaches_classes_on_other_threads(make):
    X, y = narrow(20_000, 6)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = make(max_time=1e-9, n_jobs=3).fit(X, y)
    assert np.max(model.n_iter_) <= 1
    assert model.objective_ == pytest.approx(objective(model, X, y))


@dense_and_sparse
@two_and_many
def test_kernel_models_with_a_linear_kernel_agree_with_the_kernel_route(form, classes):
    X, y = narrow(1200, classes)
    X = np.vstack([X, X[:100]]) + 5
    y, weights = np.r_[y, y[:100]], np.arange(len(X)) % 3
    for make, options in [(KLR, {"tol": 1e-10}), (SVC, {"tol": 1e-6})]:
        model = make(kernel="linear", **options).fit(form(X), y, weights)
        reference = make(kernel="precomputed", **options).fit(X @ X.T, y, weights)
        assert model.objective_ == pytest.approx(reference.objective_, rel=1e-7)
        assert_allclose(model.decision_function(X), reference.decision_function(X @ X.T), atol=1e-3)
    model = KLR(kernel="linear").fit(form(X), y)
    assert_allclose(model.dual_coef_ @ X[model.support_], model.coef_, atol=1e-4)


@dense_and_sparse
def test_svc_with_a_linear_kernel_leaves_little_to_smo(form, monkeypatch):
    X, y = narrow(9000, 3)
    model = SVC(kernel="linear").fit(form(X), y)
    monkeypatch.setattr("fastklr._fitting.linear_route._FEWEST_POINTS", 10**9)
    assert model.n_iter_.sum() < SVC(kernel="linear").fit(form(X), y).n_iter_.sum() / 3
    pairs = [np.flatnonzero(y != absent) for absent in range(3)]
    optima = [LinearSVC(loss="hinge").fit(X[rows], y[rows]).objective_ for rows in pairs]
    assert model.objective_ == pytest.approx(sum(optima), rel=1e-5)


def test_svr_with_a_linear_kernel_agrees_with_libsvm():
    X, y = narrow(1500)
    model, peer = (make(kernel="linear", tol=1e-6).fit(X, y) for make in (SVR, svm.SVR))
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-4)
