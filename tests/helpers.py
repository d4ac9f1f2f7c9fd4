"""Seeded data, reference kernels and the float64 optimality assertions."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import fastklr
from benchmarks.optimality import klr_optimality, rbf, svc_optimality
from fastklr import SVC, KernelLogisticRegression

KLR = KernelLogisticRegression

KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 1.0},
    "rbf": {"kernel": "rbf", "gamma": 0.2},
    "laplacian": {"kernel": "laplacian", "gamma": 0.2},
}
INDEFINITE = {"kernel": "sigmoid", "gamma": 0.5, "coef0": -1.0}

MODELS = {
    "svc": partial(SVC, tol=1e-9),
    "platt": partial(SVC, tol=1e-9, probability=True),
    "klr": partial(KLR, tol=1e-12),
    "nystrom": partial(KLR, tol=1e-12, n_components=20),
}

_GRID = {"Cs": [0.5], "cv": 2}
CLASSIFIERS = {
    "svc": SVC,
    "klr": KLR,
    "nu-svc": partial(fastklr.NuSVC, nu=0.35),
    "logistic": fastklr.LogisticRegression,
    "linear-svc": fastklr.LinearSVC,
    "perceptron": fastklr.Perceptron,
    "svc-cv": partial(fastklr.SVCCV, gammas=["scale"], **_GRID),
    "klr-cv": partial(fastklr.KernelLogisticRegressionCV, gammas=["scale"], **_GRID),
    "logistic-cv": partial(fastklr.LogisticRegressionCV, **_GRID),
    "linear-svc-cv": partial(fastklr.LinearSVCCV, **_GRID),
}
REGRESSORS = {"svr": fastklr.SVR, "nu-svr": fastklr.NuSVR, "linear-svr": fastklr.LinearSVR}
ESTIMATORS = CLASSIFIERS | REGRESSORS | {"one-class": fastklr.OneClassSVM}


def every(estimators):
    return pytest.mark.parametrize("make", estimators.values(), ids=estimators)


def taking(parameter):
    return {name: make for name, make in ESTIMATORS.items() if parameter in make().get_params()}


each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
each_estimator = pytest.mark.parametrize("make", [SVC, KLR], ids=["svc", "klr"])
each_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
two_and_many = pytest.mark.parametrize("classes", [2, 4])
dense_and_sparse = pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_matrix], ids=["dense", "sparse"]
)


def blobs(rows=120, features=5, classes=2, distance=2.0, seed=0):
    """Shuffled unit Gaussians of equal sizes, whose centres are about `distance` apart."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    centres = rng.normal(size=(classes, features))
    centres *= distance / np.linalg.norm(centres[0] - centres[1])
    return centres[y] + rng.normal(size=(rows, features)), y


def text(rows=300, features=3000, classes=2, seed=0):
    """Sparse unit rows of word counts: a few frequent words and a long tail."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    words = (features ** rng.random((rows, 25)) + 3 * y[:, None]).astype(int) % features
    places = (np.repeat(np.arange(rows), 25), words.ravel())
    X = sparse.csr_matrix((np.ones(words.size), places), shape=(rows, features))
    X.sum_duplicates()
    X.data /= np.repeat(sparse.linalg.norm(X, axis=1), np.diff(X.indptr))
    return X, y


def scaled_blobs(scale, *shape):
    X, y = blobs(*shape)
    return scale * X, y


def row_weights(rows):
    return np.random.default_rng(1).uniform(0.2, 3, rows)


def dense(values):
    return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=float)


def long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def gram(A, B, kernel="rbf", gamma=0.2, degree=3, coef0=0.0):
    """The kernel matrix by its definition, with distances taken from differences."""
    A, B = dense(A), dense(B)
    if kernel in ("rbf", "laplacian"):
        return np.exp(-gamma * cdist(A, B, "sqeuclidean" if kernel == "rbf" else "cityblock"))
    if kernel == "linear":
        return A @ B.T
    inner = gamma * (A @ B.T) + coef0
    return inner**degree if kernel == "poly" else np.tanh(inner)


def kernel_of(model):
    if callable(model.kernel):
        return model.kernel
    if model.kernel == "rbf":
        return rbf(model.gamma_)
    settings = {"gamma": model.gamma_, "degree": model.degree, "coef0": model.coef0}
    return partial(gram, kernel=model.kernel, **settings)


def svc_check(model, X, y, weights=None):
    problem = {"C": model.C, "kernel": kernel_of(model), "sample_weight": weights}
    return svc_optimality(X, y, model.support_, model.dual_coef_, **problem)


def assert_svc_optimal(model, X, y, weights=None):
    """The KKT conditions hold within ``tol``."""
    check = svc_check(model, X, y, weights)
    assert model.converged_
    assert check.kkt_violation <= model.tol
    assert check.infeasibility <= 1e-11 * np.abs(dense(model.dual_coef_)).sum()


def klr_check(model, X, y, weights=None):
    return klr_optimality(
        X,
        y,
        model.support_,
        model.dual_coef_,
        model.intercept_,
        C=model.C,
        kernel=kernel_of(model),
        sample_weight=weights,
        fit_intercept=model.fit_intercept,
        restricted=model.n_components is not None,
    )


def assert_klr_optimal(model, X, y, weights=None):
    """The gap is within ``tol``, as reported and as recomputed."""
    check = klr_check(model, X, y, weights)
    assert model.converged_
    assert 0 <= model.duality_gap_ <= model.tol
    assert check.gap <= model.tol
    assert model.objective_ == pytest.approx(check.objective, rel=model.tol)


def assert_optimal(model, X, y, weights=None):
    (assert_svc_optimal if isinstance(model, SVC) else assert_klr_optimal)(model, X, y, weights)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_same_scores(left, right, X, atol=2e-5):
    np.testing.assert_array_equal(getattr(left, "classes_", ()), getattr(right, "classes_", ()))
    np.testing.assert_allclose(scores(left, X), scores(right, X), 0, atol)


def assert_same_bits(left, right):
    np.testing.assert_array_equal(left.support_, right.support_)
    np.testing.assert_array_equal(dense(left.dual_coef_), dense(right.dual_coef_))
    np.testing.assert_array_equal(left.intercept_, right.intercept_)


def run_python(*arguments, **environment):
    """Run a fresh interpreter in the project's root."""
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
