from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr._core.kernels import Kernel
from fastklr._core.module import Run, Stop

@final
class LogisticLoss:
    def __init__(self, labels: ArrayLike, costs: ArrayLike, classes: int, /) -> None: ...
    def derivatives(
        self, scores: ArrayLike, direction: ArrayLike, /
    ) -> tuple[float, NDArray[np.float64], NDArray[np.float64], float, float]: ...

@final
class KlrModel:
    @property
    def support(self) -> NDArray[np.uint32]: ...
    @property
    def coefficients(self) -> NDArray[np.float64]: ...
    @property
    def intercepts(self) -> NDArray[np.float64]: ...
    @property
    def objective(self) -> float: ...
    @property
    def relative_gap(self) -> float: ...
    @property
    def gap_history(self) -> NDArray[np.float64]: ...
    @property
    def steps(self) -> int: ...
    @property
    def stop(self) -> Stop: ...
    @property
    def passes(self) -> float: ...

def fit_klr(
    kernel: Kernel,
    loss: LogisticLoss,
    intercept: bool,
    components: int | None,
    start: tuple[ArrayLike, ArrayLike, ArrayLike] | None,
    tolerance: float,
    max_steps: int,
    cache_bytes: int,
    seed: int,
    run: Run,
) -> KlrModel: ...
