"""What a model file holds, and the checks that make it safe to use."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastklr._arrays import Csr
from fastklr._checks import require
from fastklr._models.expansion import KernelExpansion
from fastklr._models.kernels import KERNEL_NAMES, RADIAL_KERNELS
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model

CUT = "the model file is cut short (truncated)"
INCONSISTENT = "the model file is inconsistent"
CORRUPT = "the model file is corrupt"

_LOGISTIC = (Link.SOFTMAX, Link.LOGISTIC_EACH)
ESTIMATORS: dict[str, tuple[type, tuple[Link, ...]]] = {
    "KernelLogisticRegression": (KernelExpansion, (Link.SOFTMAX,)),
    "KernelLogisticRegressionCV": (KernelExpansion, (Link.SOFTMAX,)),
    "KernelRidge": (KernelExpansion, (Link.VALUE,)),
    "KernelRidgeCV": (KernelExpansion, (Link.VALUE,)),
    "SVRCV": (KernelExpansion, (Link.VALUE,)),
    "SVC": (KernelExpansion, (Link.PAIRS,)),
    "SVCCV": (KernelExpansion, (Link.PAIRS,)),
    "NuSVC": (KernelExpansion, (Link.PAIRS,)),
    "SVR": (KernelExpansion, (Link.VALUE,)),
    "NuSVR": (KernelExpansion, (Link.VALUE,)),
    "OneClassSVM": (KernelExpansion, (Link.OUTLIER,)),
    "LogisticRegression": (LinearFunction, _LOGISTIC),
    "LogisticRegressionCV": (LinearFunction, _LOGISTIC),
    "LinearSVC": (LinearFunction, (Link.LARGEST,)),
    "LinearSVCCV": (LinearFunction, (Link.LARGEST,)),
    "Perceptron": (LinearFunction, (Link.LARGEST,)),
    "LinearSVR": (LinearFunction, (Link.VALUE,)),
}
"""The only classes that a file can name, with the models that each can wrap."""


@dataclass(frozen=True)
class SavedModel:
    estimator: str
    """A key of `ESTIMATORS`."""
    model: Model
    parameters: dict[str, Any] = field(default_factory=dict)
    """The constructor's arguments; missing ones take their defaults."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """Fitted attributes, ``n_features_in_`` among them."""
    preprocessing: dict[str, Any] | None = None
    """How a table becomes rows, in the form of `_tables/stored.py`."""


def check_saved(saved: SavedModel) -> None:
    """Raise a ValueError unless all sizes and indices agree and all numbers are finite."""
    model, attributes = saved.model, saved.attributes
    require(saved.estimator in ESTIMATORS, f"{saved.estimator!r} is not an estimator")
    kind, links = ESTIMATORS[saved.estimator]
    require(
        isinstance(model.function, kind) and model.link in links,
        f"its arrays are not those of a {saved.estimator}",
    )
    require(isinstance(saved.preprocessing, dict | None), "the preprocessing is not a dict")
    for names in (saved.parameters, attributes):
        require(isinstance(names, dict), "the parameters or attributes are not a dict")
        require(all(isinstance(name, str) for name in names), "a name is not text")
    for name in attributes:
        require(name.endswith("_") and not name.startswith("__"), f"{name!r} is not an attribute")
    width = attributes.get("n_features_in_", 0)
    require(isinstance(width, int) and 0 < width < 2**31, "n_features_in_ is out of range")
    if "feature_names_in_" in attributes:
        _check_array(attributes["feature_names_in_"], "feature_names_in_", "OU", (width,))

    scores = _check_link(model)
    if saved.estimator.startswith("KernelRidge"):
        require(isinstance(attributes.get("_y_is_matrix_"), bool), "it lacks the shape of y")
        scores = max(np.size(model.function.intercepts), 1) if attributes["_y_is_matrix_"] else 1
    _check_array(model.function.intercepts, "intercepts", "f", (scores,))
    if isinstance(model.function, LinearFunction):
        check_linear(model.function, width, scores)
    else:
        _check_expansion(model.function, model, width, scores)


def _check_link(model: Model) -> int:
    """Return the number of scores."""
    _check_array(model.classes, "classes", "biufUSOMm", (None,))
    classes = len(model.classes)
    if model.link in (Link.VALUE, Link.OUTLIER):
        require(classes == 0, "a model without classes lists some")
        scores, calibration = 1, [1 if model.link == Link.VALUE else 10]
    else:
        require(classes > 0, "it has no classes")
        pairs = model.link == Link.PAIRS
        scores = 1 if classes <= 2 else classes * (classes - 1) // 2 if pairs else classes
        calibration = [2, scores] if pairs else [0]
    _check_array(model.calibration, "calibration", "f")
    require(
        model.calibration.size == 0 or list(model.calibration.shape) == calibration,
        f"calibration has shape {model.calibration.shape}",
    )
    return scores


def check_linear(function: LinearFunction, width: int, scores: int) -> None:
    require(function.n_features == width, "the weights do not match n_features_in_")
    _check_array(function.intercepts, "intercepts", "f", (scores,))
    if function.used is None:
        _check_array(function.weights, "weights", "f", (width, scores))
        return
    _check_indices(function.used, "used", (None,), width)
    require((function.used[:-1] < function.used[1:]).all(), "used is not in order")
    _check_rows(function.weights, "weights", (len(function.used), scores))


def _check_expansion(function: KernelExpansion, model: Model, width: int, scores: int) -> None:
    kernel = function.kernel
    require(kernel.function in KERNEL_NAMES, f"{kernel.function!r} is not a kernel")
    require(isinstance(kernel.degree, int) and 0 <= kernel.degree < 2**31, "degree is out of range")
    if isinstance(kernel.gamma, np.ndarray):
        require(kernel.function in RADIAL_KERNELS, "this kernel has one gamma")
        _check_array(kernel.gamma, "gamma", "f", (width,))
    require(np.all((kernel.gamma >= 0) & (kernel.gamma < math.inf)), "gamma is out of range")
    require(math.isfinite(kernel.coef0), "coef0 is not finite")
    require(0 <= function.allowed_error < math.inf, "allowed_error is out of range")

    precomputed = kernel.function == "precomputed"
    _check_indices(function.support, "support", (None,), width if precomputed else 2**31)
    count = len(function.support)
    _check_rows(function.vectors, "vectors", (0, 0) if precomputed else (count, width))
    _check_indices(function.targets, "targets", (None, None), scores)
    groups, depth = function.targets.shape
    classes = max(len(model.classes), 2)
    layouts = [(classes, classes - 1)] if model.link == Link.PAIRS else [(1, scores)]
    require((groups, depth) in layouts, f"targets has shape {function.targets.shape}")
    _check_indices(function.groups, "groups", (count,), groups)
    _check_array(function.coefficients, "coefficients", "f", (depth, count))
    if function.linear is not None:
        check_linear(function.linear, width, scores)


def _check_array(
    array: Any, name: str, kinds: str, shape: tuple[int | None, ...] | None = None
) -> None:
    """None stands for any shape, or any size on one axis."""
    require(type(array) is np.ndarray and array.dtype.kind in kinds, f"{name} has the wrong type")
    if shape is not None:
        require(
            array.ndim == len(shape)
            and all(size in (None, found) for size, found in zip(shape, array.shape, strict=True)),
            f"{name} has shape {array.shape}, which the other arrays contradict",
        )
    require(array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} has NaN or infinity")


def _check_indices(array: Any, name: str, shape: tuple[int | None, ...], limit: int) -> None:
    _check_array(array, name, "iu", shape)
    require(
        array.size == 0 or 0 <= int(array.min()) <= int(array.max()) < limit,
        f"{name} has an index out of range",
    )


def _check_rows(rows: Any, name: str, shape: tuple[int, int]) -> None:
    """The structure of a `Csr` is checked by whatever reads it from a file."""
    if isinstance(rows, Csr) or getattr(rows, "format", None) == "csr":
        require(rows.shape == shape, f"{name} has shape {rows.shape} instead of {shape}")
        _check_array(rows.data, name, "f")
    else:
        _check_array(rows, name, "f", shape)
