"""Fitting the support vector classifier."""

import numpy as np

from fastklr import _core
from fastklr._arrays import Csr, Floats, Integers
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import TrainingKernel
from fastklr._fitting.limits import Limits, check_costs
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.model import Link, Model
from fastklr._resources import cache_bytes


def fit_svc(
    problem: TrainingKernel,
    C: float,
    probability: bool,
    limits: Limits,
    start: Floats | None = None,
) -> Fit:
    """`start` has a column of coefficients per point, with the signs of ``dual_coef_``."""
    training = problem.training
    check_costs(C, training.weights)
    classes = len(training.targets.classes)
    sign = -1.0 if classes == 2 else 1.0  # the solver's scores favour the earlier class
    # An odd multiplier permutes the keys, which deals other folds.
    keys = training.keys * np.uint64((2 * limits.seed * 0x9E3779B97F4A7C15 + 1) % 2**64)
    result = _core.fit_svc(
        problem.operator,
        class_sizes=np.bincount(training.labels),
        class_weights=training.targets.class_weights,
        weights=training.sample_weights,
        penalty=C,
        fold_keys=keys if probability else keys[:0],
        start=np.empty(0) if start is None else sign * start,
        tolerance=limits.tolerance,
        max_steps=limits.max_steps,
        cache_bytes=cache_bytes(limits.cache_size, problem.operator.size),
        run=limits.run(),
    )
    coefficients = result.coefficients.reshape(classes - 1, -1)
    # The extra False answers for the rows of weight 0, whose point is -1.
    support = np.flatnonzero(np.append(coefficients.any(axis=0), False)[training.points])
    support = support[np.argsort(training.targets.labels[support], kind="stable")]
    expansion = problem.expansion(
        support,
        groups=training.targets.labels[support],
        targets=pair_numbers(classes),
        coefficients=sign * training.share_out(coefficients, support),
        intercepts=sign * result.intercepts,
        allowed_error=min(limits.tolerance / 5, 1e-3),
    )
    sigmoids = np.ascontiguousarray(-result.sigmoids.reshape(-1, 2).T)
    with np.errstate(divide="ignore"):
        widths = 2 / np.sqrt(np.maximum(result.squared_norms, 0))
    attributes = {
        "_C_": float(C),
        "_slack_": _slack_by_row(result.slacks.reshape(classes - 1, -1), training),
        "at_bound_": result.at_bound.reshape(classes - 1, -1)[:, training.points[support]] != 0,
        "margin_width_": float(widths[0]) if classes == 2 else widths,
        "objective_": float(result.objectives.sum()),
        "n_iter_": result.steps.astype(np.int64),
        "fit_status_": int(result.stop != _core.Stop.converged),
    }
    model = Model(expansion, Link.PAIRS, training.targets.classes, sigmoids)
    return Fit(model, result.stop, problem.attributes() | attributes)


def _slack_by_row(slacks: Floats, training: TrainingSet) -> Csr:
    """From the layout of ``dual_coef_`` to a row per training row and a column per class."""
    point, position = np.nonzero(slacks.T)
    rival = position + (position >= training.labels[point])
    # The extra, empty row answers for the rows of weight 0, whose point is -1.
    shape = (slacks.shape[1] + 1, len(slacks) + 1)
    offsets = np.append(0, np.cumsum(np.bincount(point, minlength=shape[0])))
    return Csr(slacks[position, point], rival, offsets, shape)[training.points]


def pair_numbers(classes: int) -> Integers:
    """For each class, the number of its pair with each other class, in order."""
    own, position = np.ogrid[:classes, : classes - 1]
    rivals = position + (position >= own)
    earlier, later = np.minimum(own, rivals), np.maximum(own, rivals)
    return np.asarray(earlier * (2 * classes - earlier - 1) // 2 + later - earlier - 1)
