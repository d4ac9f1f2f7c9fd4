"""The client's view of rows that stay on the workers."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import dask
import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats, Integers, Rows
from fastklr._cluster import pieces
from fastklr._cluster.chunks import Chunks, stack_rows
from fastklr._cluster.cluster import Cluster
from fastklr._cluster.pieces import PieceName, Survey
from fastklr._cluster.session import Job, Session, StateLost, perform
from fastklr._fitting.targets import Targets
from fastklr._fitting.training_set import TrainingSet

T = TypeVar("T")

_TOLERATED_IMBALANCE = 1.03


class Selection:
    """Some of the caller's rows, sorted by piece."""

    def __init__(self, slots: Integers, names: list[PieceName], starts: Integers) -> None:
        self.order = np.argsort(slots).astype(np.uint32)
        slots = slots[self.order]
        edges = np.searchsorted(slots, starts)
        self.spans = {
            name: slice(edges[i], edges[i + 1])
            for i, name in enumerate(names)
            if edges[i] < edges[i + 1]
        }
        origins = dict(zip(names, starts, strict=False))
        self.rows = {n: (slots[s] - origins[n]).astype(np.uint32) for n, s in self.spans.items()}
        """Positions within each piece."""

    def split(self, values: Floats) -> dict[PieceName, Floats]:
        """By piece, along the last axis."""
        return {name: values.take(self.order[span], axis=-1) for name, span in self.spans.items()}

    def join_rows(self, parts: dict[PieceName, Rows]) -> Rows:
        return stack_rows([parts[name] for name in self.spans])[np.argsort(self.order)]


class StoredRows:
    """X, in pieces on the workers. Pieces that are lost are read again from its Dask graph."""

    def __init__(self, cluster: Cluster, chunks: Chunks, cache_size: float | str) -> None:
        self.cluster = cluster
        self._blocks = chunks.blocks
        self._cache_size = cache_size
        self._setting: Any = None
        self._homes: dict[PieceName, str] = {}

        surveys, parts = self._store(dict.fromkeys(range(len(self._blocks))), chunks.column_parts())
        self._columns = chunks.joined_columns(parts)
        self._fingerprints = [survey.fingerprint() for survey in surveys]
        self._sizes = {
            (number, i): size
            for number, survey in enumerate(surveys)
            for i, size in enumerate(survey.piece_sizes)
        }
        self._starts = np.cumsum([0, *self._sizes.values()])
        offsets = np.cumsum([0, *(len(survey.keys) for survey in surveys)])
        slots = [survey.places + offset for survey, offset in zip(surveys, offsets, strict=False)]
        self._slots = np.concatenate(slots, dtype=np.uint32, casting="unsafe")
        """For each of the caller's rows, its place among the rows of all the pieces."""
        self._hashes = [np.concatenate(part) for part in list(zip(*surveys, strict=True))[:2]]
        self.shape = (len(self._slots), surveys[0].features)

    def release_columns(self) -> list[Any]:
        """Hand over the columns that came with X."""
        columns, self._columns = self._columns, []
        return columns

    def training_set(self, targets: Targets) -> TrainingSet:
        """The points of `TrainingSet.of_features`, in its order. Call this at most once."""
        rows = np.flatnonzero(targets.sample_weights).astype(np.uint32)
        keys, digests = (hashes[self._slots[rows]] for hashes in self._hashes)
        self._hashes = []
        order = _sorting_order(targets.labels[rows], keys)
        rows, keys, digests = rows[order], keys[order], digests[order]
        is_first = np.zeros(len(rows), bool)
        is_first[0] = True
        for column in (targets.labels[rows], keys, digests):
            is_first[1:] |= column[1:] != column[:-1]
        points = np.full(self.shape[0], -1, np.int32)
        points[rows] = np.cumsum(is_first) - 1
        weights = np.asarray(np.bincount(points[rows], targets.sample_weights[rows]), np.float64)
        return TrainingSet(targets, rows[is_first], keys[is_first], weights, points)

    def select(self, rows: Integers) -> Selection:
        return Selection(self._slots[rows], list(self._sizes), self._starts)

    def take(self, rows: Integers) -> Rows:
        """Bring these rows to the client."""
        selection = self.select(rows)
        return selection.join_rows(self.map(pieces.fetch, selection))

    def map(
        self,
        function: Callable[..., T],
        selection: Selection,
        shared: Any = None,
        values: Floats | None = None,
    ) -> dict[PieceName, T]:
        """See `pieces.on_rows`. `values` has one for each selected row."""
        own = {} if values is None else selection.split(values)

        def job(names: list[PieceName]) -> Job:
            work = {name: (selection.rows[name], own.get(name)) for name in names}
            return pieces.on_rows, function, shared, work

        return self.run(selection.spans, job)

    def run(
        self, names: Iterable[PieceName], job: Callable[[list[PieceName]], Job]
    ) -> dict[PieceName, Any]:
        """Give each worker job(its pieces among `names`), and return the results in that order."""

        def work() -> dict[str, Any]:
            held = defaultdict(list)
            for name in names:
                held[self._homes[name]].append(name)
            return self.cluster.run({address: job(part) for address, part in held.items()})

        answers = self.cluster.attempt(self._arrange, work)
        return {name: answers[self._homes[name]][name] for name in names}

    def share(self, setting: Any) -> None:
        """Make this the setting of every worker's session."""
        self._setting = setting
        self.cluster.rearrange()

    def _store(
        self, wanted: dict[int, set[int] | None], extras: Iterable[Any] = ()
    ) -> tuple[list[Survey], list[Any]]:
        """Compute chunks, which go straight into pieces, and in the same graph the `extras`."""
        fit, tasks = self.cluster.fit, []
        for number, kept in wanted.items():
            store = dask.delayed(partial(perform, fit, None, (pieces.store_chunk, number, kept)))
            key = (fit.replace("fit", "store"), self.cluster.epoch, number)
            tasks.append(store(self._blocks[number], dask_key_name=key))
        results = self.cluster.compute([*tasks, *extras])
        if any(outcome is None for outcome in results[: len(tasks)]):
            raise StateLost
        return [outcome.value for outcome in results[: len(tasks)]], results[len(tasks) :]

    def _arrange(self) -> None:
        if missing := self._find_pieces():
            surveys, _ = self._store(dict(missing))
            for number, survey in zip(missing, surveys, strict=True):
                if survey.fingerprint() != self._fingerprints[number]:
                    raise ValueError(
                        f"A worker was lost, and chunk {number} of X has other rows now that it "
                        "has been computed again. Seed what is random in X, or write it to files."
                    )
            if self._find_pieces():  # they went to a worker that is new to us
                raise StateLost
        self._balance()
        job = (Session.start_over, self._setting, self._cache_size)
        self.cluster.run(dict.fromkeys(self.cluster.workers, job))

    def _find_pieces(self) -> dict[int, set[int]]:
        """Ask the workers what they hold, and return what none does, by chunk."""
        lists = self.cluster.run(dict.fromkeys(self.cluster.workers, (pieces.list_pieces,)))
        self._homes = {name: address for address, names in lists.items() for name in names}
        missing = defaultdict(set)
        for number, i in self._sizes.keys() - self._homes.keys():
            missing[number].add(i)
        return missing

    def _balance(self) -> None:
        """A pass takes as long as its busiest worker. Pieces move directly, one each at a time."""
        cluster = self.cluster
        while moves := plan_moves(self._homes, self._sizes, cluster.workers):
            arrivals = [
                cluster.submit(
                    target,
                    (pieces.accept_piece, name),
                    cluster.submit(self._homes[name], (pieces.give_piece, name)),
                )
                for name, target in moves.items()
            ]
            if any(outcome is None for outcome in cluster.gather(arrivals, cluster.workers)):
                raise StateLost
            self._homes.update(moves)


def _sorting_order(labels: Integers, keys: NDArray[np.uint64]) -> Integers:
    """`np.lexsort((keys, labels))`, in steps short enough for Ctrl-C. Labels are under 2¹¹."""
    buckets = labels.astype(np.uint16) << 5 | (keys >> np.uint64(59)).astype(np.uint16)
    order = np.argsort(buckets, kind="stable")
    for part in np.split(order, np.cumsum(np.bincount(buckets))[:-1]):
        part[:] = part[np.argsort(keys[part], kind="stable")]
    return order


def plan_moves(
    homes: dict[PieceName, str], sizes: dict[PieceName, int], threads: dict[str, int]
) -> dict[PieceName, str]:
    """Pair the busiest workers with the idlest, and move a piece within each pair if that helps."""
    held: dict[str, list[PieceName]] = {address: [] for address in threads}
    for name, address in homes.items():
        held[address].append(name)
    loads = {a: sum(sizes[name] for name in names) / threads[a] for a, names in held.items()}
    fair = sum(sizes.values()) / sum(threads.values())
    ranking = sorted(loads, key=loads.__getitem__)
    moves = {}
    for idle, busy in zip(ranking[: len(ranking) // 2], reversed(ranking), strict=False):
        if loads[busy] <= _TOLERATED_IMBALANCE * fair:
            break
        peak, name = min(
            (max(loads[busy] - sizes[n] / threads[busy], loads[idle] + sizes[n] / threads[idle]), n)
            for n in held[busy]
        )
        if peak < loads[busy] - 0.5 / threads[busy]:
            moves[name] = idle
    return moves
