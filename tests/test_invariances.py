"""What must not change a model: the form of the input, its order, and the resources used."""

import pickle

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from fastklr import SVC
from tests.helpers import (
    KLR,
    assert_optimal,
    assert_same_bits,
    assert_same_scores,
    blobs,
    dense,
    dense_and_sparse,
    each_estimator,
    each_kernel,
    each_model,
    gram,
    long_indices,
    text,
    two_and_many,
)


@pytest.fixture
def data():
    """Mostly zeros, some empty rows, and values that float32 holds exactly."""
    X, y = blobs(150, 8, 3)
    X[np.abs(X) < 0.8] = 0
    X[:3] = 0
    return X.astype(np.float32).astype(np.float64), y


@each_model
@dense_and_sparse
@pytest.mark.parametrize("gamma", ["scale", "variance"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_weights_equal_repeated_and_removed_rows(data, make, form, gamma, class_weight):
    X, y = form(data[0]), data[1]
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    weighted = make(gamma=gamma, class_weight=class_weight).fit(X, y, counts)
    repeated = make(gamma=gamma, class_weight=class_weight).fit(X[rows], y[rows])
    assert weighted.gamma_ == pytest.approx(repeated.gamma_, rel=1e-12)
    assert_same_scores(weighted, repeated, X)
    assert counts[weighted.support_].all()
    assert_array_equal(dense(weighted.support_vectors_), data[0][weighted.support_])


@each_model
def test_row_order(data, make):
    X, y = data
    assert_same_scores(make().fit(X, y), make().fit(X[::-1], y[::-1]), X)


@dense_and_sparse
def test_gamma_rules(data, form):
    X, y = data
    rules = {"scale": 1 / (8 * X.var()), "auto": 1 / 8, "variance": 1 / X.var(axis=0).sum()}
    for rule, gamma in rules.items():
        assert SVC(gamma=rule).fit(form(X), y).gamma_ == pytest.approx(gamma, rel=1e-12)


@each_estimator
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
def test_shifted_columns(data, make, form, kernel):
    X, y = data
    shifted = form(X + 1e5 * np.arange(8))
    a, b = (make(kernel=kernel, gamma="variance", tol=1e-11).fit(rows, y) for rows in (X, shifted))
    assert b.gamma_ == pytest.approx(a.gamma_, rel=1e-9)
    assert_allclose(a.decision_function(X), b.decision_function(shifted), atol=2e-5)


@each_model
@dense_and_sparse
def test_constant_data_gives_the_majority(make, form):
    model = make().fit(form(np.zeros((30, 2))), np.arange(30) > 5)
    assert model.gamma_ == 1
    assert model.predict(np.zeros((1, 2)))[0]


def unsorted_indices(X):
    flipped = sparse.csr_matrix(X[:, ::-1])
    return sparse.csr_matrix((flipped.data, 7 - flipped.indices, flipped.indptr), X.shape)


def duplicate_entries(X):
    half = sparse.csr_matrix(X / 2)
    return sparse.csr_matrix(
        (half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), X.shape
    )


def stored_zeros(X):
    full = sparse.csr_matrix(np.ones_like(X))
    full.data[:] = X.ravel()
    return full


def misaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "big-endian": lambda X: X.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "misaligned": misaligned,
    "lists": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "csr_matrix": sparse.csr_matrix,
    "csr_array": sparse.csr_array,
    "csr float32": lambda X: sparse.csr_array(X, dtype=np.float32),
    "csc": sparse.csc_array,
    "coo": sparse.coo_matrix,
    "64-bit indices": long_indices,
    "unsorted indices": unsorted_indices,
    "duplicate entries": duplicate_entries,
    "stored zeros": stored_zeros,
}


@each_model
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_input_forms(data, make, kernel, form):
    X, y = data
    reference, model = make(kernel=kernel).fit(X, y), make(kernel=kernel).fit(form(X), y)
    assert_same_scores(model, reference, X)
    assert_allclose(model.decision_function(form(X)), reference.decision_function(X), atol=2e-5)


@each_estimator
@pytest.mark.parametrize("form", [unsorted_indices, duplicate_entries])
def test_callers_matrix_is_left_as_it_was(data, make, form):
    X, untouched = form(data[0]), form(data[0])
    make().fit(X, data[1]).predict(X)
    for name in ("data", "indices", "indptr"):
        assert_array_equal(getattr(X, name), getattr(untouched, name))


@each_model
def test_model_keeps_its_own_copy_of_the_rows(data, make):
    X, y = data
    unseen, model, reference = X.copy(), make().fit(X, y), make().fit(X.copy(), y)
    X[:] = 0
    assert_same_scores(model, reference, unseen, atol=0)


@each_estimator
@each_kernel
def test_wide_sparse_equals_dense(make, kernel):
    X, y = text(120, 900)
    a, b = (make(**kernel, tol=1e-10).fit(rows, y) for rows in (X, X.toarray()))
    assert_allclose(a.decision_function(X.toarray()), b.decision_function(X), atol=2e-5)


@each_estimator
@dense_and_sparse
def test_read_only_memory_maps(data, make, form, tmp_path):
    def mapped(name, values):
        np.save(tmp_path / name, values)
        return np.load(tmp_path / f"{name}.npy", mmap_mode="r")

    X, y = form(data[0]), data[1]
    if sparse.issparse(X):
        arrays = tuple(mapped(name, getattr(X, name)) for name in ("data", "indices", "indptr"))
        on_disk = sparse.csr_matrix(arrays, X.shape)
    else:
        on_disk = mapped("X", X)
    model = make().fit(on_disk, mapped("y", y), mapped("weights", np.ones(len(y))))
    assert_same_scores(model, make().fit(X, y), on_disk, atol=0)


@each_estimator
def test_frames_keep_their_column_names(data, make):
    frame = pd.DataFrame(data[0], columns=list("abcdefgh"))
    model = make().fit(frame, pd.Series(data[1]).map(str))
    assert_array_equal(model.feature_names_in_, frame.columns)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame.iloc[:, ::-1])


@pytest.fixture
def _bounded_memory():
    """Turn an array with an entry per feature into a MemoryError, where the system can."""
    if not hasattr(psutil, "RLIMIT_AS"):
        yield
        return
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2**30, before[1]))
    yield
    process.rlimit(psutil.RLIMIT_AS, before)


@each_estimator
@each_kernel
@pytest.mark.usefixtures("_bounded_memory")
def test_feature_index_of_two_billion(data, make, kernel):
    X, y = sparse.csr_matrix(data[0]), data[1]
    columns = np.array([0, 1, 300, 70_000, 10**7, 10**9, 2 * 10**9 - 1, 2 * 10**9])
    wide = sparse.csr_matrix((X.data, columns[X.indices], X.indptr), (len(y), 2 * 10**9 + 1))
    a, b = (make(**kernel, tol=1e-10).fit(rows, y) for rows in (X, wide))
    assert_allclose(a.decision_function(X), b.decision_function(wide), atol=5e-4)


@each_model
@two_and_many
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_matrix])
def test_precomputed_equals_callable(make, classes, form):
    X, y = blobs(classes=classes)
    K, weights = form(gram(X, X)), np.arange(len(y)) % 3
    precomputed = make(kernel="precomputed").fit(K, y, weights)
    called = make(kernel=gram).fit(X, y, weights)
    assert_allclose(
        precomputed.decision_function(K[:50]), called.decision_function(X[:50]), 0, 2e-5
    )
    assert_optimal(called.set_params(tol=1e-9), X, y, weights)


@each_estimator
def test_callable_equals_built_in(data, make):
    X, y = sparse.csr_matrix(data[0]), data[1]
    assert_same_scores(
        make(kernel=gram, tol=1e-11).fit(X, y), make(gamma=0.2, tol=1e-11).fit(X, y), X
    )


@pytest.mark.parametrize(
    "model", [SVC(cache_size=30), KLR(cache_size=30), KLR(n_components=40)], ids=str
)
def test_large_callable_is_evaluated_in_blocks_and_then_on_support_vectors(model):
    X, y = blobs(2100, 3, distance=4)
    calls = []

    def kernel(A, B):
        calls.append((len(A), len(B)))
        return gram(A, B)

    model = clone(model).set_params(kernel=kernel).fit(X, y)
    sizes = np.prod(calls, axis=1)
    assert sizes.max() <= len(X) ** 2 / 2
    assert sizes.mean() > 1000
    calls.clear()
    model.predict(X[:7])
    assert calls == [(7, len(model.support_))]


@each_model
def test_callable_on_a_list_of_strings(make):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdef"), rng.integers(3, 9))) for _ in range(80)]
    y = [word.count("a") > word.count("b") for word in words]

    def shared_letters(left, right):
        return [[len(set(a) & set(b)) for b in right] for a in left]

    K = np.array(shared_letters(words, words))
    model, reference = (
        make(kernel=shared_letters).fit(words, y),
        make(kernel="precomputed").fit(K, y),
    )
    assert model.support_vectors_ == [words[i] for i in model.support_]
    assert_allclose(model.decision_function(words), reference.decision_function(K), atol=2e-5)


RESOURCE_CASES = {
    "svc": (SVC, {}, (3000, 6, 2)),
    "svc, wide": (SVC, {}, (1500, 150, 2)),
    "platt, classes": (SVC, {"probability": True}, (1200, 100, 5)),
    "klr": (KLR, {}, (2100, 6, 2)),
    "klr, wide classes": (KLR, {}, (900, 100, 3)),
    "nystrom": (KLR, {"n_components": 100}, (4000, 20, 3)),
}
each_resource_case = pytest.mark.parametrize(
    ("make", "settings", "shape"), RESOURCE_CASES.values(), ids=RESOURCE_CASES
)


@each_resource_case
def test_same_bits_on_any_number_of_threads(make, settings, shape):
    X, y = blobs(*shape)
    first, *others = (make(C=10, n_jobs=n, **settings).fit(X, y) for n in (2, 2, 1, 3))
    for other in others:
        assert_same_bits(first, other)
        assert_same_scores(first, other, X[:500], atol=0)


@each_resource_case
def test_cache_size_changes_no_more_than_tol(make, settings, shape):
    X, y = blobs(*shape)
    ample, tight = (make(C=10, cache_size=size, **settings).fit(X, y) for size in (200, 0.5))
    assert tight.objective_ == pytest.approx(ample.objective_, rel=ample.tol)
    assert_same_scores(ample, tight, X[:500], atol=0.02 if make is KLR else 0.1)


@pytest.mark.parametrize("model", [SVC(), SVC(probability=True), KLR()], ids=str)
@dense_and_sparse
def test_prediction_is_independent_of_the_batch(model, form):
    X, y = blobs(700, 9, 3)
    model = clone(model).fit(form(X), y)
    X[5] *= 1e4
    X = form(X)
    scores = model.decision_function(X)
    for part in (slice(0, 1), slice(5, 6), slice(699, 700), slice(6, 23), slice(100, 401)):
        assert_array_equal(model.decision_function(X[part]), scores[part])


@pytest.mark.parametrize("kernel", ["rbf", "linear", gram])
def test_prediction_in_several_batches(data, kernel, monkeypatch):
    X, y = data
    model = SVC(kernel=kernel, probability=True).fit(X, y)
    whole = model.predict_proba(X)
    monkeypatch.setattr("fastklr._arrays._VALUES_PER_BATCH", 1)
    assert_allclose(model.predict_proba(X), whole, rtol=1e-10)


@each_model
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["rbf", "linear", gram])
def test_pickling(data, make, form, kernel):
    X, y = form(data[0]), data[1]
    model = make(kernel=kernel).fit(X, y)
    scores = model.decision_function(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), scores)


@each_estimator
@pytest.mark.parametrize("shape", [(150, 8, 3), (90, 8, 3), (150, 4, 3), (150, 8, 2)], ids=str)
def test_warm_start_on_other_data(data, make, shape):
    X, y = blobs(*shape, seed=1)
    weights = np.arange(len(y)) % 3
    assert_optimal(make(warm_start=True).fit(*data).fit(X, y, weights), X, y, weights)
