"""SVC and the general dual, against LIBSVM and against the KKT conditions."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_wine

from benchmarks.optimality import svc_optimality
from fastklr import SVC, _core
from tests.helpers import (
    INDEFINITE,
    KERNELS,
    assert_same_scores,
    assert_svc_optimal,
    blobs,
    dense,
    dense_and_sparse,
    each_kernel,
    gram,
    row_weights,
    svc_check,
    text,
    two_and_many,
)

CLOSE = {"rtol": 0, "atol": 2e-4}  # LIBSVM rounds its kernel to float32


def libsvm_objective(model, X, y, kernel):
    problem = {"C": model.C, "kernel": partial(gram, **kernel)}
    return svc_optimality(X, y, model.support_, model.dual_coef_, **problem).objective


@each_kernel
@two_and_many
@dense_and_sparse
def test_matches_libsvm(kernel, classes, form):
    X, y = blobs(160, classes=classes)
    X[np.abs(X) < 0.4] = 0
    X, unseen, y = form(X[:120]), form(X[120:]), y[:120]
    settings = {"C": 2.0, "tol": 1e-9, "decision_function_shape": "ovo"}
    ours = SVC(**kernel, **settings).fit(X, y)
    assert_svc_optimal(ours, X, y)
    if kernel["kernel"] == "laplacian":
        theirs = svm.SVC(kernel="precomputed", **settings).fit(gram(X, X, **kernel), y)
        expected = theirs.decision_function(gram(unseen, X, **kernel))
    else:
        theirs = svm.SVC(**kernel, **settings).fit(X, y)
        expected = theirs.decision_function(unseen)
    assert_allclose(ours.decision_function(unseen), expected, **CLOSE)
    assert_array_equal(ours.support_, theirs.support_)
    objectives = [svc_check(ours, X, y).objective, libsvm_objective(theirs, X, y, kernel)]
    assert objectives[0] == pytest.approx(objectives[1], rel=1e-7)
    assert_allclose(dense(ours.dual_coef_), dense(theirs.dual_coef_), atol=2e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, **CLOSE)


@two_and_many
@dense_and_sparse
def test_attributes_are_scikit_learns(classes, form):
    X, y = blobs(classes=classes)
    X, y = form(X), np.array(["pear", "fig", "apple", "lime"])[y]
    settings = {"kernel": "linear", "tol": 1e-9, "class_weight": "balanced"}
    ours, theirs = SVC(**settings).fit(X[9:], y[9:]), svm.SVC(**settings).fit(X[9:], y[9:])
    assert_array_equal(ours.classes_, theirs.classes_)
    for name in ("support_", "n_support_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)
    for name in ("support_vectors_", "dual_coef_", "intercept_", "coef_", "class_weight_"):
        mine, expected = getattr(ours, name), getattr(theirs, name)
        assert sparse.issparse(mine) == sparse.issparse(expected), name
        assert mine.shape == expected.shape, name
        assert_allclose(dense(mine), dense(expected), atol=2e-3, err_msg=name)
    for name in ("shape_fit_", "fit_status_", "n_features_in_"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.probA_.shape == ours.probB_.shape == (0,)


def test_takes_scikit_learns_parameters_and_defaults():
    ours, theirs = SVC().get_params(), svm.SVC().get_params()
    assert set(theirs) <= set(ours)
    assert {name for name in theirs if ours[name] != theirs[name]} <= {"cache_size", "probability"}


def test_coef_needs_the_linear_kernel():
    assert not hasattr(SVC().fit(*blobs()), "coef_")


@two_and_many
@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_weighted_fit_and_votes_match_libsvm(classes, gamma):
    X, y = blobs(classes=classes)
    weights = row_weights(len(y)) if gamma == "auto" else None
    settings = {"gamma": gamma, "tol": 1e-9, "class_weight": {0: 3, 1: 0.5}, "break_ties": True}
    ours, theirs = (make(**settings).fit(X + 2, y, weights) for make in (SVC, svm.SVC))
    assert_same_scores(ours, theirs, X + 2.1, atol=2e-4)
    assert_array_equal(ours.predict(X + 2.1), theirs.predict(X + 2.1))


def test_intercept_without_free_vectors_matches_libsvm():
    X, y = blobs()
    ours, theirs = (make(C=1e-3, tol=1e-9).fit(X, y) for make in (SVC, svm.SVC))
    assert len(ours.free_support_) == 0
    assert_same_scores(ours, theirs, X, atol=1e-7)


def test_tied_votes_break_by_score():
    model = SVC(kernel="linear").fit(*blobs(classes=6, distance=0.5))
    unseen = blobs(500, seed=1)[0]
    scores = model.decision_function(unseen)
    votes = np.sort(np.round(scores), axis=1)
    assert (votes[:, -1] == votes[:, -2]).any()
    assert_array_equal(model.predict(unseen), scores.argmax(axis=1))


@two_and_many
@pytest.mark.parametrize("rows", [100, 900])
def test_indefinite_kernel_reaches_a_stationary_point(classes, rows):
    X, y = blobs(rows, classes=classes)
    assert np.linalg.eigvalsh(gram(X[:100], X[:100], **INDEFINITE))[0] < -1
    assert_svc_optimal(SVC(**INDEFINITE, max_iter=10**6).fit(X, y), X, y)


def imbalanced():
    X, y = blobs(3000)
    kept = (y == 0) | (np.arange(len(y)) < 40)
    return X[kept], y[kept]


def repeated():
    X, y = blobs(3000, 3)
    return np.round(X), y


LARGER = {
    "narrow": (partial(blobs, 3001, 4), {}),
    "large C": (partial(blobs, 2000, 4), {"C": 1000}),
    "huge C": (partial(blobs, 700, 3), {"C": 1e6}),
    "tiny C": (partial(blobs, 1500), {"C": 1e-4}),
    "few vectors": (partial(blobs, 4000, distance=7), {"C": 100}),
    "narrow kernel": (partial(blobs, 1500), {"gamma": 50.0, "C": 10}),
    "wide kernel": (partial(blobs, 1500), {"gamma": 1e-5, "C": 1e5}),
    "tight": (partial(blobs, 1500), {"C": 10, "tol": 1e-10}),
    "wide": (partial(blobs, 2100, 200), {"C": 10}),
    "wide, small cache": (partial(blobs, 2100, 200), {"C": 10, "cache_size": 2}),
    "wide, no cache": (partial(blobs, 1200, 200), {"C": 10, "cache_size": 1e-6}),
    "wide, classes": (partial(blobs, 1500, 200, 3), {"C": 10, "cache_size": 1}),
    "hundred classes": (partial(blobs, 600, 8, 100), {}),
    "linear": (partial(blobs, 2000, 20), {"kernel": "linear", "C": 10}),
    "poly": (partial(blobs, 1500), {"kernel": "poly", "C": 10}),
    "laplacian": (partial(blobs, 1500), {"kernel": "laplacian", "C": 10}),
    "text": (partial(text, 1500), {"C": 10, "cache_size": 2}),
    "imbalanced": (imbalanced, {"C": 10}),
    "repeated rows": (repeated, {"C": 10}),
}


@pytest.mark.parametrize(("data", "settings"), LARGER.values(), ids=LARGER)
def test_kkt_conditions_hold_in_float64(data, settings):
    X, y = data()
    assert_svc_optimal(SVC(**settings, max_iter=10**7).fit(X, y), X, y)


@two_and_many
@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9])
def test_objective_is_as_accurate_as_tol(classes, tol):
    X, y = blobs(300, classes=classes)
    model = SVC(C=100, tol=tol).fit(X, y)
    assert model.objective_ == pytest.approx(-svc_check(model, X, y).objective, rel=tol)


def unscaled():
    X, y = blobs(200)
    return X * [1, 1e3, 1e-2, 50, 300] + [0, 5e3, 1, -200, 0], y


ILL_CONDITIONED = {
    "linear": (unscaled, {"kernel": "linear"}),
    "linear, large C": (unscaled, {"kernel": "linear", "C": 100}),
    "poly": (unscaled, {"kernel": "poly", "degree": 2, "gamma": 1e-3, "coef0": 1.0}),
    "poly, defaults": (unscaled, {"kernel": "poly", "C": 1e4}),
    "cancer": (partial(load_breast_cancer, return_X_y=True), {"kernel": "linear", "C": 100}),
    "wine": (partial(load_wine, return_X_y=True), {"kernel": "poly", "gamma": "auto"}),
    "rbf, C=1e10": (partial(blobs, 200, 2), {"C": 1e10}),
    "linear, C=1e10": (partial(blobs, 200), {"kernel": "linear", "C": 1e10}),
}


@pytest.mark.parametrize(("data", "settings"), ILL_CONDITIONED.values(), ids=ILL_CONDITIONED)
def test_ill_conditioned_fits_converge(data, settings):
    X, y = data()
    assert_svc_optimal(SVC(**settings, max_iter=500_000).fit(X, y), X, y)


def test_hard_margin_by_hand():
    X = np.array([[0.0, 0], [2, 2], [2, 0], [3, 0]])
    model = SVC(C=np.inf, kernel="linear", tol=1e-10).fit(X, [-1, -1, 1, 1])
    assert_allclose(model.coef_, [[1, -1]], atol=1e-8)
    assert_allclose(model.intercept_, [-1], atol=1e-8)
    assert_allclose(model.dual_coef_, [[-0.5, -0.5, 1]], atol=1e-8)
    assert model.margin_width_ == pytest.approx(np.sqrt(2))


@two_and_many
@pytest.mark.parametrize(("kernel", "distance"), [("linear", 14), ("rbf", 2)])
def test_hard_margin_separates(classes, kernel, distance):
    X, y = blobs(400, 8, classes, distance)
    model = SVC(C=np.inf, kernel=kernel).fit(X, y)
    assert_svc_optimal(model, X, y)
    assert_array_equal(model.predict(X), y)
    assert model.slack_.max() <= model.tol
    assert len(model.bounded_support_) == 0


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_hard_margin_scales_with_the_data(scale):
    X, y = blobs(distance=8)
    unit, scaled = (SVC(C=np.inf, kernel="linear", tol=1e-8).fit(X * s, y) for s in (1, scale))
    assert scaled.margin_width_ == pytest.approx(scale * unit.margin_width_, rel=1e-6)


INSEPARABLE = {
    "xor": ("linear", [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]),
    "conflicting labels": ("rbf", [[0], [1], [1], [2]], [0, 0, 1, 1]),
    "overlap": ("linear", *blobs(200)),
    "overlap, large": ("linear", *blobs(3000)),
    "overlap, classes": ("poly", *blobs(400, 2, 3)),
}


@pytest.mark.parametrize(("kernel", "X", "y"), INSEPARABLE.values(), ids=INSEPARABLE)
def test_hard_margin_refuses_inseparable_data(kernel, X, y):
    with pytest.raises(ValueError, match="not separable"):
        SVC(C=np.inf, kernel=kernel, max_iter=10**6).fit(X, y)


@pytest.mark.parametrize("name", ["linear", "rbf"])
def test_binary_geometry(name):
    X, y = blobs()
    X, y = np.vstack([X, X[:20]]), np.r_[y, y[:20]]
    weights = row_weights(len(y))
    model = SVC(C=2, tol=1e-9, **KERNELS[name]).fit(X, y, weights)
    beta, vectors = model.dual_coef_[0], model.support_vectors_
    squared_norm = beta @ gram(vectors, vectors, **KERNELS[name]) @ beta
    margins = (2 * y - 1) * model.decision_function(X)
    bounded = np.isclose(np.abs(beta), 2 * weights[model.support_], rtol=1e-12)

    assert model.margin_width_ == pytest.approx(2 / np.sqrt(squared_norm))
    assert_allclose(model.slack_, np.maximum(1 - margins, 0), atol=1e-7)
    assert model.objective_ == pytest.approx(squared_norm / 2 + 2 * weights @ model.slack_)
    assert_array_equal(model.at_bound_, [bounded])
    assert_array_equal(model.bounded_support_, model.support_[bounded])
    assert_array_equal(model.free_support_, model.support_[~bounded])
    assert_allclose(margins[model.free_support_], 1, atol=1e-7)


def test_multiclass_geometry_is_that_of_the_pairs():
    X, y = blobs(classes=4)
    make = partial(SVC, gamma=0.2, tol=1e-9)
    model, slack, bounded = make().fit(X, y), np.zeros((len(y), 4)), set()
    for number, (i, j) in enumerate(combinations(range(4), 2)):
        rows = np.flatnonzero((y == i) | (y == j))
        pair = make().fit(X[rows], y[rows])
        assert model.margin_width_[number] == pytest.approx(pair.margin_width_)
        slack[rows, i + j - y[rows]] = pair.slack_
        bounded |= set(rows[pair.bounded_support_])
    assert_allclose(model.slack_, slack, atol=1e-6)
    assert set(model.bounded_support_) == bounded


@two_and_many
def test_warm_start_from_the_optimum_has_little_to_do(classes):
    X, y = blobs(400, classes=classes)
    model = SVC(warm_start=True).fit(X, y)
    cold_steps = model.n_iter_.sum()
    assert model.fit(X, y).n_iter_.sum() <= cold_steps / 10


@two_and_many
def test_warm_start_follows_a_path(classes):
    X, y = blobs(300, 8, classes)
    model = SVC(warm_start=True)
    for C in (0.1, 1, 100, np.inf, 3, 0.01):
        assert_svc_optimal(model.set_params(C=C).fit(X, y), X, y)


def solve_dual(X, target, lower, upper, start, cache_bytes):
    run, function = (
        _core.Run(2),
        _core.KernelFunction(_core.KernelType.rbf, 1 / X.shape[1], 3, 0, False, []),
    )
    kernel = _core.Kernel.of_features(_core.Matrix.dense(X), np.arange(len(X)), function, True, run)
    return _core.solve_dual(kernel, target, lower, upper, start, 1e-8, cache_bytes, run)


general_sizes = pytest.mark.parametrize(
    ("rows", "features", "cache_bytes"), [(61, 3, 1 << 24), (700, 4, 1 << 24), (500, 150, 1 << 18)]
)


@general_sizes
def test_general_dual_solves_regression(rows, features, cache_bytes):
    X, noise = blobs(rows, features)
    z, C, epsilon = np.sin(X[:, 0]) + noise / 3, 2.0, 0.1
    target, upper = np.r_[z - epsilon, z + epsilon], np.repeat([C, 0], rows)
    both, b, objective = solve_dual(X, target, upper - C, upper, np.zeros(2 * rows), cache_bytes)
    beta, K = both[:rows] + both[rows:], gram(X, X, gamma=1 / features)
    theirs = svm.SVR(C=C, epsilon=epsilon, gamma="auto", tol=1e-8).fit(X, z)
    assert_allclose(K @ beta + b, theirs.predict(X), **CLOSE)
    assert objective == pytest.approx(beta @ K @ beta / 2 - target @ both)


@general_sizes
def test_general_dual_solves_one_class(rows, features, cache_bytes):
    X, nu, zeros = blobs(rows, features)[0], 0.3, np.zeros(rows)
    start = np.clip(nu * rows - np.arange(rows), 0, 1)
    beta, b, _ = solve_dual(X, zeros, zeros, zeros + 1, start, cache_bytes)
    theirs = svm.OneClassSVM(nu=nu, gamma="auto", tol=1e-8).fit(X)
    assert beta.sum() == pytest.approx(nu * rows)
    assert_allclose(gram(X, X, gamma=1 / features) @ beta + b, theirs.decision_function(X), **CLOSE)


def test_hard_margin_recovers_from_a_bad_warm_start():
    X, y = blobs(200, 4)
    warm = SVC(C=np.inf, gamma=0.03, warm_start=True).fit(X, y).set_params(gamma=1).fit(X, y)
    assert warm.objective_ == pytest.approx(SVC(C=np.inf, gamma=1).fit(X, y).objective_, rel=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_slack_follows_its_definition_before_convergence():
    X, y = blobs(200)
    model = SVC(max_iter=20).fit(X, y)
    expected = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
    np.testing.assert_allclose(model.slack_, expected, atol=1e-4)


def test_callable_kernel_takes_rows_of_any_length():
    def overlap(A, B):
        return np.array([[len(a & b) for b in B] for a in A])

    model = SVC(kernel=overlap).fit([{1, 2}, {1}, {3}, {3, 4}], [0, 0, 1, 1])
    assert model.predict([{1}, {3, 4, 5}]).tolist() == [0, 1]


def test_rows_computed_at_once_equal_those_computed_one_by_one():
    """On wide noise nearly every row is a support vector, so a large cache is filled whole."""
    X, y = blobs(1301, 200, distance=0.5)
    whole, piecemeal = (SVC(cache_size=size).fit(X, y) for size in (100, 2))
    assert len(whole.support_) > 1200
    np.testing.assert_array_equal(whole.dual_coef_, piecemeal.dual_coef_)
    assert_svc_optimal(whole, X, y)
