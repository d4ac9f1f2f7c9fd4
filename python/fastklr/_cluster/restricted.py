"""The restricted (Nyström) model's kernel and products, on rows that stay on the workers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers, core_matrix
from fastklr._cluster import pieces
from fastklr._cluster.chunks import stack_rows
from fastklr._cluster.cluster import CacheHandle
from fastklr._cluster.pieces import PieceName
from fastklr._cluster.session import Job
from fastklr._cluster.stored_rows import StoredRows
from fastklr._fitting.kernel_setup import KernelChoice, TrainingKernel, resolve_kernel
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.expansion import KernelExpansion


@dataclass(frozen=True)
class RemoteTrainingKernel(TrainingKernel):
    """Its X is a `StoredRows`."""

    def expansion(self, support: Integers, *arguments: Any, **options: Any) -> KernelExpansion:
        fetched = TrainingKernel(self.X.take(support), self.training, self.kernel, self.operator)
        model = fetched.expansion(np.arange(len(support)), *arguments, **options)
        return replace(model, support=support)


class RestrictedSource:
    """A `ProductSource`, and the rows behind `_core.remote_kernel`. Its indices are points."""

    def __init__(
        self, stored: StoredRows, training: TrainingSet, choice: KernelChoice, threads: int
    ) -> None:
        self._stored = stored
        self._training = training
        self._threads = threads
        self._landmarks: Integers = np.empty(0, np.uint32)
        self._kernel = resolve_kernel(choice, stored.shape[1], self._spread)

    def problem(self) -> TrainingKernel:
        stored, rows = self._stored, self._training.rows
        selection = stored.select(rows)
        traits = stored.map(pieces.traits, selection, self._kernel)
        largest, costs, allows_float32 = zip(*traits.values(), strict=True)
        cost = np.average(costs, weights=[len(part) for part in selection.rows.values()])
        operator = _core.remote_kernel(self, len(rows), max(largest), cost, all(allows_float32))
        return RemoteTrainingKernel(stored, self._training, self._kernel, operator)

    def watch(self, check: Callable[[], None]) -> None:
        self._stored.cluster.check = check

    def pace(self) -> tuple[float, float, float]:
        return *self._stored.cluster.pace(self._threads), 0.0

    def restricted(self, points: Integers) -> _core.Kernel:
        X = self._stored.take(self._training.rows[points])
        return pieces.operator_of(X, self._kernel, _core.Run(self._threads), resident=False)

    def block(self, points: Integers, landmarks: Integers) -> Floats:
        if np.array_equal(points, landmarks):  # one layout for all of it keeps it symmetric
            everything, run = np.arange(len(points)), _core.Run(self._threads)
            return np.asarray(
                self.restricted(points).block(everything, everything, True, run), np.float64
            )
        self._use(landmarks)
        selection = self._stored.select(self._training.rows[points])
        return np.asarray(selection.join_rows(self._stored.map(pieces.block, selection)))

    def rectangle(
        self, points: Integers, landmarks: Integers, float64: bool, stores: bool
    ) -> "Rectangle":
        self._use(landmarks)
        return Rectangle(self._stored, self._training.rows[points], float64, stores)

    def multiply_once(
        self, landmarks: Integers, points: Integers, vectors: Floats, float64: bool
    ) -> Floats:
        return self.rectangle(points, landmarks, float64, False).multiply_transposed(vectors)

    def _use(self, landmarks: Integers) -> None:
        if not np.array_equal(landmarks, self._landmarks):
            self._stored.share((self._kernel, self._stored.take(self._training.rows[landmarks])))
            self._landmarks = landmarks

    def _spread(self) -> tuple[float, float]:
        """`_core.spread` of all rows: the variance within the pieces, plus that of their means."""
        stored, training = self._stored, self._training
        selection = stored.select(training.rows)
        parts = stored.map(pieces.moments, selection, values=training.sample_weights)
        weights, variances, means = zip(*parts.values(), strict=True)
        within, between = _core.spread(
            core_matrix(stack_rows(means)), np.arange(len(means)), weights, _core.Run(1)
        )
        return within + float(np.average(variances, weights=weights)), between


class Rectangle(CacheHandle):
    """K(rows, landmarks): a `RectangleCache` of cpp/kernel/rectangle_cache.hpp."""

    def __init__(self, stored: StoredRows, rows: Integers, float64: bool, stores: bool) -> None:
        super().__init__(stored.cluster)
        self._stored = stored
        self._selection = stored.select(rows)
        self._options = (float64, stores)

    def multiply(self, vectors: Floats) -> Floats:
        order, spans = self._selection.order, self._selection.spans
        parts = self._run(lambda names: vectors)
        out = np.empty((sum(map(len, parts.values())) // len(order), len(order)))
        for name, part in parts.items():
            out[:, order[spans[name]]] = part.reshape(len(out), -1)
        return out

    def multiply_transposed(self, vectors: Floats) -> Floats:
        split = self._selection.split(vectors.reshape(-1, len(self._selection.order)))
        return np.asarray(sum(self._run(lambda names: {n: split[n] for n in names}).values()))

    def _run(self, vectors: Callable[[list[PieceName]], Any]) -> dict[PieceName, Floats]:
        cluster = self._stored.cluster

        def job(names: list[PieceName]) -> Job:
            definition = None
            if self.defined_in != cluster.epoch:
                definition = ({name: self._selection.rows[name] for name in names}, *self._options)
            return pieces.multiply_strips, self.key, definition, vectors(names)

        parts = self._stored.run(self._selection.spans, job)
        self.defined_in = cluster.epoch
        return parts
