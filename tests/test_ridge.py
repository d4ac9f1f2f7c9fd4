"""Kernel ridge against scikit-learn and a direct solve, and the regression searches."""

import numpy as np
import pytest
import sklearn.kernel_ridge
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import make_friedman1
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastklr
from fastklr import SVR, SVRCV, KernelRidge, KernelRidgeCV


def friedman(rows=200, seed=0):
    return make_friedman1(rows, 6, noise=1, random_state=seed)


def assert_like_scikit_learn(X, y, weights=None, new=None, **parameters):
    ours = KernelRidge(**parameters).fit(X, y, weights)
    theirs = sklearn.kernel_ridge.KernelRidge(**parameters).fit(X, y, weights)
    new = X[:50] * 0.9 if new is None else new
    assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-5 * np.abs(y).max())
    size = np.abs(theirs.dual_coef_).max()
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4 * size)


@parametrize_with_checks([KernelRidge(), KernelRidge(kernel="rbf"), KernelRidgeCV(), SVRCV()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("rows", [120, 900])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"kernel": "rbf", "alpha": 1e-3},
        {"kernel": "laplacian", "gamma": 0.3, "alpha": 0.01},
        {"kernel": "polynomial", "degree": 2},
        {"kernel": "poly", "degree": 2.5, "gamma": 0.01, "alpha": 3},
        {"kernel": "cosine"},
        {"kernel": "chi2", "gamma": 0.5},
    ],
    ids=str,
)
def test_it_gives_scikit_learns_model(parameters, rows):
    assert_like_scikit_learn(*friedman(rows), **parameters)


@pytest.mark.parametrize("seed", range(8))
def test_random_problems_with_weights_repeats_and_several_targets(seed):
    generator = np.random.default_rng(seed)
    X, _ = friedman(700, seed)
    X = X[generator.integers(700, size=1200 if seed % 2 else 90)]
    y = (X[:, : seed % 3 + 1] + generator.normal(size=(len(X), 1))) * 10.0 ** generator.integers(
        -9, 9
    )
    alphas = 10.0 ** generator.uniform(-2, 1, y.shape[1])
    weights = generator.integers(3, size=len(X)) * 0.7
    kernel, form = ["linear", "rbf"][seed // 4], [np.asarray, csr_array][seed % 4 // 2]
    assert_like_scikit_learn(form(X), y, weights, kernel=kernel, alpha=alphas)


def test_precomputed_and_callable_kernels_and_no_penalty():
    X, y = friedman(60)
    assert_like_scikit_learn(rbf_kernel(X), y, new=rbf_kernel(X / 2, X), kernel="precomputed")
    assert_like_scikit_learn(X, y, kernel=lambda a, b, c: (a @ b + c) ** 2, kernel_params={"c": 2})
    assert_like_scikit_learn(X, y, kernel="laplacian", alpha=0)


@pytest.mark.parametrize("kernel", [rbf_kernel, laplacian_kernel])
@pytest.mark.parametrize("n_components", [None, 40])
def test_the_intercept_and_components_solve_their_normal_equations(kernel, n_components):
    X, y = friedman(500)
    y += 1e4
    name = kernel.__name__.removesuffix("_kernel")
    model = KernelRidge(0.1, kernel=name, gamma=1.0, fit_intercept=True, n_components=n_components)
    model.fit(X, y)
    assert len(model.support_) == (n_components or 500)
    cross, gram = kernel(X, model.X_fit_, gamma=1), kernel(model.X_fit_, gamma=1)
    errors = y - cross @ model.dual_coef_ - model.intercept_
    assert_allclose(model.predict(X), y - errors, atol=1e-6)
    assert abs(errors.mean()) < 1e-6
    assert_allclose(cross.T @ errors, 0.1 * gram @ model.dual_coef_, atol=1e-3)
    objective = model.dual_coef_ @ gram @ model.dual_coef_ / 2 + errors @ errors / 0.2
    assert_allclose(model.objective_, objective, rtol=1e-8)


def test_landmarks_for_the_laplacian_kernel_beat_random_ones():
    X = np.random.default_rng(0).random((4000, 3))
    y = (X[:, 0] > 0.5) * (X[:, 1] > 0.7) + np.abs(X[:, 2] - 0.3)
    model = KernelRidge(0.01, kernel="laplacian", gamma=1.0, n_components=250).fit(X, y)
    cross = laplacian_kernel(X, X[:250], gamma=1)
    random = np.linalg.solve(cross.T @ cross + 0.01 * cross[:250], cross.T @ y)
    assert np.mean((model.predict(X) - y) ** 2) < 0.6 * np.mean((cross @ random - y) ** 2)


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_a_constant_target_gives_that_constant(value):
    X, _ = friedman(50)
    model = KernelRidge(kernel="rbf", fit_intercept=True).fit(X, np.full(50, value))
    assert_array_equal(model.predict(X), value)
    assert_array_equal(KernelRidgeCV().fit(X, np.full(50, value)).predict(X), value)


def test_several_targets_survive_a_file(tmp_path):
    X, y = friedman()
    model = KernelRidge([1, 0.1], kernel="rbf").fit(X, np.c_[y, X[:, 0]])
    fastklr.save(model, tmp_path / "model")
    assert_array_equal(fastklr.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize(
    "scoring", ["r2", "neg_mean_absolute_error", lambda m, X, y: m.score(X, y)]
)
@pytest.mark.parametrize(
    ("search", "plain", "name"),
    [
        (KernelRidgeCV(tol=1e-10), KernelRidge(kernel="rbf", fit_intercept=True), "alpha"),
        (SVRCV(epsilon=0.3, tol=1e-7), SVR(epsilon=0.3, tol=1e-7), "C"),
    ],
)
def test_a_grid_gives_the_scores_of_grid_search(search, plain, name, scoring):
    X, y = friedman()
    rows = np.arange(230) % 200
    X, y = X[rows], y[rows] + np.arange(230) / 100
    grid, shared = (
        {name: [0.07, 9.0, 0.6], "gamma": [0.3, 2.0]},
        {"cv": KFold(3), "scoring": scoring},
    )
    ours = search.set_params(**{f"{key}s": grid[key] for key in grid}, **shared).fit(X, y)
    theirs = GridSearchCV(plain, grid, **shared).fit(X, y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-4
    )
    assert getattr(ours, f"{name}_") == theirs.best_params_[name]
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3)


@pytest.mark.parametrize("search", [KernelRidgeCV, SVRCV])
@pytest.mark.parametrize("unit", [1e-7, 1e9])
def test_the_search_follows_the_units_of_y(search, unit):
    (X, y), new = friedman(), friedman(300, 1)
    plain, scaled = search().fit(X, y), search().fit(X, unit * (y + 1000))
    assert plain.score(*new) > 0.8
    assert abs(plain.baseline_score_) < 0.05
    assert_allclose(scaled.best_score_, plain.best_score_, atol=1e-3)
    assert_allclose(scaled.predict(X) / unit - 1000, plain.predict(X), atol=0.05)


@pytest.mark.parametrize("search", [KernelRidgeCV, SVRCV])
def test_a_search_on_noise_says_so(search):
    generator = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="no better than the mean of y"):
        search().fit(generator.normal(size=(150, 3)), generator.normal(size=150))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KernelRidge(-1), "'alpha' parameter"),
        (KernelRidge([1, 2]), "'alpha' parameter"),
        (KernelRidge(kernel="rfb"), "'kernel' parameter"),
        (KernelRidge(kernel="sigmoid", gamma=3), "semi-definite"),
        (KernelRidgeCV([0.0]), "'alphas' parameter"),
        (SVRCV(epsilon=-1), "'epsilon' parameter"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*friedman())


@pytest.mark.parametrize("alpha", [1, 1e-6])
def test_the_linear_kernel_keeps_small_features_beside_large_ones(alpha):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(375, 4))
    X, y = Z * [1e-2, 1, 1e3, 1e5] + [0, 2000, 0, 1e6], Z @ [1, 2, 3, 4] + rng.normal(size=375)
    stacked = np.vstack([X, np.sqrt(alpha) * np.eye(4)])
    weights = np.linalg.lstsq(stacked, np.append(y, np.zeros(4)))[0]
    assert_allclose(KernelRidge(alpha).fit(X, y).predict(X), X @ weights, atol=1e-3)
