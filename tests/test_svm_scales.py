"""Regression at any scale of y, and the one-class model's promise at any scale of its scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import fastklr
from fastklr import SVR, NuSVR, OneClassSVM
from tests.helpers import KERNELS, dense_and_sparse, each_kernel, gram, row_weights

each_regressor = pytest.mark.parametrize("make", [SVR, NuSVR])


def normal(rows, features, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, features))


def wave(rows=300, noise=0.0):
    X = normal(rows, 2)
    return X, np.sin(X[:, 0]) + X[:, 1] + noise * normal(rows, 1, seed=1)[:, 0]


def tube(make, epsilon):
    return {"epsilon": epsilon} if make is SVR else {}


@each_regressor
@each_kernel
@pytest.mark.parametrize("scale", [1e-200, 1e-30, 1e-4, 1e15, 1e90])
def test_scaling_y_epsilon_and_C_scales_the_model(make, kernel, scale):
    X, y = wave(600, noise=0.1)
    expected = make(**kernel, tol=1e-8).fit(X, y).predict(X)
    model = make(**kernel, C=scale, **tube(make, 0.1 * scale)).fit(X, scale * (y + 1e6))
    assert_allclose(model.predict(X) / scale - 1e6, expected, atol=0.02)


@each_regressor
@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e-4])
def test_small_targets_are_fitted_at_the_default_C(make, scale):
    X, y = wave()
    model = make(**tube(make, 0.01 * scale)).fit(X, scale * y)
    assert_allclose(model.predict(X) / scale, y, atol=0.02)


def test_an_outlier_does_not_hide_small_targets():
    X, y = wave()
    model = NuSVR(C=1e-3).fit(X, np.r_[1e3, 1e-4 * y[1:]])
    assert np.median(np.abs(1e4 * model.predict(X) - y)) < 0.02


def test_a_C_beyond_float64_gives_the_limit_and_a_warning():
    X, y = wave(noise=0.1)
    expected = SVR(kernel="linear", C=1e4, epsilon=0, tol=1e-7).fit(X, y).coef_
    with pytest.warns(ConvergenceWarning, match="lower C"):
        model = SVR(kernel="linear", epsilon=0).fit(X, 1e-30 * y)
    assert_allclose(1e30 * model.coef_, expected, atol=5e-3)


@pytest.mark.parametrize(
    ("model", "scale", "cause"),
    [
        (SVR(), 1e-2, "epsilon=0.1"),
        (SVR(kernel="linear"), 1e-30, "epsilon=0.1"),
        (SVR(), 1e4, "C=1 "),
        (SVR(), 1e80, "C=1 "),
        (SVR(C=1e-5, kernel="poly"), 1, "C=1e-05"),
        (NuSVR(kernel="linear"), 1e6, "C=1 "),
    ],
)
def test_a_constant_optimum_is_explained(model, scale, cause):
    X, y = wave()
    with pytest.warns(UserWarning, match=f"constant, because {cause}") as caught:
        model.fit(X, scale * y)
    assert [warning.filename for warning in caught] == [__file__]
    assert model.converged_


@each_regressor
@pytest.mark.parametrize("case", ["constant", "rounded", "symmetric", "mostly zero"])
def test_no_parameter_is_blamed_for_what_y_lacks(make, case):
    X = normal(300, 2)
    X = np.r_[X, -X]
    y = {
        "constant": np.full(600, 1e-9),
        "rounded": np.where(X[:, 0] > 0, 0.3, 0.1 + 0.2),
        "symmetric": X[:, 0] ** 2,
        "mostly zero": 1.0 * (np.arange(600) % 10 == 0),
    }[case]
    assert make(kernel="linear").fit(X, y).predict(X).std() < 0.05  # a warning would be an error


@each_regressor
def test_a_high_degree_is_solved(make):
    X = normal(400, 10)
    y = X[:, 0] ** 2 + X[:, 1]
    model = make(kernel="poly", degree=50, gamma=0.05, coef0=1, C=20).fit(X, y)
    assert np.abs(model.predict(X) - y).max() <= model.epsilon_ + 2e-3


@each_regressor
def test_an_infinite_C_keeps_every_row_in_the_tube(make):
    X, y = wave(60)
    ours = make(C=np.inf, gamma=2, tol=1e-6).fit(X, y)
    theirs = svm.SVR(C=1e8, gamma=2, epsilon=ours.epsilon_, tol=1e-6).fit(X, y)
    assert np.abs(ours.predict(X) - y).max() <= getattr(ours, "epsilon", 0) + 1e-5
    assert_allclose(ours.predict(X + 0.05), theirs.predict(X + 0.05), atol=5e-3)
    assert len(ours.bounded_support_) == 0


@each_regressor
@each_kernel
def test_an_infinite_C_without_a_tube_is_explained(make, kernel):
    X, y = wave(100)
    with pytest.raises(ValueError, match=r"C=inf.*Use a finite C"):
        make(C=np.inf, **kernel).fit(np.r_[X, X[:1]], np.r_[y, y[0] + 1])


ROWS = {
    "plain": normal(400, 3) + 1,
    "centred": normal(400, 3),
    "wide": normal(300, 200),
    "repeated": 1.0 * (normal(600, 3) > 0.5),
    "tiny": 1e-6 * (normal(300, 3) + 3),
    "huge": 1e6 * (normal(300, 3) + 3),
    "equal": np.ones((20, 2)),
}


@pytest.mark.parametrize("X", ROWS.values(), ids=ROWS)
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("nu", [1e-40, 1e-4, 0.02, 0.5])
def test_at_most_nu_are_outliers(X, kernel, nu):
    weights = row_weights(len(X))
    model = OneClassSVM(nu=nu, kernel=kernel).fit(X, sample_weight=weights)
    assert np.average(model.predict(X) == -1, weights=weights) <= nu * (1 + 1e-12)


@dense_and_sparse
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_outliers_are_the_same_on_every_way_to_predict(form, dtype, tmp_path):
    X = ROWS["wide"].astype(dtype)
    model = OneClassSVM(nu=0.2).fit(form(X))
    expected = model.predict(X)
    assert 0 < (expected == -1).mean() <= 0.2
    assert_array_equal(model.predict(csr_matrix(X)), expected)
    assert_array_equal([model.predict(row[np.newaxis])[0] for row in X], expected)
    for kind in ("fastklr", "libsvm"):
        fastklr.save(model, tmp_path / kind, format=kind)
        assert_array_equal(fastklr.load(tmp_path / kind).predict(X), expected)


def test_at_most_nu_are_outliers_with_opaque_kernels():
    X = ROWS["repeated"]
    for kernel, rows in ((gram, X), ("precomputed", 1e-9 * gram(X, X))):
        assert (OneClassSVM(nu=0.05, kernel=kernel).fit(rows).predict(rows) == -1).mean() <= 0.05


def test_at_most_nu_are_outliers_after_an_early_stop():
    with pytest.warns(ConvergenceWarning):
        model = OneClassSVM(nu=0.1, max_iter=5).fit(ROWS["plain"])
    assert 0.08 <= (model.predict(ROWS["plain"]) == -1).mean() <= 0.1


@pytest.mark.parametrize("kernel", [KERNELS["rbf"], {"gamma": 1e-6}], ids=["usual", "wide"])
@pytest.mark.parametrize(("nu", "weight"), [(1e-3, 1), (1e-9, 1), (1e-100, 1), (1e-3, 1e-20)])
def test_a_tiny_nu_gives_the_smallest_enclosing_boundary(kernel, nu, weight):
    """Below 1 / rows, nu only scales the scores."""
    X, new = ROWS["centred"], 2 * normal(500, 3, seed=1)
    expected = svm.OneClassSVM(nu=1e-3, tol=1e-13, **kernel).fit(X).predict(new)
    model = OneClassSVM(nu=nu, **kernel).fit(X, sample_weight=np.full(len(X), weight))
    assert 0.2 < (expected == -1).mean() < 0.8
    assert (model.predict(new) == expected).mean() > 0.97
    assert (model.predict(X) == 1).all()


@pytest.mark.parametrize("kernel", ["poly", "sigmoid"])
@pytest.mark.parametrize("whole", [False, True], ids=["floats", "bytes"])
def test_scores_stay_accurate_far_from_the_training_rows(kernel, whole):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (2500, 64)).astype(float) if whole else normal(2500, 64)
    model = fastklr.SVC(kernel=kernel, gamma=0.003, coef0=0.1).fit(X, np.arange(2500) % 2)
    far = np.concatenate([factor * X[:50] for factor in (1, 5, 20, 80)])
    products = 0.003 * far @ model.support_vectors_.T + 0.1
    values = products**3 if kernel == "poly" else np.tanh(products)
    expected = values @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(far), expected, rtol=0, atol=1e-3)
