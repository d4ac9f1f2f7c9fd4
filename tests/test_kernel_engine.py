"""Kernel tiles against NumPy, on ragged sizes. These run again for each instruction set."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from benchmarks.optimality import svc_optimality
from fastklr import SVC, _core, build_info
from fastklr._arrays import core_matrix
from tests import helpers
from tests.helpers import KLR, assert_optimal, blobs, each_estimator, gram, text

KERNELS = helpers.KERNELS | {"sigmoid": helpers.INDEFINITE}
RADIAL = ["rbf", "laplacian"]
RUN = _core.Run(2)


def plain(rows, features):
    return blobs(rows, features)[0] / np.sqrt(features)


def sparse_rows(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 120)) * (rng.random((rows, 120)) < 0.05)
    X[::10] = 0
    return sparse.csr_matrix(X / 2)


def standardised_indicators(rows):
    return sparse_rows(rows).toarray().astype(bool) / 2 - np.linspace(0.01, 0.1, 120)


def dense_head_with_rare_tail(rows):
    return sparse.hstack([plain(rows, 9) + 0.5, text(rows, 900)[0]], format="csr")


def only_rare(rows):
    places = (np.repeat(np.arange(rows), 3), np.random.default_rng(0).integers(300, 900, 3 * rows))
    return sparse.csr_matrix((np.full(3 * rows, 0.5), places), shape=(rows, 900))


def pixels(rows, features=203):
    """Bytes, on a CPU that has VNNI; so are the next three."""
    return np.random.default_rng(0).integers(0, 256, (rows, features)) / 255 / 8


def sparse_counts(rows):
    return sparse.csr_matrix(np.random.default_rng(0).poisson(0.6, (rows, 90)) / 8)


def signed_levels(rows):
    return np.random.default_rng(0).integers(-20, 21, (rows, 64)) / 100 - 0.003


def pixels_but_for_one_value(rows):
    X = pixels(rows, 700)
    X[0, 5] += 1e-4  # a row that the sample of the values misses
    return X


LAYOUTS = {
    "one feature": partial(plain, features=1),
    "narrow": partial(plain, features=7),
    "wide": partial(plain, features=531),
    "sparse rows": sparse_rows,
    "centred sparse": standardised_indicators,
    "text": lambda rows: text(rows, 900)[0],
    "dense head": dense_head_with_rare_tail,
    "only rare": only_rare,
    "pixels": pixels,
    "sparse counts": sparse_counts,
    "signed levels": signed_levels,
    "nearly pixels": pixels_but_for_one_value,
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


def operator(X, kernel="rbf", gamma=0.2, degree=3, coef0=0.0, resident=True):
    common, each = (1.0, gamma) if np.ndim(gamma) else (gamma, [])
    function = _core.KernelFunction(_core.KernelType[kernel], common, degree, coef0, False, each)
    return _core.Kernel.of_features(core_matrix(X), np.arange(X.shape[0]), function, resident, RUN)


def assert_blocks_match(kernel, K, float64, atol):
    rng = np.random.default_rng(0)
    for shape in [(1, 1), (1, 67), (67, 1), (3, 17), (13, 33), (31, 15), (len(K), len(K))]:
        rows, columns = (rng.permutation(len(K))[:size] for size in shape)
        block = kernel.block(rows, columns, float64, RUN)
        assert block.dtype == (np.float64 if float64 else np.float32)
        assert_allclose(block, K[np.ix_(rows, columns)], rtol=0, atol=atol)


def assert_matches_in_both_precisions(X, K, **settings):
    for resident, float64, error in [
        (True, False, 5e-6),
        (False, False, 5e-6),
        (True, True, 1e-13),
    ]:
        kernel = operator(X, **settings, resident=resident)
        assert_blocks_match(kernel, K, float64, error * np.abs(K).max())


@each_layout
@pytest.mark.parametrize("name", KERNELS)
def test_blocks(layout, name):
    X = layout(131)
    assert_matches_in_both_precisions(X, gram(X, X, **KERNELS[name]), **KERNELS[name])


def uneven_gammas(features):
    """Two decades of values, of which every third is 0."""
    gammas = 10 ** np.random.default_rng(2).uniform(-2, 0, features)
    gammas[1::3] = 0
    return gammas


def gram_by_feature(A, B, name, gammas):
    """exp(-Σ γⱼ|aⱼ - bⱼ|ᵖ), where p is 2 for the RBF kernel and 1 for the Laplacian."""
    B, power = helpers.dense(B).astype(float), 2 if name == "rbf" else 1
    return np.exp([-(np.abs(a - B) ** power) @ gammas for a in helpers.dense(A)])


@each_layout
@pytest.mark.parametrize("name", RADIAL)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_blocks_with_a_gamma_per_feature(layout, name, dtype):
    X = layout(131).astype(dtype)
    gammas = uneven_gammas(X.shape[1])
    K = gram_by_feature(X, X, name, gammas)
    assert_matches_in_both_precisions(X, K, kernel=name, gamma=gammas)


@pytest.mark.parametrize("name", RADIAL)
def test_a_gamma_per_feature_on_very_wide_sparse_rows(name):
    X, features = dense_head_with_rare_tail(131), 3_000_000
    used = np.sort(np.random.default_rng(0).choice(features, X.shape[1], replace=False))
    wide = sparse.csr_matrix((X.data, used[X.indices], X.indptr), shape=(131, features))
    gammas = uneven_gammas(features)
    K = gram_by_feature(X, X, name, gammas[used])
    assert_matches_in_both_precisions(wide, K, kernel=name, gamma=gammas)


@pytest.mark.parametrize("name", RADIAL)
@pytest.mark.parametrize("layout", ["narrow", "sparse rows", "dense head"])
def test_features_of_gamma_0_are_ignored_however_large(name, layout):
    X = LAYOUTS[layout](131)
    gammas = uneven_gammas(X.shape[1])
    K = gram_by_feature(X, X, name, gammas)
    X = X @ sparse.diags(np.where(gammas == 0, 1e30, 1.0))
    assert_matches_in_both_precisions(X, K, kernel=name, gamma=gammas)
    assert_matches_in_both_precisions(X, np.ones_like(K), kernel=name, gamma=0 * gammas)


@each_layout
@pytest.mark.parametrize("name", RADIAL)
def test_passes_and_predictions_with_a_gamma_per_feature(layout, name):
    X = layout(131)
    gammas = uneven_gammas(X.shape[1])
    K = gram_by_feature(X, X, name, gammas)
    assert_passes_match(operator(X, name, gammas), K, 3, 0)
    model = KLR(kernel=name, gamma=gammas, tol=1e-10).fit(X[:97], np.arange(97) % 3)
    scores = K[:, model.support_] @ model.dual_coef_.T + model.intercept_
    assert_allclose(model.decision_function(X), scores, rtol=0, atol=2e-8)


@pytest.mark.parametrize("features", [1, 7, 67])
@pytest.mark.parametrize("norm", [0.01, 1, 4, 16, 64, 1e3, 1e6])
def test_dense_laplacian_tiles_keep_close_rows_apart_at_any_norm(features, norm):
    """2·min(a, b) - a - b cancels for large norms, where the tiles have to take differences.

    The rows form two opposite clusters, so no centre makes their norms small.
    """
    rng = np.random.default_rng(0)
    X = (norm * rng.choice([-1, 1], (131, 1)) + rng.normal(size=(131, features))) / features
    K, kernel = gram(X, X, "laplacian", 1.0), operator(X, "laplacian", 1.0)
    # The exponent is wrong by about epsilon times the two rows' norms. Each is up to 2·norm from
    # a centre in the other cluster, and is stored times log₂e.
    for dtype in (np.float32, np.float64):
        error = np.finfo(dtype).eps * (40 + 4 * np.log2(np.e) * norm)
        assert_blocks_match(kernel, K, dtype == np.float64, error)
    if norm >= 64:  # Differences of equal rows are exact, so the diagonal shows any cancellation.
        rows = np.arange(131)
        assert_allclose(kernel.block(rows, rows, False, RUN).diagonal(), 1, rtol=0, atol=2e-7)


@pytest.mark.parametrize("degree", [0, 1, 2, 5, 8])
def test_polynomial_degrees(degree):
    X, settings = plain(70, 4), {"kernel": "poly", "degree": degree, "coef0": -0.5}
    K = gram(X, X, **settings)
    assert_blocks_match(operator(X, **settings), K, True, 1e-13 * np.abs(K).max())


@pytest.mark.parametrize("name", [*RADIAL, "sigmoid"])
@pytest.mark.parametrize("gamma", [0.0, 1e-9, 30.0, 1e4])
def test_extreme_gamma(name, gamma):
    X = plain(70, 3)
    assert_blocks_match(operator(X, name, gamma), gram(X, X, name, gamma), True, 1e-11)


@pytest.mark.parametrize("name", RADIAL)
@pytest.mark.parametrize("layout", ["narrow", "centred sparse", "dense head"])
@pytest.mark.parametrize("distance", [30, 300, 1e6])
def test_far_apart_clusters(name, layout, distance):
    """Float32 tiles lose digits here, which neither a fit nor a prediction may inherit."""
    X, y = helpers.dense(LAYOUTS[layout](131)), np.arange(131) % 2
    X[::3, 0] += distance
    K = gram(X, X, name)
    assert_blocks_match(operator(X, name), K, True, 1e-9)
    model = SVC(C=10, **KERNELS[name]).fit(X, y)
    exact = partial(gram, kernel=name)
    check = svc_optimality(X, y, model.support_, model.dual_coef_, C=10, kernel=exact)
    assert check.kkt_violation <= model.tol
    scores = K[:, model.support_] @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X), scores, rtol=0, atol=model.tol)


@pytest.mark.parametrize("name", RADIAL)
def test_far_from_the_origin(name):
    X = plain(131, 7) + 1e7
    assert_blocks_match(operator(X, name), gram(X, X, name), False, 5e-6)


def has_byte_tiles():
    cpu = Path("/proc/cpuinfo")
    has_vnni = cpu.exists() and "avx512_vnni" in cpu.read_text()
    return has_vnni and build_info()["instruction_set"] == "avx512"


@pytest.mark.parametrize(
    ("X", "is_on_grid"),
    [
        (pixels(131), True),
        (pixels(131).astype(np.float32), True),
        (np.round(8 * pixels(131), 6), True),
        (16 * pixels(131) - 1, True),
        (signed_levels(131), True),
        (pixels_but_for_one_value(131), False),
        (np.round(8 * pixels(131), 3), False),
        (pixels(131) * np.linspace(1, 2, 203), False),
    ],
)
def test_only_values_on_a_grid_are_kept_as_bytes(X, is_on_grid):
    off_grid = X + np.random.default_rng(1).normal(size=X.shape) / 1000
    is_cheaper = operator(X).entry_cost < 0.6 * operator(off_grid).entry_cost
    assert is_cheaper == (is_on_grid and has_byte_tiles())


@pytest.mark.parametrize("name", ["rbf", "poly"])
def test_sums_of_bytes_do_not_overflow_on_the_widest_rows(name):
    X = np.zeros((6, 32768))
    X[::2], X[:, :256] = 255, np.arange(256)
    K = gram(X, X, name, 1e-9)
    assert_blocks_match(operator(X, name, 1e-9), K, False, 5e-6 * K.max())


@each_estimator
def test_rows_on_and_off_the_grid_are_predicted_alike_in_any_company(make):
    X = 8 * pixels(400)
    model = make(C=10).fit(X[:300], X[:300, :20].sum(axis=1) > 10)
    X = X[300:]
    X[::3] += 1e-3
    X[1, 0], X[4, 0], X[7, 0] = 256 / 255, -1 / 255, 1e40
    K = gram(X, model.support_vectors_, gamma=model.gamma_)
    scores = model.decision_function(X)
    assert_allclose(scores, K @ model.dual_coef_[0] + model.intercept_, rtol=0, atol=2e-4)
    assert_array_equal([model.decision_function([row])[0] for row in X], scores)
    X[50, 3] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X)


@each_estimator
@pytest.mark.parametrize("C", [1, 1000])
def test_solvers_on_values_that_are_rounded_to_near_a_grid(make, C):
    X = np.round(8 * pixels(700), 6)
    y = X[:, :20].sum(axis=1) > 10
    assert_optimal(make(C=C).fit(X, y), X, y)


def assert_passes_match(kernel, K, count, cache_bytes):
    vectors = np.random.default_rng(0).normal(size=(count, len(K)))
    product, _ = kernel.timed_passes(vectors, cache_bytes, 2, RUN)
    assert_allclose(product.reshape(count, -1), vectors @ K, atol=3e-6 * np.sqrt(len(K)))


@each_layout
def test_passes(layout):
    X = layout(301)
    kernel, K = operator(X), gram(X, X)
    for cache_bytes in (0, 1 << 24):
        assert_passes_match(kernel, K, 3, cache_bytes)


@pytest.mark.parametrize("rows", [2, 15, 65, 257, 1103])
@pytest.mark.parametrize("count", [1, 2, 5, 11])
def test_passes_with_any_share_cached(rows, count):
    X = plain(rows, 3)
    kernel, K = operator(X), gram(X, X)
    for cache_bytes in (0, rows * rows, 1 << 24):
        assert_passes_match(kernel, K, count, cache_bytes)


def test_external_kernels_read_the_chosen_rows():
    X = plain(400, 3)
    K, rows = gram(X, X), np.arange(399, 0, -3)
    for kernel in (
        _core.Kernel.precomputed(core_matrix(K), rows, RUN),
        _core.Kernel.of_callable(lambda a, b: K[np.ix_(a, b)], rows, _core.Run(1)),
    ):
        assert kernel.size == len(rows)
        assert_blocks_match(kernel, K[np.ix_(rows, rows)], True, 0)


@each_layout
@pytest.mark.parametrize("name", ["poly", *RADIAL])
@pytest.mark.parametrize("tol", [1e-3, 1e-10])
def test_prediction_is_the_kernel_expansion(layout, name, tol):
    X = layout(131)
    model = KLR(**KERNELS[name], tol=tol).fit(X[:97], np.arange(97) % 3)
    K = gram(X, model.support_vectors_, **KERNELS[name])
    scores = model.decision_function(X)
    assert_allclose(scores, K @ model.dual_coef_.T + model.intercept_, 0, min(1e-3, 200 * tol))
    assert_array_equal(model.decision_function(X[130:]), scores[130:])


@pytest.mark.parametrize("name", RADIAL)
@pytest.mark.parametrize("far", [1e3, 1e20, 1e100])
def test_prediction_far_from_every_support_vector_is_the_intercept(name, far):
    X, y = blobs()
    model = SVC(**KERNELS[name]).fit(X, y)
    assert_allclose(model.decision_function(X[:3] + far), model.intercept_[0], atol=1e-12)


@each_estimator
@pytest.mark.parametrize("rows", [3, 17, 65, 523])
@pytest.mark.parametrize("tol", [1e-3, 1e-9])
def test_solvers_on_ragged_sizes(make, rows, tol):
    X, y = blobs(rows, 7)
    assert_optimal(make(C=10, tol=tol).fit(X, y), X, y)
