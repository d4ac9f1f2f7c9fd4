"""A finished search as its user sees it: scikit-learn's ``cv_results_``, and warnings."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from fastklr import _core
from fastklr._fitting.dataset import Dataset
from fastklr._fitting.fit import STOP_REASONS
from fastklr._tuning.family import Point
from fastklr._tuning.scoreboard import Scoreboard


def search_attributes(board: Scoreboard, best: Point) -> dict[str, Any]:
    points = list(board.cells)
    parameters = [board.family.parameters(point) for point in points]
    columns = {name: [each[name] for each in parameters] for name in parameters[0]}
    if "gamma" in columns:  # learned values have a factor, which stands for them in the table
        columns["gamma"] = [point.setting for point in points]
    weight = next(iter(columns))  # C, or ridge's alpha
    scores = np.array([board.split_scores(point) for point in points])
    means = np.array([board.mean(point) for point in points])
    seconds = [[cell.seconds for cell in board.cells[point].values()] for point in points]
    ranked = np.nan_to_num(means, nan=-np.inf)
    table: dict[str, Any] = {
        "mean_fit_time": np.array([np.mean(times) if times else np.nan for times in seconds]),
        **{f"param_{name}": _column(values) for name, values in columns.items()},
        "params": parameters,
        **{f"split{number}_test_score": column for number, column in enumerate(scores.T)},
        "mean_test_score": means,
        "std_test_score": scores[:, board.usable].std(axis=1) if board.usable else means,
        "rank_test_score": 1 + np.searchsorted(np.sort(-ranked), -ranked).astype(np.int32),
    }
    return {
        "cv_results_": table,
        "best_index_": points.index(best),
        "best_params_": board.family.parameters(best),
        "best_score_": board.mean(best),
        "baseline_score_": board.baseline(),
        "n_splits_": len(board.splits),
        "n_rows_searched_": board.rows,
        f"{weight}_": columns[weight][points.index(best)],
        f"{weight}s_": np.array(list(dict.fromkeys(columns[weight]))),
    }


def warn_of_gaps(board: Scoreboard, best: Point, whole_grid: bool, stacklevel: int) -> None:
    """Say what makes the result doubtful. With `whole_grid`, the user has asked for every point."""

    def warn(message: str, category: type[Warning] = FitFailedWarning) -> None:
        warnings.warn(message, category, stacklevel=stacklevel + 1)

    if board.errors and whole_grid:
        warn(f"Some fits failed, so their points have no score: {board.errors[0]}")
    if board.is_complete and math.isnan(board.mean(best)):
        warn("No split could be scored, so the choice of parameters is a guess.")
    elif len(board.usable) < len(board.splits):
        warn(
            f"{len(board.splits) - len(board.usable)} of {len(board.splits)} splits were left "
            "out: they have one class to train on, or nothing that the scorer can score."
        )
    if board.is_complete and board.is_at_chance(best):
        warn(_chance_warning(board.mean(best), board.baseline(), board.data), UserWarning)
    points = board.cells if whole_grid else [best]
    stops = {cell.stop for point in points for cell in board.cells[point].values()}
    for stop in stops - {_core.Stop.converged}:
        warn(f"Some fits of the search did not converge: {STOP_REASONS[stop]}.", ConvergenceWarning)


def _chance_warning(score: float, baseline: float, data: Dataset) -> str:
    constant = "the mean of y" if data.is_regression else "the class shares"
    return (
        f"The best model is no better than {constant}, beyond noise: it scores {score:.4g} on "
        f"held-out rows, and that baseline {baseline:.4g}. The features may say little about y, or "
        "the rows may be too few."
    )


def _column(values: list[Any]) -> np.ndarray[Any, Any]:
    return np.array(values, float if all(isinstance(v, float) for v in values) else object)
