"""Putting the classes of weight 0, which the solvers never see, back into a fitted model.

The result is an ordinary model with finite numbers, so that every file format can hold it.
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Csr, Floats, Integers
from fastklr._fitting.fit import Fit
from fastklr._models.expansion import KernelExpansion
from fastklr._models.linear import LinearFunction
from fastklr._models.model import IMPOSSIBLE, Link, Model
from fastklr._models.pairs import pair_targets, pairs_among


def with_absent_classes(fit: Fit) -> Fit:
    """Restore the classes that `Targets.attributes` recorded, in the model and its attributes."""
    if "_all_classes_" not in fit.attributes:
        return fit
    attributes = dict(fit.attributes)
    classes, class_weights = attributes.pop("_all_classes_"), attributes.pop("_all_class_weights_")
    if "class_weight_" in attributes:
        attributes["class_weight_"] = class_weights
    if fit.model.link == Link.PAIRS:
        attributes |= _pair_attributes(attributes, fit.model, classes)
    return Fit(with_classes(fit.model, classes), fit.stop, attributes)


def with_classes(model: Model, classes: NDArray[Any]) -> Model:
    """Extend a model to these sorted classes. The new ones never win, and have probability 0."""
    if len(classes) == len(model.classes):
        return model
    present = np.searchsorted(classes, model.classes)
    if model.link == Link.PAIRS:
        return _with_all_pairs(model, classes, present)
    mixing, offsets = _score_map(model, present, len(classes))
    return replace(model, function=_mapped(model.function, mixing, offsets), classes=classes)


def of_present_classes(function: LinearFunction, present: Integers, link: Link) -> LinearFunction:
    """From a score for each of many classes to the scores of these alone, for a warm start."""
    mixing = np.eye(len(function.intercepts))[:, present]
    if len(present) == 2:
        mixing = mixing @ [[-1.0], [1.0]] / (1 if link == Link.SOFTMAX else 2)
    return _mapped_linear(function, mixing, np.zeros(mixing.shape[1]))


def _score_map(model: Model, present: Integers, classes: int) -> tuple[Floats, Floats]:
    """The new scores are ``scores @ mixing + offsets``.

    An absent class scores a fixed amount below the mean of the others, and so below their largest.
    """
    offsets = np.full(classes, IMPOSSIBLE if model.has_probabilities else -1.0)
    offsets[present] = 0
    if classes == 2:
        return np.zeros((1, 1)), np.diff(offsets)
    by_class = np.eye(len(present))
    if len(present) == 2:  # the one score is the difference of two softmax scores
        by_class = np.array([[-1.0, 1.0]]) / (2 if model.link == Link.SOFTMAX else 1)
    mixing = np.tile(by_class.mean(axis=1, keepdims=True), classes)
    mixing[:, present] = by_class
    return mixing, offsets


def _mapped(
    function: KernelExpansion | LinearFunction, mixing: Floats, offsets: Floats
) -> KernelExpansion | LinearFunction:
    if isinstance(function, LinearFunction):
        return _mapped_linear(function, mixing, offsets)
    return replace(
        function,
        targets=np.arange(len(offsets))[np.newaxis],
        coefficients=mixing.T @ function.coefficients,
        intercepts=function.intercepts @ mixing + offsets,
        linear=function.linear and _mapped_linear(function.linear, mixing, offsets),
        _predictor=None,
    )


def _mapped_linear(function: LinearFunction, mixing: Any, offsets: Floats) -> LinearFunction:
    """`mixing` may be sparse, which keeps sparse weights so."""
    weights = function.weights @ mixing
    return replace(
        function,
        weights=np.ascontiguousarray(weights) if isinstance(weights, np.ndarray) else weights,
        intercepts=function.intercepts @ mixing + offsets,
    )


def _with_all_pairs(model: Model, classes: NDArray[Any], present: Integers) -> Model:
    """A pair with an absent class has a constant score, on the margin of the other class."""
    from scipy.sparse import csr_array

    function = cast(KernelExpansion, model.function)
    sign = -1.0 if len(present) == 2 else 1.0  # only a lone pair's score favours the later class
    is_present = np.isin(np.arange(len(classes)), present).astype(float)
    earlier, later = np.triu_indices(len(classes), 1)
    offsets = is_present[earlier] - is_present[later]
    kept = pairs_among(present, len(classes))
    entries = np.full(len(kept), sign), (np.arange(len(kept)), kept)
    mixing = csr_array(entries, shape=(len(kept), len(offsets)))
    padded = replace(
        function,
        groups=present[function.groups].astype(np.uint32),
        targets=pair_targets(len(classes)),
        coefficients=_by_rival(sign * function.coefficients, model, classes),
        intercepts=function.intercepts @ mixing + offsets,
        linear=function.linear and _mapped_linear(function.linear, mixing, offsets),
        _predictor=None,
    )
    calibration = model.calibration
    if calibration.size:
        calibration = np.array([np.zeros(len(offsets)), IMPOSSIBLE * offsets])
        calibration[:, kept] = model.calibration
    return Model(padded, Link.PAIRS, classes, calibration)


def _by_rival(values: NDArray[Any], model: Model, classes: NDArray[Any]) -> NDArray[Any]:
    """Add rows of zeros to an array that is laid out as ``dual_coef_``."""
    present = np.searchsorted(classes, model.classes)
    own = cast(KernelExpansion, model.function).groups
    row = np.arange(len(values))[:, np.newaxis]
    rival = present[row + (row >= own)]
    padded = np.zeros((len(classes) - 1, len(own)), values.dtype)
    np.put_along_axis(padded, rival - (rival > present[own]), values, axis=0)
    return padded


def _pair_attributes(
    attributes: dict[str, Any], model: Model, classes: NDArray[Any]
) -> dict[str, Any]:
    present = np.searchsorted(classes, model.classes)
    kept, pairs = pairs_among(present, len(classes)), len(classes) * (len(classes) - 1) // 2
    widths, steps = np.full(pairs, np.inf), np.zeros(pairs, np.int64)
    widths[kept], steps[kept] = attributes["margin_width_"], attributes["n_iter_"]
    slack = attributes["_slack_"]
    shape = (slack.shape[0], len(classes))
    return {
        "margin_width_": widths,
        "n_iter_": steps,
        "at_bound_": _by_rival(attributes["at_bound_"], model, classes),
        "_slack_": Csr(slack.data, present[slack.indices], slack.indptr, shape),
    }
