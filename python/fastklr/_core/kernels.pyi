import enum
from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr._core.data import Matrix
from fastklr._core.module import Run

class KernelType(enum.Enum):
    linear = 0
    poly = 1
    rbf = 2
    sigmoid = 3
    laplacian = 4

@final
class KernelFunction:
    def __init__(
        self,
        kind: KernelType,
        gamma: float,
        degree: int,
        coef0: float,
        centre_linear: bool,
        feature_gammas: ArrayLike,
        /,
    ) -> None: ...

@final
class Kernel:
    @staticmethod
    def of_features(
        matrix: Matrix, rows: ArrayLike, function: KernelFunction, resident: bool, run: Run, /
    ) -> Kernel: ...
    @staticmethod
    def precomputed(matrix: Matrix, rows: ArrayLike, run: Run, /) -> Kernel: ...
    @staticmethod
    def of_callable(
        function: Callable[[NDArray[np.uint32], NDArray[np.uint32]], ArrayLike],
        rows: ArrayLike,
        run: Run,
        /,
    ) -> Kernel: ...
    @property
    def size(self) -> int: ...
    @property
    def entry_cost(self) -> float: ...
    @property
    def is_surely_definite(self) -> bool: ...
    @property
    def largest_entry(self) -> float: ...
    @property
    def allows_float32(self) -> bool: ...
    def centre(self) -> tuple[NDArray[np.uint32], NDArray[np.float64]]: ...
    def block(
        self, rows: ArrayLike, columns: ArrayLike, float64: bool, run: Run, /
    ) -> NDArray[np.float32] | NDArray[np.float64]: ...
    def timed_passes(
        self, vectors: ArrayLike, cache_bytes: int, repeats: int, run: Run, /
    ) -> tuple[NDArray[np.float64], list[float]]: ...

@final
class Predictor:
    def __init__(
        self,
        vectors: Matrix,
        function: KernelFunction,
        groups: ArrayLike,
        targets: ArrayLike,
        coefficients: ArrayLike,
        intercepts: ArrayLike,
        allowed_error: float,
        run: Run,
        /,
    ) -> None: ...
    def predict(
        self, matrix: Matrix, first: int, count: int, run: Run, /
    ) -> NDArray[np.float64]: ...
