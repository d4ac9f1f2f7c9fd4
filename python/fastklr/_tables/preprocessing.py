"""What `fastklr fit` saves beside the model, and its form in the file."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self, TypeVar

import numpy as np

from fastklr._checks import require
from fastklr._files.numbering import FeatureCount, first_index_of
from fastklr._models.model import Model
from fastklr._tables.encoding import NumberColumn, SparseScaling, TableEncoding, TextColumn
from fastklr._tables.vocabulary import Vocabulary

_T = TypeVar("_T")


@dataclass(frozen=True)
class Validation:
    """The scores on held-out folds; None where there is none."""

    accuracy: float | None
    log_loss: float | None
    folds: int
    rows: int


@dataclass(frozen=True)
class Preprocessing:
    encoding: TableEncoding | SparseScaling
    labels: list[str]
    """Each class as it was typed."""
    rows: int
    validation: Validation

    def __repr__(self) -> str:
        return f"<{len(self.encoding.feature_names)} features>"

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.labels)

    def to_plain(self) -> dict[str, Any]:
        encoding = _plain(self.encoding)
        if isinstance(self.encoding, TableEncoding):
            encoding["columns"] = [
                {"name": column.name, "categories": column.categories.words}
                if isinstance(column, TextColumn)
                else _plain(column)
                for column in self.encoding.columns
            ]
        return _plain(self) | {"encoding": encoding, "validation": _plain(self.validation)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], model: Model, n_features: int) -> Self:
        """Raise a ValueError unless it is complete, and fits the model."""
        try:
            read = _table_encoding if "columns" in plain["encoding"] else _sparse_scaling
            scores = Validation(**plain["validation"])
            for score in (scores.accuracy, scores.log_loss):
                _typed(0.0 if score is None else score, float)
            _typed(scores.folds, int), _typed(scores.rows, int)
            result = cls(
                read(plain["encoding"]), _texts(plain["labels"]), _typed(plain["rows"], int), scores
            )
            require(len(result.labels) == len(model.classes), "the labels are not the classes")
            require(len(result.encoding.feature_names) == n_features, "the features differ")
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"its preprocessing is faulty ({error})") from error
        return result


def _plain(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _typed(value: Any, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"{type(value).__name__} in place of {kind.__name__}")
    return value


def _texts(values: Any) -> list[str]:
    return [_typed(value, str) for value in _typed(values, list)]


def _column(plain: dict[str, Any]) -> NumberColumn | TextColumn:
    name = _typed(plain["name"], str)
    if "categories" in plain:
        require(len(plain["categories"]), f"column {name!r} has no categories")
        return TextColumn(name, Vocabulary(_texts(plain["categories"])))
    fill, centre, scale = (_typed(plain[key], float) for key in ("fill", "centre", "scale"))
    usable = all(map(math.isfinite, (fill, centre, scale))) and scale > 0
    require(usable, f"column {name!r} has no usable scale")
    return NumberColumn(name, _typed(plain["unit"], str), fill, centre, scale)


def _table_encoding(plain: dict[str, Any]) -> TableEncoding:
    require(plain["decimal"] in (None, ".", ","), "the decimal mark is unknown")
    return TableEncoding(
        [_column(column) for column in plain["columns"]],
        _typed(plain["target"], str),
        _texts(plain["names"]),
        _typed(plain["has_header"], bool),
        _typed(plain["separator"], str),
        plain["decimal"],
    )


def _sparse_scaling(plain: dict[str, Any]) -> SparseScaling:
    used, scales = (_typed(plain[key], np.ndarray) for key in ("used", "scales"))
    require(used.ndim == 1 and used.shape == scales.shape, "indices and scales differ in shape")
    require(used.dtype.kind == "i" and (np.diff(used, prepend=-1) > 0).all(), "bad indices")
    require(scales.dtype == np.float64 and (np.isfinite(scales) & (scales > 0)).all(), "bad scales")
    width = _typed(plain["width"], int)
    columns = used - first_index_of(width)
    require(((columns >= 0) & (columns < width)).all(), "an index is out of range")
    return SparseScaling(used, scales, FeatureCount(width, first_index_of(width)))
