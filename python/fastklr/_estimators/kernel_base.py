"""What the kernel estimators share."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from fastklr._arrays import Floats, Rows, row_count, shape_of
from fastklr._estimators.base import Estimator, as_attribute
from fastklr._estimators.inputs import well_formed
from fastklr._fitting.bandwidths import with_learned_gamma
from fastklr._fitting.kernel_setup import Gamma, KernelChoice, TrainingKernel, set_up_kernel
from fastklr._fitting.limits import Limits
from fastklr._fitting.targets import Targets
from fastklr._models.expansion import KernelExpansion


class KernelEstimator(Estimator):
    kernel: str | Callable[[Any, Any], Any]
    degree: int
    gamma: Gamma
    coef0: float
    cache_size: float | str

    shape_fit_: tuple[int, ...]

    @property
    def support_(self) -> NDArray[np.int32]:
        """The rows of the training data that carry a coefficient."""
        return self._expansion().support.astype(np.int32, copy=False)

    @property
    def support_vectors_(self) -> Rows:
        """Those rows; empty for a precomputed kernel."""
        return as_attribute(self._expansion().vectors)

    @property
    def gamma_(self) -> float | Floats:
        """The value, or the value for each feature, that ``gamma`` resolved to."""
        return self._expansion().kernel.gamma

    @property
    def coef_(self) -> Rows:
        """The weights of the features, a row per score; for the linear kernel only."""
        linear = self._expansion().linear
        if linear is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = as_attribute(linear.coef())
        # It is a view or a copy. Writing to it would put it at odds with dual_coef_.
        (coef.data if issparse(coef) else coef).flags.writeable = False
        return coef

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _expansion(self) -> KernelExpansion:
        return cast(KernelExpansion, self._fitted().function)

    def _kernel_choice(self) -> KernelChoice:
        return KernelChoice(self.kernel, self.gamma, self.degree, self.coef0, self.cache_size)

    def _set_up(
        self, X: Rows, targets: Targets, limits: Limits, noise: float | None, **options: Any
    ) -> TrainingKernel:
        """`noise` is as in `with_learned_gamma`, and the options as in `set_up_kernel`."""
        choice = with_learned_gamma(self._kernel_choice(), X, targets, limits, noise)
        return set_up_kernel(X, targets, choice, threads=limits.threads, **options)

    def _may_start_warm(self, X: Rows, classes: NDArray[Any]) -> bool:
        return (
            self.warm_start
            and getattr(self, "shape_fit_", None) == shape_of(X)
            and np.array_equal(self._model.classes, classes)
        )

    def _threads(self) -> int:
        # Workers never touch Python, so a callable kernel gets none.
        return 1 if callable(self._kernel_choice().function) else super()._threads()

    def _training_rows(self, X: Rows) -> Rows:
        if callable(self._kernel_choice().function):
            return self._opaque_rows(X, reset=True)
        return self._validate(X, reset=True, values=self.kernel == "precomputed")

    def _new_rows(self, X: Rows) -> Rows:
        if callable(self._expansion().kernel.function):
            return self._opaque_rows(X, reset=False)
        return super()._new_rows(X)

    def _opaque_rows(self, X: Rows, reset: bool) -> Rows:
        """A callable kernel's rows may be anything: strings, graphs."""
        if len(shape_of(X)) == 2:
            validate_data(self, X, reset=reset, skip_check_array=True)
        elif reset:
            self.__dict__.pop("n_features_in_", None)
            self.__dict__.pop("feature_names_in_", None)
        if row_count(X) == 0:
            raise ValueError("X has 0 rows, but at least 1 is required.")
        return well_formed(X).tocsr() if issparse(X) else X
