"""KLR on a Dask cluster gives the local model, whatever form the data has."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import fastklr
from fastklr import _core
from fastklr._arrays import core_matrix
from fastklr._cluster.stored_rows import plan_moves
from fastklr.dask import KernelLogisticRegression as ClusterKLR
from tests.cluster_helpers import (
    assert_same_model,
    assert_workers_become_free,
    chunked,
    local_client,
)
from tests.helpers import KERNELS, KLR, assert_klr_optimal, blobs, gram, run_python, text

both_models = pytest.mark.parametrize("components", [None, 30], ids=["exact", "nystrom"])


@pytest.fixture(scope="module")
def client():
    with local_client() as client:
        yield client


def fit_both(lazy, plain, **parameters):
    model, local = ClusterKLR(**parameters).fit(*lazy), KLR(**parameters).fit(*plain)
    assert_same_model(model, local, plain[0])
    return model


def table(rows=600, classes=3):
    X, y = blobs(rows, classes=classes)
    frame = pd.DataFrame(X, columns=list("abcde")).astype({"a": np.float32})
    return frame.assign(count=pd.array(np.arange(rows) % 4, "Int64"), y=np.array(list("uvw"))[y])


@both_models
@pytest.mark.parametrize("classes", [2, 4])
def test_uneven_empty_and_single_class_chunks(client, components, classes):
    X, y = blobs(2600, classes=classes)
    X, y = X[np.argsort(y)], np.sort(y)
    lazy = chunked(X, 0, 1, 300, 0, 2000).rechunk({1: 2}), chunked(y, 1000, 0)
    model = fit_both(lazy, (X, y), C=30, n_components=components)
    assert_klr_optimal(model, X, y)
    assert model.traffic_["rounds"] > model.n_iter_
    assert_workers_become_free(client)


@both_models
def test_repeats_across_chunks_and_weights(client, components):
    X, y = blobs(900, classes=3)
    rng = np.random.default_rng(1)
    rows = rng.integers(900, size=3000)
    X, y = X[rows] + 1e4, np.where(rng.random(3000) < 0.05, 0, y[rows])
    weights = rng.integers(3, size=3000) / 2
    lazy = chunked(X, 500, 1200), y, chunked(weights, 7)
    options = {"gamma": "scale", "class_weight": "balanced", "n_components": components}
    fit_both(lazy, (X, y, weights), **options)


@both_models
@pytest.mark.parametrize("name", ["linear", "poly"])
def test_other_kernels(client, components, name):
    X, y = blobs(700)
    X = (X + 1).astype(np.float32)
    options = {"fit_intercept": name == "linear", **KERNELS[name]}
    fit_both((chunked(X, 200), y), (X, y), n_components=components, **options)


@both_models
def test_sparse_chunks(client, components):
    X, y = text(700)
    model = fit_both((chunked(X, 250, 0), y), (X, y), n_components=components)
    assert sparse.issparse(model.support_vectors_)
    assert_array_equal(model.predict(chunked(X, 100)).compute(), model.predict(X))


@both_models
def test_callable_kernel_on_rows_in_memory(client, components):
    X, y = blobs(300)
    fit_both((X, y), (X, y), kernel=lambda a, b: (1 + a @ b.T / 5) ** 3, n_components=components)


@both_models
def test_frames_with_an_empty_partition_and_a_shuffle(client, components):
    frame = table()
    lazy = dd.from_pandas(frame.assign(row=np.arange(600)), npartitions=4)
    lazy = lazy[(lazy.row < 150) | (lazy.row >= 300)].shuffle("count")
    frame = frame.drop(index=range(150, 300))
    X, y = frame.drop(columns="y"), frame.y
    model = ClusterKLR(n_components=components).fit(lazy[list(X)], lazy.y)
    local = KLR(n_components=components).fit(X, y)
    assert model.objective_ == pytest.approx(local.objective_, rel=1e-6)
    assert_array_equal(model.feature_names_in_, list(X))
    assert model.score(lazy[list(X)], lazy.y) == pytest.approx(local.score(X, y), abs=0.003)


def test_random_source_is_computed_once_for_rows_and_labels(client):
    def draw():
        X = np.random.default_rng().normal(size=(200, 2))
        return X, X[:, 0] > 0

    parts = [dask.delayed(draw)() for _ in range(3)]
    X = da.concatenate([da.from_delayed(part[0], (np.nan, 2), float) for part in parts])
    y = da.concatenate([da.from_delayed(part[1], (np.nan,), bool) for part in parts])
    assert ClusterKLR(n_components=10).fit(X, y).score(X, y) > 0.9


def test_more_components_than_distinct_rows_is_the_exact_model(client):
    X, y = blobs(40)
    X, y = np.repeat(X, 10, axis=0), np.repeat(y, 10)
    model = ClusterKLR(n_components=50).fit(chunked(X, 155), y)
    assert_array_equal(model.support_, np.arange(0, 400, 10))
    assert_allclose(model.decision_function(X), KLR().fit(X, y).decision_function(X), atol=1e-4)


@both_models
def test_warm_start_without_a_cache(client, components):
    X, y = blobs(500)
    options = {"n_components": components, "warm_start": True, "cache_size": 1e-3}
    model, local = ClusterKLR(**options).fit(chunked(X, 100), y), KLR(**options).fit(X, y)
    model.set_params(C=3).fit(chunked(X, 100), y)
    assert_same_model(model, local.set_params(C=3).fit(X, y), X)


@both_models
def test_time_limit_leaves_a_model(client, components):
    X, y = blobs(2500)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = ClusterKLR(n_components=components, max_time=0.03).fit(chunked(X, 100), y)
    assert np.isfinite(model.decision_function(X)).all()
    assert_workers_become_free(client)


def test_fit_inside_a_task(client):
    X, y = blobs(200)
    model = client.submit(ClusterKLR().fit, X, y).result()
    assert_same_model(model, KLR().fit(X, y), X)


@both_models
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (chunked(np.where(X > 2.5, np.nan, X), 50), y), "NaN"),
        (lambda X, y: (chunked(X, 50), chunked(y[1:], 50)), "inconsistent numbers"),
        (lambda X, y: (chunked(X, 50), 0 * y), "at least 2 classes"),
        (lambda X, y: (chunked(X[:0]), y[:0]), "0 rows"),
        (lambda X, y: (chunked(X[:, 0]), y), "2D"),
        (lambda X, y: (chunked(X * 1j), y), "real numbers"),
        (lambda X, y: (dd.from_pandas(table(120), npartitions=2), y), "convert string"),
    ],
)
def test_bad_input_names_its_cause(client, components, spoil, message):
    model = ClusterKLR(n_components=components)
    with pytest.raises(ValueError, match=message):
        model.fit(*spoil(*blobs()))
    assert not hasattr(model, "n_features_in_")
    assert_workers_become_free(client)


def test_precomputed_kernel_is_refused(client):
    X, y = blobs()
    with pytest.raises(ValueError, match="precomputed"):
        ClusterKLR(kernel="precomputed").fit(gram(X, X), y)


@pytest.mark.parametrize("classes", [2, 3])
def test_prediction_is_lazy_and_by_block(client, classes):
    frame = table(classes=classes)
    X = frame.drop(columns="y")
    with pytest.raises(NotFittedError):
        ClusterKLR().predict(dd.from_pandas(X))
    model = ClusterKLR().fit(X, frame.y)
    lazy = dd.from_pandas(X, npartitions=3)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        result = getattr(model, name)(lazy)
        assert result.numblocks[0] == 3
        assert_allclose(result.compute(), getattr(model, name)(X), atol=1e-5)
    assert_array_equal(model.predict(lazy).compute(), model.predict(X))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(lazy[list(X)[::-1]])

    values = X.to_numpy(float)
    model.fit(values, frame.y)
    values[-1] = np.nan
    result = model.predict_proba(chunked(values, 100, 0))
    assert result.chunks == ((100, 0, 500), (classes,))
    assert_allclose(result.blocks[:2].compute(), model.predict_proba(values[:100]), atol=1e-5)
    with pytest.raises(ValueError, match="NaN"):
        result.compute()


def test_model_saves_and_predicts_without_dask(client, tmp_path):
    X, y = blobs(300)
    model = ClusterKLR(n_components=20).fit(chunked(X, 100), y)
    fastklr.save(model, tmp_path / "model")
    (tmp_path / "pickle").write_bytes(pickle.dumps((model, X, model.decision_function(X))))
    script = """if True:
        import pathlib, pickle, sys
        sys.modules["dask"] = sys.modules["distributed"] = None
        import fastklr
        folder = pathlib.Path(sys.argv[1])
        model, X, scores = pickle.loads((folder / "pickle").read_bytes())
        for model in (model, fastklr.load(folder / "model")):
            assert (model.decision_function(X) == scores).all()
        try:
            import fastklr.dask
        except ImportError as error:
            print(error)
    """
    result = run_python("-c", script, str(tmp_path))
    assert result.returncode == 0, result.stderr
    message = result.stdout
    assert 'pip install "fastklr[dask]"' in message
    assert 'pip install ".[dask]"' in message


@pytest.mark.parametrize("workers", [1, 3, 64])
def test_shares_add_up_and_touch_only_their_ranges(workers):
    X, _ = blobs(1500)
    function = _core.KernelFunction(_core.KernelType.rbf, 0.2, 3, 0.0, False, [])
    run = _core.Run(2)
    kernel = _core.Kernel.of_features(core_matrix(X), np.arange(1500), function, True, run)
    vector, total = np.random.default_rng(0).normal(size=1500), np.zeros(1500)
    for i in range(workers):
        share, touched = (i / workers, (i + 1) / workers), np.zeros(1500)
        for begin, end in _core.touched_ranges(share, 1500):
            touched[begin:end] = 1
        cache = _core.GramShare(kernel, np.arange(1500), 1, True, 10**6, share)
        total += touched * cache.multiply(touched * vector, False, run)
    assert_allclose(total, gram(X, X) @ vector, atol=1e-10)


def test_a_share_of_64_needs_a_fraction_of_a_vector():
    shares = [(i / 64, (i + 1) / 64) for i in range(64)]
    sizes = [end - begin for s in shares for begin, end in _core.touched_ranges(s, 100_000)]
    assert sum(sizes) / 64 < 0.25 * 100_000


def test_pieces_move_until_loads_follow_threads():
    sizes = {(0, i): size for i, size in enumerate(np.random.default_rng(0).integers(1, 99, 200))}
    homes, threads = dict.fromkeys(sizes, "a"), {"a": 1, "b": 1, "c": 4}
    while moves := plan_moves(homes, sizes, threads):
        homes.update(moves)
    for worker, count in threads.items():
        load = sum(size for name, size in sizes.items() if homes[name] == worker)
        assert load / count <= 1.1 * sum(sizes.values()) / 6
