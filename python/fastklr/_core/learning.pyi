from collections.abc import Sequence
from typing import TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr._core.module import Run

_Metric: TypeAlias = tuple[NDArray[np.float64], NDArray[np.float64], float]

@final
class LearningTable:
    def __init__(
        self,
        positions: ArrayLike,
        axes: Sequence[tuple[ArrayLike, float, float]],
        codes: ArrayLike,
        levels: Sequence[int],
        /,
    ) -> None: ...

@final
class LearningTask:
    def __init__(
        self,
        laplacian: bool,
        noise: float,
        learns_noise: bool,
        classes: int,
        rows: ArrayLike,
        targets: ArrayLike,
        weights: ArrayLike,
        table_share: float,
    ) -> None: ...

def learn_metrics(
    table: LearningTable,
    tasks: Sequence[LearningTask],
    samples_per_step: int,
    groups: ArrayLike,
    seed: int,
    run: Run,
    /,
) -> list[_Metric]: ...
def metric_loss(
    table: LearningTable, task: LearningTask, changes: ArrayLike, /
) -> tuple[_Metric, float, NDArray[np.float64]]: ...
