"""A local cluster, and ways to act in the middle of a fit."""

import time
from contextlib import contextmanager
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from fastklr._cluster import session
from fastklr._cluster.cluster import Cluster


@contextmanager
def local_client(**options):
    settings = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB"} | options
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def chunked(values, *sizes):
    """Chunks of these sizes, and one with the rest."""
    rows = (*sizes, values.shape[0] - sum(sizes))
    return da.from_array(values, chunks=(rows, *values.shape[1:]), asarray=False)


def at_round(monkeypatch, number, action):
    """Call `action` while the tasks of that round are on the workers."""
    gather, done = Cluster.gather, []

    def gather_with_action(self, futures, needed=()):
        if self.traffic.rounds >= number and not done:
            done.append(True)
            action()
        return gather(self, futures, needed)

    monkeypatch.setattr(Cluster, "gather", gather_with_action)
    return done


def holdings(dask_worker):
    """For `Client.run`: the numbers of open fits, caches and files of rows, and running tasks."""
    fits = [s for (_, owner), s in session._sessions.items() if s and owner == dask_worker.id]
    files = list(Path(dask_worker.local_directory).glob("fastklr-*"))
    return len(fits), sum(len(s.caches) for s in fits), len(files), len(dask_worker.state.executing)


def assert_workers_become_free(client):
    deadline = time.monotonic() + 30
    while np.any(list((held := client.run(holdings)).values())):
        assert time.monotonic() < deadline, held
        time.sleep(0.02)


def assert_same_model(model, local, X):
    assert model.converged_
    assert abs(model.objective_ - local.objective_) <= local.tol * local.objective_
    np.testing.assert_array_equal(model.classes_, local.classes_)
    np.testing.assert_array_equal(model.support_, local.support_)
    np.testing.assert_allclose(model.gamma_, local.gamma_, rtol=1e-12)
    np.testing.assert_allclose(model.predict_proba(X), local.predict_proba(X), atol=1e-3)
