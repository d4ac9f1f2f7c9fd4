"""The search on joblib's backends."""

import os
import time

import joblib
import numpy as np
import pytest
from distributed import get_task_stream
from numpy.testing import assert_allclose, assert_array_equal

from fastklr import SVCCV, KernelLogisticRegressionCV
from tests.cluster_helpers import local_client
from tests.test_tuning_scores import KERNEL_SEARCHES, each_search, noisy_classes


@pytest.fixture(scope="module")
def client():
    with local_client(threads_per_worker=1, memory_limit="1200MiB") as client:
        yield client


def scores_of(search):
    return search.cv_results_["mean_test_score"]


@each_search
def test_dask_gives_the_same_result(client, search):
    X, y = noisy_classes(300, classes=3)
    grid = {"Cs": [0.1, 1, 10]} | (
        {"gammas": [0.02, 0.1, 0.5]} if search in KERNEL_SEARCHES else {}
    )
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        remote = search(**grid).fit(X, y)
    local = search(**grid).fit(X, y)
    assert len(stream.data) >= 3
    assert_array_equal(scores_of(remote), scores_of(local))
    assert_array_equal(remote.decision_function(X), local.decision_function(X))


def test_the_folds_of_one_gamma_are_spread_too(client):
    X, y = noisy_classes()
    time.sleep(0.15)  # an older Dask's task stream reaches back into the previous test
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        remote = KernelLogisticRegressionCV([1, 10], [0.1]).fit(X, y)
    assert len(stream.data) == 2
    local = KernelLogisticRegressionCV([1, 10], [0.1]).fit(X, y)
    assert_allclose(scores_of(remote), scores_of(local), atol=1e-4)


def test_a_task_takes_only_its_share_of_a_worker(client):
    X, y = noisy_classes()

    def seen_by(look):
        search = SVCCV([1], [0.1], n_jobs=8, cache_size=10_000, scoring=lambda m, X, y: look(m))
        with joblib.parallel_config(backend="dask"):
            return search.fit(X, y).cv_results_["split0_test_score"][0]

    assert seen_by(lambda model: os.getpid()) in client.run(os.getpid).values()
    assert seen_by(lambda model: model.n_jobs) == 1
    assert seen_by(lambda model: model.cache_size) == 400


def test_processes_give_the_same_automatic_search():
    X, y = noisy_classes()
    with joblib.parallel_config(backend="loky", n_jobs=2):
        remote = SVCCV(Cs=[1, 10], max_time=1e4).fit(X, y)
    assert np.isfinite(scores_of(remote)).all()
    assert remote.best_params_ == SVCCV(Cs=[1, 10]).fit(X, y).best_params_
