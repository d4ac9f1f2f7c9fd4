"""Folds and samples that follow the rows' content, so that the order of the rows has no effect."""

import hashlib
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, core_matrix, on_features
from fastklr._fitting.dataset import Dataset, Split

DEFAULT_FOLDS = 5
_FEWEST_KEPT_PER_CLASS = 25
"""In a sample: five for each of five folds."""


@dataclass(frozen=True, eq=False)
class Shuffle:
    """A seeded shuffle of the rows of positive weight."""

    data: Dataset
    seed: int = 0
    threads: int = 1
    is_pairwise: bool = False
    """Whether X is a precomputed kernel."""

    @cached_property
    def keys(self) -> Integers:
        """For each row a pseudo-random number, which rows with equal features share."""
        X = _as_numbers(self.data.X)
        if self.is_pairwise:  # the kernel rows of two copies differ by float64's rounding
            X = (X / (abs(X).max() or 1)).astype(np.float32)
        ranks = _content_ranks(X, self.data.weights, _core.Run(self.threads))
        return np.asarray(np.random.default_rng(self.seed).permutation(ranks.max() + 1)[ranks])

    @cached_property
    def order(self) -> Integers:
        """The rows, with copies scattered."""
        data, rows = self.data, np.flatnonzero(self.data.weights)
        y = data.values if data.is_regression else data.labels
        rows = rows[np.lexsort((data.weights[rows], y[rows], self.keys[rows]))]
        return np.asarray(np.random.default_rng(self.seed + 1).permutation(rows))

    def folds(self, count: int, groups: ArrayLike | None = None) -> list[Split]:
        return list(self.each_fold(count, groups))

    def each_fold(self, count: int, groups: ArrayLike | None = None) -> Iterator[Split]:
        """At most `count` stratified folds, which part neither a row's copies nor a group.

        A class that lies wholly in one fold is never held out, as no fit could learn it.
        """
        rows, count = self.order, min(count, len(self.order))
        labels = self.data.labels[rows].astype(np.int64)
        keys = self.keys[rows] if groups is None else self.group_numbers(groups)[rows]
        folds, points = self._assign(keys, count, may_spread=groups is None)
        spread = np.flatnonzero(folds == _core.EVERY_FOLD)
        folds[spread[np.argsort(points[spread], kind="stable")]] = np.arange(len(spread)) % count
        folds_of_class = np.bincount(np.unique(labels * count + folds) // count)
        stays = np.isin(keys, keys[folds_of_class[labels] == 1])
        tests = filter(np.any, ((folds == fold) & ~stays for fold in range(count)))
        return (Split(rows[~test], rows[test], number) for number, test in enumerate(tests))

    def scorable(self, splits: list[Split]) -> list[Split]:
        """The splits, or none if they hold out one class alone, which would reward certainty."""
        held_out = {label for split in splits for label in np.unique(self.data.labels[split.test])}
        return splits if self.data.is_regression or len(held_out) > 1 else []

    def is_spread(self) -> NDArray[np.bool_]:
        """For each row in `order`, whether its copies are so common that folds would part them."""
        folds, _ = self._assign(self.keys[self.order], DEFAULT_FOLDS, may_spread=True)
        return np.asarray(folds == _core.EVERY_FOLD)

    def clustered(self, groups: ArrayLike | None) -> Dataset:
        """The data, with a cluster for each set of rows that the folds keep together."""
        if groups is not None:
            return replace(self.data, clusters=self.group_numbers(groups))
        clusters, spread = self.keys.copy(), self.order[self.is_spread()]
        clusters[spread] = len(clusters) + np.arange(len(spread))
        return replace(self.data, clusters=clusters)

    def thinned(self, splits: list[Split], size: int) -> list[Split]:
        """Restrict the splits to a stratified sample of about `size` rows; groups stay apart."""
        rows = self.order[np.isin(self.order, self.data.rows_in(splits))]
        rows = rows[np.argsort(self.data.labels[rows], kind="stable")]
        labels = self.data.labels[rows]
        counts = np.bincount(labels)
        places = np.arange(len(rows)) - (np.cumsum(counts) - counts)[labels]
        wanted = np.maximum(np.round(counts * size / max(len(rows), 1)), _FEWEST_KEPT_PER_CLASS)
        kept = np.zeros(len(self.keys), bool)
        kept[rows[places < wanted[labels]]] = True
        return [Split(train[kept[train]], test[kept[test]], n) for train, test, n in splits]

    def with_thinned_parts(self, split: Split, size: int) -> Split:
        """Restrict each part of the split to such a sample of its own."""
        train, test = (self.thinned([Split(part, part[:0])], size)[0].train for part in split[:2])
        return Split(train, test, split.number)

    def group_numbers(self, groups: ArrayLike) -> Integers:
        """For each row. Large groups come first, which lets the small ones even out the folds."""
        names = np.asarray(groups)
        if names.shape != self.keys.shape:
            raise ValueError(f"groups has shape {names.shape}, but X has {len(self.keys)} rows.")
        names = names[self.order]
        _, first, numbers, sizes = np.unique(
            names.astype(str) if names.dtype == object else names, True, True, True
        )
        if len(sizes) < 2:
            raise ValueError("All rows are in one group, but folds by group need at least 2.")
        numbered = np.zeros(len(self.keys), np.int64)
        numbered[self.order] = np.argsort(np.lexsort((first, -sizes)))[numbers]
        return numbered

    def _assign(self, keys: Integers, count: int, may_spread: bool) -> tuple[Integers, Integers]:
        """The fold and the point (key and label) of each row in `order`."""
        classes = max(len(self.data.classes), 1)
        pairs = keys * classes + self.data.labels[self.order]
        codes, points = np.unique(pairs, return_inverse=True)
        weights = self.data.weights[self.order]  # whole ones count as repeats
        repeats = np.bincount(points, None if (weights % 1).any() else weights)
        folds = _core.assign_folds(codes // classes, codes % classes, repeats, count, may_spread)
        return folds[points].astype(np.int64), points


def _content_ranks(X: Rows, weights: Floats, run: _core.Run) -> Integers:
    """Number the distinct rows of positive weight in an order that their features decide."""
    if not isinstance(X, np.ndarray) and X.shape[1] > len(X.indices):
        X = on_features(X, np.unique(X.indices))
    matrix = core_matrix(X)
    rows, _, _, points = _core.distinct_rows(matrix, np.zeros(len(weights)), weights, run)
    order = np.argsort(_core.row_signatures(matrix, rows, run), kind="stable")
    return np.asarray(np.argsort(order)[points])


def _as_numbers(X: Rows) -> Rows:
    """A callable kernel's rows may be any objects, for which a digest of each stands in."""
    if hasattr(X, "indptr") or (isinstance(X, np.ndarray) and X.dtype.kind == "f" and X.ndim == 2):
        return X
    items = X.to_numpy() if hasattr(X, "to_numpy") else X
    digests = (hashlib.blake2b(pickle.dumps(item), digest_size=8).digest() for item in items)
    return np.frombuffer(b"".join(digests), np.uint32).reshape(-1, 2).astype(np.float64)
