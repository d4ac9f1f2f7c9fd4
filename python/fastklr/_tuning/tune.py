"""Search, cross-validate and fit in one call, for `fastklr fit` without a learned kernel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastklr._fitting.dataset import Split
from fastklr._fitting.fit import Fit
from fastklr._fitting.folds import Shuffle
from fastklr._fitting.limits import Limits, portion
from fastklr._tables.preprocessing import Validation
from fastklr._tables.reports import metrics_for, validation_of
from fastklr._tuning import scorers
from fastklr._tuning.family import Family, Point, Setting
from fastklr._tuning.results import warn_of_gaps
from fastklr._tuning.scoreboard import Scoreboard
from fastklr._tuning.search import SEARCH_SHARE, announced, search


class Tuned(NamedTuple):
    fit: Fit
    """On all rows."""
    best: Point
    validation: Validation
    candidates: int
    complete: bool
    """False if the deadline cut the search short."""


def tune(
    family: Family,
    shuffle: Shuffle,
    splits: list[Split],
    scoring: str | None,
    limits: Limits,
    Cs: Sequence[float] | None = None,
    gammas: Sequence[Setting] | None = None,
) -> Tuned:
    """Values that are not given are searched for.

    Without `scoring`, it ranks by log loss, SVMs by accuracy and regressions by R².
    """
    data, ranked = shuffle.data, family.for_ranking(by_predictions=True)
    if data.is_regression:
        scoring = scoring or scorers.POOLED_R2
    elif scoring is None:
        scoring = "neg_log_loss" if ranked.gives_probabilities else "accuracy"
    else:
        ranked = _family_for(scoring, family, shuffle)
    metrics = metrics_for(family, scoring, data, None, ranked.gives_probabilities)
    points = len(Cs) * len(gammas) if Cs and gammas else None
    limits = announced(family, shuffle.data, splits, points, limits)
    board, best = search(ranked, shuffle, splits, list(metrics.values()), limits, Cs, gammas)
    warn_of_gaps(board, best, whole_grid=False, stacklevel=2)
    candidates, complete = len(board.cells), board.is_complete
    fit = family.fit(data, best, portion(limits, SEARCH_SHARE, 0.9))
    if ranked.gives_probabilities != family.gives_probabilities:
        metrics = metrics_for(family, scoring, data, None)
        board = Scoreboard(family, data, board.splits, list(metrics.values()))
        board.score([best], portion(limits, 0.9, 1))
    validation = validation_of(board, best, list(metrics))
    return Tuned(fit, best, validation, candidates, complete and board.is_complete)


def _family_for(scoring: str, family: Family, shuffle: Shuffle) -> Family:
    classes = np.arange(len(shuffle.data.classes))  # some scorers refuse labels other than 0 and 1
    need = scorers.need_of(scorers.checked_scorer(family, scoring), classes)
    if need != "probabilities":
        return family.for_ranking(by_predictions=need == "predictions")
    if not family.gives_probabilities:
        raise ValueError(f"--scoring {scoring} needs probabilities, which this model lacks.")
    return family
