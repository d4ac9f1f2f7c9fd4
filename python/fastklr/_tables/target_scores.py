"""Measures that are learned from the target, for columns with too many values to weigh each.

A training row gets its measures from the other folds. With its own target in them, they would look
far better to the model than they are on new rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers
from fastklr._fitting.absent_classes import with_classes
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.folds import Shuffle
from fastklr._fitting.limits import Limits
from fastklr._fitting.linear import LinearObjective
from fastklr._models.linear import LinearFunction
from fastklr._tables.words import TermWeights, WordModel
from fastklr._tuning.family import Point, powers_of_four
from fastklr._tuning.linear_family import LinearFamily
from fastklr._tuning.metrics import negative_log_loss, pooled_r2
from fastklr._tuning.scoreboard import Scoreboard

_MOST_CLASS_MEANS = 20
_WEIGHT_OF_PRIOR = (1.0, 500.0)
"""The bounds, in rows, on how much the overall mean counts in a value's mean."""
_WORD_TOLERANCE = 1e-4
_LEAST_SCORE = -15.0
"""Log-odds; a class that a fold lacks would otherwise be an outlier."""


def category_means(
    codes: Integers, levels: int, one_hot: int, data: Dataset, splits: list[Split]
) -> tuple[Floats, Floats]:
    """The lookup of a `ColumnReader`, and the training rows' measures.

    The first `one_hot` levels have features of their own, and get no mean. An out-of-fold mean is
    the level's total less the row's own fold, so with both a model could recover that fold's y.
    """
    bins = np.where(codes < 0, levels, codes)
    targets = (
        [(data.values - data.values.mean()) / (data.deviation or 1)] if data.is_regression else []
    )
    if not data.is_regression:
        common = np.argsort(-np.bincount(data.labels, data.weights), kind="stable")
        count = 1 if len(data.classes) == 2 else _MOST_CLASS_MEANS
        targets = [np.asarray(data.labels == label, np.float64) for label in common[:count]]

    def means(rows: Integers) -> Floats:
        found = np.column_stack(
            [_shrunk_means(bins[rows], y[rows], data.weights[rows], levels + 1) for y in targets]
        )
        found[:one_hot] = 0
        return found

    counts = np.bincount(bins, data.weights > 0, levels + 1)
    lookup = np.column_stack([np.log1p(counts), means(np.flatnonzero(data.weights))])
    measures = lookup[bins]
    measures[:, 0] = np.log(np.maximum(counts[bins], 1))  # like a new row, it does not count itself
    for split in splits:
        measures[split.test, 1:] = means(split.train)[bins[split.test]]
    return lookup, measures


def _shrunk_means(bins: Integers, y: Floats, weights: Floats, size: int) -> Floats:
    """Each bin's deviation from the mean of y, under a normal prior that a one-way ANOVA fits."""
    weights = weights / weights.mean()
    errors = y - np.average(y, weights=weights)
    totals, sums = np.bincount(bins, weights, size), np.bincount(bins, weights * errors, size)
    used, total = totals > 0, float(weights.sum())
    explained = float((np.square(sums[used]) / totals[used]).sum())
    within = (float((weights * np.square(errors)).sum()) - explained) / max(total - used.sum(), 1)
    between = (explained - (used.sum() - 1) * within) / max(
        total - np.square(totals).sum() / total, 1
    )
    prior = np.clip(within / between if between > 0 else np.inf, *_WEIGHT_OF_PRIOR)
    return np.asarray(sums / (totals + prior))


def word_scores(
    texts: Sequence[str], shuffle: Shuffle, splits: list[Split], limits: Limits
) -> tuple[WordModel, Floats] | None:
    """A linear model of the words, and the training rows' scores. None if no word recurs."""
    data = shuffle.data
    weights = TermWeights.learn(texts[row] for row in shuffle.order)
    if not weights.terms:
        return None
    data = replace(data, X=weights.rows(texts), scorer_weights=None)
    if data.is_regression:
        data = replace(data, values=(data.values - data.values.mean()) / (data.deviation or 1))
    loss, metric, lowest = (
        ("squared_epsilon_insensitive", pooled_r2, -2)
        if data.is_regression
        else ("logistic", negative_log_loss, 0)
    )
    family = LinearFamily(LinearObjective(loss), keeps_models=True)
    limits = replace(limits, tolerance=_WORD_TOLERANCE)
    # Rows of length 1 leave C little to depend on.
    Cs = powers_of_four(1 / data.weights[shuffle.order].mean(), lowest, lowest + 4)
    board = Scoreboard(family, data, splits, [metric])
    board.score([Point(C, None) for C in Cs], limits)
    best = board.best() or Point(Cs[1], None)
    model = family.fit(data, best, limits).model
    run, function = _core.Run(limits.threads), with_classes(model, data.classes).function
    scores = function.scores(data.X, run)
    for number, cell in board.cells[best].items():
        assert cell.model is not None
        rows = splits[number].test
        scores[rows] = with_classes(cell.model, data.classes).function.scores(data.X[rows], run)
    return WordModel(weights, cast(LinearFunction, function)), np.maximum(scores, _LEAST_SCORE)
