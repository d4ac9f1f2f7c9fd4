"""What a table model says about itself: its scores, and what became of each column."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from sklearn import metrics

from fastklr import _core
from fastklr._arrays import Floats, core_matrix, take_rows, to_dense
from fastklr._fitting.dataset import Dataset
from fastklr._models.expansion import KernelExpansion
from fastklr._models.model import Model
from fastklr._resources import thread_count
from fastklr._tables.cells import counted
from fastklr._tables.design import Design
from fastklr._tables.encoding import TableEncoding
from fastklr._tables.kinds import Categories, Column, Dates, FreeText, LeftOut, Numbers
from fastklr._tables.preprocessing import Validation
from fastklr._tuning import scorers
from fastklr._tuning.family import Point
from fastklr._tuning.metrics import (
    Metric,
    accuracy,
    negative_log_loss,
    negative_rmse,
    pooled_r2,
)
from fastklr._tuning.scoreboard import Scoreboard

_PAIRS = (64, 1024)
_IMPORTANCE_WORK = 3e10
"""Kernel entries times features, within the bounds on the pairs: about a third of a second."""
_LOSSES = ("log_loss", "root_mean_squared_error")
_ONE_CLASS_SCORES = {
    "f1": (metrics.f1_score, "predict"),
    "precision": (metrics.precision_score, "predict"),
    "recall": (metrics.recall_score, "predict"),
    "jaccard": (metrics.jaccard_score, "predict"),
    "average_precision": (metrics.average_precision_score, "decision_function"),
    "neg_brier_score": (metrics.brier_score_loss, "predict_proba"),
}
_OWN_NAMES = {"neg_log_loss": "log_loss", scorers.POOLED_R2: "r2"}


def metrics_for(
    owner: object, scoring: Any, data: Dataset, X: Any, has_probabilities: bool = True
) -> dict[str, Metric]:
    """The metric that decides, and then the others that the commands print."""
    usual: dict[str, Metric] = {"accuracy": accuracy}
    if data.is_regression:
        usual = {"r2": pooled_r2, "root_mean_squared_error": negative_rmse}
    elif has_probabilities:
        usual["log_loss"] = negative_log_loss
    scorer = scorers.checked_scorer(owner, scoring)
    arguments = scorers.ScorerArguments(bool((data.score_weights != 1).any()), X=X)
    name = _OWN_NAMES.get(scoring, scoring) if isinstance(scoring, str) else "score"
    if isinstance(scoring, str):
        scorer = _with_positive_class(scoring, data)
    first = scorers.prediction_metric(scorer, arguments)
    return {name: first} | {other: metric for other, metric in usual.items() if other != name}


def _with_positive_class(name: str, data: Dataset) -> Any:
    """These scorers take the label 1 for the positive class. Without one, it is the second."""
    if name not in _ONE_CLASS_SCORES or len(data.classes) != 2 or 1 in data.classes.tolist():
        return name
    score, method = _ONE_CLASS_SCORES[name]
    return metrics.make_scorer(
        score,
        response_method=method,
        greater_is_better=not name.startswith("neg_"),
        pos_label=data.classes[1],
    )


def validation_of(board: Scoreboard, best: Point, names: Sequence[str]) -> Validation:
    def shown(name: str, score: float) -> float | None:
        return (-score if name in _LOSSES else score) if math.isfinite(score) else None

    splits = [board.splits[number] for number in board.usable]
    return Validation(
        {name: shown(name, board.mean(best, n)) for n, name in enumerate(names)},
        {name: shown(name, board.baseline(n)) for n, name in enumerate(names)},
        len(splits),
        len(np.unique(np.concatenate([split.test for split in splits]))) if splits else 0,
    )


def column_notes(columns: Sequence[Column], design: Design) -> dict[str, str]:
    used = {column.name for column in design.columns}

    def note(kind: Any) -> str:
        if isinstance(kind, LeftOut) or kind.name not in used:
            return f"left out: {getattr(kind, 'reason', 'its texts share no word')}"
        if isinstance(kind, Categories):
            return f"category, with {counted(len(kind.vocabulary.words), 'value')}"
        return {Numbers: "number", Dates: "date", FreeText: "text"}[type(kind)]

    return {column.kind.name: note(column.kind) for column in columns}


def importances(
    names: list[str], encoding: TableEncoding, model: Model, n_jobs: int | None
) -> Floats:
    """Each column's share of the mean squared change of the score when the column is shuffled.

    This is Jansen's estimate of Sobol's total effects, on a sample of the model's own rows.
    """
    vectors, run = cast(KernelExpansion, model.function).vectors, _core.Run(thread_count(n_jobs))
    size, width = vectors.shape
    if size < 2:
        return np.zeros(len(names))
    matrix, no_labels = core_matrix(vectors), np.zeros(size)
    distinct = _core.distinct_rows(matrix, no_labels, np.ones(size), run)[0]  # in random order
    pairs = int(np.clip(_IMPORTANCE_WORK / (len(encoding.columns) * size * width), *_PAIRS))
    rows = to_dense(take_rows(vectors, distinct[:pairs].astype(np.intp)))
    scores, widths = model.function.scores(rows, run), [it.width for it in encoding.features]
    owners = np.repeat([feature.column for feature in encoding.features], widths)
    effects = dict.fromkeys(names, 0.0)
    for number, column in enumerate(encoding.columns):
        changes = model.function.scores(np.where(owners == number, np.roll(rows, 1, 0), rows), run)
        effects[column.name] = float(np.square((changes - scores) / (np.ptp(scores) or 1)).sum())
    totals = np.array(list(effects.values()))
    return np.asarray(totals / (totals.sum() or 1))
