"""The scales of data whose spread is mostly that of a few rows or directions.

A spread is the rows' mean squared distance from their centre. A grid that is placed by the whole of
it sees nothing of the rest, and no gain leads the search there.
"""

import math
from collections.abc import Iterable

import numpy as np

from fastklr._arrays import Floats, Integers, Rows, on_features, take_rows, to_dense

SMALLEST_SPREAD = 1e-90  # whose C is near the largest that the solvers take
_UNEVEN_SPREADS = 4.0**6
_SAMPLE_ROWS = 64
_SAMPLE_COLUMNS = 4096


def distinct_spreads(whole: float, inner: Iterable[float]) -> list[float]:
    """The whole spread, then each inner one that is far below the last."""
    spreads = [whole]
    for spread in sorted(inner, reverse=True):
        if SMALLEST_SPREAD < spread < spreads[-1] / _UNEVEN_SPREADS:
            spreads.append(spread)
    return spreads


def dense_sample(X: Rows, rows: Integers) -> Floats:
    """Some of the rows, which are in random order, on enough columns to keep their distances."""
    sample = take_rows(X, rows[:: math.ceil(len(rows) / _SAMPLE_ROWS)].astype(np.intp))
    if isinstance(sample, np.ndarray):
        used = np.flatnonzero(sample.any(axis=0))
    else:
        used = np.unique(sample.indices[sample.data != 0])
    stride = 1 + len(used) // _SAMPLE_COLUMNS
    return to_dense(on_features(sample, used[::stride])) * math.sqrt(stride)


def spread_of_close_rows(sample: Floats) -> float:
    """The spread that the closest tenth of the pairs of successive rows would suggest."""
    squares = np.square(np.diff(sample, axis=0)).sum(axis=1)
    squares = squares[squares > 0]
    return float(np.quantile(squares, 0.1, method="lower")) / 2 if len(squares) else 0.0


def spread_of_minor_directions(sample: Floats) -> float:
    """What is left without the main principal components, unless it is lost in their rounding."""
    centred = sample - sample.mean(axis=0)
    rank = min(len(sample) - 1, int(np.count_nonzero(np.ptp(sample, axis=0))))
    variances = np.linalg.eigvalsh(centred @ centred.T / len(sample))[::-1]
    left = float(variances[min(3, rank // 2) : rank].sum())
    return left if left > 1e-12 * variances[0] else 0.0
