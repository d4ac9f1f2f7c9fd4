"""A saved encoding as a scikit-learn transformer, which takes the table's own columns."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from fastklr._arrays import Csr, Rows, to_scipy
from fastklr._files.numbering import FeatureCount
from fastklr._tables.cells import is_number
from fastklr._tables.encoding import TableEncoding
from fastklr._tables.frames import Frame, as_table
from fastklr._tables.kinds import Gaps
from fastklr._tables.preprocessing import Preprocessing
from fastklr._tables.sparse_scaling import SparseScaling
from fastklr._tables.table import Notation


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns columns into features, as a table model learned to."""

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
        return encode_frame(X, self.preprocessing.encoding, "the model")


def encode_frame(X: Any, encoding: TableEncoding | SparseScaling, owner: str) -> Rows:
    """Columns with names are matched by name, and others by position."""
    if isinstance(encoding, SparseScaling):
        return to_scipy(encoding.encode(_by_index(X, encoding.width)))
    table = as_table(X, notation=Notation(encoding.separator, assumed=encoding.decimal))
    assert isinstance(table, Frame)
    if encoding.has_header and not table.has_names and any(map(is_number, encoding.names)):
        table = replace(table, names=list(map(str, getattr(X, "columns", ()))) or table.names)
    is_named = encoding.has_header and (table.has_names or set(table.names) & set(encoding.names))
    has_same_labels = hasattr(type(X), "columns") and set(table.names) == set(encoding.names)
    if not (is_named or has_same_labels):
        names = encoding.names_by_position(len(table.names))
        if names is None:
            raise ValueError(
                f"X has {len(table.names)} features, but {owner} is expecting "
                f"{len(encoding.inputs)} features as input."
            )
        table = replace(table, names=names)
    gaps = Gaps()
    rows = encoding.encode(table, encoding.locate(table.names, "X"), gaps)
    for note in gaps.unseen_notes():
        warnings.warn(note, stacklevel=4)
    return to_scipy(rows)


def join(preprocessing: Preprocessing, estimator: Any) -> Pipeline:
    return Pipeline([("table", TableEncoder(preprocessing)), ("model", estimator)])


def split(pipeline: Pipeline) -> tuple[Preprocessing, Any]:
    if len(pipeline) != 2 or not isinstance(pipeline[0], TableEncoder):
        raise TypeError(
            "save takes a fastklr estimator, or a pipeline that load returned. Use pickle for "
            "other pipelines."
        )
    preprocessing, estimator = pipeline[0].preprocessing, pipeline[1]
    vocabulary, classes = (
        preprocessing.vocabulary,
        [str(each) for each in getattr(estimator, "classes_", ())],
    )
    # The pipeline may have been fitted again, on other classes.
    typed = [
        vocabulary.words[position] if position >= 0 else label
        for label, position in zip(classes, vocabulary.positions(classes), strict=True)
    ]
    return replace(preprocessing, labels=typed), estimator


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
