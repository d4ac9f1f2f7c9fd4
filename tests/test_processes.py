"""Every estimator beside other threads and processes, and short of memory."""

import multiprocessing
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from numpy.testing import assert_array_equal

import fastklr
from tests.helpers import KLR, blobs, run_python

GRID = {"Cs": [0.1, 1], "cv": 2}
ESTIMATORS = {
    "svc": partial(fastklr.SVC, probability=True),
    "nu-svc": fastklr.NuSVC,
    "svr": fastklr.SVR,
    "nu-svr": fastklr.NuSVR,
    "one-class": fastklr.OneClassSVM,
    "klr": KLR,
    "nystrom": partial(KLR, n_components=100),
    "logistic": fastklr.LogisticRegression,
    "squared-hinge": fastklr.LinearSVC,
    "hinge": partial(fastklr.LinearSVC, loss="hinge"),
    "lasso": partial(fastklr.LinearSVC, penalty="l1"),
    "linear-svr": fastklr.LinearSVR,
    "perceptron": fastklr.Perceptron,
    "svc-cv": partial(fastklr.SVCCV, gammas=[0.05], **GRID),
    "klr-cv": partial(fastklr.KernelLogisticRegressionCV, gammas=[0.05], **GRID),
    "logistic-cv": partial(fastklr.LogisticRegressionCV, **GRID),
    "linear-svc-cv": partial(fastklr.LinearSVCCV, **GRID),
}
every_estimator = pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)
QUERIES = blobs(500, 20)[0]


def fitted(make):
    return make(n_jobs=2).fit(*blobs(1200, 20, 3))


def scores(model):
    return getattr(model, "decision_function", model.predict)(QUERIES)


@every_estimator
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_after_fork(make):
    in_parent = fitted(make)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(scores(pool.apply_async(fitted, [make]).get(60)), scores(in_parent))


@every_estimator
def test_fit_and_predict_from_threads(make):
    alone = fitted(make)
    shared = pickle.loads(pickle.dumps(alone))
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(scores, [*pool.map(fitted, [make] * 3), *[shared] * 6]):
            assert_array_equal(result, scores(alone))


def fit_under_a_memory_cap():
    """Runs in a process of its own, as the cap cannot be lifted."""
    import resource

    import psutil

    X, y = blobs(30_000, 2)
    model = KLR(n_components=20, n_jobs=2).fit(X, y)
    before = model.decision_function(X)
    cap = psutil.Process().memory_info().vms + 2**28
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    with pytest.raises(MemoryError):
        model.set_params(n_components=15_000).fit(X, y)
    assert_array_equal(model.decision_function(X), before)
    assert_array_equal(model.set_params(n_components=20).fit(X, y).decision_function(X), before)


@pytest.mark.skipif(
    sys.platform != "linux" or "san.so" in os.environ.get("LD_PRELOAD", ""),
    reason="caps the address space, of which a sanitizer reserves terabytes",
)
def test_failed_allocation_is_a_memory_error_and_spares_the_estimator():
    result = run_python("-c", f"import {__name__} as tests; tests.fit_under_a_memory_cap()")
    assert result.returncode == 0, result.stderr


DAEMON = """
import threading, time
import numpy as np
from fastklr import SVC, KernelLogisticRegression

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # the daemon asks for the GIL meanwhile

X = np.random.default_rng(0).normal(size=(20_000, 5))
y = np.arange(len(X)) % 2
model, started, slow_exit = SVC().fit(X[:500], y[:500]), threading.Event(), SlowExit()

def work():
    started.set()
    while True:
        {call}

import builtins
builtins.slow_exit = slow_exit
del slow_exit
threading.Thread(target=work, daemon=True).start()
started.wait()
time.sleep(0.2)
"""


@pytest.mark.parametrize(
    "call",
    [
        "SVC(C=100).fit(X, y)",
        "SVC(C=100, verbose=True).fit(X, y)",
        "KernelLogisticRegression(n_components=300).fit(X, y)",
        "model.predict(X)",
        "SVC(kernel=lambda A, B: time.sleep(0.01) or A @ B.T, cache_size=1).fit(X, y)",
    ],
)
def test_python_exits_cleanly_while_a_daemon_thread_is_in_the_core(call):
    result = run_python("-c", DAEMON.format(call=call))
    assert result.returncode == 0, result.stderr
