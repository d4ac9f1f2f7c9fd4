"""The search of `-C`: LIBLINEAR's candidates and folds, with each fit started from the last."""

import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from fastklr._arrays import Floats
from fastklr._drop_in.linear_problem import LinearProblem
from fastklr._drop_in.outcomes import accuracy, regression_errors
from fastklr._drop_in.training import Validation
from fastklr._files.numbering import compact_columns
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model

_TUBES = 20
_SETTLED_STEPS = 3
_RISE = 1e-5
"""The relative gain in score that keeps a search going."""


def search(problem: LinearProblem, validation: Validation, options: dict[str, Any]) -> None:
    def show(line: str) -> None:
        if not options["q"]:
            print(line, flush=True)

    print(f"Doing parameter search with {validation.count}-fold cross validation.")
    X, y = problem.X, problem.labels.values
    with np.errstate(over="ignore"):
        squares = np.bincount(X.entry_rows(), X.data**2)
    longest = float(squares.max(initial=0)) + options["R"]
    if problem.link != Link.VALUE:
        # Below this C, the loss is too light to move w far from 0.
        scale = len(y) * longest * (1 if problem.link == Link.LOGISTIC_EACH else 2)
        rates = {}
        first = options["c"] or _first_c(1, scale, 2**10)
        for C, rate in _path(problem, validation, first, 2**10):
            rates[C] = rate
            show(f"log2c={math.log2(C):7.2f}\trate={rate:g}")
        C = max(rates, key=rates.__getitem__)
        print(f"Best C = {C:g}  CV accuracy = {rates[C]:g}%")
        return
    errors = {}
    for p in _tubes(float(np.abs(y).max()), options["p"]):
        loss = float((np.maximum(np.abs(y) - p, 0) ** 2).sum())
        scale = 800 * float(np.abs(y).sum()) ** 2 * longest
        first = options["c"] or _first_c(loss, scale, 2**20)
        for C, score in _path(problem, validation, first, 2**20, epsilon=p):
            error = errors[C, p] = -score
            show(f"log2c={math.log2(C):7.2f}\tp={p:7.2f}\tMean squared error={error:g}")
    C, p = min(errors, key=errors.__getitem__)
    print(f"Best C = {C:g} Best p = {p:g}  CV MSE = {errors[C, p]:g}")


def _first_c(loss: float, scale: float, last: float) -> float:
    """The power of 2 at or below loss / scale."""
    if loss == 0 or scale == 0:
        return last
    return min(2.0 ** math.floor(math.log2(min(max(loss / scale, 1e-200), last))), last)


def _tubes(largest: float, cap: float | None) -> list[float]:
    tubes = [i * largest / _TUBES for i in reversed(range(_TUBES))] if largest else [0.0]
    return [p for p in tubes if not cap or p <= cap]


def _path(
    problem: LinearProblem, validation: Validation, C: float, last: float, **changes: float
) -> Iterator[tuple[float, float]]:
    """Double C up to `last`, and yield it with its accuracy, or its mean squared error negated.

    It ends early if w has settled and the score has stopped rising.
    """
    models: dict[int, Model] = {}

    def train(fold: int, weights: Floats) -> Model:
        models[fold] = problem.train(weights, models.get(fold), C=C, **changes)
        return models[fold]

    y, slack = problem.labels.values, _settled_norm(problem, changes.get("epsilon", 0))
    best, settled = -math.inf, 0
    while True:
        predictions = validation.predictions(train, probability=False)
        if problem.link == Link.VALUE:
            score = -regression_errors(predictions, y)[0]
        else:
            score = accuracy(predictions, y)
        yield C, score
        C *= 2
        norm = max(
            np.linalg.norm(cast(LinearFunction, m.function).weights) for m in models.values()
        )
        settled = settled + 1 if norm <= C * slack else 0
        if last < C or (settled >= _SETTLED_STEPS and score <= best + _RISE * abs(best)):
            return
        best = max(best, score)


def _settled_norm(problem: LinearProblem, epsilon: float) -> float:
    """The ‖w‖ / C below which LIBLINEAR would not move from the optimum for C / 2.

    There the gradient is -w, and its test is ‖gradient‖ ≤ e · share · ‖gradient at 0‖.
    """
    X, labels = problem.X, problem.labels
    _, places = compact_columns(X)

    def pull(slopes: Floats) -> float:
        with np.errstate(all="ignore"):  # the fit refuses values that overflow
            entries = np.repeat(slopes, np.diff(X.indptr)) * X.data
            return float(np.linalg.norm(np.bincount(places, entries)))

    if problem.link == Link.VALUE:
        excess = labels.values - labels.values.clip(-epsilon, epsilon)
        return problem.gradient_tolerance * pull(2 * excess)
    slope, limits = 0.5 if problem.link == Link.LOGISTIC_EACH else 2.0, []
    for position in range(len(labels.classes) if len(labels.classes) > 2 else 1):
        members = labels.positions == position
        share = min(members.mean(), 1 - members.mean())
        limits.append(share * pull(np.where(members, slope, -slope)))
    return problem.gradient_tolerance * math.hypot(*limits)
