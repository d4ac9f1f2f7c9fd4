"""The exact model's products. Every worker has the rows, and a share of the matrix's blocks."""

import math
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
from distributed import Future

from fastklr import _core
from fastklr._arrays import Floats, Integers
from fastklr._cluster.cluster import CacheHandle, Cluster, large_arguments
from fastklr._cluster.session import Job, Session, StateLost
from fastklr._fitting.kernel_setup import TrainingKernel, kernel_operator
from fastklr._fitting.limits import Limits
from fastklr._models.kernels import Kernel

T = TypeVar("T")
Share: TypeAlias = tuple[float, float]
Ranges: TypeAlias = list[tuple[int, int]]
Product: TypeAlias = tuple[Integers, Integers, Floats]
"""Rows, columns, and vectors of shape (count, columns)."""

_TILE_WIDTH = 512
"""Cuts at multiples of this leave the float32 sums within tiles as they are in one process."""


class ExactSource:
    """A `ProductSource` for the exact model."""

    def __init__(
        self, cluster: Cluster, problem: TrainingKernel, may_centre: bool, limits: Limits
    ) -> None:
        self.cluster = cluster
        self.shares: dict[str, Share] = {}
        self._threads = limits.threads
        self._set_up = (_set_up, problem.kernel, may_centre, limits.cache_size)
        self._storage = 0
        self._data = [problem.X, problem.training.rows]
        self._rows: Future | None = None
        cluster.rearrange()

    def watch(self, check: Callable[[], None]) -> None:
        self.cluster.check = check

    def pace(self) -> tuple[float, float, float]:
        return self.attempt(lambda: (*self.cluster.pace(self._threads), self._storage))

    def gram(self, points: Integers, outputs: int, float64: bool, stores: bool) -> "Gram":
        return Gram(self, points, outputs, float64, stores)

    def multiply_once(
        self, rows: Integers, columns: Integers, vectors: Floats, float64: bool
    ) -> Floats:
        return self.multiply([(rows, columns, vectors.reshape(-1, len(columns)))], float64)

    def multiply(self, products: list[Product], float64: bool) -> Floats:
        """The products, one after the other. Each worker takes a share of the columns."""

        def job(share: Share) -> Job:
            def part(rows: Integers, columns: Integers, vectors: Floats) -> Product:
                tiles = math.ceil(len(columns) / _TILE_WIDTH)
                taken = slice(*(round(fraction * tiles) * _TILE_WIDTH for fraction in share))
                return rows, columns[taken], np.ascontiguousarray(vectors[:, taken])

            return _multiply, [part(*product) for product in products], float64

        parts = self.attempt(lambda: self.cluster.run({a: job(s) for a, s in self.shares.items()}))
        return np.asarray(sum(parts.values()))

    def attempt(self, work: Callable[[], T]) -> T:
        return self.cluster.attempt(self._arrange, work)

    def _arrange(self) -> None:
        workers = self.cluster.workers
        edges = (end / sum(workers.values()) for end in accumulate(workers.values(), initial=0))
        self.shares = dict(zip(workers, pairwise(edges), strict=True))
        if self._rows is None or not self._rows.done():  # it may be waiting on a paused worker
            # As a task's result, the rows go from worker to worker, and Dask restores them if lost.
            # They are all sent, repeats too, so that the workers centre them exactly as we do.
            key = (self.cluster.fit.replace("fit", "rows"), self.cluster.epoch)
            with large_arguments():
                self._rows = self.cluster.client.submit(partial(tuple, self._data), key=key)
        budgets = self.cluster.run(dict.fromkeys(workers, self._set_up), self._rows)
        self._storage = sum(budgets.values())


class Gram(CacheHandle):
    """A `GramCache` of cpp/klr/gram_cache.hpp. News of it travels with the next product."""

    def __init__(
        self, source: ExactSource, points: Integers, outputs: int, float64: bool, stores: bool
    ) -> None:
        super().__init__(source.cluster)
        self._source = source
        self._points, self._outputs, self._float64 = points, outputs, float64
        self._definition = (points, outputs, float64, stores)
        self._active: list[Integers] = []
        self._is_activated = False
        self._footprints: dict[tuple[Share, bool], Ranges] = {}

    def activate(self, rows: list[Integers] | None) -> None:
        self._active, self._is_activated, self._footprints = rows or [], False, {}

    def multiply_whole(self, vectors: Floats) -> Floats:
        return self._source.attempt(lambda: self._multiply(vectors, active=False))

    def multiply_active(self, values: Floats) -> Floats:
        return self._source.attempt(lambda: self._multiply(values, active=True))

    def multiply_into(self, rows: list[Integers], vectors: Floats) -> Floats:
        points, lines = self._points, vectors.reshape(self._outputs, 1, -1)
        products = [(points[part], points, line) for part, line in zip(rows, lines, strict=True)]
        return self._source.multiply(products, self._float64)

    def _multiply(self, values: Floats, active: bool) -> Floats:
        cluster = self._source.cluster
        is_defined = self.defined_in == cluster.epoch
        ranges = {a: self._footprint(share, active) for a, share in self._source.shares.items()}
        jobs: dict[str, Job] = {
            address: (
                _multiply_share,
                self.key,
                None if is_defined else (*self._definition, share),
                None if is_defined and self._is_activated else self._active,
                (active, len(values), ranges[address], _pick(values, ranges[address])),
            )
            for address, share in self._source.shares.items()
        }
        total = np.zeros(len(values))
        for address, part in cluster.run(jobs).items():
            _add(part, ranges[address], total)
        self.defined_in, self._is_activated = cluster.epoch, True
        return total

    def _footprint(self, share: Share, active: bool) -> Ranges:
        """The parts of a vector that a share's blocks read and write."""
        if (share, active) not in self._footprints:
            sizes = list(map(len, self._active if active else [self._points] * self._outputs))
            self._footprints[share, active] = [
                (offset + begin, offset + end)
                for offset, size in zip(accumulate(sizes, initial=0), sizes, strict=False)
                for begin, end in _core.touched_ranges(share, size)
            ]
        return self._footprints[share, active]


def _pick(values: Floats, ranges: Ranges) -> Floats:
    return np.concatenate([values[:0], *(values[begin:end] for begin, end in ranges)])


def _add(picked: Floats, ranges: Ranges, out: Floats) -> None:
    for begin, end in ranges:
        out[begin:end] += picked[: end - begin]
        picked = picked[end - begin :]


# The rest runs on the workers. A session's setting is the kernel operator and its thread count.


def _set_up(
    session: Session, kernel: Kernel, may_centre: bool, cache_size: float | str, data: Any
) -> int:
    X, rows = data
    threads = 1 if callable(kernel.function) else session.threads
    setting = session.setting or (
        kernel_operator(
            X, rows, kernel, session.run(threads), may_centre=may_centre, resident=True
        ),
        threads,
    )
    session.start_over(setting, cache_size)
    return session.budget


def _operator(session: Session) -> tuple[_core.Kernel, _core.Run]:
    if session.setting is None:
        raise StateLost
    operator, threads = session.setting
    return operator, session.run(threads)


def _multiply(session: Session, products: list[Product], float64: bool) -> Floats:
    operator, run = _operator(session)
    return np.concatenate([_core.multiply_once(operator, *p, float64, run) for p in products])


def _multiply_share(
    session: Session,
    key: int,
    definition: tuple[Integers, int, bool, bool, Share] | None,
    active_rows: list[Integers] | None,
    product: tuple[bool, int, Ranges, Floats],
) -> Floats:
    operator, run = _operator(session)
    if definition is not None:
        points, outputs, float64, stores, share = definition
        storage = session.budget if stores else 0
        session.caches[key] = _core.GramShare(operator, points, outputs, float64, storage, share)
    cache: _core.GramShare = session.cache(key)
    if active_rows is not None:
        cache.activate(active_rows, run)
    active, size, ranges, picked = product
    values = np.zeros(size)
    _add(picked, ranges, values)
    return _pick(cache.multiply(values, active, run), ranges)
