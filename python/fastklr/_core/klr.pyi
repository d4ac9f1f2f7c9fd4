from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr._core.data import Matrix
from fastklr._core.kernels import Kernel
from fastklr._core.module import Run, Stop

class KernelLoss:
    def derivatives(
        self, scores: ArrayLike, direction: ArrayLike, /
    ) -> tuple[float, NDArray[np.float64], NDArray[np.float64], float, float]: ...

@final
class LogisticLoss(KernelLoss):
    def __init__(self, labels: ArrayLike, costs: ArrayLike, classes: int, /) -> None: ...

@final
class SquaredLoss(KernelLoss):
    def __init__(self, values: ArrayLike, costs: ArrayLike, /) -> None: ...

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
    loss: KernelLoss,
    intercept: bool,
    components: int | None,
    start: tuple[ArrayLike, ArrayLike, ArrayLike] | None,
    tolerance: float,
    max_steps: int,
    cache_bytes: int,
    seed: int,
    run: Run,
    source: object | None = None,
) -> KlrModel: ...

class OutOfTime(Exception): ...

def remote_kernel(
    rows: object, size: int, largest_entry: float, entry_cost: float, allows_float32: bool, /
) -> Kernel: ...

@final
class GramShare:
    def __init__(
        self,
        kernel: Kernel,
        points: ArrayLike,
        outputs: int,
        float64: bool,
        cache_bytes: int,
        share: tuple[float, float],
        /,
    ) -> None: ...
    def activate(self, rows: Sequence[ArrayLike], run: Run, /) -> None: ...
    def multiply(self, vectors: ArrayLike, active: bool, run: Run, /) -> NDArray[np.float64]: ...

@final
class Strip:
    def __init__(
        self, kernel: Kernel, columns: int, float64: bool, cache_bytes: int, /
    ) -> None: ...
    def multiply(
        self, vectors: ArrayLike, transposed: bool, run: Run, /
    ) -> NDArray[np.float64]: ...

def touched_ranges(share: tuple[float, float], size: int, /) -> list[tuple[int, int]]: ...
def multiply_once(
    kernel: Kernel,
    rows: ArrayLike,
    columns: ArrayLike,
    vectors: ArrayLike,
    float64: bool,
    run: Run,
    /,
) -> NDArray[np.float64]: ...
def row_digests(matrix: Matrix, rows: ArrayLike, run: Run, /) -> NDArray[np.uint64]: ...
