"""LIBLINEAR's options, as a problem for the linear solvers."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from fastklr._arrays import Csr, Floats
from fastklr._drop_in.training import Labels, warn_if_stopped
from fastklr._files import liblinear
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective, fit_linear
from fastklr._models.linear import LinearFunction
from fastklr._models.model import Model
from fastklr._resources import thread_count


class Method(NamedTuple):
    loss: str
    l1_ratio: float
    default_e: float
    """LIBLINEAR's default for `-e`, whose meaning differs from solver to solver."""
    gap: float
    """The relative duality gap that stands for it: below what LIBLINEAR leaves on real data."""


METHODS = {
    0: Method("logistic_each", 0, 0.01, 1e-6),
    1: Method("squared_hinge", 0, 0.1, 1e-5),
    2: Method("squared_hinge", 0, 0.01, 1e-6),
    3: Method("hinge", 0, 0.1, 1e-5),
    4: Method("crammer_singer", 0, 0.1, 1e-4),
    5: Method("squared_hinge", 1, 0.01, 1e-5),
    6: Method("logistic_each", 1, 0.01, 1e-5),
    7: Method("logistic_each", 0, 0.1, 1e-8),
    11: Method("squared_epsilon_insensitive", 0, 0.0001, 1e-10),
    12: Method("squared_epsilon_insensitive", 0, 0.1, 1e-5),
    13: Method("epsilon_insensitive", 0, 0.1, 1e-4),
    21: Method("one_class", 0, 0.01, 1e-9),
}
"""By the value of `-s`."""
_SMALLEST_GAP = 1e-12
_MAX_STEPS = 10_000


class LinearProblem:
    def __init__(self, X: Csr, labels: Labels, kind: int, options: dict[str, Any]) -> None:
        method = METHODS[kind]
        self.labels, self.link = labels, liblinear.SOLVERS[kind].link
        self.is_quiet = options["q"] or options["C"]
        # A penalised bias is one more feature; with -R it is the solvers' own intercept.
        self.bias = max(options["B"], 0) if not options["R"] else 0
        self.X = _with_constant_feature(X, self.bias) if self.bias else X
        self.objective = LinearObjective(
            method.loss,
            C=options["c"] or 1.0,
            l1_ratio=method.l1_ratio,
            epsilon=0.1 if options["p"] is None else options["p"],
            nu=options["n"],
            intercept=options["R"] or method.loss == "one_class",
        )
        # LIBLINEAR bounds a gradient, and the gap shrinks with its square.
        self.gradient_tolerance = options["e"] or method.default_e
        ratio = min(self.gradient_tolerance / method.default_e, 10)
        gap = max(method.gap * ratio**2, _SMALLEST_GAP)
        self.limits = Limits(gap, thread_count(None), _MAX_STEPS)

    def train(self, weights: Floats, start: Model | None = None, **changes: Any) -> Model:
        """`changes` are to the objective, and `start` is a model on the same rows."""
        if (label := self.labels.only_class(weights)) is not None:
            return liblinear.constant_model(label, self.link, self.X.shape[1])
        fit = fit_linear(
            self.X,
            self.labels.targets(weights),
            replace(self.objective, **changes),
            self.limits,
            cast(LinearFunction, start.function) if start else None,
        )
        warn_if_stopped(fit)
        if not self.is_quiet:
            print(f"optimization finished, #iter = {np.max(fit.attributes['n_iter_'])}")
            print(f"Objective value = {fit.attributes['objective_']:f}")
        return fit.model

    def without_bias_feature(self, model: Model) -> Model:
        """Turn that feature's weights into intercepts."""
        if not self.bias:
            return model
        function = cast(LinearFunction, model.function)
        width, used, weights = function.n_features - 1, function.used, function.weights
        kept = width if used is None else int(np.searchsorted(used, width))
        intercepts = function.intercepts + self.bias * weights[kept:].sum(axis=0)
        used = None if used is None else used[:kept]
        return replace(model, function=LinearFunction(width, used, weights[:kept], intercepts))


def _with_constant_feature(X: Csr, value: float) -> Csr:
    (rows, width), ends = X.shape, X.indptr[1:]
    indptr = X.indptr + np.arange(rows + 1)
    if indptr[-1] < 2**31:
        indptr = indptr.astype(X.indices.dtype)
    data, indices = np.insert(X.data, ends, value), np.insert(X.indices, ends, width)
    return Csr(data, indices, indptr, (rows, width + 1))
