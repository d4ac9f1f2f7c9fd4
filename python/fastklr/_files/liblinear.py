"""LIBLINEAR's model files."""

from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Csr, Floats, Integers, to_dense
from fastklr._checks import require
from fastklr._files.numbering import FeatureCount, first_index_of
from fastklr._files.peer_text import (
    PeerFile,
    format_header,
    integer_labels,
    label_order,
    require_one_target,
)
from fastklr._files.saved import CORRUPT, INCONSISTENT, SavedModel
from fastklr._files.sparse_text import parse_rows, write_rows
from fastklr._models.expansion import KernelExpansion
from fastklr._models.kernels import Kernel
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model

MAX_FEATURES = 1 << 27
KEYS = ("solver_type", "nr_class", "label", "nr_feature", "bias", "rho")
# The format has no line for index 0, but its readers ignore what follows the last weight.
_INDEX_ZERO = b"# index 0:"
_WEIGHTS_PER_WRITE = 1 << 20


class Solver(NamedTuple):
    name: str
    estimator: str
    link: Link
    parameters: dict[str, Any]


_SQUARED_TUBE = {"loss": "squared_epsilon_insensitive"}
SOLVERS = {
    0: Solver("L2R_LR", "LogisticRegression", Link.LOGISTIC_EACH, {}),
    1: Solver("L2R_L2LOSS_SVC_DUAL", "LinearSVC", Link.LARGEST, {}),
    2: Solver("L2R_L2LOSS_SVC", "LinearSVC", Link.LARGEST, {}),
    3: Solver("L2R_L1LOSS_SVC_DUAL", "LinearSVC", Link.LARGEST, {"loss": "hinge"}),
    4: Solver("MCSVM_CS", "LinearSVC", Link.LARGEST, {"multi_class": "crammer_singer"}),
    5: Solver("L1R_L2LOSS_SVC", "LinearSVC", Link.LARGEST, {"penalty": "l1"}),
    6: Solver("L1R_LR", "LogisticRegression", Link.LOGISTIC_EACH, {"l1_ratio": 1.0}),
    7: Solver("L2R_LR_DUAL", "LogisticRegression", Link.LOGISTIC_EACH, {}),
    11: Solver("L2R_L2LOSS_SVR", "LinearSVR", Link.VALUE, _SQUARED_TUBE),
    12: Solver("L2R_L2LOSS_SVR_DUAL", "LinearSVR", Link.VALUE, _SQUARED_TUBE),
    13: Solver("L2R_L1LOSS_SVR_DUAL", "LinearSVR", Link.VALUE, {}),
    21: Solver("ONECLASS_SVM", "OneClassSVM", Link.OUTLIER, {"kernel": "linear"}),
}
"""By the value of `-s`."""


def constant_model(label: int, link: Link, width: int) -> Model:
    """For data with one class: a score of -1, which stands for the first class."""
    function = LinearFunction(width, np.empty(0, np.intp), np.empty((0, 1)), -np.ones(1))
    return Model(function, link, np.array([label]))


def check_feature_count(count: int) -> None:
    require(
        count <= MAX_FEATURES,
        f"a LIBLINEAR model has a line for every index up to the largest, which is {count:,}; "
        f"the limit is {MAX_FEATURES:,}. Number the features consecutively",
    )


def write(saved: SavedModel, file: BinaryIO) -> None:
    model = saved.model
    function = _exportable(model)
    solver = _solver_of(saved)
    skipped = 1 - first_index_of(saved.attributes["n_features_in_"])
    features = function.n_features - skipped
    check_feature_count(features)
    has_bias = model.link != Link.OUTLIER and len(model.classes) != 1 and function.intercepts.any()
    bias = saved.attributes.get("_bias_", -1.0)
    if has_bias and bias <= 0:  # also if it was read without one, and has been fitted since
        bias = 1.0

    fields: list[tuple[str, Any]] = [("solver_type", solver.name)]
    fields.append(("nr_class", len(model.classes) or 2))
    columns: Integers = np.zeros(1, np.intp)
    factors = np.ones(1)
    if len(model.classes):
        order = label_order(saved)
        fields.append(("label", integer_labels(model.classes)[order]))
        if len(order) > 2:
            columns = order
        elif len(order) == 2:
            factors = np.array([0.5, -0.5] if solver is SOLVERS[4] else [1.0])
            factors *= 1 if order[0] == 1 else -1
    fields += [("nr_feature", features), ("bias", bias)]
    if model.link == Link.OUTLIER:
        fields.append(("rho", -function.intercepts))
    file.write(format_header(fields, "w"))

    step = max(_WEIGHTS_PER_WRITE // len(columns), 1)
    for first in range(skipped, function.n_features, step):
        weights = _weights(function, first, min(first + step, function.n_features))
        write_rows(file, weights[:, columns] * factors)
    if bias >= 0:
        scale = 1 / bias if bias > 0 else 0
        write_rows(file, function.intercepts[np.newaxis, columns] * factors * scale)
    if skipped and (weights := _weights(function, 0, 1)).any():
        file.write(_INDEX_ZERO + b" ")
        write_rows(file, weights[:, columns] * factors)


def _weights(function: LinearFunction, first: int, end: int) -> Floats:
    """Those of a range of features, zeros included."""
    if function.used is None:
        return np.asarray(function.weights[first:end])
    kept = slice(*np.searchsorted(function.used, [first, end]))
    weights = np.zeros((end - first, len(function.intercepts)))
    weights[function.used[kept] - first] = to_dense(function.weights[kept])
    return weights


def _exportable(model: Model) -> LinearFunction:
    function = model.function
    linear = function.linear if isinstance(function, KernelExpansion) else function
    if linear is None:
        raise ValueError("it holds linear models; for a kernel model use format='libsvm'")
    if len(model.classes) > 2 and model.link in (Link.SOFTMAX, Link.PAIRS):
        kind = "one-vs-one" if model.link == Link.PAIRS else "a softmax; use multi_class='ovr'"
        raise ValueError(f"its models of many classes are one-vs-rest, and this one is {kind}")
    require(not model.calibration.size, "it has no place for Platt's probabilities")
    require_one_target(model)
    return linear


def _solver_of(saved: SavedModel) -> Solver:
    """Its own, or else the one whose objective is nearest; readers take only the link from it."""
    if saved.attributes.get("_solver_") in SOLVERS:
        return SOLVERS[saved.attributes["_solver_"]]
    link, parameters = saved.model.link, saved.parameters
    is_l1 = parameters.get("penalty") == "l1" or parameters.get("l1_ratio") == 1
    if link in (Link.SOFTMAX, Link.LOGISTIC_EACH):
        return SOLVERS[6 if is_l1 else 0]
    if link == Link.VALUE:
        return SOLVERS[11 if parameters.get("loss") == _SQUARED_TUBE["loss"] else 13]
    if link == Link.OUTLIER:
        return SOLVERS[21]
    if parameters.get("multi_class") == "crammer_singer":
        return SOLVERS[4]
    return SOLVERS[5 if is_l1 else 1 if parameters.get("loss") == "squared_hinge" else 3]


def read(text: bytearray) -> SavedModel:
    file = PeerFile(text, KEYS, "w")
    numbers = {solver.name: number for number, solver in SOLVERS.items()}
    number = numbers[file.word("solver_type", numbers)]
    _, estimator, link, parameters = SOLVERS[number]
    classes, bias = file.integer("nr_class", lowest=1), file.number("bias")
    attributes: dict[str, Any] = {"_solver_": number, "_bias_": bias, "_any_width_": True}
    if link in (Link.VALUE, Link.OUTLIER):
        require(classes == 2, f"{INCONSISTENT}: nr_class must be 2 for a model without classes")
        labels: NDArray[Any] = np.empty(0)
    else:
        labels = attributes["_label_order_"] = file.labels(classes)
    columns = 1 if classes == 2 and number != 4 else classes
    weights, intercepts, first_index = _read_weights(file, text, columns, bias)
    width = attributes["n_features_in_"] = FeatureCount(len(weights), first_index)

    if link == Link.OUTLIER:
        model = _one_class_model(weights, -file.numbers("rho", 1))
        return SavedModel(estimator, model, dict(parameters), attributes)
    if len(labels) == 1:
        model = constant_model(int(labels[0]), link, int(width))
    else:
        order, factor = np.zeros(1, np.intp), 1.0
        if len(labels) > 2:
            order = np.argsort(labels)
        elif len(labels) == 2:  # the first column alone decides
            factor = columns * (1.0 if labels[0] > labels[1] else -1.0)
        with np.errstate(over="ignore"):
            weights = np.ascontiguousarray(weights[:, order] * factor)
            function = LinearFunction(int(width), None, weights, intercepts[order] * factor)
        model = Model(function, link, np.sort(labels))
    parameters = parameters | {"fit_intercept": bias >= 0}
    if link == Link.LOGISTIC_EACH and len(labels) > 2:
        parameters["multi_class"] = "ovr"
    return SavedModel(estimator, model, parameters, attributes)


def _read_weights(
    file: PeerFile, text: bytearray, columns: int, bias: float
) -> tuple[Floats, Floats, int]:
    """A row per feature, the intercepts, and the index of the first feature."""
    features = file.integer("nr_feature")
    entries, rows = file.rows(features + (bias >= 0), columns)
    require(not len(entries.data), f"{CORRUPT}: there is an index:value among the weights")
    with np.errstate(over="ignore"):
        intercepts = bias * rows[features] if bias >= 0 else np.zeros(columns)
    weights = rows[:features]
    if (place := text.rfind(_INDEX_ZERO)) >= 0:
        _, zero, _ = parse_rows(text[place + len(_INDEX_ZERO) :], columns)
        require(len(zero) == 1, f"{CORRUPT}: the weights of index 0 are not its last line")
        return np.vstack([zero, weights]), intercepts, 0
    return weights if features else np.zeros((1, columns)), intercepts, 1


def _one_class_model(weights: Floats, intercepts: Floats) -> Model:
    """As `OneClassSVM` has it: a linear kernel, whose one support vector is w."""
    width, first = len(weights), np.zeros(1, np.intp)
    function = KernelExpansion(
        Kernel("linear", 0.0, 3, 0.0),
        support=first,
        vectors=Csr(weights[:, 0], np.arange(width), np.array([0, width]), (1, width)),
        groups=first,
        targets=first[np.newaxis],
        coefficients=np.ones((1, 1)),
        intercepts=intercepts,
        allowed_error=0.0,
        linear=LinearFunction(width, None, weights, intercepts),
    )
    return Model(function, Link.OUTLIER)
