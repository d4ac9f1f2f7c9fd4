"""Lost workers, Ctrl-C, a client that leaves, and data larger than the workers' memory."""

import os
import signal
import time

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, Status

from benchmarks.cluster import ParquetCase, fit_parquet
from fastklr._cluster import pieces
from fastklr._cluster.cluster import Cluster
from fastklr.dask import KernelLogisticRegression as ClusterKLR
from tests.cluster_helpers import (
    assert_same_model,
    assert_workers_become_free,
    at_round,
    chunked,
    holdings,
    local_client,
)
from tests.helpers import assert_klr_optimal, assert_same_bits, blobs

both_models = pytest.mark.parametrize("components", [None, 30], ids=["exact", "nystrom"])


def test_without_a_client_the_error_says_how_to_start_one():
    with pytest.raises(ValueError, match=r"Client\(\)"):
        ClusterKLR().fit(*blobs())


def test_parquet_larger_than_the_workers_memory(tmp_path):
    result = fit_parquet(ParquetCase(450_000, 200, components=20, worker_mb=350), tmp_path)
    assert result.data_bytes > result.memory_limit
    assert result.client_growth < result.data_bytes / 4
    assert result.model.converged_
    assert result.model.traffic_["recoveries"] == 0


@both_models
def test_threaded_workers_far_stronger_than_the_client(components):
    """The solver then plans for the cluster, and takes other steps to the optimum."""
    X, y = blobs(1500, classes=3)
    options = {"processes": False, "protocol": "tcp", "threads_per_worker": 3, "memory_limit": 0}
    with local_client(**options) as client:
        model = ClusterKLR(C=100, n_components=components, n_jobs=1).fit(chunked(X, 700), y)
        assert_workers_become_free(client)
    assert_klr_optimal(model, X, y)


class TestOnOneCluster:
    @pytest.fixture(scope="class")
    @staticmethod
    def running():
        with local_client() as client:
            yield client

    @pytest.fixture
    def client(self, running):
        running.wait_for_workers(2)
        return running

    @staticmethod
    def killer(client):
        victim = min(client.run(os.getpid).values())
        return lambda: os.kill(victim, signal.SIGKILL)

    @both_models
    def test_ctrl_c_frees_the_workers(self, client, components, monkeypatch):
        X, y = blobs(2500)
        held = {}

        def interrupt():
            held.update(client.run(holdings))
            signal.raise_signal(signal.SIGINT)

        at_round(monkeypatch, 14 if components else 4, interrupt)
        model = ClusterKLR(C=100, n_components=components)
        with pytest.raises(KeyboardInterrupt):
            model.fit(chunked(X, 1200), y)
        assert [caches > 0 for _, caches, _, _ in held.values()] == [True, True]
        assert not hasattr(model, "classes_")
        assert_workers_become_free(client)

    def test_ctrl_c_ends_a_running_pass(self, client, monkeypatch):
        """Left alone, this pass would outlast the wait for free workers."""

        def endless_job(session):
            from fastklr._models.kernels import Kernel

            X, run = np.random.default_rng(0).normal(size=(10**6, 2)), session.run()
            kernel = pieces.operator_of(X, Kernel("rbf", 1.0, 3, 0.0), run, resident=True)
            kernel.timed_passes(np.ones((1, 10**5)), 0, 10**6, run)

        def interrupt_once_running():
            if all(running for *_, running in client.run(holdings).values()):
                signal.raise_signal(signal.SIGINT)

        def run_endlessly(cluster, jobs, *inputs, run=Cluster.run):
            cluster.check = interrupt_once_running
            run(cluster, dict.fromkeys(jobs, (endless_job,)))

        monkeypatch.setattr(Cluster, "run", run_endlessly)
        with pytest.raises(KeyboardInterrupt):
            ClusterKLR().fit(*blobs())
        assert_workers_become_free(client)

    def test_workers_forget_a_client_that_has_left(self, client):
        with Client(client.scheduler.address, set_as_default=False) as other:
            cluster = Cluster(other)
            cluster.run(dict.fromkeys(other.nthreads(), (pieces.list_pieces,)))
            assert [fits for fits, *_ in client.run(holdings).values()] == [1, 1]
        assert_workers_become_free(client)

    @both_models
    def test_killed_worker_costs_only_time(self, client, components, monkeypatch):
        X, y = blobs(2500, classes=3)
        lazy, options = (chunked(X, 600, 600, 600), y), {"C": 100, "n_components": components}
        undisturbed = ClusterKLR(**options).fit(*lazy)
        at_round(monkeypatch, undisturbed.traffic_["rounds"] // 2, self.killer(client))
        model = ClusterKLR(**options).fit(*lazy)
        assert model.traffic_["recoveries"] >= 1
        assert_same_model(model, undisturbed, X)
        if components:
            assert_same_bits(model, undisturbed)

    @pytest.fixture
    def pause(self, client, monkeypatch):
        """Pauses so many workers, until the end of the test."""
        monkeypatch.setattr("fastklr._cluster.cluster._PAUSE_SECONDS", 0.1)

        def set_paused(paused, dask_worker):
            dask_worker.memory_manager.memory_pause_fraction = 1e-9 if paused else 0.8
            dask_worker.status = Status.paused if paused else Status.running

        def leave_running(count):
            for i, address in enumerate(sorted(client.nthreads())):
                client.run(set_paused, i >= count, workers=[address])
            while len(client.sync(client.scheduler.ncores_running)) != count:
                time.sleep(0.01)

        yield lambda count=1: leave_running(2 - count)
        leave_running(2)

    @both_models
    @pytest.mark.parametrize("when", ["before", "reading", "solving"])
    def test_fit_goes_on_without_a_paused_worker(
        self, client, pause, components, when, monkeypatch
    ):
        X, y = blobs(1500)
        options = {"C": 100, "n_components": components}
        undisturbed = ClusterKLR(**options).fit(chunked(X, 400, 400, 400), y)
        lazy = chunked(X, 400, 400, 400)
        if when == "before":
            pause()
        elif when == "reading":
            lazy = lazy.map_blocks(lambda block: time.sleep(0.3) or block, meta=X[:0])
            at_round(monkeypatch, 0, lambda: time.sleep(0.1) or pause())
        else:
            at_round(monkeypatch, undisturbed.traffic_["rounds"] // 2, pause)
        assert_same_model(ClusterKLR(**options).fit(lazy, y), undisturbed, X)

    def test_max_time_ends_the_wait_for_paused_workers(self, client, pause):
        pause(2)
        with pytest.raises(TimeoutError, match="no running worker"):
            ClusterKLR(max_time=0.1).fit(*blobs())

    def test_rows_that_change_when_read_again_are_refused(self, client, monkeypatch):
        draw = dask.delayed(lambda: np.random.default_rng().normal(size=(300, 2)))
        X = da.concatenate([da.from_delayed(draw(), (300, 2), float) for _ in range(4)])
        at_round(monkeypatch, 5, self.killer(client))
        with pytest.raises(ValueError, match="computed again"):
            ClusterKLR(n_components=10).fit(X, np.arange(1200) % 2)
