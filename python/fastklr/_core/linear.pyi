import enum
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr._core.data import Matrix
from fastklr._core.module import Run, Stop

class LinearLoss(enum.Enum):
    logistic = 0
    logistic_each = 1
    hinge = 2
    squared_hinge = 3
    crammer_singer = 4
    epsilon_insensitive = 5
    squared_epsilon_insensitive = 6
    one_class = 7

@final
class Design:
    def __init__(
        self, matrix: Matrix, rows: ArrayLike, intercept: bool, centre: bool, run: Run, /
    ) -> None: ...
    @property
    def mean_squared_norm(self) -> float: ...
    def column_mean_squares(self, run: Run, /) -> NDArray[np.float64]: ...

@final
class NewtonSummary:
    objective: float
    relative_gap: float
    steps: int
    stop: Stop
    gap_history: list[float]

@final
class PerceptronOptions:
    def __init__(
        self,
        rate: float,
        l1: float,
        l2: float,
        pocket: bool,
        shuffle: bool,
        seed: int,
        tolerance: float,
        patience: int,
        max_passes: int,
    ) -> None: ...

def fit_linear(
    design: Design,
    loss: LinearLoss,
    l1_ratio: float,
    epsilon: float,
    nu: float,
    costs: ArrayLike,
    labels: ArrayLike,
    targets: ArrayLike,
    class_weights: ArrayLike,
    start: ArrayLike,
    tolerance: float,
    max_steps: int,
    with_coefficients: bool,
    run: Run,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NewtonSummary]: ...
def fit_perceptron(
    design: Design,
    labels: ArrayLike,
    weights: ArrayLike,
    held_out: ArrayLike,
    class_weights: ArrayLike,
    start: ArrayLike,
    options: PerceptronOptions,
    run: Run,
) -> tuple[NDArray[np.float64], float, int, Stop]: ...
def linear_scores(
    matrix: Matrix, first: int, count: int, weights: ArrayLike, intercepts: ArrayLike, run: Run, /
) -> NDArray[np.float64]: ...
