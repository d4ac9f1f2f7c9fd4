"""Loaders of generated data. Each gives the same rows on every run."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from .datasets import WIDE_TEST_ROWS, Table
from .spec import Loader, Sources, Split


def _loader(rows: int, draw: Callable[[np.random.Generator, int], Table]) -> Loader:
    def load(_: Sources) -> Split:
        X, y = draw(np.random.default_rng(0), rows + min(rows // 4, WIDE_TEST_ROWS))
        y = y if y.dtype.kind == "f" else y.astype(np.int64)
        return Split(X[:rows], y[:rows], X[rows:], y[rows:])

    return load


def clusters(
    rows: int, features: int, *, classes: int = 2, spread: float = 1.0, per_class: int = 1
) -> Loader:
    """Unit Gaussian clouds whose centres have the standard deviation ``spread``."""

    def draw(rng: np.random.Generator, n: int) -> Table:
        centres = spread * rng.standard_normal((classes * per_class, features))
        cloud = rng.integers(len(centres), size=n)
        return centres[cloud] + rng.standard_normal((n, features)), cloud % classes

    return _loader(rows, draw)


def waves(
    rows: int,
    features: int,
    *,
    noise: float = 0.3,
    positive: float = 0.5,
    margin: float = 0.0,
    distinct: int | None = None,
) -> Loader:
    """Gaussian rows, labelled by a smooth non-linear score plus noise.

    ``positive`` is the share of the second class. ``margin`` empties a band around the boundary.
    ``distinct`` draws the rows from so many different ones, whose copies may disagree in label.
    """

    def draw(rng: np.random.Generator, n: int) -> Table:
        directions = rng.standard_normal((features, 4)) * 1.5 / np.sqrt(features)
        X = rng.standard_normal((distinct or (3 * n if margin else n), features))
        if distinct:
            X = X[rng.integers(distinct, size=n)]
        score = np.sin(X @ directions).sum(axis=1) + noise * rng.standard_normal(len(X))
        score -= np.quantile(score, 1 - positive)
        kept = np.flatnonzero(np.abs(score) >= margin)[:n] if margin else slice(None)
        return X[kept], score[kept] > 0

    return _loader(rows, draw)


def documents(rows: int, features: int, *, words: int) -> Loader:
    """Sparse unit rows of ``words`` draws from a Zipf law, labelled by a noisy linear score."""

    def draw(rng: np.random.Generator, n: int) -> Table:
        frequency = 1 / np.arange(10, features + 10)
        columns = rng.choice(features, size=n * words, p=frequency / frequency.sum())
        owners = np.arange(n).repeat(words)
        X = normalize(sparse.csr_matrix((np.ones(n * words), (owners, columns)), (n, features)))
        score = X @ rng.standard_normal(features) + 0.3 * rng.standard_normal(n)
        return X, score > np.median(score)

    return _loader(rows, draw)


def fields(rows: int, count: int, *, levels: int) -> Loader:
    """One-hot rows of ``count`` categorical fields, labelled by a noisy linear score."""

    def draw(rng: np.random.Generator, n: int) -> Table:
        effects = rng.standard_normal(count * levels, np.float32)
        columns = (levels * rng.random((n, count), np.float32) ** 2).astype(np.int32)
        columns += levels * np.arange(count, dtype=np.int32)
        starts = count * np.arange(n + 1, dtype=np.int32)
        X = sparse.csr_matrix(
            (np.ones(n * count, np.float32), columns.ravel(), starts), (n, len(effects))
        )
        return X, X @ effects + rng.standard_normal(n, np.float32) > 0

    return _loader(rows, draw)


def topics(
    rows: int, features: int, *, classes: int, words: int | None = None, regression: bool = False
) -> Loader:
    """Classes of equal size that overlap a little at any width. With ``words`` rows are sparse.

    A regression's target is a number that belongs to the row's class, plus noise.
    """

    def draw(rng: np.random.Generator, n: int) -> Table:
        y = np.concatenate([rng.permutation(size) % classes for size in (rows, n - rows)])
        if words is None:
            centres = rng.standard_normal((classes, features)) / np.sqrt(features)
            X = (1.5 + np.log(classes)) * centres[y] + rng.standard_normal((n, features))
        else:
            ranks = (features ** rng.random((n, words))).astype(int) - 1
            vocabulary = rng.permuted(np.tile(np.arange(features), (classes, 1)), axis=1)
            on_topic = rng.random((n, words)) < 0.2 + 0.1 * np.log(classes)
            columns = np.where(on_topic, vocabulary[y[:, None], ranks], ranks).ravel()
            entries = rng.uniform(0.5, 1.5, n * words), (np.arange(n).repeat(words), columns)
            X = normalize(sparse.csr_matrix(entries, (n, features)))
        return X, np.linspace(-2, 2, classes)[y] + 0.2 * rng.standard_normal(n) if regression else y

    return _loader(rows, draw)


def stored_as(load: Loader, dtype: type, order: str) -> Loader:
    """Give dense training rows another type or memory order."""

    def stored(sources: Sources) -> Split:
        data = load(sources)
        return data._replace(X=np.asarray(data.X, dtype, order))

    return stored
