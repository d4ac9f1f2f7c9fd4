"""Fitting the support vector classifiers."""

import math

import numpy as np

from fastklr import _core
from fastklr._arrays import Csr, Floats
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import TrainingKernel
from fastklr._fitting.limits import Limits, check_costs
from fastklr._fitting.linear_route import LinearRoute
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.model import Link, Model
from fastklr._models.pairs import pair_targets
from fastklr._resources import cache_bytes


def fit_svc(
    problem: TrainingKernel,
    C: float,
    probability: bool,
    limits: Limits,
    start: Floats | None = None,
    *,
    platt_weighs_classes: bool = True,
) -> Fit:
    """`start` has a column of coefficients per point, with the signs of ``dual_coef_``.

    An estimator predicts its likeliest class, so class weights must move its probabilities to
    have any effect. LIBSVM keeps them out of Platt's sigmoid.
    """
    return _fit_pairs(problem, C, 0.0, probability, limits, start, platt_weighs_classes)


def fit_nu_svc(
    problem: TrainingKernel,
    nu: float,
    probability: bool,
    limits: Limits,
    start: Floats | None = None,
) -> Fit:
    """Fit each pair with the C at which `nu` bounds the weighted share of its margin errors."""
    _check_feasible(problem.training, nu)
    return _fit_pairs(problem, 1.0, nu, probability, limits, start)


def _fit_pairs(
    problem: TrainingKernel,
    C: float,
    nu: float,
    probability: bool,
    limits: Limits,
    start: Floats | None,
    platt_weighs_classes: bool = True,
) -> Fit:
    training = problem.training
    check_costs(C, training.weights)
    classes = len(training.targets.classes)
    sign = -1.0 if classes == 2 else 1.0  # the solver's scores favour the earlier class
    # An odd multiplier permutes the keys, which deals other folds.
    keys = training.keys * np.uint64((2 * limits.seed * 0x9E3779B97F4A7C15 + 1) % 2**64)
    soft_and_cold = math.isfinite(C) and not nu and start is None
    route = LinearRoute.of(problem, True, limits.threads) if soft_and_cold else None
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
        nu=nu,
        platt_weighs_classes=platt_weighs_classes,
        design=route.design.core if route else None,
        positions=route.positions if route else [],
    )
    if nu:
        _check_margins(result.penalties, training, nu)
    coefficients = result.coefficients.reshape(classes - 1, -1)
    support = training.rows_of(np.count_nonzero(coefficients, axis=0) > 0)
    support = support[np.argsort(training.targets.labels[support], kind="stable")]
    expansion = problem.expansion(
        support,
        groups=training.targets.labels[support],
        targets=pair_targets(classes),
        coefficients=sign * training.share_out(coefficients, support),
        intercepts=sign * result.intercepts,
        allowed_error=min(limits.tolerance / 5, 1e-3),
    )
    sigmoids = np.ascontiguousarray(-result.sigmoids.reshape(-1, 2).T)
    with np.errstate(divide="ignore"):
        widths = 2 / np.sqrt(np.maximum(result.squared_norms, 0))
    at_bound = result.at_bound.reshape(classes - 1, -1)[:, training.points[support]] != 0
    pairs = expansion.targets[expansion.groups].T
    subproblems = {
        "objective": -result.objectives,
        "iterations": result.steps.astype(np.int64),
        "rho": -sign * expansion.intercepts,
        "support": np.bincount(pairs[expansion.coefficients != 0], minlength=len(widths)),
        "bounded": np.bincount(pairs[at_bound], minlength=len(widths)),
        "C": result.penalties,
    }
    attributes = {
        "_subproblems_": subproblems,
        "_C_": float(C),
        "_slack_": _slack_by_row(result.slacks.reshape(classes - 1, -1), training),
        "at_bound_": at_bound,
        "margin_width_": float(widths[0]) if classes == 2 else widths,
        "objective_": float(result.objectives.sum()),
        "n_iter_": result.steps.astype(np.int64),
        "gap_history_": result.violations,
        "fit_status_": int(result.stop != _core.Stop.converged),
    }
    model = Model(expansion, Link.PAIRS, training.targets.classes, sigmoids)
    return Fit(model, result.stop, problem.attributes() | attributes)


def _check_feasible(training: TrainingSet, nu: float) -> None:
    """Refuse a nu that the class sizes rule out, both with and without the class weights.

    Where only the class weights do, the solver takes the largest nu that the pair allows.
    """
    sizes = np.bincount(training.labels, training.sample_weights)
    options = [sizes, sizes * training.targets.class_weights]
    totals = max(options, key=lambda option: float(option.min() / option.max()))
    largest = 2 * totals.min() / (totals.min() + totals.max())
    if nu <= largest * (1 + 1e-13):
        return
    light, heavy = training.targets.classes[[totals.argmin(), totals.argmax()]].tolist()
    digits = 10.0 ** (3 - math.floor(math.log10(max(largest, 1e-300))))
    raise ValueError(
        f"The specified nu is infeasible: classes {light!r} and {heavy!r} have the weights "
        f"{totals.min():.6g} and {totals.max():.6g}, so nu can be at most "
        f"{math.floor(largest * digits) / digits:.4g}, but it is {nu}. Lower nu, or balance the "
        "classes."
    )


def _check_margins(penalties: Floats, training: TrainingSet, nu: float) -> None:
    if np.isfinite(penalties).all():
        return
    classes = training.targets.classes
    pair = np.transpose(np.triu_indices(len(classes), 1))[np.isinf(penalties).argmax()]
    first, second = classes[pair].tolist()
    raise ValueError(
        f"With nu={nu} the margin between classes {first!r} and {second!r} is zero (to float64 "
        "precision), so there is no classifier: they overlap in more than that share of their "
        "rows, as duplicate rows with opposite labels do. Raise nu, or use the classifier with C. "
        "If the features differ much in scale, standardise them."
    )


def _slack_by_row(slacks: Floats, training: TrainingSet) -> Csr:
    """From the layout of ``dual_coef_`` to a row per training row and a column per class."""
    point, position = np.nonzero(slacks.T)
    rival = position + (position >= training.labels[point])
    # The extra, empty row answers for the rows of weight 0, whose point is -1.
    shape = (slacks.shape[1] + 1, len(slacks) + 1)
    offsets = np.append(0, np.cumsum(np.bincount(point, minlength=shape[0])))
    return Csr(slacks[position, point], rival, offsets, shape)[training.points]
