"""The objective of a linear model, and a lower bound on its optimum, outside every solver.

The objective is penalty(w) + C Σ loss, with the penalty ½‖w‖² or ‖w‖₁ and a free intercept.
``params`` are a case's: the model's name and scikit-learn's parameters.
"""

import numpy as np
from scipy import optimize, special

from .optimality import Matrix
from .spec import Params

_KINK_WIDTH = 0.01  # Hinges this close to their kink get their slope from a search.


def linear_objective(
    X: Matrix, y: np.ndarray, coef: np.ndarray, intercept: np.ndarray | float, params: Params
) -> float:
    """Evaluate ``coef`` and ``intercept``, which are in scikit-learn's layout."""
    weights = np.atleast_2d(coef).astype(float).T
    penalty = np.abs(weights).sum() if is_l1(params) else np.vdot(weights, weights) / 2
    return float(penalty + params["C"] * _loss(X @ weights + intercept, y, params)[0])


def linear_lower_bound(X: Matrix, y: np.ndarray, coef: np.ndarray, params: Params) -> float | None:
    """Bound the optimum without an intercept from below, tightly if ``coef`` is near it.

    A plane offset + Σ slopes·scores under the loss leaves a problem with a closed-form minimum.
    There is no bound for the Crammer-Singer loss.
    """
    C, scores = params["C"], X @ np.atleast_2d(coef).astype(float).T
    if loss_name(params) in ("hinge", "epsilon_insensitive"):
        return _hinge_bound(X, scores, y, params)
    if loss_name(params) == "crammer_singer":
        return None
    loss, slopes = _loss(scores, y, params)
    offset, pull = C * (loss - np.vdot(slopes, scores)), C * (X.T @ slopes)
    if is_l1(params):  # The loss is not negative, so the plane stays under it when it shrinks.
        return float(offset / max(1, np.abs(pull).max()))
    return float(offset - np.vdot(pull, pull) / 2)


def is_l1(params: Params) -> bool:
    """Tell whether the penalty is ‖w‖₁."""
    return params.get("penalty") == "l1" or params.get("l1_ratio") == 1


def loss_name(params: Params) -> str:
    """Name the loss of a linear case."""
    if params["model"] == "logistic":
        return "logistic"
    return params.get("multi_class") or params["loss"]


def _loss(scores: np.ndarray, y: np.ndarray, params: Params) -> tuple[float, np.ndarray | None]:
    """Return the summed loss and, if it is smooth, its derivative by each score."""
    name, outputs = loss_name(params), scores.shape[1]
    if name == "logistic":
        if outputs == 1:
            scores = np.hstack([np.zeros_like(scores), scores])
        log_p, own = special.log_softmax(scores, axis=1), _one_hot(y, scores.shape[1])
        return -log_p[own].sum(), (np.exp(log_p) - own)[:, -outputs:]
    if name == "crammer_singer":
        own = _one_hot(y, outputs)
        return (~own + scores).max(axis=1).sum() - scores[own].sum(), None
    signs, levels = _hinges(y, outputs, params)
    shortfall = np.maximum(levels - signs * scores, 0)
    if name.startswith("squared"):
        return np.vdot(shortfall, shortfall), -2 * (signs * shortfall).sum(axis=0)
    return shortfall.sum(), None


def _one_hot(y: np.ndarray, classes: int) -> np.ndarray:
    return y[:, None] == np.arange(classes)


def _hinges(y: np.ndarray, outputs: int, params: Params) -> list[np.ndarray]:
    """Write the loss as terms max(0, level − sign·score), indexed by term, row and output."""
    if params["model"] == "linear_svr":
        signs = np.array([1.0, -1.0]).reshape(2, 1, 1)
        return np.broadcast_arrays(signs, signs * y[:, None] - params["epsilon"])
    own = _one_hot(y, max(outputs, 2))[None, :, -outputs:]
    return np.broadcast_arrays(np.where(own, 1.0, -1.0), 1.0)


def _hinge_bound(X: Matrix, scores: np.ndarray, y: np.ndarray, params: Params) -> float:
    """Maximise the dual over the hinges at their kink, with the others at 0 or C."""
    C, (all_signs, all_levels) = params["C"], _hinges(y, scores.shape[1], params)
    bound = 0.0
    for signs, levels, score in zip(all_signs.T, all_levels.T, scores.T, strict=True):
        shortfall = levels - signs * score[:, None]
        fixed = C * (shortfall > _KINK_WIDTH)
        rows, terms = np.nonzero(np.abs(shortfall) <= _KINK_WIDTH)
        base = X.T @ (fixed * signs).sum(axis=1)
        free = X[rows], signs[rows, terms], levels[rows, terms]
        bound += np.vdot(fixed, levels) + _best_in_box(base, *free, C)
    return float(bound)


def _best_in_box(
    base: np.ndarray, X: Matrix, signs: np.ndarray, levels: np.ndarray, C: float
) -> float:
    """Maximise levels·α − ½‖base + Xᵀ(signs·α)‖² over 0 ≤ α ≤ C."""

    def negated(alpha: np.ndarray) -> tuple[float, np.ndarray]:
        w = base + X.T @ (signs * alpha)
        return w @ w / 2 - levels @ alpha, signs * (X @ w) - levels

    start, box = np.full(len(signs), C / 2), optimize.Bounds(0, C)
    if not len(start):
        return -negated(start)[0]
    options = {"maxiter": 1000, "ftol": 1e-11}
    return -optimize.minimize(
        negated, start, jac=True, method="L-BFGS-B", bounds=box, options=options
    ).fun
