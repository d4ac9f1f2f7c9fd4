"""Kernel logistic regression on a Dask cluster."""

try:
    import dask.array  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        'fastklr.dask needs Dask. Install it with: pip install "fastklr[dask]", or from a clone '
        'of the project: pip install ".[dask]"'
    ) from error

from fastklr._estimators.cluster_klr import KernelLogisticRegression

__all__ = ["KernelLogisticRegression"]
