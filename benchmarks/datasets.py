"""Loaders of real data: LIBSVM-format files, Fashion-MNIST and scikit-learn's digits."""

import gzip
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits, load_svmlight_files
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

from .optimality import Matrix
from .spec import Loader, MissingDataError, Sources, Split

Table = tuple[Matrix, np.ndarray]
Relabel = Callable[[np.ndarray], np.ndarray]

TEST_ROWS = 5000
WIDE_TEST_ROWS = 2000  # LIBSVM and scikit-learn take milliseconds to predict one wide row.
_WITH_TEST_FILE = {"a9a", "ijcnn1", "letter", "imdb", "news20", "svmguide1"}


def parity(y: np.ndarray) -> np.ndarray:
    """Relabel as even against odd."""
    return y % 2


def split(
    train: Table,
    test: Table | None = None,
    *,
    rows: int | None = None,
    test_rows: int = TEST_ROWS,
    relabel: Relabel | None = None,
    regression: bool = False,
) -> Split:
    """Shuffle and cut to size. Without a test table, hold out a fifth (``test_rows`` at most).

    The targets of a regression are standardised.
    """
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(train[1]))
    if test is None:
        test = train
        held, chosen = np.split(chosen, [min(len(chosen) // 5, test_rows)])
    else:
        held = rng.permutation(len(test[1]))[:test_rows]
    chosen = chosen[:rows]
    labels = np.concatenate([train[1][chosen], test[1][held]])
    if regression:
        labels = (labels - labels.mean()) / labels.std()
    else:
        labels = np.unique(relabel(labels) if relabel else labels, return_inverse=True)[1]
    return Split(train[0][chosen], labels[: len(chosen)], test[0][held], labels[len(chosen) :])


def libsvm_file(
    name: str,
    form: str = "dense",
    *,
    rows: int | None = None,
    hold_out: bool = True,
    relabel: Relabel | None = None,
    regression: bool = False,
) -> Loader:
    """Load NAME and NAME.t in the form "dense", "std" (standardised), "sparse" or "tfidf".

    With ``hold_out=False`` a set that has no test file is fitted whole and scored on its own rows.
    """

    def load(sources: Sources) -> Split:
        names = [name, f"{name}.t"] if name in _WITH_TEST_FILE else [name]
        tables = _parsed(
            *(find_file(sources.data, "--data", f"{each}.bz2", each) for each in names)
        )
        test_rows = WIDE_TEST_ROWS if form == "tfidf" else TEST_ROWS
        test = tables[-1] if len(tables) == 2 or not hold_out else None
        data = split(
            tables[0], test, rows=rows, test_rows=test_rows, relabel=relabel, regression=regression
        )
        if form == "tfidf":
            data = _mapped(data, TfidfTransformer().fit(data.X).transform)
        if form in ("sparse", "tfidf"):
            return _mapped(data, _canonical_csr)
        data = _mapped(data, lambda X: X.toarray())
        return _mapped(data, StandardScaler().fit(data.X).transform) if form == "std" else data

    return load


def fashion(rows: int | None = None, relabel: Relabel | None = None) -> Loader:
    """Load Fashion-MNIST with pixels in [0, 1]."""

    def load(sources: Sources) -> Split:
        def read(name: str, header: int) -> np.ndarray:
            path = find_file(sources.fashion, "--fashion", f"{name}-ubyte.gz")
            return np.frombuffer(_unzipped(path), np.uint8, offset=header)

        train, test = (
            (read(f"{part}-images-idx3", 16).reshape(-1, 784), read(f"{part}-labels-idx1", 8))
            for part in ("train", "t10k")
        )
        data = split(train, test, rows=rows, test_rows=WIDE_TEST_ROWS, relabel=relabel)
        return _mapped(data, lambda X: X / 255)

    return load


def digits(relabel: Relabel | None = None) -> Loader:
    """Load the 8 x 8 digits that come with scikit-learn, with pixels in [0, 1]."""
    return lambda _: _mapped(split(load_digits(return_X_y=True), relabel=relabel), lambda X: X / 16)


@cache
def _parsed(*paths: Path) -> list[Table]:
    arrays = load_svmlight_files(paths, zero_based=False)
    return list(zip(arrays[::2], arrays[1::2], strict=True))


@cache
def _unzipped(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes())


def find_file(directory: Path | None, option: str, *names: str) -> Path:
    """Return the first of these files that the directory has."""
    for name in names:
        if directory is not None and (directory / name).is_file():
            return directory / name
    raise MissingDataError(f"needs {names[0]} in {option} DIR")


def _mapped(data: Split, transform: Callable[[Matrix], Matrix]) -> Split:
    return data._replace(X=transform(data.X), X_test=transform(data.X_test))


def _canonical_csr(X: Matrix) -> Matrix:
    """Give X the sorted 32-bit indices that every peer accepts."""
    X = X.sorted_indices()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X
