"""What the searches of kernel models share."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from fastklr._arrays import Floats
from fastklr._estimators.kernel_base import KernelEstimator
from fastklr._estimators.parameters import is_gamma
from fastklr._fitting.bandwidths import is_learned, learn_bandwidths
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.folds import Shuffle
from fastklr._fitting.kernel_setup import KernelChoice
from fastklr._fitting.limits import Limits, portion
from fastklr._models.kernels import GAMMA_RULES
from fastklr._tuning.base import SearchEstimator, as_list, is_count
from fastklr._tuning.family import Family, Scales, Setting, powers_of_four
from fastklr._tuning.foldwise import FoldwiseFamily
from fastklr._tuning.kernel_families import KernelFamily, has_gamma


class KernelSearch(SearchEstimator, KernelEstimator):
    gammas: int | float | str | ArrayLike | None

    @property
    def gamma_(self) -> float | Floats:
        """The best value of gamma, or the learned value for each feature."""
        if "_model" not in self.__dict__ and "best_params_" in self.__dict__:
            return self.best_params_.get("gamma", 0.0)  # type: ignore[no-any-return]
        return super().gamma_

    def _kernel_choice(self) -> KernelChoice:
        # Components need only a few columns of a callable's matrix.
        cache_size = 0 if getattr(self, "n_components", None) else self.cache_size
        return KernelChoice(self.kernel, 1.0, self.degree, self.coef0, cache_size)

    def _settings(self, data: Dataset, limits: Limits) -> Sequence[Setting] | None:
        if is_learned(self.gammas):
            return None
        if self.gammas is None:
            return None if has_gamma(self._kernel_choice()) else [None]
        values = as_list(self.gammas)
        if is_count(self.gammas):
            coarse = self._family(data).scales(data, limits).settings
            edges = np.geomspace(coarse[0] or 1, coarse[-1] or 1, 2 * cast(int, self.gammas) + 1)
            values = edges[1::2].tolist()
        if not (values and all(map(is_gamma, values))):
            expected = "None, 'learned', a count of values, or numbers from 0 and names from"
            raise self._bad_parameter("gammas", f"{expected} {GAMMA_RULES}")
        if not has_gamma(self._kernel_choice()):
            return [None]
        return [str(gamma) if isinstance(gamma, str) else float(gamma) for gamma in values]

    def _learn(
        self,
        family: Family,
        shuffle: Shuffle,
        splits: list[Split],
        groups: ArrayLike | None,
        limits: Limits,
    ) -> Family:
        if not is_learned(self.gammas):
            return family
        parts = [split.train for split in splits] or [shuffle.order]
        numbers = None if groups is None else shuffle.group_numbers(groups)
        learned = learn_bandwidths(self.kernel, shuffle, parts, portion(limits, 0, 0), numbers)
        C = 1 / (learned.noise * cast(KernelFamily, self._family(shuffle.data)).curvature)
        return FoldwiseFamily(
            family.with_gammas(learned.gammas),
            [family.with_gammas(gammas) for gammas in learned.by_part],
            Scales(powers_of_four(float(f"{C:.2g}"), -1, 1), powers_of_four(1.0, -1, 1)),
        )
