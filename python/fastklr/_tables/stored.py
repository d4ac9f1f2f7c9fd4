"""The form of a `Preprocessing` in a model file. docs/file-formats.md specifies it."""

import math
from typing import Any, TypeVar

import numpy as np

from fastklr._arrays import Floats
from fastklr._checks import require
from fastklr._files.numbering import FeatureCount, first_index_of
from fastklr._files.saved import check_linear
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model
from fastklr._tables.encoding import Feature, Number, OneHot, TableEncoding
from fastklr._tables.kinds import Categories, Dates, FreeText, Numbers
from fastklr._tables.measures import ColumnReader
from fastklr._tables.preprocessing import Owner, Preprocessing, Validation
from fastklr._tables.sparse_scaling import SparseScaling
from fastklr._tables.vocabulary import Vocabulary
from fastklr._tables.words import TermWeights, WordModel

_T = TypeVar("_T")
OWNERS = {"TableClassifier": Link.SOFTMAX, "TableRegressor": Link.VALUE}


def to_plain(preprocessing: Preprocessing) -> dict[str, Any]:
    encoding, validation, owner = (
        preprocessing.encoding,
        preprocessing.validation,
        preprocessing.owner,
    )
    return {
        "encoding": _plain_table(encoding)
        if isinstance(encoding, TableEncoding)
        else {"used": encoding.used, "scales": encoding.scales, "width": encoding.width},
        "labels": preprocessing.labels,
        "rows": preprocessing.rows,
        "validation": {
            "scores": validation.scores,
            "baselines": validation.baselines,
            "folds": validation.folds,
            "rows": validation.rows,
        },
        "owner": owner and [owner.estimator, owner.parameters, owner.attributes],
    }


def from_plain(plain: dict[str, Any], model: Model, n_features: int) -> Preprocessing:
    """Raise a ValueError unless it is complete, and fits the model."""
    try:
        plain = plain if "owner" in plain else _from_version_1(plain)
        read = _table_encoding if "columns" in plain["encoding"] else _sparse_scaling
        result = Preprocessing(
            read(plain["encoding"]),
            _texts(plain["labels"]),
            _typed(plain["rows"], int),
            _validation(plain["validation"]),
            None if plain["owner"] is None else _owner(plain["owner"], model),
        )
        require(len(result.labels) == len(model.classes), "the labels are not the classes")
        require(len(result.encoding.feature_names) == n_features, "the features differ")
        if result.owner:
            _check_importances(result.owner, result.encoding)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"its preprocessing is faulty ({error})") from error
    return result


def _from_version_1(plain: dict[str, Any]) -> dict[str, Any]:
    """That had two scores, and one standardised or one-hot feature block for each column."""
    encoding, old = dict(plain["encoding"]), plain["validation"]
    if "columns" in encoding:
        encoding["target_unit"] = ""
        no_curve = {"measure": 0, "knots": np.empty(0), "heights": np.empty(0)}
        encoding["features"] = [
            {"column": n, "width": len(column["categories"])}
            if "categories" in column
            else column | no_curve | {"column": n}
            for n, column in enumerate(encoding["columns"])
        ]
        encoding["columns"] = [column | {"lookup": None} for column in encoding["columns"]]
    scores = {name: old[name] for name in ("accuracy", "log_loss")}
    validation = old | {"scores": scores, "baselines": dict.fromkeys(scores)}
    return plain | {"encoding": encoding, "validation": validation, "owner": None}


def _plain_table(encoding: TableEncoding) -> dict[str, Any]:
    return {
        "columns": list(map(_plain_column, encoding.columns)),
        "features": list(map(_plain_feature, encoding.features)),
        "target": encoding.target,
        "names": encoding.names,
        "has_header": encoding.has_header,
        "separator": encoding.separator,
        "decimal": encoding.decimal,
        "target_unit": encoding.target_unit,
    }


def _table_encoding(plain: dict[str, Any]) -> TableEncoding:
    require(plain["decimal"] in (None, ".", ","), "the decimal mark is unknown")
    columns = [_column(column) for column in plain["columns"]]
    names = set(_texts(plain["names"]))
    require(all(column.name in names for column in columns), "a column is not among the names")
    return TableEncoding(
        columns,
        [_feature(feature, columns) for feature in plain["features"]],
        _typed(plain["target"], str),
        _texts(plain["names"]),
        _typed(plain["has_header"], bool),
        _typed(plain["separator"], str),
        plain["decimal"],
        None if plain["target_unit"] is None else _typed(plain["target_unit"], str),
    )


def _plain_column(column: ColumnReader) -> dict[str, Any]:
    kind, words = column.kind, column.words
    if isinstance(kind, Numbers):
        return {"name": kind.name, "unit": kind.unit}
    if isinstance(kind, Dates):
        return {"name": kind.name, "day_first": kind.day_first}
    if isinstance(kind, Categories):
        return {"name": kind.name, "categories": kind.vocabulary.words, "lookup": column.lookup}
    assert words is not None
    return {
        "name": kind.name,
        "terms": words.weights.terms,
        "rarities": words.weights.rarities,
        "used": words.function.used,
        "weights": words.function.weights,
        "intercepts": words.function.intercepts,
    }


def _column(plain: dict[str, Any]) -> ColumnReader:
    name = _typed(plain["name"], str)
    if "unit" in plain:
        return ColumnReader(Numbers(name, _typed(plain["unit"], str)))
    if "day_first" in plain:
        require(isinstance(plain["day_first"], bool | None), f"column {name!r} has no date order")
        return ColumnReader(Dates(name, plain["day_first"]))
    if "categories" in plain:
        words, lookup = _texts(plain["categories"]), plain["lookup"]
        require(len(words), f"column {name!r} has no categories")
        if lookup is not None:
            rows, measures = _finite(lookup, 2).shape
            require(rows == len(words) + 1 and measures > 1, f"column {name!r} has a bad lookup")
        return ColumnReader(Categories(name, Vocabulary(words)), lookup)
    weights = TermWeights(_texts(plain["terms"]), _finite(plain["rarities"], 1))
    require(
        len(weights.terms) == (weights.rarities > 0).sum() == len(weights.rarities), "bad terms"
    )
    function = LinearFunction(
        len(weights.terms), plain["used"], plain["weights"], _finite(plain["intercepts"], 1)
    )
    check_linear(function, len(weights.terms), len(function.intercepts))
    return ColumnReader(FreeText(name), words=WordModel(weights, function))


def _plain_feature(feature: Feature) -> dict[str, Any]:
    if isinstance(feature, OneHot):
        return {"column": feature.column, "width": feature.width}
    return {
        "column": feature.column,
        "measure": feature.measure,
        "fill": feature.fill,
        "centre": feature.centre,
        "scale": feature.scale,
        "knots": feature.knots,
        "heights": feature.heights,
    }


def _feature(plain: dict[str, Any], columns: list[ColumnReader]) -> Feature:
    number = _typed(plain["column"], int)
    require(0 <= number < len(columns), "a feature has no column")
    column, problem = columns[number], f"column {columns[number].name!r} has no usable"
    if "width" in plain:
        levels = len(column.kind.vocabulary.words) if isinstance(column.kind, Categories) else 0
        require(0 < _typed(plain["width"], int) <= levels, f"{problem} categories")
        return OneHot(number, plain["width"])
    require(0 <= _typed(plain["measure"], int) < len(column.measures), f"{problem} measure")
    fill, centre, scale = (_typed(plain[key], float) for key in ("fill", "centre", "scale"))
    require(all(map(math.isfinite, (fill, centre, scale))) and scale > 0, f"{problem} scale")
    knots, heights = _finite(plain["knots"], 1), _finite(plain["heights"], 1)
    require(len(knots) == len(heights) and (np.diff(knots) > 0).all(), f"{problem} curve")
    return Number(number, plain["measure"], fill, centre, scale, knots, heights)


def _sparse_scaling(plain: dict[str, Any]) -> SparseScaling:
    used, scales = (_typed(plain[key], np.ndarray) for key in ("used", "scales"))
    require(used.ndim == 1 and used.shape == scales.shape, "indices and scales differ in shape")
    require(used.dtype.kind == "i" and (np.diff(used, prepend=-1) > 0).all(), "bad indices")
    require(scales.dtype == np.float64 and (np.isfinite(scales) & (scales > 0)).all(), "bad scales")
    width = _typed(plain["width"], int)
    columns = used - first_index_of(width)
    require(((columns >= 0) & (columns < width)).all(), "an index is out of range")
    return SparseScaling(used, scales, FeatureCount(width, first_index_of(width)))


def _validation(plain: dict[str, Any]) -> Validation:
    scores, baselines = _typed(plain["scores"], dict), _typed(plain["baselines"], dict)
    require(scores and _texts(list(scores)) == list(baselines), "a score has no baseline")
    for score in (*scores.values(), *baselines.values()):
        require(score is None or math.isfinite(_typed(score, float)), "a score is not finite")
    return Validation(scores, baselines, _typed(plain["folds"], int), _typed(plain["rows"], int))


def _owner(plain: list[Any], model: Model) -> Owner:
    owner = Owner(*plain)
    require(OWNERS.get(owner.estimator) == model.link, f"it is not that of a {owner.estimator}")
    _texts(list(_typed(owner.parameters, dict)))
    for name in _texts(list(_typed(owner.attributes, dict))):
        require(name.endswith("_") and not name.startswith("_"), f"{name!r} is not an attribute")
    return owner


def _check_importances(owner: Owner, encoding: TableEncoding | SparseScaling) -> None:
    if not isinstance(encoding, TableEncoding):
        raise ValueError(f"a {owner.estimator} has no columns")
    inputs, importances = encoding.inputs, _finite(owner.attributes["feature_importances_"], 1)
    require({column.name for column in encoding.columns} <= set(inputs), "the target is a column")
    require(len(importances) == len(inputs), "the importances are not those of the columns")


def _typed(value: Any, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"{type(value).__name__} in place of {kind.__name__}")
    return value


def _texts(values: Any) -> list[str]:
    return [_typed(value, str) for value in _typed(values, list)]


def _finite(values: Any, axes: int) -> Floats:
    array = _typed(values, np.ndarray)
    require(array.dtype == np.float64 and array.ndim == axes, "an array has the wrong type")
    require(np.isfinite(array).all(), "an array has NaN or infinity")
    return array
