"""Threads use the cores that the process was given, whatever pins the main thread afterwards."""

import os

import pytest

from tests.helpers import run_python

CORES = sorted(os.sched_getaffinity(0))[:2] if hasattr(os, "sched_getaffinity") else []
pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="needs Linux and two cores")

PIN = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
REPORT = """
import numpy as np
from fastklr._affinity import claim_cores
from fastklr._fitting.kernel_setup import KernelChoice, set_up_kernel
from fastklr._fitting.limits import Limits
from fastklr._fitting.svr import fit_svr
from fastklr._fitting.targets import Targets

def look(fraction):
    workers = set(os.listdir("/proc/self/task")) - before
    if workers and all(len(os.sched_getaffinity(int(w))) == count for w in workers):
        print(count)
        os._exit(0)

count, X = claim_cores(), np.random.default_rng(0).normal(size=(60_000, 20))
targets = Targets.of_values(X[::-1, 0].copy(), np.ones(len(X)))
problem = set_up_kernel(X, targets, KernelChoice("rbf", 0.1, 3, 0), threads=1)
before = set(os.listdir("/proc/self/task"))
fit_svr(problem, 1, 0.1, False, Limits(1e-3, 2, max_steps=10**5, progress=look))
"""


@pytest.mark.parametrize("given", [CORES, CORES[1:]], ids=["two", "taskset"])
@pytest.mark.parametrize(
    ("imports", "environment"),
    [
        ("import sklearn", {"OMP_PROC_BIND": "true"}),
        (f"import fastklr._resources; {PIN}", {}),
        (f"threading.Thread(target=threading.Event().wait, daemon=True).start(); {PIN}", {}),
    ],
    ids=["openmp", "after import", "beside a thread"],
)
def test_workers_run_on_the_given_cores(given, imports, environment):
    code = f"import os, threading; os.sched_setaffinity(0, {given}); {imports}\n{REPORT}"
    result = run_python("-u", "-c", code, **environment)
    assert result.stdout.split() == [str(len(given))], result.stderr


def test_a_forked_child_that_pins_itself_keeps_to_its_core():
    code = f"""
import os
from fastklr._affinity import claim_cores
if os.fork() == 0:
    {PIN}
    print(claim_cores())
else:
    os.wait()
"""
    assert run_python("-c", code).stdout.split() == ["1"]
