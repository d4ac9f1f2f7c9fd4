"""The client's side of a fit: rounds of one task per worker, repeated if a worker is lost.

A worker that stays paused counts as lost until it runs again.
"""

import asyncio
import concurrent.futures
import itertools
import math
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

import dask
from dask.sizeof import sizeof
from distributed import Client, Future, get_client, get_worker, worker_client

from fastklr._cluster.session import Job, StateLost, close_session, perform

T = TypeVar("T")

_POLL_SECONDS = 0.05
_ROLL_CALL_SECONDS = 0.5
# Dask pauses a worker that is short of memory. It gets time to drop its caches and resume, which
# its session tries every two seconds, as moving its work elsewhere costs more.
_PAUSE_SECONDS = 3.0
_MAX_ATTEMPTS = 8
_ROUND_NANOSECONDS = 1.5e7  # about what the scheduler adds to a round


@dataclass
class Traffic:
    rounds: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    compute_seconds: float = 0.0
    """The slowest worker's time, summed over the rounds."""
    scheduling_seconds: float = 0.0
    """The rest of the rounds' time: scheduling and transfers."""
    recoveries: int = 0


class CacheHandle:
    """Stands for a cache on each worker, which is dropped in the first round after this is."""

    _keys = itertools.count()

    def __init__(self, cluster: "Cluster") -> None:
        self.key = next(self._keys)
        self.defined_in = -1
        """The epoch in which the workers were last told what the cache holds."""
        cluster.handles.add(self)


class Cluster:
    def __init__(self, client: Client, deadline: float = math.inf) -> None:
        self.client = client
        self.deadline = deadline
        """On the clock of `time.monotonic`; after it, nothing waits for a worker to appear."""
        self.fit = f"fastklr-fit-{uuid.uuid4().hex}"
        self.workers: dict[str, int] = {}
        """Threads by address."""
        self.epoch = 0
        """Counts the arrangements. No cache survives one."""
        self.handles: WeakSet[CacheHandle] = WeakSet()
        self.traffic = Traffic()
        self.check: Callable[[], None] = lambda: None
        """Called while waiting; it may raise."""
        self._arranged = False
        self._roll_call = -math.inf
        self._present: dict[str, int] = {}
        self._last_running: dict[str, float] = {}
        self._paused: set[str] = set()
        self._lease = client.submit(int, key=self.fit)

    def rearrange(self) -> None:
        self._arranged = False

    def attempt(self, arrange: Callable[[], None], work: Callable[[], T]) -> T:
        """Return work(). Before it, and again after a loss, `arrange` prepares the workers."""
        for _ in range(_MAX_ATTEMPTS):
            try:
                if not self._arranged or self._current_workers() != self.workers:
                    self._arranged = False
                    self.workers = self._await_workers()
                    self.epoch += 1
                    arrange()
                    self._arranged = True
                return work()
            except StateLost:
                self._arranged = False
                self.traffic.recoveries += 1
        raise RuntimeError(
            f"The fit lost workers {_MAX_ATTEMPTS} times in a row without finishing a pass. Their "
            "logs will say why; if they run out of memory, use smaller chunks, or set "
            "n_components, with which no worker needs all the rows."
        )

    def run(self, jobs: dict[str, Job], *inputs: Future) -> dict[str, Any]:
        """Do one round, with a job for each of these workers; `inputs` are further arguments."""
        start = time.perf_counter()
        futures = [self.submit(address, job, *inputs) for address, job in jobs.items()]
        outcomes = self.gather(futures, needed=jobs)
        if any(outcome is None for outcome in outcomes):
            raise StateLost
        values = [outcome.value for outcome in outcomes]
        slowest = max((outcome.seconds for outcome in outcomes), default=0.0)
        self.traffic.rounds += 1
        self.traffic.bytes_sent += _payload_bytes(list(jobs.values()))
        self.traffic.bytes_received += _payload_bytes(values)
        self.traffic.compute_seconds += slowest
        self.traffic.scheduling_seconds += time.perf_counter() - start - slowest
        return dict(zip(jobs, values, strict=True))

    def submit(self, address: str, job: Job, *inputs: Future) -> Future:
        # Inside a partial, the arguments are not searched for futures.
        task = partial(perform, self.fit, frozenset(handle.key for handle in self.handles), job)
        key = f"fastklr-{job[0].__name__.strip('_')}-{uuid.uuid4().hex}"
        with large_arguments():
            return self.client.submit(task, *inputs, key=key, workers=[address])

    def compute(self, collections: list[Any]) -> list[Any]:
        """Compute Dask collections. Dask would leave the tasks of a paused worker waiting."""
        while True:
            self._await_workers()
            with large_arguments():
                futures = self.client.compute(collections)
            try:
                return self.gather(futures)
            except StateLost:
                self.client.cancel(futures)
                self.traffic.recoveries += 1

    def gather(self, futures: list[Future], needed: Collection[str] = ()) -> list[Any]:
        """Wait for results, or raise `StateLost` if a `needed` worker goes.

        The same if a worker pauses with tasks to do. Either would leave them waiting for ever.
        """
        pending, paused = self._start(self.client.gather, futures), self._paused
        try:
            while not concurrent.futures.wait([pending], _POLL_SECONDS).done:
                self.check()
                workers = self._current_workers()
                if not workers.keys() >= set(needed) or self._holds_tasks(self._paused - paused):
                    raise StateLost
                if not workers and time.monotonic() > self.deadline:
                    raise TimeoutError(
                        "max_time has passed, and the cluster has no running worker. Dask pauses "
                        "workers that are short of memory."
                    )
            return list(pending.result())
        except BaseException:
            self._start(self.client.cancel, futures)
            raise

    def pace(self, client_threads: int) -> tuple[float, float]:
        """The latency and the slowdown of `Pace`.

        A cluster of about the client's power is planned for as the client is. The solver then
        takes the steps of a local fit, and the two models agree far more closely than `tol`.
        """
        slowdown = client_threads / sum(self.workers.values())
        return (client_threads * _ROUND_NANOSECONDS, slowdown) if slowdown < 1 / 4 else (0.0, 1.0)

    def close(self, patience: float) -> None:
        """Stop the workers and free their memory; wait for that at most `patience` seconds."""
        closing = self._start(self.client.run, close_session, self.fit, on_error="ignore")
        concurrent.futures.wait([closing], patience)
        self._lease.release()

    def _start(
        self, method: Callable[..., Any], *arguments: Any, **options: Any
    ) -> concurrent.futures.Future[Any]:
        """Begin a call of the client's without waiting for it."""

        async def call() -> Any:
            return await method(*arguments, **options)

        return asyncio.run_coroutine_threadsafe(call(), self.client.loop.asyncio_loop)

    def _current_workers(self) -> dict[str, int]:
        """Threads by address, for the workers that run or have only just paused."""
        now = time.monotonic()
        if now - self._roll_call >= _ROLL_CALL_SECONDS:
            client, self._roll_call = self.client, now
            self._last_running |= dict.fromkeys(client.sync(client.scheduler.ncores_running), now)
            workers = sorted(client.nthreads().items())
            self._paused = {
                address
                for address, _ in workers
                if now - self._last_running.get(address, -math.inf) > _PAUSE_SECONDS
            }
            self._present = {a: threads for a, threads in workers if a not in self._paused}
        return self._present

    def _holds_tasks(self, workers: set[str]) -> bool:
        return bool(workers) and any(self.client.processing(list(workers)).values())

    def _await_workers(self) -> dict[str, int]:
        while True:
            self._roll_call = -math.inf
            if workers := self._current_workers():
                return workers
            with suppress(StateLost):  # a task makes an adaptive cluster grow
                self.gather([self.client.submit(int, pure=False)])


@contextmanager
def open_cluster(deadline: float) -> Iterator[Cluster]:
    with ExitStack() as stack:
        cluster = Cluster(_find_client(stack), deadline)
        try:
            yield cluster
        except BaseException:
            cluster.close(patience=0.15)
            raise
        cluster.close(patience=10)


def _find_client(stack: ExitStack) -> Client:
    try:
        get_worker()
    except ValueError:
        with suppress(ValueError):
            return get_client()
        raise ValueError(
            "fastklr.dask needs a running cluster. Start one first: "
            "from dask.distributed import Client; client = Client()"
        ) from None
    return stack.enter_context(worker_client())  # a fit inside a task must give up its thread


def large_arguments() -> Any:
    """Long vectors are in the tasks on purpose, so Dask need not warn of them."""
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"})


def _payload_bytes(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return sum(map(_payload_bytes, value))
    return int(sizeof(value)) if hasattr(value, "shape") else 0
