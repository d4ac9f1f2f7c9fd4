"""Predictions by the peers' rules, and the figures that they print about them."""

import math

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows
from fastklr._files.pairs import move_pairs
from fastklr._models.model import Link, Model

_SUREST_PAIR = 1 - 1e-7


def predict(model: Model, order: Integers, X: Rows, run: _core.Run, probability: bool) -> Floats:
    """A column of predictions and, with `probability`, a column for each class in this `order`.

    Ties go to the class that comes first in it.
    """

    def finish(scores: Floats) -> Floats:
        if not len(model.classes):
            columns = [model.predictions(scores[:, 0]).astype(np.float64)]
            if probability:
                normal = model.inlier_probabilities(scores[:, 0])
                columns += [normal, 1 - normal]
            return np.column_stack(columns)
        labels = model.classes[order].astype(np.float64)
        if len(order) == 1:
            return np.tile([labels[0], 1.0][: 1 + probability], (len(scores), 1))
        if not probability:
            return labels[_standings(model, order, scores).argmax(axis=1), np.newaxis]
        chances = model.probabilities(model.decide(scores, run))[:, order]
        if model.link == Link.PAIRS and len(order) == 2:
            chances = chances.clip(1 - _SUREST_PAIR, _SUREST_PAIR)
        standings = chances if model.link == Link.PAIRS else _standings(model, order, scores)
        return np.column_stack([labels[standings.argmax(axis=1)], chances])

    return model.function.scores(X, run, finish)


def _standings(model: Model, order: Integers, scores: Floats) -> Floats:
    """A column per class in this `order`: its votes, or its own score."""
    classes = len(order)
    if classes > 2 and model.link != Link.PAIRS:
        return scores[:, order]
    numbers, signs = move_pairs(order)
    wins = scores[:, numbers] * (-signs if classes == 2 else signs) > 0
    votes = np.zeros((len(scores), classes))
    for first, block in enumerate(
        np.split(wins, np.cumsum(range(classes - 1, 1, -1), dtype=int), 1)
    ):
        votes[:, first] += block.sum(axis=1)
        votes[:, first + 1 :] += ~block
    return votes


def accuracy(predictions: Floats, truths: Floats) -> float:
    """In per cent."""
    return 100 * int(np.count_nonzero(predictions == truths)) / len(truths)


def regression_errors(predictions: Floats, truths: Floats) -> tuple[float, float]:
    """The mean squared error, and the squared correlation: NaN if either side is constant."""
    with np.errstate(all="ignore"):
        error = float(np.mean((predictions - truths) ** 2))
        if np.ptp(predictions) == 0 or np.ptp(truths) == 0:
            return error, math.nan
        return error, float(np.corrcoef(predictions, truths)[0, 1] ** 2)
