from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr._core.kernels import Kernel
from fastklr._core.linear import Design
from fastklr._core.module import Run, Stop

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
    def penalties(self) -> NDArray[np.float64]: ...
    @property
    def squared_norms(self) -> NDArray[np.float64]: ...
    @property
    def objectives(self) -> NDArray[np.float64]: ...
    @property
    def steps(self) -> NDArray[np.uint64]: ...
    @property
    def stop(self) -> Stop: ...
    @property
    def violations(self) -> NDArray[np.float64]: ...
    @property
    def sigmoids(self) -> NDArray[np.float64]: ...

@final
class SingleFunction:
    @property
    def coefficients(self) -> NDArray[np.float64]: ...
    @property
    def scores(self) -> NDArray[np.float64]: ...
    @property
    def violations(self) -> NDArray[np.float64]: ...
    @property
    def intercept(self) -> float: ...
    @property
    def objective(self) -> float: ...
    @property
    def steps(self) -> int: ...
    @property
    def stop(self) -> Stop: ...
    @property
    def epsilon(self) -> float: ...
    @property
    def noise(self) -> float: ...
    @property
    def tolerance(self) -> float: ...
    @property
    def lowered_penalty(self) -> float: ...
    def rescale(self, factor: float, /) -> None: ...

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
    nu: float,
    platt_weighs_classes: bool,
    design: Design | None,
    positions: ArrayLike,
) -> SvcModel: ...
def typical_distance(kernel: Kernel, run: Run, /) -> float: ...
def fit_svr(
    kernel: Kernel,
    values: ArrayLike,
    weights: ArrayLike,
    penalty: float,
    epsilon: float,
    nu: float,
    estimate_noise: bool,
    start: ArrayLike,
    tolerance: float,
    loosest_tolerance: float,
    max_steps: int,
    cache_bytes: int,
    run: Run,
) -> SingleFunction: ...
def fit_one_class(
    kernel: Kernel,
    weights: ArrayLike,
    nu: float,
    start: ArrayLike,
    tolerance: float,
    max_steps: int,
    cache_bytes: int,
    run: Run,
) -> SingleFunction: ...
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
