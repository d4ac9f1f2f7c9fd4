"""Kernel logistic regression, exact and restricted, against SciPy and the float64 gap."""

import warnings
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from fastklr import LongFitWarning, _core
from tests.helpers import (
    INDEFINITE,
    KLR,
    assert_klr_optimal,
    assert_same_bits,
    blobs,
    dense,
    dense_and_sparse,
    each_kernel,
    gram,
    klr_check,
    row_weights,
    scaled_blobs,
    text,
    two_and_many,
)

with_and_without_intercept = pytest.mark.parametrize("fit_intercept", [True, False])
exact_and_restricted = pytest.mark.parametrize("n_components", [None, 30])


def all_classes(outputs):
    return np.hstack([np.zeros_like(outputs), outputs]) if outputs.shape[1] == 1 else outputs


def scipy_optimum(K, support, y, costs, fit_intercept):
    """Return the objective and probabilities from L-BFGS on explicit features."""
    values, vectors = np.linalg.eigh(K[np.ix_(support, support)])
    kept = values > 1e-12 * values[-1]
    features = K[:, support] @ (vectors[:, kept] / np.sqrt(values[kept]))
    features = np.column_stack([features, np.full(len(y), float(fit_intercept))])
    truth = np.eye(y.max() + 1)[y]
    outputs = 1 if y.max() == 1 else y.max() + 1
    penalised = np.append(np.ones(kept.sum()), 0)[:, None]

    def log_probabilities(flat):
        return special.log_softmax(all_classes(features @ flat.reshape(-1, outputs)), axis=1)

    def objective(flat):
        w, log_p = penalised * flat.reshape(-1, outputs), log_probabilities(flat)
        residual = (costs[:, None] * (np.exp(log_p) - truth))[:, -outputs:]
        value = np.vdot(w, w) / 2 - costs @ (log_p * truth).sum(axis=1)
        return value, (w + features.T @ residual).ravel()

    start, options = np.zeros(len(penalised) * outputs), {"ftol": 0, "gtol": 1e-8}
    result = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return result.fun, np.exp(log_probabilities(result.x))


@each_kernel
@two_and_many
@with_and_without_intercept
@exact_and_restricted
def test_matches_scipy(kernel, classes, fit_intercept, n_components):
    X, y = blobs(70, classes=classes)
    weights = row_weights(len(y))
    settings = {"fit_intercept": fit_intercept, "n_components": n_components, "tol": 1e-11}
    model = KLR(C=2, class_weight={0: 3}, **kernel, **settings).fit(X, y, weights)
    costs = 2 * weights * np.where(y == 0, 3, 1)
    K = gram(X, X, **kernel)
    objective, probabilities = scipy_optimum(K, model.support_, y, costs, fit_intercept)
    assert model.objective_ == pytest.approx(objective, rel=1e-9)
    assert_allclose(model.predict_proba(X), probabilities, atol=5e-5)
    assert fit_intercept or not model.intercept_.any()


@two_and_many
@dense_and_sparse
@with_and_without_intercept
def test_linear_kernel_is_logistic_regression(classes, form, fit_intercept):
    X, y = blobs(classes=classes)
    X += 3
    ours = KLR(kernel="linear", tol=1e-12, fit_intercept=fit_intercept).fit(form(X), y)
    theirs = LogisticRegression(solver="newton-cg", tol=1e-10, fit_intercept=fit_intercept).fit(
        X, y
    )
    assert_allclose(dense(ours.coef_), theirs.coef_, atol=1e-5)
    assert_allclose(ours.predict_proba(form(X)), theirs.predict_proba(X), atol=1e-5)


@two_and_many
@exact_and_restricted
def test_attributes_describe_the_model(classes, n_components):
    X, y = blobs(classes=classes)
    names = np.array(["pear", "fig", "apple", "lime"])[y]
    model = KLR(n_components=n_components).fit(X, names)
    outputs, size = 1 if classes == 2 else classes, n_components or len(y)
    assert_array_equal(model.classes_, np.unique(names))
    assert model.dual_coef_.shape == (outputs, size)
    assert model.intercept_.shape == (outputs,)
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert model.gamma_ == pytest.approx(1 / X.var(axis=0).sum())
    assert model.n_iter_ > 0
    assert model.n_passes_ > 0

    K = gram(X, model.support_vectors_, gamma=model.gamma_)
    scores = K @ model.dual_coef_.T + model.intercept_
    probabilities = special.softmax(all_classes(scores), axis=1)
    assert_allclose(model.decision_function(X), scores.squeeze(), atol=2e-4)
    assert_allclose(model.predict_proba(X), probabilities, atol=2e-4)
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    assert_array_equal(model.predict(X), model.classes_[probabilities.argmax(axis=1)])


@two_and_many
@exact_and_restricted
@pytest.mark.parametrize("C", [0.01, 1, 100, 1e5])
@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-10])
def test_gap_holds_in_float64(classes, n_components, C, tol):
    X, y = blobs(301, classes=classes)
    assert_klr_optimal(KLR(C=C, tol=tol, n_components=n_components).fit(X, y), X, y)


@two_and_many
@pytest.mark.parametrize("C", [1, 1e4])
@pytest.mark.parametrize("steps", [1, 2, 4])
def test_gap_bounds_the_error_of_an_unfinished_fit(classes, C, steps):
    X, y = blobs(200, classes=classes)
    optimum = KLR(C=C, tol=1e-10).fit(X, y).objective_
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KLR(C=C, max_iter=steps).fit(X, y)
    objective = klr_check(model, X, y).objective
    assert model.objective_ == pytest.approx(objective, rel=1e-3)
    assert (objective - optimum) / objective <= model.duality_gap_ + 1e-10


def repeated():
    X, y = blobs(3000, 3, 3)
    return np.round(X), y


def rare_class():
    X, y = blobs(2200)
    y[[5, 900]] = 2
    return X, y


LARGER = {
    "narrow": (partial(blobs, 2501, 4), {}),
    "small C": (partial(blobs, 2100), {"C": 0.01}),
    "large C": (partial(blobs, 2100, distance=4), {"C": 1e5}),
    "separable": (partial(blobs, 2100, distance=12), {"C": 1e4}),
    "tight": (partial(blobs, 2100), {"C": 100, "tol": 1e-10}),
    "no intercept": (partial(blobs, 2100, classes=3), {"C": 10, "fit_intercept": False}),
    "classes": (partial(blobs, 2100, 8, 10, distance=6), {"C": 100}),
    "many classes": (partial(blobs, 600, 6, 40), {"C": 10}),
    "narrow kernel": (partial(blobs, 2100), {"gamma": 50.0, "C": 100}),
    "wide kernel": (partial(blobs, 2100), {"gamma": 1e-5, "C": 1e5}),
    "wide": (partial(blobs, 2100, 120, distance=5), {"C": 100}),
    "wide, small cache": (partial(blobs, 2100, 120, 3, 5), {"C": 100, "cache_size": 3}),
    "wide, no cache": (partial(blobs, 700, 120), {"C": 10, "cache_size": 1e-6}),
    "linear": (partial(blobs, 2100, 20), {"kernel": "linear", "C": 100}),
    "poly": (partial(blobs, 600), {"kernel": "poly", "C": 100}),
    "laplacian": (partial(blobs, 600), {"kernel": "laplacian", "C": 100}),
    "unscaled": (partial(load_breast_cancer, return_X_y=True), {"kernel": "linear"}),
    "text": (partial(text, 900), {"C": 100, "cache_size": 1}),
    "repeated rows": (repeated, {"C": 100}),
    "rare class": (rare_class, {"C": 10}),
    "restricted, tall": (partial(blobs, 30_000), {"n_components": 40}),
    "restricted, tall, no cache": (
        partial(blobs, 20_000, classes=3),
        {"n_components": 25, "C": 100, "cache_size": 0.1},
    ),
    "restricted, wide": (partial(blobs, 2100, 120), {"n_components": 300, "cache_size": 1}),
    "restricted, text": (partial(text, 900, classes=3), {"n_components": 100, "C": 100}),
    "restricted, rare class": (rare_class, {"n_components": 50}),
    "restricted, repeated rows": (repeated, {"n_components": 50, "C": 100}),
    "restricted, many classes": (partial(blobs, 1500, 6, 60), {"n_components": 40, "C": 10}),
    "restricted, classes, no intercept": (
        partial(blobs, 1500, 6, 8),
        {"n_components": 250, "C": 100, "fit_intercept": False},
    ),
    "one component": (partial(blobs, 200, classes=3), {"n_components": 1}),
}


@pytest.mark.parametrize(("data", "settings"), LARGER.values(), ids=LARGER)
def test_gap_holds_on_harder_problems(data, settings):
    X, y = data()
    assert_klr_optimal(KLR(**settings).fit(X, y), X, y)


@pytest.mark.parametrize(("C", "gamma"), [(100, 0.3), (1000, 0.02)])
def test_restricted_fit_needs_few_passes_where_classes_meet_in_different_places(C, gamma):
    X, y = blobs(4000, 5, 9, distance=4)
    y[y > 5] %= 2
    model = KLR(C=C, gamma=gamma, n_components=200).fit(X, y)
    assert_klr_optimal(model, X, y)
    assert model.n_passes_ < 400


LOW_RANK = {
    "linear, one feature": ((1, 200, 1, 2, 3, 2), {"kernel": "linear", "C": 10}),
    "linear, classes": ((1, 200, 2, 3, 3, 3), {"kernel": "linear", "C": 1000}),
    "linear, separable": ((1, 1200, 40, 2, 10), {"kernel": "linear", "C": 0.1}),
    "linear, unscaled": ((30, 30, 2, 3, 3, 2), {"kernel": "linear", "C": 0.1}),
    "poly, one feature": ((1, 200, 1, 2, 3, 3), {"kernel": "poly", "C": 0.1}),
    "poly, classes": ((1, 1200, 2, 6, 3, 3), {"kernel": "poly", "C": 0.1}),
    "rbf, one feature": ((1, 240, 1, 6, 3, 4), {"C": 1000}),
    "rbf, two features": ((30, 400, 2, 3, 0.5, 3), {"C": 1e4}),
}


@pytest.mark.parametrize(("shape", "settings"), LOW_RANK.values(), ids=LOW_RANK)
def test_gap_holds_on_kernels_of_low_rank(shape, settings):
    X, y = scaled_blobs(*shape)
    assert_klr_optimal(KLR(**settings).fit(X, y), X, y)


@two_and_many
def test_loss_derivatives_by_finite_differences(classes):
    rng, rows, h = np.random.default_rng(0), 23, 1e-5
    labels, costs = np.arange(rows) % classes, row_weights(rows)
    scores, direction = rng.normal(scale=2, size=(2, 1 if classes == 2 else classes, rows))
    at = _core.LogisticLoss(labels, costs, classes).derivatives
    value, gradient, product, slope, curvature = at(scores, direction)

    def difference(step, part):
        return (at(scores + h * step, step)[part] - at(scores - h * step, step)[part]) / (2 * h)

    log_p = special.log_softmax(all_classes(scores.T), axis=1)
    axes = np.eye(scores.size).reshape(-1, *scores.shape)
    assert value == pytest.approx(-costs @ log_p[np.arange(rows), labels], rel=1e-13)
    assert_allclose(gradient, [difference(axis, 0) for axis in axes], atol=1e-7)
    assert_allclose(product, difference(direction, 1), atol=1e-7)
    assert slope == pytest.approx(difference(direction, 0))
    assert curvature == pytest.approx(difference(direction, 3))


@pytest.mark.parametrize("score", [-1e4, -40, 40, 1e4])
def test_loss_keeps_its_digits_at_extreme_scores(score):
    value, gradient, *_ = _core.LogisticLoss([1], [1.0], 2).derivatives([score], [1.0])
    assert_allclose(
        [value, *gradient], [np.logaddexp(0, -score), -special.expit(-score)], 1e-12, 1e-300
    )


@two_and_many
def test_log_probabilities_stay_finite(classes):
    X, y = blobs(classes=classes)
    log_p = KLR(kernel="linear").fit(X, y).predict_log_proba(1e8 * X)
    assert np.isfinite(log_p).all()
    assert log_p.min() < -1e6
    assert_allclose(np.exp(log_p).sum(axis=1), 1)


@pytest.mark.parametrize(
    "kernel",
    [INDEFINITE, {"kernel": "poly", "coef0": -1.0}, {"kernel": lambda A, B: -gram(A, B)}],
    ids=["sigmoid", "poly", "callable"],
)
def test_indefinite_kernel_is_refused(kernel):
    with pytest.raises(ValueError, match="positive semi-definite"):
        KLR(**kernel).fit(*blobs())


def test_indefiniteness_in_two_rows_is_refused():
    X, y = blobs(600)
    K = gram(X, X)
    i, j = np.flatnonzero(y == 0)[1], np.flatnonzero(y == 1)[2]
    K[i, j] = K[j, i] = 50
    with pytest.raises(ValueError, match="positive semi-definite"):
        KLR(kernel="precomputed", C=100).fit(K, y)


def test_components_of_an_indefinite_kernel_are_rows_where_it_is_definite():
    X, y = blobs(300)
    model = KLR(kernel="sigmoid", gamma=0.05, n_components=30).fit(X, y)
    vectors = model.support_vectors_
    assert np.linalg.eigvalsh(gram(vectors, vectors, "sigmoid", 0.05))[0] > 0
    assert_klr_optimal(model, X, y)


@exact_and_restricted
def test_zero_kernel_gives_the_base_rates(n_components):
    y = np.arange(100) % 4 == 0
    model = KLR(kernel="precomputed", n_components=n_components).fit(np.zeros((100, 100)), y)
    assert_allclose(model.predict_proba(np.zeros((1, 100))), [[0.75, 0.25]], atol=1e-3)


@two_and_many
@exact_and_restricted
def test_warm_start_follows_a_path(classes, n_components):
    X, y = blobs(300, classes=classes)
    model = KLR(warm_start=True, n_components=n_components)
    for C in (0.1, 1, 1e4, 3, 0.01):
        assert_klr_optimal(model.set_params(C=C).fit(X, y), X, y)


@two_and_many
def test_warm_start_from_the_optimum_has_little_to_do(classes):
    X, y = blobs(300, classes=classes)
    model = KLR(C=100, warm_start=True).fit(X, y)
    assert model.n_iter_ > 1
    assert model.fit(X, y).n_iter_ <= 1


@pytest.mark.parametrize(
    "change", [{"fit_intercept": False}, {"n_components": 10}, {"n_components": None}], ids=str
)
def test_warm_start_survives_a_change_of_model(change):
    X, y = blobs(200, classes=3)
    model = KLR(warm_start=True, n_components=30).fit(X, y).set_params(**change).fit(X, y)
    assert_klr_optimal(model, X, y)
    assert model.fit_intercept or not model.intercept_.any()


@two_and_many
def test_more_components_approach_the_exact_model(classes):
    X, y = blobs(1200, 3, classes)
    X, unseen, y, truth = X[:800], X[800:], y[:800], y[800:]
    exact, few, many = (KLR(C=10, n_components=m).fit(X, y) for m in (None, 10, 300))
    assert exact.objective_ * (1 - 1e-6) <= many.objective_ < few.objective_
    assert many.objective_ == pytest.approx(exact.objective_, rel=1e-3)
    losses = [log_loss(truth, model.predict_proba(unseen)) for model in (many, exact)]
    assert losses[0] == pytest.approx(losses[1], rel=5e-3)


@dense_and_sparse
@pytest.mark.parametrize("n_components", [3, 50])
def test_linear_components_describe_the_model(form, n_components):
    X, y = blobs(200)
    X = form(X + 3)
    model = KLR(kernel="linear", n_components=n_components).fit(X, y)
    assert_allclose(dense(model.coef_), model.dual_coef_ @ dense(model.support_vectors_), atol=1e-8)
    assert_klr_optimal(model, X, y)


@dense_and_sparse
def test_components_beyond_the_rank_give_the_exact_model(form):
    X, y = blobs(300)
    X = form(X + 3)
    exact, restricted = (KLR(kernel="linear", n_components=m).fit(X, y) for m in (None, 50))
    assert restricted.objective_ == pytest.approx(exact.objective_, rel=2e-6)
    assert_allclose(restricted.predict_proba(X), exact.predict_proba(X), atol=5e-3)


def test_components_beyond_the_rows_give_the_exact_model():
    X, y = blobs()
    assert_same_bits(KLR(n_components=10**6).fit(X, y), KLR().fit(X, y))


def test_long_fit_warns_and_names_the_remedy(monkeypatch):
    X, y = blobs(300)
    with warnings.catch_warnings(action="error"):
        KLR().fit(X, y)
    monkeypatch.setattr("fastklr._fitting.estimate._LONG_FIT_SECONDS", 0)
    with pytest.warns(LongFitWarning, match="A lower n_components"):
        KLR(n_components=20).fit(X, y)
    with pytest.warns(LongFitWarning, match="minutes.*n_components") as caught:
        KLR().fit(X, y)
    assert caught[0].filename == __file__


def test_many_classes_converge_on_a_polynomial_of_offset_columns():
    X, y = blobs(400, 15, 5)
    X = X * (np.random.default_rng(0).random(X.shape) < 0.15) + 5
    model = KLR(kernel="poly", coef0=1, C=300).fit(X, y)
    assert model.converged_
    assert klr_check(model, X, y).gap <= model.tol
