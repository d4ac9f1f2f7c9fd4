"""A callable kernel gives scikit-learn's result, or an error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm

import fastklr
from fastklr import SVC
from tests.helpers import KLR, blobs, each_estimator, gram


def mirrored(A, B):
    """Right only if A and B are the same rows."""
    upper = np.triu(gram(A, B))
    return upper + np.triu(upper, 1).T if len(A) == len(B) else upper


DEPENDENT = {
    "right": lambda A, B: gram(A, B, gamma=0.3 / B.var()),
    "left": lambda A, B: gram(A, B, gamma=0.3 / A.var()),
    "centred": lambda A, B: (A - B.mean(axis=0)) @ (B - B.mean(axis=0)).T,
    "ridge": lambda A, B: gram(A, B) + (np.eye(len(A)) if A is B else 0),
    "mirrored": mirrored,
}
dependent = pytest.mark.parametrize("kernel", DEPENDENT.values(), ids=DEPENDENT)


@dependent
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR"])
def test_a_kernel_of_its_whole_arguments_gives_the_peer_s_scores(name, kernel):
    X, y = blobs(150)
    models = (getattr(m, name)(kernel=kernel, tol=1e-8).fit(X, y) for m in (fastklr, svm))
    scores = [getattr(m, "decision_function", m.predict)(2 * X[:40]) for m in models]
    assert_allclose(*scores, atol=1e-3)


@dependent
@pytest.mark.parametrize("model", [SVC(cache_size=0.01), KLR(n_components=10)], ids=str)
def test_it_is_refused_where_blocks_are_needed(model, kernel):
    with pytest.raises(ValueError, match="depends on the other rows"):
        model.set_params(kernel=kernel).fit(*blobs(150))


def test_predicting_more_rows_than_fit_in_memory(monkeypatch):
    X, y = blobs()
    pairwise, other = (SVC(kernel=kernel).fit(X, y) for kernel in (gram, DEPENDENT["left"]))
    expected = pairwise.decision_function(X)
    monkeypatch.setattr("fastklr._models.kernels.cache_bytes", lambda *_: 0)
    assert_allclose(pairwise.decision_function(X), expected)
    with pytest.raises(ValueError, match="depends on the other rows"):
        other.predict(X)


@each_estimator
def test_it_is_called_once_and_the_model_keeps_its_own_rows(make):
    X, y = blobs()
    calls, rows = [], X.copy()

    def kernel(A, B):
        calls.append((len(A), len(B)))
        return gram(A, B)

    model = make(kernel=kernel).fit(rows, y)
    rows[:] = 0
    scores = model.decision_function(X[:7])
    assert calls == [(120, 120), (7, 120)]
    assert_allclose(scores, make(gamma=0.2).fit(X, y).decision_function(X[:7]), atol=5e-3)


@each_estimator
def test_a_slightly_asymmetric_matrix_is_averaged(make):
    X, y = blobs(300)
    K = gram(X, X, gamma=1) + np.random.default_rng(0).normal(0, 1e-4, (300, 300))
    model, reference = (make(kernel="precomputed").fit(M, y) for M in (K, (K + K.T) / 2))
    assert_allclose(model.decision_function(K), reference.decision_function(K))
