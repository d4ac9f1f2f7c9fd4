"""What a table model says about itself: its scores, and what became of each column."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import metrics

from fastklr._arrays import Floats, take_rows, to_dense
from fastklr._fitting.dataset import Dataset
from fastklr._tables.cells import counted
from fastklr._tables.design import Design
from fastklr._tables.kinds import Categories, Column, Dates, FreeText, LeftOut, Numbers
from fastklr._tables.preprocessing import Validation
from fastklr._tables.selection import Selection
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

_PAIRS = 2048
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


def importances(columns: Sequence[Column], design: Design, chosen: Selection) -> Floats:
    """Each column's part of the distance, over random pairs of rows."""
    rows = design.distinct_rows[: _PAIRS + 1]
    sample = to_dense(take_rows(chosen.X, rows))
    differences = np.abs(np.diff(sample, axis=0)) ** (1 if chosen.kernel == "laplacian" else 2)
    by_feature = differences.mean(axis=0) * chosen.parameters["gamma"]
    places = {column.kind.name: place for place, column in enumerate(columns)}
    owners = [places[design.columns[feature.column].name] for feature in chosen.features]
    widths = [feature.width for feature in chosen.features]
    totals = np.bincount(np.repeat(owners, widths), by_feature, len(columns))
    return np.asarray(totals / (totals.sum() or 1))
