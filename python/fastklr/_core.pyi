import enum
from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

def instruction_set() -> str: ...
def supported_instruction_sets() -> list[str]: ...

class Stop(enum.Enum):
    converged = 0
    iteration_limit = 1
    time_limit = 2
    precision_limit = 3

@final
class Run:
    def __init__(
        self,
        threads: int,
        max_seconds: float = ...,
        progress: Callable[[float], None] | None = None,
    ) -> None: ...

@final
class Matrix:
    @staticmethod
    def dense(values: ArrayLike, /) -> Matrix: ...
    @staticmethod
    def csr(
        values: ArrayLike, indices: ArrayLike, offsets: ArrayLike, rows: int, columns: int, /
    ) -> Matrix: ...
    @property
    def is_canonical(self) -> bool: ...

def distinct_rows(
    matrix: Matrix, labels: ArrayLike, weights: ArrayLike, run: Run, /
) -> tuple[NDArray[np.uint32], NDArray[np.uint64], NDArray[np.float64], NDArray[np.int32]]: ...
def spread(
    matrix: Matrix, rows: ArrayLike, weights: ArrayLike, run: Run, /
) -> tuple[float, float]: ...

class KernelType(enum.Enum):
    linear = 0
    poly = 1
    rbf = 2
    sigmoid = 3
    laplacian = 4

@final
class KernelFunction:
    def __init__(
        self, kind: KernelType, gamma: float, degree: int, coef0: float, centre_linear: bool, /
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
    @property
    def uses_float32(self) -> bool: ...
    def predict(
        self, matrix: Matrix, first: int, count: int, run: Run, /
    ) -> NDArray[np.float64]: ...

@final
class SvcModel:
    @property
    def coefficients(self) -> NDArray[np.float64]: ...
    @property
    def slacks(self) -> NDArray[np.float64]: ...
    @property
    def at_bound(self) -> NDArray[np.uint8]: ...
    @property
    def intercepts(self) -> NDArray[np.float64]: ...
    @property
    def squared_norms(self) -> NDArray[np.float64]: ...
    @property
    def objectives(self) -> NDArray[np.float64]: ...
    @property
    def steps(self) -> NDArray[np.uint64]: ...
    @property
    def stop(self) -> Stop: ...
    @property
    def sigmoids(self) -> NDArray[np.float64]: ...

def fit_svc(
    kernel: Kernel,
    class_sizes: ArrayLike,
    class_weights: ArrayLike,
    weights: ArrayLike,
    penalty: float,
    fold_keys: ArrayLike,
    start: ArrayLike,
    tolerance: float,
    max_steps: int,
    cache_bytes: int,
    run: Run,
) -> SvcModel: ...
def solve_dual(
    kernel: Kernel,
    target: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    start: ArrayLike,
    tolerance: float,
    cache_bytes: int,
    run: Run,
    /,
) -> tuple[NDArray[np.float64], float, float]: ...
def count_votes(scores: ArrayLike, classes: int, run: Run, /) -> NDArray[np.float64]: ...
def couple_pairs(logits: ArrayLike, classes: int, run: Run, /) -> NDArray[np.float64]: ...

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
