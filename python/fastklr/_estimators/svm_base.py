"""What the support vector machines share."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from fastklr._arrays import Floats, Rows
from fastklr._estimators.base import as_attribute
from fastklr._estimators.kernel_base import KernelEstimator
from fastklr._fitting.kernel_setup import TrainingKernel


class SupportVectorMachine(KernelEstimator):
    at_bound_: NDArray[np.bool_]
    _C_: float

    @property
    def dual_coef_(self) -> Rows:
        coefficients = self._expansion().coefficients
        is_sparse = issparse(self.support_vectors_)
        return as_attribute(csr_array(coefficients)) if is_sparse else coefficients

    @property
    def n_support_(self) -> NDArray[np.int32]:
        expansion = self._expansion()
        return np.bincount(expansion.groups, minlength=len(expansion.targets)).astype(np.int32)

    @property
    def free_support_(self) -> NDArray[np.int32]:
        return np.asarray(self.support_[~self.at_bound_.any(axis=0)])

    @property
    def bounded_support_(self) -> NDArray[np.int32]:
        return np.asarray(self.support_[self.at_bound_.any(axis=0)])

    def _start(self, problem: TrainingKernel, C: float = 1.0) -> Floats | None:
        """Coefficients at their bound follow C; free ones mostly stay where they are."""
        if not self._may_start_warm(problem.X, problem.training.targets.classes):
            return None
        previous = self._expansion()
        ratio = C / self._C_
        mostly_bounded = 2 * self.at_bound_.sum() > np.count_nonzero(previous.coefficients)
        factor = ratio if mostly_bounded and math.isfinite(ratio) else 1.0
        return factor * problem.training.collect(previous.coefficients, previous.support)
