"""The cores that the process was given, even if a library has since pinned the calling thread.

Linux keeps an affinity for each thread and none for the process, so the first one has to be
pieced together. Every source is a subset of what `taskset` allowed.
"""

import os
from contextlib import suppress
from functools import cache

from fastklr import _core

_BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
_OPENMP_RUNTIMES = ("libgomp", "libomp", "libiomp")


def _thread_cores(thread: int = 0) -> frozenset[int]:
    if not hasattr(os, "sched_getaffinity"):
        return frozenset(range(os.cpu_count() or 1))
    return frozenset(os.sched_getaffinity(thread))


# By process, as a forked child that pins itself has been given that core.
_AT_IMPORT = {os.getpid(): _thread_cores()}


def claim_cores() -> int:
    """Count the cores that a call may use, and let its worker threads run on all of them."""
    own = _thread_cores()
    is_bound = any(name in os.environ for name in _BINDING_VARIABLES)
    is_pinned = hasattr(os, "sched_getaffinity") and (is_bound or len(own) == 1)
    cores = _given_cores(os.getpid(), own, is_bound) if is_pinned else own
    _core.set_worker_cores([] if cores == own else list(cores))
    return len(cores)


@cache
def _given_cores(process: int, own: frozenset[int], is_bound: bool) -> frozenset[int]:
    cores = set(own | _AT_IMPORT.get(process, own))
    with suppress(OSError):
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):  # it has just ended
                cores |= _thread_cores(int(thread))
        if is_bound:
            cores |= _openmp_cores()
    return frozenset(cores)


def _openmp_cores() -> set[int]:
    """An OpenMP runtime divides the first affinity into places before it pins the main thread."""
    import ctypes

    with open("/proc/self/maps", "rb") as maps:
        paths = {os.fsdecode(line.split(maxsplit=5)[-1].strip()) for line in maps}
    cores: set[int] = set()
    for path in paths:
        if os.path.basename(path).startswith(_OPENMP_RUNTIMES):
            runtime = ctypes.CDLL(path, os.RTLD_NOLOAD)
            with suppress(AttributeError):  # places came with OpenMP 4.5
                for place in range(runtime.omp_get_num_places()):
                    members = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
                    runtime.omp_get_place_proc_ids(place, members)
                    cores.update(members)
    return cores
