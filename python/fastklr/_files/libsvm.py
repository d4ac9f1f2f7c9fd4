"""LIBSVM's model files."""

from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from fastklr._arrays import Csr, Floats, Integers, Rows
from fastklr._checks import require
from fastklr._files.numbering import FeatureCount, first_index_of, renumber, uses_index_zero
from fastklr._files.pairs import PairArrays
from fastklr._files.peer_text import (
    PeerFile,
    format_header,
    integer_labels,
    label_order,
    require_one_target,
)
from fastklr._files.saved import INCONSISTENT, SavedModel
from fastklr._files.sparse_text import write_rows
from fastklr._models.expansion import KernelExpansion
from fastklr._models.kernels import Kernel
from fastklr._models.model import Link, Model
from fastklr._models.pairs import pair_targets

TYPES = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}
"""The estimators, in the order of `-s`."""
KERNELS = {
    "linear": "linear",
    "polynomial": "poly",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}
"""In the order of `-t`."""
_KERNEL_KEYS = {
    "poly": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
_TOLERATED_ROUNDING = 1e-4  # in a score, whose margin is 1
KEYS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)


def constant_model(label: int, kernel: Kernel, width: int) -> Model:
    """For data with one class: a score of -1, which stands for the first class."""
    none = np.empty(0, np.intp)
    shape = (0, 0 if kernel.function == "precomputed" else width)
    vectors = Csr(np.empty(0), none, np.zeros(1, np.intp), shape)
    function = KernelExpansion(
        kernel, none, vectors, none, pair_targets(2), np.empty((1, 0)), -np.ones(1), 0.0
    )
    return Model(function, Link.PAIRS, np.array([label]))


def collapse_linear_kernel(model: Model) -> None:
    """Sum the support vectors of a linear kernel, as `read` leaves them, into weights."""
    function = model.function
    if not isinstance(function, KernelExpansion) or function.kernel.function != "linear":
        return
    if function.linear is None and len(function.support):
        function.collapse_linear(np.empty(0, np.intp), np.empty(0))


def write(saved: SavedModel, file: BinaryIO) -> None:
    model = saved.model
    function = _without_cancellation(_exportable(model))
    kernel, is_regression = function.kernel, model.link == Link.VALUE
    svm_types = {estimator: name for name, estimator in TYPES.items()}
    kernel_types = {name: kernel_type for kernel_type, name in KERNELS.items()}
    fields: list[tuple[str, Any]] = [
        ("svm_type", svm_types.get(saved.estimator, "epsilon_svr" if is_regression else "c_svc")),
        ("kernel_type", kernel_types[str(kernel.function)]),
        *((key, getattr(kernel, key)) for key in _KERNEL_KEYS.get(str(kernel.function), ())),
        ("nr_class", len(model.classes) or 2),
        ("total_sv", len(function.support)),
    ]
    vectors: Rows = function.vectors
    first_index = first_index_of(saved.attributes["n_features_in_"])
    if kernel.function == "precomputed":
        vectors, first_index = function.support[:, np.newaxis] + 1.0, 0
    if len(model.classes):
        order = label_order(saved)
        labels = integer_labels(model.classes)[order]
        arrays = _pair_arrays(model, function, order)
        fields += [("rho", -arrays.intercepts), ("label", labels)]
        if arrays.sigmoids.size:
            fields += zip(("probA", "probB"), arrays.sigmoids, strict=True)
        fields.append(("nr_sv", np.bincount(arrays.groups, minlength=len(labels))))
        grouped = np.argsort(arrays.groups, kind="stable")
        coefficients, vectors = arrays.coefficients.T[grouped], vectors[grouped]
    else:
        fields.append(("rho", -function.intercepts))
        if model.calibration.size:
            key = "probA" if model.link == Link.VALUE else "prob_density_marks"
            fields.append((key, model.calibration))
        coefficients = function.coefficients.T
    file.write(format_header(fields, "SV"))
    write_rows(file, coefficients, vectors, first_index=first_index)


def _pair_arrays(model: Model, function: KernelExpansion, order: Integers) -> PairArrays:
    """A classifier's arrays as the file has them, with the classes in this `order`."""
    groups, sigmoids = function.groups, model.calibration
    if len(order) == 1:
        return PairArrays(groups, np.empty((0, 0)), np.empty(0), np.empty(0))
    if model.link == Link.SOFTMAX:  # the score is already the log-odds
        groups, sigmoids = (function.coefficients[0] > 0).view(np.uint8), np.array([[-1.0], [0.0]])
    arrays = PairArrays(groups, function.coefficients, function.intercepts, sigmoids)
    return (arrays.negated() if len(order) == 2 else arrays).moved(np.argsort(order))


def _without_cancellation(function: KernelExpansion) -> KernelExpansion:
    """If LIBSVM's Σ βⱼxⱼ·x would round badly, make each score's w its one support vector."""
    if function.linear is None:
        return function
    vectors = function.vectors
    values = vectors if isinstance(vectors, np.ndarray) else vectors.data
    largest, size = float(np.abs(values).max(initial=0)), np.linalg.norm(function.coefficients)
    if 1e-16 * float(size) * largest * largest < _TOLERATED_ROUNDING:
        return function
    _, firsts = np.unique(function.targets, return_index=True)
    groups, depths = np.unravel_index(firsts, function.targets.shape)
    return replace(
        function,
        support=np.arange(len(groups)),
        vectors=function.linear.coef(),
        groups=groups,
        coefficients=np.eye(function.targets.shape[1])[:, depths],
    )


def _exportable(model: Model) -> KernelExpansion:
    function = model.function
    if not isinstance(function, KernelExpansion):
        raise ValueError("it holds kernel models; for a linear model use format='liblinear'")
    name = function.kernel.function
    require(name in KERNELS.values(), f"it has no {'callable' if callable(name) else name} kernel")
    require(
        model.link != Link.SOFTMAX or len(model.classes) == 2,
        "its models of many classes are one-vs-one, and this one is a softmax",
    )
    require(np.ndim(function.kernel.gamma) == 0, "it has one gamma, and not one for each feature")
    require_one_target(model)
    return function


def read(text: bytearray, first_index: int | None = None) -> SavedModel:
    """Columns start at `first_index`; by default at 1, unless a support vector uses index 0."""
    file = PeerFile(text, KEYS, "SV")
    estimator = TYPES[file.word("svm_type", TYPES)]
    name = KERNELS[file.word("kernel_type", KERNELS)]
    settings: dict[str, Any] = {
        key: file.integer(key) if key == "degree" else file.number(key)
        for key in _KERNEL_KEYS.get(name, ())
    }
    kernel = replace(Kernel(name, 0.0, 3, 0.0), **settings)
    classes, count = file.integer("nr_class", lowest=1), file.integer("total_sv")
    intercepts = -file.numbers("rho", classes * (classes - 1) // 2)
    vectors, coefficients = file.rows(count, max(classes - 1, 1))
    support, vectors, width = _support_vectors(vectors, name == "precomputed", first_index)
    parameters = {"kernel": name, **settings}
    attributes: dict[str, Any] = {"n_features_in_": width, "_any_width_": True}

    if estimator not in ("SVC", "NuSVC"):
        require(classes == 2, f"{INCONSISTENT}: nr_class must be 2 for a model without classes")
        is_outlier = estimator == "OneClassSVM"
        key, size = ("prob_density_marks", 10) if is_outlier else ("probA", 1)
        calibration = file.numbers(key, size) if key in file else np.empty(0)
        groups, targets = np.zeros(count, np.uint32), np.zeros((1, 1), np.intp)
        function = KernelExpansion(
            kernel, support, vectors, groups, targets, coefficients.T.copy(), intercepts, 0.0
        )
        link = Link.OUTLIER if is_outlier else Link.VALUE
        model = Model(function, link, calibration=calibration)
        return SavedModel(estimator, model, parameters, attributes)

    labels = attributes["_label_order_"] = file.labels(classes)
    if classes == 1:
        model = constant_model(int(labels[0]), kernel, int(width))
        return SavedModel(estimator, model, parameters, attributes)
    arrays = _read_pairs(file, labels, coefficients.T, intercepts)
    grouped = np.argsort(arrays.groups, kind="stable")
    function = KernelExpansion(
        kernel,
        support[grouped] if name == "precomputed" else support,
        vectors if name == "precomputed" else vectors[grouped],
        arrays.groups[grouped],
        pair_targets(classes),
        np.ascontiguousarray(arrays.coefficients[:, grouped]),
        arrays.intercepts,
        allowed_error=0.0,
    )
    model = Model(function, Link.PAIRS, np.sort(labels), arrays.sigmoids)
    parameters["probability"] = model.has_probabilities
    return SavedModel(estimator, model, parameters, attributes)


def _read_pairs(
    file: PeerFile, labels: Integers, coefficients: Floats, intercepts: Floats
) -> PairArrays:
    """The arrays as a `Model` has them, with the classes sorted."""
    sizes = file.integers("nr_sv", len(labels))
    require(sizes.sum() == coefficients.shape[1], f"{INCONSISTENT}: nr_sv does not sum to total_sv")
    sigmoids = np.empty(0)
    if "probA" in file or "probB" in file:
        sigmoids = np.array([file.numbers(key, len(intercepts)) for key in ("probA", "probB")])
    groups = np.repeat(np.arange(len(labels)), sizes)
    arrays = PairArrays(groups, coefficients, intercepts, sigmoids)
    arrays = arrays.moved(np.argsort(np.argsort(labels)))
    return arrays.negated() if len(labels) == 2 else arrays


def _support_vectors(
    rows: Csr, precomputed: bool, first_index: int | None
) -> tuple[Integers, Rows, FeatureCount]:
    """Their training rows, which only a precomputed kernel records; the vectors; the width."""
    if precomputed:
        serials = rows.data
        require(
            len(serials) == rows.shape[0]
            and rows.shape[1] <= 1
            and ((serials % 1 == 0) & (serials >= 1) & (serials < 2**31)).all(),
            f"{INCONSISTENT}: each vector of a precomputed kernel must be 0:serial, from 1",
        )
        width = FeatureCount(int(serials.max(initial=1)))
        return serials.astype(np.intp) - 1, np.empty((0, 0)), width
    if first_index is None:
        first_index = 0 if uses_index_zero(rows) else 1
    rows = renumber(rows, first_index)
    count, columns = rows.shape[0], max(rows.shape[1], 1)
    vectors = Csr(rows.data, rows.indices, rows.indptr, (count, columns))
    return np.arange(count), vectors, FeatureCount(columns, first_index)
