"""Approximate leave-one-out for kernel logistic regression."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers, to_dense
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.folds import DEFAULT_FOLDS
from fastklr._fitting.klr import fit_klr
from fastklr._fitting.limits import Limits
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.expansion import KernelExpansion
from fastklr._tuning.family import NO_FUNCTION, Outcome, Setting
from fastklr._tuning.kernel_families import KlrFamily, shaped

MAX_FACTOR_ENTRIES = 400_000_000
_AUTOMATIC_WORK = 3000.0**3


def whole_split(data: Dataset) -> Split:
    """The one split that this family takes: it trains on all rows, and scores each without it."""
    rows = np.flatnonzero(data.targets().sample_weights)
    return Split(rows, rows)


@dataclass(frozen=True)
class LeaveOneOutFamily(KlrFamily):
    shares_kernel = False

    def largest_sample(self, data: Dataset) -> float:
        factors = 1 if len(data.classes) == 2 else 3 * len(data.classes)
        return math.cbrt(_AUTOMATIC_WORK / factors)

    def path(
        self, data: Dataset, split: Split, setting: Setting, Cs: list[float], limits: Limits
    ) -> Iterator[Outcome]:
        problem = self.set_up(data, data.targets(split.train), setting, limits)
        training, start = problem.training, None
        classes = len(training.targets.classes)
        _require_small(len(training.rows), classes)
        points = training.points[split.test]
        shares = _shares_left_out(training, data.weights[split.test], points)
        for C in Cs:
            fit = fit_klr(problem, C, self.form, limits, start)
            start = cast(KernelExpansion, fit.model.function)
            scores = _core.leave_one_out(
                problem.operator,
                _core.LogisticLoss(training.labels, C * training.weights, classes),
                coefficients=training.collect(start.coefficients, start.support),
                intercepts=_intercepts_on_centred_rows(start, problem.operator),
                has_intercept=self.form.intercept,
                points=points,
                shares=shares,
                run=limits.run(),
            )
            model = replace(fit.model, function=NO_FUNCTION)
            if scores is None:
                yield Outcome(model, np.empty(0), _core.Stop.time_limit)
            else:
                yield Outcome(model, shaped(scores, classes), fit.stop)


def _shares_left_out(training: TrainingSet, weights: Floats, points: Integers) -> Floats:
    """A row leaves with all its copies, unless the rule for folds would part them too."""
    repeats = np.bincount(points, minlength=len(training.rows))
    folds = _core.assign_folds(training.keys, training.labels, repeats, DEFAULT_FOLDS, True)
    return np.where(folds[points] == _core.EVERY_FOLD, weights / training.sample_weights[points], 1)


def _intercepts_on_centred_rows(function: KernelExpansion, operator: _core.Kernel) -> Floats:
    """The operator of a linear kernel measures rows from their centre, and the model from 0."""
    if function.linear is None:
        return function.intercepts
    features, centre = operator.centre()
    return np.asarray(function.intercepts + to_dense(function.linear.coef()[:, features]) @ centre)


def _require_small(points: int, classes: int) -> None:
    factors = 2 if classes == 2 else classes + 2
    if factors * points**2 > MAX_FACTOR_ENTRIES:
        raise ValueError(
            f"With {classes} classes, cv='loo' takes at most "
            f"{math.isqrt(MAX_FACTOR_ENTRIES // factors):,} distinct rows, but there are "
            f"{points:,}. Its time grows as their cube. Use folds, such as cv=5."
        )
