"""A file from `fastklr fit` as a scikit-learn pipeline, which takes the table's own columns."""

import warnings
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from fastklr._arrays import Csr, Floats, Rows, to_scipy
from fastklr._files.numbering import FeatureCount
from fastklr._tables.cells import clean, is_number
from fastklr._tables.encoding import Gaps, NumberColumn, SparseScaling, TableEncoding
from fastklr._tables.preprocessing import Preprocessing
from fastklr._tables.table import Notation, Table


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fills, standardises and encodes columns as `fastklr fit` learnt to."""

    def __init__(self, preprocessing: Preprocessing) -> None:
        self.preprocessing = preprocessing

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.preprocessing)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        encoding = self.preprocessing.encoding
        if isinstance(encoding, SparseScaling):
            raise AttributeError("The features of a sparse file have no names.")
        return np.array([column.name for column in encoding.columns], object)

    @property
    def n_features_in_(self) -> int:
        encoding = self.preprocessing.encoding
        return encoding.width if isinstance(encoding, SparseScaling) else len(encoding.columns)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        return np.array(self.preprocessing.encoding.feature_names, object)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Do nothing: the encoding stays as it was saved."""
        return self

    def transform(self, X: Any) -> Rows:
        """Take a data frame or a dict of columns, or else rows in the training file's order."""
        encoding = self.preprocessing.encoding
        if isinstance(encoding, SparseScaling):
            return to_scipy(encoding.encode(_by_index(X, encoding.width)))
        gaps = Gaps()
        rows = encoding.encode(*_as_table(X, encoding), gaps)
        for note in gaps.unseen_notes():
            warnings.warn(note, stacklevel=4)
        return to_scipy(rows)


def join(preprocessing: dict[str, Any], estimator: Any) -> Pipeline:
    checked = Preprocessing.from_plain(preprocessing, estimator._model, estimator.n_features_in_)
    return Pipeline([("table", TableEncoder(checked)), ("model", estimator)])


def split(pipeline: Pipeline) -> tuple[dict[str, Any], Any]:
    if len(pipeline) != 2 or not isinstance(pipeline[0], TableEncoder):
        raise TypeError(
            "save takes a fastklr estimator, or a pipeline that load returned. Use pickle for "
            "other pipelines."
        )
    preprocessing, estimator = pipeline[0].preprocessing, pipeline[1]
    vocabulary, classes = preprocessing.vocabulary, [str(each) for each in estimator.classes_]
    # The pipeline may have been fitted again, on other classes.
    typed = [
        vocabulary.words[position] if position >= 0 else label
        for label, position in zip(classes, vocabulary.positions(classes), strict=True)
    ]
    return replace(preprocessing, labels=typed).to_plain(), estimator


def _by_index(X: Any, trained: FeatureCount) -> Csr:
    """From a matrix to rows whose columns are a file's indices."""
    width = X.shape[1] if hasattr(X, "shape") and len(X.shape) == 2 else None
    rows = csr_matrix(check_array(X, accept_sparse="csr", dtype=np.float64), copy=True)
    rows.check_format()
    rows.sum_duplicates()
    if not isinstance(width, FeatureCount):
        if rows.shape[1] != trained:
            raise ValueError(f"X has {rows.shape[1]} features, but the model takes {trained}.")
        width = trained
    shape = (rows.shape[0], width + width.first_index)
    return Csr(rows.data, rows.indices + width.first_index, rows.indptr, shape)


@dataclass(frozen=True)
class _Frame(Table):
    """Columns that are numbers already skip the text."""

    floats: dict[int, Floats]

    def place(self, row: int, column: int) -> str:
        return f"X, row {row}, column {self.names[column]!r}"

    def numbers(self, units: dict[int, str], advice: str = "") -> list[Floats]:
        texts = {at: unit for at, unit in units.items() if at not in self.floats}
        found = self.floats | dict(zip(texts, super().numbers(texts), strict=True))
        return [found[at] for at in units]


def _as_table(X: Any, encoding: TableEncoding) -> tuple[Table, list[int]]:
    keys = list(X) if isinstance(X, dict) else list(getattr(X, "column_names", ()))
    keys = keys or list(getattr(X, "columns", ()))
    names = [clean(str(key)) for key in keys]
    named = isinstance(X, dict) or any(isinstance(key, str) for key in keys)
    if not (keys and encoding.has_header and (named or any(map(is_number, encoding.names)))):
        array = np.asarray(X, getattr(X, "dtype", object))
        if array.ndim != 2:
            raise ValueError("X must be a data frame, or a 2-D array of the table's columns.")
        names = encoding.names_by_position(array.shape[1], "X")
        X, keys = array.T, list(range(len(names)))
    places = encoding.locate(names, "X")
    arrays = [_as_array(X[keys[at]]) for at in places]
    if len({array.shape for array in arrays}) > 1 or arrays[0].ndim != 1 or not len(arrays[0]):
        raise ValueError("The columns of X must be equally long, with at least 1 row.")
    cells: list[list[str]] = []
    floats = {}
    for n, (column, array) in enumerate(zip(encoding.columns, arrays, strict=True)):
        numeric = isinstance(column, NumberColumn)
        if numeric and array.dtype.kind in "biuf":
            floats[n] = array.astype(np.float64)
        cells.append([] if n in floats else [_text(value, numeric) for value in array.tolist()])
    notation = Notation(encoding.separator, assumed=encoding.decimal)
    used = [column.name for column in encoding.columns]
    return _Frame("X", used, cells, range(len(arrays[0])), notation, floats), list(range(len(used)))


def _as_array(column: Any) -> NDArray[Any]:
    return np.asarray(column, object if isinstance(column, list | tuple) else None)


def _text(value: Any, numeric: bool) -> str:
    if isinstance(value, str):
        return value
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return ""
    # With this many digits, the point cannot be taken for a thousands mark.
    return f"{float(value):.17e}" if numeric and isinstance(value, Real) else str(value)
