"""Loaders of tables as pandas frames: CSV files with the target last, and a generated table."""

import bz2
import contextlib
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

from .datasets import TEST_ROWS, find_file
from .spec import Loader, Sources, Split

SUFFIX = ".csv.bz2"


def table_names(sources: Sources, folder: str) -> list[str]:
    """List the tables in one folder of the data directory, as FOLDER/NAME."""
    paths = sorted((sources.data / folder).glob(f"*{SUFFIX}")) if sources.data else []
    return [f"{folder}/{path.name.removesuffix(SUFFIX)}" for path in paths]


def training_rows(directory: Path, name: str) -> int:
    """Count the lines that ``csv_table`` can train on: 0 in a file that it will report as bad."""
    with contextlib.suppress(OSError, EOFError), bz2.open(directory / f"{name}{SUFFIX}") as file:
        rows = sum(1 for _ in file) - 1
        return rows - _test_rows(rows)
    return 0


def csv_table(
    name: str, *, regression: bool, rows: int | None = None, in_order: bool = False
) -> Loader:
    """Hold out a random third, stratified for classes, and train on ``rows`` of the others.

    With ``in_order``, the file's first ``rows`` train and all later ones test.
    """

    def load(sources: Sources) -> Split:
        import pandas as pd

        frame = pd.read_csv(find_file(sources.data, "--data", name + SUFFIX), low_memory=False)
        X, target = frame.iloc[:, :-1], frame.iloc[:, -1]
        if target.isna().any():
            raise ValueError(f"the last column of {name}, the target, has empty cells")
        y = target.to_numpy(float) if regression else np.unique(target, return_inverse=True)[1]
        if in_order:
            train, test = np.split(np.arange(len(y)), [rows])
        else:
            train, test = train_test_split(
                np.arange(len(y)),
                test_size=_test_rows(len(y)),
                random_state=0,
                stratify=None if regression else y,
            )
        return Split(X.iloc[train[:rows]], y[train[:rows]], X.iloc[test], y[test])

    return load


def generated_table(rows: int, *, regression: bool) -> Loader:
    """Twenty uniform columns, of which ten are noise.

    The score is Friedman's first function, plus a step, a ridge and an interaction on five more
    columns. A regression adds unit noise to it; classes are drawn from its logistic function.
    """

    def load(_: Sources) -> Split:
        import pandas as pd

        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.random((rows + min(rows // 4, 50_000), 20))).add_prefix("x")
        x = X.to_numpy().T
        score = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
        score += 3 * (x[5] > 0.7) + 6 * np.abs(x[6] - x[7]) + 4 * x[8] * np.cos(2 * np.pi * x[9])
        if regression:
            y = score + rng.standard_normal(len(X))
        else:
            y = (score - np.median(score) > 2 * rng.logistic(size=len(X))).astype(np.int64)
        return Split(X.iloc[:rows], y[:rows], X.iloc[rows:], y[rows:])

    return load


def as_arrays(load: Loader) -> Loader:
    """Give a table of numbers as arrays, with its columns and its target standardised."""

    def converted(sources: Sources) -> Split:
        X, y, X_test, y_test = map(np.asarray, load(sources))
        X, X_test = (np.ascontiguousarray((A - X.mean(0)) / X.std(0)) for A in (X, X_test))
        y, y_test = ((values - y.mean()) / y.std() for values in (y, y_test))
        return Split(X, y, X_test, y_test)

    return converted


def _test_rows(rows: int) -> int:
    return min(TEST_ROWS, rows // 3)
