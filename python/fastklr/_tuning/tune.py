"""Search, cross-validate and fit in one call, for the commands."""

from collections.abc import Sequence
from dataclasses import dataclass

from fastklr._fitting.dataset import Dataset
from fastklr._fitting.fit import Fit
from fastklr._fitting.folds import Shuffle
from fastklr._fitting.limits import Limits, portion
from fastklr._tuning.family import Family, Setting
from fastklr._tuning.metrics import Metric, accuracy, negative_log_loss
from fastklr._tuning.scoreboard import Scoreboard
from fastklr._tuning.search import SEARCH_SHARE, search


@dataclass(frozen=True)
class Tuned:
    fit: Fit
    """On all rows."""
    C: float
    gamma: Setting
    accuracy: float
    """Out of fold, at the winning point; NaN if no point has a score."""
    log_loss: float | None
    """Likewise; None if the model gives no probabilities."""
    folds: int
    rows: int
    """Those that were cross-validated: on large data, a sample."""
    candidates: int
    complete: bool
    """False if the deadline cut the search short."""


def tune(
    family: Family,
    data: Dataset,
    limits: Limits,
    Cs: Sequence[float] | None = None,
    gammas: Sequence[Setting] | None = None,
    folds: int = 5,
) -> Tuned:
    """Rank by log loss, or SVMs by accuracy. Values that are not given are searched for."""
    data.targets()  # refuses a single class
    shuffle = Shuffle(data, limits.seed, limits.threads)
    ranked = family.for_ranking(by_predictions=True)
    board, best = search(
        ranked, shuffle, shuffle.folds(folds), _metrics(ranked), limits, Cs, gammas
    )
    candidates, complete = len(board.cells), board.is_complete
    fit = family.fit(data, best, portion(limits, SEARCH_SHARE, 0.9))
    if ranked.gives_probabilities != family.gives_probabilities:
        board = Scoreboard(family, data, board.splits, _metrics(family))
        board.score([best], portion(limits, 0.9, 1))
    scores = [board.mean(best, metric) for metric in range(len(board.metrics))]
    return Tuned(
        fit,
        *best,
        accuracy=scores[-1],
        log_loss=-scores[0] if family.gives_probabilities else None,
        folds=len(board.usable),
        rows=board.rows,
        candidates=candidates,
        complete=complete and board.is_complete,
    )


def _metrics(family: Family) -> list[Metric]:
    return [negative_log_loss, accuracy] if family.gives_probabilities else [accuracy]
