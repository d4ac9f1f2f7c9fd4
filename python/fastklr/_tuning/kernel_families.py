"""The kernel models, as the search sees them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fastklr import _core
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import KernelChoice, TrainingKernel, set_up_kernel
from fastklr._fitting.klr import KlrForm, fit_klr
from fastklr._fitting.limits import Limits
from fastklr._fitting.svc import fit_svc
from fastklr._fitting.targets import Targets
from fastklr._tuning.dataset import Dataset, Split
from fastklr._tuning.family import (
    Family,
    Outcome,
    Point,
    Scales,
    Setting,
    held_out_outcome,
    nearest_power_of_two,
    powers_of_four,
)

_SCALE_SAMPLE = 128


def has_gamma(choice: KernelChoice) -> bool:
    return isinstance(choice.function, str) and choice.function not in ("linear", "precomputed")


@dataclass(frozen=True)
class KernelFamily(Family):
    choice: KernelChoice
    """Its gamma is ignored."""

    narrows_on_samples = True
    coarse_powers = (0, 4)
    """The range of C, in powers of 4 times its natural unit."""

    def set_up(
        self, data: Dataset, targets: Targets, gamma: Setting, limits: Limits
    ) -> TrainingKernel:
        return set_up_kernel(data.X, targets, self.choice_with(gamma), threads=limits.threads)

    def solve(self, problem: TrainingKernel, C: float, limits: Limits) -> Fit:
        raise NotImplementedError

    def choice_with(self, gamma: Setting) -> KernelChoice:
        return self.choice._replace(gamma=1.0 if gamma is None else gamma)

    def fit(self, data: Dataset, point: Point, limits: Limits) -> Fit:
        return self.solve(self.set_up(data, data.targets(), point.setting, limits), point.C, limits)

    def path(
        self, data: Dataset, split: Split, setting: Setting, Cs: list[float], limits: Limits
    ) -> Iterator[Outcome]:
        problem = self.set_up(data, data.targets(split.train), setting, limits)
        for C in Cs:
            yield held_out_outcome(self.solve(problem, C, limits), data, split, limits)

    def scales(self, data: Dataset, limits: Limits) -> Scales:
        """Gamma starts from the spread of the rows, and C from their spread in feature space."""
        rule = "variance" if has_gamma(self.choice) else None
        problem = self.set_up(data, data.targets(), rule, limits)
        gamma, unit = problem.kernel.gamma, 1 / float(problem.training.weights.mean())
        gammas: list[float] | list[None]
        if self.choice.function == "rbf":
            gammas = powers_of_four(gamma, -2, 2)
        elif self.choice.function == "laplacian":  # a sum of d differences, not of their squares
            gammas = powers_of_four(math.sqrt(gamma / data.X.shape[1]), -2, 2)
        else:
            unit /= _feature_variance(problem, limits) or 1.0
            gammas = powers_of_four(gamma, -2, 0) if rule else [None]
            if self.choice.function == "poly" and self.choice.coef0 == 0:
                gammas = [gamma]  # it only rescales C
        return Scales(powers_of_four(nearest_power_of_two(unit), *self.coarse_powers), gammas)


def _feature_variance(problem: TrainingKernel, limits: Limits) -> float:
    size = problem.operator.size
    sample = np.linspace(0, size - 1, min(size, _SCALE_SAMPLE)).astype(np.uint32)
    block = problem.operator.block(sample, sample, True, _core.Run(limits.threads))
    return abs(float(block.diagonal().mean() - block.mean()))


@dataclass(frozen=True)
class KlrFamily(KernelFamily):
    form: KlrForm

    def set_up(
        self, data: Dataset, targets: Targets, gamma: Setting, limits: Limits
    ) -> TrainingKernel:
        return self.form.set_up(data.X, targets, self.choice_with(gamma), limits.threads)

    def solve(self, problem: TrainingKernel, C: float, limits: Limits) -> Fit:
        return fit_klr(problem, C, self.form, limits)


@dataclass(frozen=True)
class SvcFamily(KernelFamily):
    probability: bool

    coarse_powers = (-1, 3)

    @property
    def gives_probabilities(self) -> bool:  # type: ignore[override]
        return self.probability

    def for_ranking(self) -> "SvcFamily":
        return replace(self, probability=False)

    def solve(self, problem: TrainingKernel, C: float, limits: Limits) -> Fit:
        return fit_svc(problem, C, self.probability, limits)
