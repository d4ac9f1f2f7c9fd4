from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastklr._core.module import Run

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
def row_signatures(matrix: Matrix, rows: ArrayLike, run: Run, /) -> NDArray[np.float64]: ...
def assign_folds(
    keys: ArrayLike, labels: ArrayLike, repeats: ArrayLike, folds: int, may_spread: bool, /
) -> NDArray[np.uint32]: ...

EVERY_FOLD: int
