"""Limits, interruption and progress."""

import _thread
import threading
import time
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastklr import SVC, _core
from tests.helpers import (
    KLR,
    assert_optimal,
    assert_same_bits,
    assert_same_scores,
    blobs,
    each_estimator,
    each_model,
    gram,
    run_python,
    two_and_many,
)


@each_model
@two_and_many
@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"max_iter": 1}, {"max_time": 1e-9}], ids=str)
def test_limit_gives_a_warning_and_a_usable_model(make, classes, limit):
    X, y = blobs(300, classes=classes)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = make(**limit).fit(X, y)
    assert not model.converged_
    assert np.max(model.n_iter_) <= limit.get("max_iter", 0)
    assert np.isfinite(model.decision_function(X)).all()
    assert getattr(model, "fit_status_", 1) == 1


@pytest.mark.parametrize("make", [SVC, KLR, partial(KLR, n_components=50)])
def test_time_runs_out_in_the_middle_of_a_fit(make):
    X, y = blobs(900)

    def slow(A, B):
        time.sleep(len(A) * len(B) * 5e-7)
        return gram(A, B)

    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = make(kernel=slow, max_time=0.05).fit(X, y)
    assert np.isfinite(model.decision_function(X[:5])).all()


@each_estimator
def test_warm_start_resumes_an_unfinished_fit(make):
    X, y = blobs(300)
    with pytest.warns(ConvergenceWarning):
        model = make(max_iter=1, warm_start=True).fit(X, y)
    assert_optimal(model.set_params(max_iter=None).fit(X, y), X, y)


@each_estimator
def test_unreachable_tol_ends_with_a_warning(make):
    X, y = blobs(300)
    with pytest.warns(ConvergenceWarning, match="float64"):
        model = make(C=100, tol=1e-300, max_iter=10**6).fit(X, y)
    assert_same_scores(model, make(C=100, tol=1e-11).fit(X, y), X, atol=1e-3)


@pytest.mark.parametrize(
    ("make", "solver", "classes"), [(SVC, "fit_svc", 2), (SVC, "fit_svc", 4), (KLR, "fit_klr", 2)]
)
def test_ctrl_c_stops_the_solver_and_spares_the_estimator(make, solver, classes, monkeypatch):
    X, y = blobs()
    model = make(n_jobs=2).fit(X, y)
    scores, solve, results = model.decision_function(X), getattr(_core, solver), []
    timer = threading.Timer(0.02, _thread.interrupt_main)

    def interrupted(*arguments, **options):
        timer.start()
        # `extend` and `map` leave no bytecode between the solver's return and its record.
        results.extend(map(partial(solve, **options), *zip(arguments, strict=True)))

    with monkeypatch.context() as patch:
        patch.setattr(_core, solver, interrupted)
        model.set_params(C=1e4, cache_size=1, max_time=20)
        with pytest.raises(KeyboardInterrupt):
            model.fit(*blobs(30_000, 40, classes, distance=0))
    timer.join()
    assert results == []
    assert_array_equal(model.decision_function(X), scores)
    assert_optimal(model.set_params(C=1).fit(X, y), X, y)


@each_model
@pytest.mark.parametrize("calls", [0, 4, 6])
def test_exception_in_a_callable_reaches_the_caller(make, calls):
    remaining = iter(range(calls))

    def kernel(A, B):
        if next(remaining, None) is None:
            raise ZeroDivisionError("from the kernel")
        return gram(A, B)

    with pytest.raises(ZeroDivisionError, match="from the kernel"):
        make(kernel=kernel, cache_size=1).fit(*blobs(600))


@each_estimator
def test_progress_bar(make, capfd):
    X, y = blobs()
    quiet = make().fit(X, y)
    assert capfd.readouterr() == ("", "")
    assert_same_bits(make(verbose=True).fit(X, y), quiet)
    assert f"{make.__name__}: 100%" in capfd.readouterr().err


def test_import_leaves_scikit_learn_unloaded():
    code = "import sys, fastklr._fitting.svc, fastklr._fitting.klr; print('sklearn' in sys.modules)"
    assert run_python("-c", code).stdout.strip() == "False"
