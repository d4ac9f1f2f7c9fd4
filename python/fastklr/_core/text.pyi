import numpy as np
from numpy.typing import NDArray

from fastklr._core.data import Matrix
from fastklr._core.module import Run

def parse_text(
    text: NDArray[np.uint8], labels: int, first_line: int, run: Run, /
) -> tuple[
    NDArray[np.float64], NDArray[np.float64], NDArray[np.int32], NDArray[np.int32], int, int
]: ...
def format_text(
    numbers: Matrix,
    features: Matrix | None,
    first_digits: int,
    digits: int,
    first_index: int,
    trailing_blank: bool,
    run: Run,
) -> list[bytes]: ...
