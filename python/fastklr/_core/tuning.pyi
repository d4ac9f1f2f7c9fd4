from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr._core.kernels import Kernel
from fastklr._core.klr import LogisticLoss
from fastklr._core.module import Run, Stop

@final
class PathProblem:
    def __init__(
        self,
        labels: ArrayLike,
        classes: int,
        folds: Sequence[tuple[ArrayLike, ArrayLike]],
        penalties: ArrayLike,
        values: ArrayLike,
        /,
    ) -> None: ...

@final
class HeldOutFit:
    @property
    def decisions(self) -> NDArray[np.float64]: ...
    @property
    def stop(self) -> Stop: ...

def cross_validate_svc(
    kernel: Kernel,
    problem: PathProblem,
    winners_only: bool,
    tolerance: float,
    max_steps: int,
    cache_bytes: int,
    run: Run,
) -> list[list[HeldOutFit]]: ...
def cross_validate_klr(
    kernel: Kernel,
    problem: PathProblem,
    intercept: bool,
    by_penalty: bool,
    tolerance: float,
    max_steps: int,
    cache_bytes: int,
    seed: int,
    run: Run,
) -> list[list[HeldOutFit]]: ...
def leave_one_out(
    kernel: Kernel,
    loss: LogisticLoss,
    coefficients: ArrayLike,
    intercepts: ArrayLike,
    has_intercept: bool,
    points: ArrayLike,
    shares: ArrayLike,
    run: Run,
) -> NDArray[np.float64] | None: ...
