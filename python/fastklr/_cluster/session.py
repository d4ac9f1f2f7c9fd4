"""What a worker keeps for one fit.

Dask's own store would spill or move it, which for a cache costs more than it saves. So it is
held here, and all of it can be made again: the client notices a loss and repairs it.
"""

import threading
import time
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, TypeAlias

import psutil
from distributed import Status, Worker, get_worker
from distributed.utils import sync

from fastklr import _core
from fastklr._allocator import reusing_memory
from fastklr._resources import cache_bytes, thread_count

Job: TypeAlias = tuple[Any, ...]
"""A function of a worker's session, and its other arguments."""

_MEMORY_TARGET = 0.6  # of the limit; by default Dask spills from 0.7 and pauses from 0.8
_WATCH_SECONDS = 2.0


class StateLost(Exception):
    """A worker has gone, or no longer has something that it was given."""


class Session:
    def __init__(self, fit: str, worker: Worker) -> None:
        self.threads: int = worker.state.nthreads
        self.folder: str = worker.local_directory
        self.budget = 0
        """The bytes that the caches may take."""
        self.caches: dict[int, Any] = {}
        self.pieces: dict[tuple[int, int], Any] = {}
        self.setting: Any = None
        """What all the caches are computed from."""
        self.lock = threading.Lock()
        self.closed = threading.Event()
        self._memory_limit: int | None = worker.memory_manager.memory_limit
        threading.Thread(target=self._watch, args=(fit, worker), daemon=True).start()

    def run(self, threads: int | None = None) -> _core.Run:
        """For a call into the core, which ends soon after the session does."""
        self.check()
        return _core.Run(threads or self.threads, progress=self.check)

    def check(self, _fraction: float = 0.0) -> None:
        if self.closed.is_set():
            raise StateLost

    def cache(self, key: int) -> Any:
        if key not in self.caches:
            raise StateLost
        return self.caches[key]

    def drop_caches(self) -> None:
        with reusing_memory():  # whose end gives the system their pages
            self.caches = {}

    def start_over(self, setting: Any, cache_size: float | str) -> None:
        """Drop the caches, and budget for new ones."""
        self.drop_caches()
        self.setting = setting
        self.budget = cache_bytes(cache_size, rows=2**31)
        if cache_size == "auto":  # the nanny sets OMP_NUM_THREADS=1, whatever the worker's share
            self.budget *= max(self.threads // thread_count(None), 1)
        if self._memory_limit:
            room = _MEMORY_TARGET * self._memory_limit - psutil.Process().memory_info().rss
            self.budget = max(min(self.budget, int(room)), 0)

    def _watch(self, fit: str, worker: Worker) -> None:
        """Give memory back if the worker runs short of it, or if the client has gone."""
        while not self.closed.wait(_WATCH_SECONDS):
            if worker.status == Status.paused:
                with self.lock:
                    self.drop_caches()
            if worker.status in (Status.closed, Status.failed) or _is_abandoned(fit, worker):
                close_session(fit, worker)


_sessions: dict[tuple[str, str], Session | None] = {}
"""By fit and worker, as workers may share a process. None keeps a late task from reopening one."""
_opening = threading.Lock()


def _is_abandoned(fit: str, worker: Worker) -> bool:
    """The client holds a future of the fit's name, which the scheduler forgets if it leaves."""
    with suppress(OSError, RuntimeError):  # the worker or the scheduler is closing
        states = sync(
            worker.loop, worker.scheduler.get_task_status, keys=[fit], callback_timeout=30
        )
        return states[fit] is None
    return False


def close_session(fit: str, dask_worker: Worker) -> None:
    with _opening:
        session = _sessions.get((fit, dask_worker.id))
        _sessions[fit, dask_worker.id] = None
    if session is not None:
        session.closed.set()
        session.pieces, session.setting = {}, None
        session.drop_caches()


class Outcome(NamedTuple):
    value: Any
    seconds: float


def perform(fit: str, live: frozenset[int] | None, job: Job, *inputs: Any) -> Outcome | None:
    """The body of every task: call job[0](session, *job[1:], *inputs). None reports a loss.

    The caches that are not `live` are dropped first. A job that uses no cache passes None, and may
    run beside others.
    """
    start, worker = time.perf_counter(), get_worker()
    with _opening:
        if (fit, worker.id) not in _sessions:
            _sessions[fit, worker.id] = Session(fit, worker)
        session = _sessions[fit, worker.id]
    if session is None:
        return None
    with suppress(StateLost), ExitStack() as stack:
        if live is not None:
            stack.enter_context(session.lock)
            session.caches = {key: cache for key, cache in session.caches.items() if key in live}
            stack.enter_context(reusing_memory())
        return Outcome(job[0](session, *job[1:], *inputs), time.perf_counter() - start)
    session.drop_caches()  # after a loss, the client starts them all again
    return None
