"""``gamma="learned"``: one value of gamma for each feature of a matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastklr._arrays import Floats, Integers, Rows, on_features, take_rows, to_dense
from fastklr._fitting.dataset import Dataset
from fastklr._fitting.folds import Shuffle
from fastklr._fitting.kernel_setup import KernelChoice, require_radial
from fastklr._fitting.limits import Limits
from fastklr._fitting.metric import Axis, LearningSample, Metric, quantised
from fastklr._fitting.target_scale import TargetScale
from fastklr._fitting.targets import Targets

MAX_LEARNED_FEATURES = 4096
"""The learner's time grows with their number; at this one it takes some seconds."""
_MOST_FEATURES = 20_000_000
_MOST_TARGETS = 8
_FARTHEST = 1e4
"""In spreads. A value this far out is like no other already, and float32 still holds its square."""


class Bandwidths(NamedTuple):
    by_part: list[Floats]
    """The gammas that were learned from each part of the rows."""
    gammas: Floats
    """Their geometric mean."""
    noise: float


def is_learned(gamma: object) -> bool:
    return isinstance(gamma, str) and gamma == "learned"


def with_learned_gamma(
    choice: KernelChoice, X: Rows, targets: Targets, limits: Limits, noise: float | None
) -> KernelChoice:
    """Resolve "learned", for a model that is about as smooth as ridge with the penalty `noise`.

    None learns the penalty too. Without targets, each feature just gets its own scale.
    """
    if not is_learned(choice.gamma):
        return choice
    everything = [np.flatnonzero(targets.sample_weights)]

    def learn(values: Floats) -> Floats:
        weights = (targets.sample_weights, targets.class_weights)
        data = Dataset(X, targets.classes, targets.labels, *weights, values)
        shuffle = Shuffle(data, limits.seed, limits.threads)
        return learn_bandwidths(choice.function, shuffle, everything, limits, noise=noise).gammas

    # A feature that matters to one of several targets has to keep its weight.
    columns = targets.values.T if targets.values.ndim == 2 else [targets.values]
    stride = -(-len(columns) // _MOST_TARGETS)
    return choice._replace(gamma=np.mean([learn(values) for values in columns[::stride]], axis=0))


def learn_bandwidths(
    kernel: object,
    shuffle: Shuffle,
    parts: Sequence[Integers],
    limits: Limits,
    groups: Integers | None = None,
    noise: float | None = None,
) -> Bandwidths:
    require_radial(kernel)
    data, power = shuffle.data, 1 if kernel == "laplacian" else 2
    width = data.X.shape[1]
    if width > _MOST_FEATURES:
        raise ValueError(f"gamma='learned' takes at most {_MOST_FEATURES:,} features.")
    if data.is_regression and not len(data.values):
        gammas = _by_variance(data, power)
        return Bandwidths([gammas] * len(parts), gammas, 1.0)
    sample = LearningSample.of(shuffle, min(width, MAX_LEARNED_FEATURES))
    rows = take_rows(data.X, sample.rows)
    counts = _varying_counts(rows)
    used = np.sort(np.argsort(-counts, kind="stable")[:MAX_LEARNED_FEATURES])
    used = used[counts[used] > 0]
    if not len(used):
        return Bandwidths([np.zeros(width)] * len(parts), np.zeros(width), 1.0)
    values, ones = to_dense(on_features(rows, used)), np.ones(len(sample.rows))
    scales = [TargetScale.of(column, ones, 0.0) for column in values.T]
    spreads = np.array([scale.spread for scale in scales])
    scores = (values - [scale.centre for scale in scales]) / spreads
    metrics = sample.learn(
        quantised(np.clip(scores, -_FARTHEST, _FARTHEST)),
        [Axis(np.ones(1))] * len(used),
        np.empty((len(values), 0), np.uint32),
        [],
        str(kernel),
        parts,
        limits,
        groups,
        noise,
    )

    def gammas_of(metric: Metric) -> Floats:
        with np.errstate(over="ignore"):
            learned = (np.concatenate(metric.widths) / spreads) ** power
        if not (np.isfinite(learned) & (learned > 0)).all():
            raise ValueError("A feature's spread is out of float64's range. Rescale the features.")
        # Features past the limit get the usual value, and the mean distance stays as it was.
        gammas = np.where(counts > 0, np.median(learned), 0.0)
        gammas[used] = learned
        return np.asarray(gammas * counts[used].sum() / counts.sum())

    mean = Metric.mean(metrics)
    return Bandwidths(list(map(gammas_of, metrics)), gammas_of(mean), mean.noise)


def _varying_counts(rows: Rows) -> Integers:
    """For each feature, in how many rows it is not 0; or 0 if it is constant."""
    if isinstance(rows, np.ndarray):
        return np.asarray(np.count_nonzero(rows, axis=0) * (rows != rows[0]).any(axis=0))
    counts = np.bincount(rows.indices[rows.data != 0], minlength=rows.shape[1])
    full = np.flatnonzero(counts == rows.shape[0])
    counts[full] = _varying_counts(to_dense(on_features(rows, full)))
    return counts


def _by_variance(data: Dataset, power: int) -> Floats:
    """The rule "variance", as if the features had been standardised."""
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler(with_mean=False).fit(data.X, sample_weight=data.weights)
    varies = np.isclose(scaler.scale_**2, scaler.var_, atol=0)
    return np.asarray(varies / scaler.scale_**power / max(varies.sum(), 1))
