"""The search of `-C`: LIBLINEAR's candidates and folds, with each fit started from the last."""

import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from fastklr._arrays import Floats
from fastklr._drop_in.linear_problem import LinearProblem
from fastklr._drop_in.outcomes import accuracy, regression_errors
from fastklr._drop_in.training import Validation
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Link, Model

_TUBES = 20
_SETTLED = 1e-4
"""The relative change in w that counts as none."""
_SETTLED_STEPS = 3


def search(problem: LinearProblem, validation: Validation, options: dict[str, Any]) -> None:
    def show(line: str) -> None:
        if not options["q"]:
            print(line, flush=True)

    print(f"Doing parameter search with {validation.count}-fold cross validation.")
    X, y = problem.X, problem.labels.values
    with np.errstate(over="ignore"):
        squares = np.bincount(np.repeat(np.arange(len(y)), np.diff(X.indptr)), X.data**2)
    longest = float(squares.max(initial=0)) + options["R"]
    if problem.link != Link.VALUE:
        # Below this C, the loss is too light to move w far from 0.
        scale = len(y) * longest * (1 if problem.link == Link.LOGISTIC_EACH else 2)
        rates = {}
        first = options["c"] or _first_c(1, scale, 2**10)
        for C, predictions in _path(problem, validation, first, 2**10):
            rates[C] = accuracy(predictions, y)
            show(f"log2c={math.log2(C):7.2f}\trate={rates[C]:g}")
        C = max(rates, key=rates.__getitem__)
        print(f"Best C = {C:g}  CV accuracy = {rates[C]:g}%")
        return
    errors = {}
    for p in _tubes(float(np.abs(y).max()), options["p"]):
        loss = float((np.maximum(np.abs(y) - p, 0) ** 2).sum())
        scale = 800 * float(np.abs(y).sum()) ** 2 * longest
        first = options["c"] or _first_c(loss, scale, 2**20)
        for C, predictions in _path(problem, validation, first, 2**20, epsilon=p):
            error = errors[C, p] = regression_errors(predictions, y)[0]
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
) -> Iterator[tuple[float, Floats]]:
    """Double C up to `last`, or until w has settled; yield it with out-of-fold predictions."""
    models: dict[int, Model] = {}
    unchanged = 0  # fits in a row

    def train(fold: int, weights: Floats) -> Model:
        nonlocal unchanged
        start = models.get(fold)
        model = models[fold] = problem.train(weights, start, C=C, **changes)
        unchanged = unchanged + 1 if start and _has_settled(start, model) else 0
        return model

    while True:
        yield C, validation.predictions(train, probability=False)
        C *= 2
        if last < C or unchanged >= _SETTLED_STEPS * validation.count:
            return


def _has_settled(before: Model, after: Model) -> bool:
    old, new = (cast(LinearFunction, model.function).weights for model in (before, after))
    return old.shape == new.shape and bool(((new - old) ** 2).sum() <= _SETTLED**2 * (new**2).sum())
