"""Running independent pieces of work: on threads, or on the joblib backend that is active."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from fastklr._allocator import reusing_memory
from fastklr._fitting.dataset import Dataset
from fastklr._fitting.limits import Limits
from fastklr._resources import cache_bytes, thread_count

_MEGABYTE = 1 << 20
_POLL_SECONDS = 0.05

Result = TypeVar("Result", covariant=True)


class Piece(Protocol[Result]):
    @property
    def rows(self) -> int:
        """The size of its problems."""

    def compute(self, data: Dataset, limits: Limits) -> Iterator[Any]:
        """The heavy part, which releases the GIL and may run on any thread."""

    def finish(self, data: Dataset, computed: Iterator[Any]) -> Result:
        """May call the user's code, so in one process it stays on the caller's thread."""


def run_pieces(
    pieces: Sequence[Piece[Result]], data: Dataset, limits: Limits, workers: int
) -> list[Result]:
    """Run up to `workers` pieces at a time, which divide the threads and the cache."""
    backend = _active_backend()
    if backend is not None:
        return _run_on_backend(pieces, data, limits, backend)
    fractions = [0.0] * len(pieces)
    caller = threading.current_thread()
    cancelled = threading.Event()

    def report() -> None:
        if limits.progress is not None:
            limits.progress(sum(fractions) / len(pieces))

    def compute(number: int, share: Limits) -> Iterator[Any]:
        def note(fraction: float) -> None:
            if cancelled.is_set():
                raise CancelledError
            fractions[number] = max(fractions[number], fraction)
            if threading.current_thread() is caller:
                report()

        return pieces[number].compute(data, replace(share, progress=note))

    workers = min(workers, limits.threads, len(pieces))
    if workers <= 1:
        return [piece.finish(data, compute(number, limits)) for number, piece in enumerate(pieces)]
    cache = cache_bytes(limits.cache_size, max(piece.rows for piece in pieces)) / _MEGABYTE
    share = replace(limits, threads=limits.threads // workers, cache_size=cache / workers)
    results: dict[int, Result] = {}

    def compute_all(number: int) -> list[Any]:
        return list(compute(number, share))

    with ThreadPoolExecutor(workers) as pool:
        try:
            order = reversed(range(len(pieces)))  # grids tend to end with their slowest pieces
            pending = {pool.submit(compute_all, n): n for n in order}
            while pending:
                for future in wait(pending, _POLL_SECONDS, FIRST_COMPLETED).done:
                    number = pending.pop(future)
                    results[number] = pieces[number].finish(data, iter(future.result()))
                report()
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
    return [results[number] for number in range(len(pieces))]


def remote_slots() -> int:
    """How many pieces the active backend runs at a time; 0 if there is none."""
    return 0 if _active_backend() is None else int(sys.modules["joblib"].effective_n_jobs(None))


def _active_backend() -> Any:
    """The backend of an enclosing `joblib.parallel_config`, if it has other processes to offer."""
    joblib = sys.modules.get("joblib")
    if joblib is None:
        return None
    backend, n_jobs = joblib.parallel.get_active_backend()
    if backend.nesting_level or getattr(backend, "uses_threads", False):
        return None  # we are a worker already, or our own threads will do
    return backend if _is_dask(backend) or n_jobs not in (None, 1) else None


def _is_dask(backend: Any) -> bool:
    return hasattr(backend, "client")


def _run_on_backend(
    pieces: Sequence[Piece[Result]], data: Dataset, limits: Limits, backend: Any
) -> list[Result]:
    from joblib import Parallel, delayed

    # Machines share no monotonic clock.
    end = time.time() + (limits.deadline - time.monotonic())
    plain = replace(limits, progress=None)
    calls = (delayed(_run_remotely)(piece, data, plain, end, _is_dask(backend)) for piece in pieces)
    form = "generator" if backend.supports_return_generator else "list"
    results = []
    for result in Parallel(batch_size=1, pre_dispatch="all", return_as=form)(calls):
        results.append(result)
        if limits.progress is not None:
            limits.progress(len(results) / len(pieces))
    return results


def _run_remotely(
    piece: Piece[Result], data: Dataset, limits: Limits, end: float, on_dask: bool
) -> Result:
    limits = replace(limits, deadline=time.monotonic() + (end - time.time()))
    with reusing_memory():
        return piece.finish(data, piece.compute(data, worker_share(limits, piece.rows, on_dask)))


def worker_share(limits: Limits, rows: int, on_dask: bool) -> Limits:
    """One task's part of the worker on which this runs."""
    if not on_dask:  # joblib gives a process its share through OMP_NUM_THREADS
        return replace(limits, threads=min(limits.threads, thread_count(None)))
    from distributed import get_worker

    # A Dask worker runs a task on each of its threads, and spills at 60% of its memory limit.
    worker = get_worker()
    budget = cache_bytes(limits.cache_size, rows)
    if limits.cache_size == "auto":
        budget //= thread_count(None)
    if worker.memory_manager.memory_limit:
        budget = min(budget, worker.memory_manager.memory_limit // (3 * worker.state.nthreads))
    return replace(limits, threads=1, cache_size=budget / _MEGABYTE)
