"""A finished search, in the form of scikit-learn's ``cv_results_``."""

from typing import Any

import numpy as np

from fastklr._fitting.dataset import Dataset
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


def chance_warning(score: float, baseline: float, data: Dataset) -> str:
    constant = "the mean of y" if data.is_regression else "the class shares"
    return (
        f"The best model is no better than {constant}, beyond noise: it scores {score:.4g} on "
        f"held-out rows, and that baseline {baseline:.4g}. The features may say little about y, or "
        "the rows may be too few."
    )


def _column(values: list[Any]) -> np.ndarray[Any, Any]:
    return np.array(values, float if all(isinstance(v, float) for v in values) else object)
