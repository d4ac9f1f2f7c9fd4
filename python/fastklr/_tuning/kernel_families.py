"""The kernel models, as the search sees them."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import Any, ClassVar, Self, cast

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers, take_rows
from fastklr._fitting.dataset import Dataset, Split
from fastklr._fitting.estimate import Workload, announce
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import KernelChoice, TrainingKernel, set_up_kernel
from fastklr._fitting.klr import LOGISTIC_CURVATURE, fit_klr
from fastklr._fitting.limits import Limits, check_costs, portion
from fastklr._fitting.newton import NewtonForm, require_definite
from fastklr._fitting.ridge import unit_scale
from fastklr._fitting.svc import fit_svc
from fastklr._fitting.targets import Targets
from fastklr._models.expansion import KernelExpansion
from fastklr._models.model import Link, Model
from fastklr._resources import cache_bytes
from fastklr._tuning.family import (
    NO_FUNCTION,
    Column,
    Family,
    Outcome,
    Point,
    Scales,
    Setting,
    Traits,
    held_out_outcome,
    nearest_power_of_two,
    powers_of_four,
)
from fastklr._tuning.spreads import (
    dense_sample,
    distinct_spreads,
    spread_of_close_rows,
    spread_of_minor_directions,
)

_SCALE_SAMPLE = 128
_MOST_SHARING_SPLITS = 10
_VALUES_PER_CALL = 1 << 24


def has_gamma(choice: KernelChoice) -> bool:
    return isinstance(choice.function, str) and choice.function not in ("linear", "precomputed")


@dataclass(frozen=True)
class KernelFamily(Family):
    choice: KernelChoice
    """Its gamma is ignored, unless that is one value per feature."""

    link: ClassVar[Link]
    traits = Traits(narrows_on_samples=True)
    curvature = 1.0
    """The loss's typical second derivative: C acts like ridge's penalty 1 / (C · curvature)."""
    resumes_paths = False
    """Whether fits that share no kernel start from that of the last C."""
    coarse_powers = (0, 4)
    """The range of C, in powers of 4 times its natural unit."""

    def set_up(
        self, data: Dataset, targets: Targets, gamma: Setting, limits: Limits
    ) -> TrainingKernel:
        return set_up_kernel(data.X, targets, self.choice_with(gamma), threads=limits.threads)

    def solve(
        self, problem: TrainingKernel, C: float, limits: Limits, start: Fit | None = None
    ) -> Fit:
        """`start` is a fit on the same X, which the solver may begin from."""
        raise NotImplementedError

    def cross_validate(
        self, problem: TrainingKernel, paths: _core.PathProblem, limits: Limits
    ) -> list[list[_core.HeldOutFit]]:
        raise NotImplementedError

    @property
    def shares_kernel(self) -> bool:
        """Whether `cross_validate` can fit this model."""
        return False

    @property
    def has_intercept(self) -> bool:
        return True

    def choice_with(self, gamma: Setting) -> KernelChoice:
        if isinstance(self.choice.gamma, np.ndarray):
            return self.choice._replace(gamma=cast(float, gamma) * self.choice.gamma)
        return self.choice._replace(gamma=1.0 if gamma is None else gamma)

    def parameters(self, point: Point) -> dict[str, Any]:
        gamma = {} if point.setting is None else {"gamma": self.choice_with(point.setting).gamma}
        return {"C": point.C} | gamma

    def with_gammas(self, gammas: Floats) -> Self:
        return replace(self, choice=self.choice._replace(gamma=gammas))

    def fit(self, data: Dataset, point: Point, limits: Limits) -> Fit:
        return self.solve(self.set_up(data, data.targets(), point.setting, limits), point.C, limits)

    def path(
        self, data: Dataset, split: Split, setting: Setting, Cs: list[float], limits: Limits
    ) -> Iterator[Outcome]:
        problem = self.set_up(data, data.targets(split.train), setting, limits)
        held_out, fit = take_rows(data.X, split.test), None
        for C in Cs:
            fit = self.solve(problem, C, limits, fit if self.resumes_paths else None)
            yield held_out_outcome(fit, held_out, limits)

    def splits_per_piece(self, data: Dataset, setting: Setting) -> int:
        return _MOST_SHARING_SPLITS if self.shares_kernel and not isinstance(setting, str) else 1

    def columns(
        self, data: Dataset, splits: list[Split], setting: Setting, Cs: list[float], limits: Limits
    ) -> Iterator[Column]:
        """Fits share a kernel where they can. Other fits, and failures, go one by one."""
        done = 0
        shared = [
            self.shares_kernel and len(data.targets(split.train).classes) == len(data.classes)
            for split in splits
        ]
        if any(shared) and (len(splits) == 1 or not isinstance(setting, str)):
            sharing = list(compress(splits, shared))
            others = list(compress(splits, np.logical_not(shared)))
            alone = super().columns(data, others, setting, Cs, limits)
            with suppress(ValueError):
                for column in self._shared_columns(data, sharing, setting, Cs, limits):
                    sources = iter(next(alone)), iter(column)
                    yield [next(sources[shares]) for shares in shared]
                    done += 1
        yield from super().columns(data, splits, setting, Cs[done:], limits)

    def _shared_columns(
        self, data: Dataset, splits: list[Split], gamma: Setting, Cs: list[float], limits: Limits
    ) -> Iterator[Column]:
        """Stops before an infinite C."""
        if isinstance(gamma, str):
            first_part = self.set_up(data, data.targets(splits[0].train), gamma, limits)
            gamma = cast(float, first_part.kernel.gamma)
        used = np.zeros(len(data.labels))
        for split in splits:
            used[split.train[data.weights[split.train] > 0]] = used[split.test] = 1
        classes = max(len(data.classes), 1)
        everyone = replace(data, weights=used, class_weights=np.ones(classes)).targets()
        problem = self.set_up(data, everyone, gamma, limits)
        points, labels = problem.training.points, problem.training.labels
        values, centre, unit = np.empty(0), 0.0, 1.0
        if data.is_regression:
            values = data.values[problem.training.rows]
            centre, unit = unit_scale(values, np.ones(len(values)), self.has_intercept)
            values = (values - centre) / (unit or 1)
        folds: list[tuple[Floats, Integers]] = []
        for split in splits:
            targets = data.targets(split.train)
            totals = np.bincount(points + 1, targets.sample_weights, len(labels) + 1)[1:]
            folds.append((totals * targets.class_weights[labels], points[split.test]))
        model = Model(NO_FUNCTION, self.link, data.classes)
        finite = [C for C in Cs if math.inf > C]
        batch = max(_VALUES_PER_CALL // (len(splits) * len(labels) * classes), 1)
        for first in range(0, len(finite), batch):
            part = finite[first : first + batch]
            for (weights, _), C in product(folds, (part[0], part[-1])):
                check_costs(C, weights[weights > 0])
            paths = _core.PathProblem(labels, classes, folds, part, values)
            share = portion(limits, first / len(Cs), (first + len(part)) / len(Cs))
            for fits in self.cross_validate(problem, paths, share):
                yield [
                    Outcome(model, shaped(centre + unit * fit.decisions, classes), fit.stop)
                    for fit in fits
                ]

    def scales(self, data: Dataset, limits: Limits) -> Scales:
        """Gamma starts from the spread of the rows, and C from their spread in feature space."""
        rule = "variance" if has_gamma(self.choice) else None
        problem = self.set_up(data, data.targets(), rule, limits)
        gamma, unit = cast(float, problem.kernel.gamma), 1 / float(problem.training.weights.mean())
        gammas: list[float] | list[None]
        units = [unit]
        if self.choice.function in ("rbf", "laplacian"):
            centres = [gamma, *(1 / spread for spread in _inner_spreads(problem, 1 / gamma))]
            if self.choice.function == "laplacian":  # a sum of d differences, not of their squares
                centres = [math.sqrt(centre / data.X.shape[1]) for centre in centres]
            gammas = [value for centre in centres for value in powers_of_four(centre, -2, 2)]
        else:
            spreads = [_feature_variance(problem, limits) or 1.0]
            if self.choice.function == "linear":
                spreads += _inner_spreads(problem, spreads[0])
            units = [unit / spread for spread in spreads]
            gammas = powers_of_four(gamma, -2, 0) if rule else [None]
            if self.choice.function == "poly" and self.choice.coef0 == 0:
                gammas = [gamma]  # it only rescales C
        grids = (powers_of_four(nearest_power_of_two(unit), *self.coarse_powers) for unit in units)
        return Scales(sorted({C for grid in grids for C in grid}), gammas)


def shaped(decisions: Floats, classes: int) -> Floats:
    """From the core's flat decisions to those of a `Model`."""
    return decisions if classes <= 2 else decisions.reshape(-1, classes)


def _inner_spreads(problem: TrainingKernel, whole: float) -> list[float]:
    sample = dense_sample(problem.X, problem.training.rows)
    inner = [spread_of_close_rows(sample)]
    if problem.kernel.function == "linear":  # no gamma could look past the main directions
        inner.append(spread_of_minor_directions(sample))
    return distinct_spreads(whole, inner)[1:]


def _feature_variance(problem: TrainingKernel, limits: Limits) -> float:
    size = problem.operator.size
    sample = np.linspace(0, size - 1, min(size, _SCALE_SAMPLE)).astype(np.uint32)
    block = problem.operator.block(sample, sample, True, _core.Run(limits.threads))
    return abs(float(block.diagonal().mean() - block.mean()))


@dataclass(frozen=True)
class KlrFamily(KernelFamily):
    form: NewtonForm

    link = Link.SOFTMAX
    curvature = LOGISTIC_CURVATURE

    @property
    def has_intercept(self) -> bool:
        return self.form.intercept

    @property
    def shares_kernel(self) -> bool:
        return self.form.n_components is None  # components are chosen anew for each fit

    def announce(self, data: Dataset, fits: float, limits: Limits) -> Limits:
        if len(data.labels) < self.cheap_rows(data) or self.choice.function == "linear":
            return limits
        plain = replace(self, choice=self.choice._replace(gamma=1.0))
        operator = plain.set_up(data, data.targets(), "variance", limits).operator
        work = Workload(operator.size, len(data.classes), self.form.n_components, fits)
        return announce(operator, work, limits)

    def cheap_rows(self, data: Dataset) -> float:
        return float(12_000 * (2 / len(data.classes)) ** 0.4)

    def cross_validate(
        self, problem: TrainingKernel, paths: _core.PathProblem, limits: Limits
    ) -> list[list[_core.HeldOutFit]]:
        require_definite(problem, limits.run())
        return _core.cross_validate_klr(
            problem.operator,
            paths,
            intercept=self.form.intercept,
            by_penalty=limits.deadline < math.inf,
            tolerance=limits.tolerance,
            max_steps=limits.max_steps,
            cache_bytes=cache_bytes(limits.cache_size, problem.operator.size),
            seed=limits.seed,
            run=limits.run(),
        )

    def set_up(
        self, data: Dataset, targets: Targets, gamma: Setting, limits: Limits
    ) -> TrainingKernel:
        return self.form.set_up(data.X, targets, self.choice_with(gamma), limits.threads)

    def solve(
        self, problem: TrainingKernel, C: float, limits: Limits, start: Fit | None = None
    ) -> Fit:
        earlier = cast(KernelExpansion, start.model.function) if start else None
        return fit_klr(problem, C, self.form, limits, earlier)


@dataclass(frozen=True)
class SvcFamily(KernelFamily):
    probability: bool
    winners_only: bool = False
    """Whether held-out decisions need only lead to the right predictions."""

    link = Link.PAIRS
    coarse_powers = (-1, 3)

    @property
    def gives_probabilities(self) -> bool:  # type: ignore[override]
        return self.probability

    @property
    def shares_kernel(self) -> bool:
        return not self.probability

    def for_ranking(self, by_predictions: bool) -> "SvcFamily":
        return replace(self, probability=False, winners_only=by_predictions)

    def cross_validate(
        self, problem: TrainingKernel, paths: _core.PathProblem, limits: Limits
    ) -> list[list[_core.HeldOutFit]]:
        return _core.cross_validate_svc(
            problem.operator,
            paths,
            winners_only=self.winners_only,
            tolerance=limits.tolerance,
            max_steps=limits.max_steps,
            cache_bytes=cache_bytes(limits.cache_size, problem.operator.size),
            run=limits.run(),
        )

    def solve(
        self, problem: TrainingKernel, C: float, limits: Limits, start: Fit | None = None
    ) -> Fit:
        return fit_svc(problem, C, self.probability, limits)
