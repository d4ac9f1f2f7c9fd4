"""The folds that LIBSVM and LIBLINEAR deal on Linux, so that their figures can be compared."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from fastklr._arrays import Integers


def deal_folds(groups: Integers, count: int) -> Integers:
    """Return each row's fold. Each group in turn is shuffled, and cut into `count` runs."""
    folds, draws = np.empty(len(groups), np.intp), islice(_additive_generator(), 310, None)
    for members in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1]):
        rows, size = members.tolist(), len(members)
        for i in range(size):
            j = i + next(draws) % (size - i)
            rows[i], rows[j] = rows[j], rows[i]
        folds[rows] = np.repeat(np.arange(count), np.diff(np.arange(count + 1) * size // count))
    return folds


def _additive_generator() -> Iterator[int]:
    """From its 311th number on, this is the unseeded rand() of the GNU C library."""
    state = deque((pow(16807, i, 2**31 - 1) for i in range(31)), maxlen=31)
    state.rotate(-3)
    while True:
        state.append((state[0] + state[-3]) & 0xFFFFFFFF)
        yield state[-1] >> 1
