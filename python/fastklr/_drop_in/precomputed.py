"""Files for `-t 4`, whose rows are `label 0:serial 1:K(x, x₁) 2:K(x, x₂) ...`."""

import numpy as np

from fastklr._arrays import Csr, Floats, Integers


def training_kernel(X: Csr) -> tuple[Floats, Integers]:
    """The kernel matrix of the rows, and their serial numbers."""
    firsts = X.indptr[:-1]
    if not (np.diff(X.indptr).all() and not X.indices[firsts].any()):
        raise ValueError("with -t 4, every row must start with 0:serial, its number from 1")
    serials = X.data[firsts]
    wrong = np.flatnonzero((serials % 1 != 0) | (serials < 1) | (serials >= X.shape[1]))
    if len(wrong):
        raise ValueError(
            f"row {wrong[0] + 1} has the serial number {serials[wrong[0]]:g}, but the kernel "
            f"values are numbered from 1 to {X.shape[1] - 1}"
        )
    return kernel_columns(X, serials.astype(np.intp)), serials.astype(np.intp)


def kernel_columns(X: Csr, serials: Integers) -> Floats:
    """A column for each serial number. Values that are not written are 0."""
    values = np.zeros((X.shape[0], len(serials)))
    for row, (first, end) in enumerate(zip(X.indptr[:-1], X.indptr[1:], strict=True)):
        if end > first:
            indices = X.indices[first:end]
            is_complete = indices[-1] == end - first - 1
            places = serials if is_complete else np.searchsorted(indices, serials)
            places = places.clip(max=end - first - 1)
            values[row] = np.where(indices[places] == serials, X.data[first:end][places], 0)
    return values
