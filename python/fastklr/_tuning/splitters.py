"""From the parameter `cv` to splits."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from fastklr._arrays import Rows
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.folds import DEFAULT_FOLDS, Shuffle

CV_CHOICES = "a number of folds from 2, a splitter or a list of splits"


def is_cv(cv: Any) -> bool:
    if isinstance(cv, Integral):
        return int(cv) >= 2
    return not isinstance(cv, str) and (
        cv is None or isinstance(cv, Iterable) or hasattr(cv, "split")
    )


def splits_of(
    cv: Any, shuffle: Shuffle, X: Rows, groups: ArrayLike | None, metadata: dict[str, Any]
) -> list[Split]:
    """A number gives folds by content and `groups`. A splitter gets X and the `metadata`."""
    given = given_splits(cv, shuffle.data, X, metadata)
    return given or shuffle.scorable(shuffle.folds(cv or DEFAULT_FOLDS, groups))


def given_splits(cv: Any, data: Dataset, X: Rows, metadata: dict[str, Any]) -> list[Split]:
    """Those of a splitter or a list; none for a number of folds."""
    if cv is None or isinstance(cv, Integral):
        return []
    rows = np.arange(len(data.labels))
    parts = check_cv(cv).split(X, data.truth(rows), **metadata)
    try:  # this also resolves masks and negative indices
        pairs = [[rows[part] if len(part) else rows[:0] for part in pair] for pair in parts]
    except IndexError as error:
        raise ValueError(f"cv gave a split that does not fit X: {error}") from error
    if not pairs:
        raise ValueError("cv gave no splits. Was it an iterator that has been used up?")
    return [Split(train, test, number) for number, (train, test) in enumerate(pairs)]
