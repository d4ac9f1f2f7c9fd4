"""Fitting KLR on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import dask
import numpy as np

from fastklr._arrays import Integers, Rows, row_count
from fastklr._cluster.chunks import as_rows, split_into_chunks, stack_rows
from fastklr._cluster.cluster import Cluster
from fastklr._cluster.exact import ExactSource
from fastklr._cluster.restricted import RestrictedSource
from fastklr._cluster.stored_rows import StoredRows
from fastklr._fitting.bandwidths import is_learned
from fastklr._fitting.fit import Fit
from fastklr._fitting.kernel_setup import KernelChoice
from fastklr._fitting.klr import fit_klr
from fastklr._fitting.limits import Limits
from fastklr._fitting.newton import NewtonForm
from fastklr._fitting.targets import Targets
from fastklr._fitting.training_set import TrainingSet
from fastklr._models.expansion import KernelExpansion

_LEARNED_ROWS = 32_768


@dataclass(frozen=True)
class ClusterFit:
    cluster: Cluster
    C: float
    form: NewtonForm
    choice: KernelChoice
    limits: Limits
    encode: Callable[[Any, int, Any], Targets]
    """Checks y, the number of rows, and the weights."""
    find_start: Callable[[Rows, Targets], KernelExpansion | None]
    learn: Callable[[Rows, Targets], KernelChoice]
    """Resolves ``gamma="learned"``, on rows that are here."""

    def fit(self, X: Any, y: Any, weights: Any) -> Fit:
        """Each may be a Dask collection, or in memory."""
        if self.form.n_components is not None:
            return self._fit_restricted(X, y, weights)
        X, y, weights = self._collect(X, y, weights)
        targets = self._targets(y, row_count(X), weights)
        return self._fit_exact(X, targets, self.find_start(X, targets))

    def _targets(self, y: Any, rows: int, weights: Any) -> Targets:
        if rows == 0:
            raise ValueError("X has 0 rows, but at least 1 is required.")
        return self.encode(y, rows, weights)

    def _collect(self, X: Any, *columns: Any) -> list[Any]:
        """The exact model consists of all the rows, so they come to the client."""
        chunks = split_into_chunks(X if dask.is_dask_collection(X) else None, *columns)
        blocks = [dask.delayed(as_rows)(block) for block in chunks.blocks]
        results = self.cluster.compute([*blocks, *chunks.column_parts()])
        X = stack_rows(results[: len(blocks)]) if blocks else X
        return [X, *chunks.joined_columns(results[len(blocks) :])]

    def _fit_exact(self, X: Rows, targets: Targets, start: KernelExpansion | None) -> Fit:
        form = replace(self.form, n_components=None)
        problem = form.set_up(X, targets, self.learn(X, targets), self.limits.threads)
        source = ExactSource(self.cluster, problem, form.intercept, self.limits)
        return fit_klr(problem, self.C, form, self.limits, start, source)

    def _fit_restricted(self, X: Any, y: Any, weights: Any) -> Fit:
        stored = StoredRows(self.cluster, split_into_chunks(X, y, weights), self.limits.cache_size)
        y, weights = stored.release_columns()
        targets = self._targets(y, stored.shape[0], weights)
        del y, weights
        opaque = self.choice.is_opaque
        training = TrainingSet.of_opaque_rows(targets) if opaque else stored.training_set(targets)
        if self.form.components(len(training.rows)) is None:
            return self._fit_distinct_rows(stored, training)
        source = RestrictedSource(
            stored, training, self._sample_choice(stored, training), self.limits.threads
        )
        start = self.find_start(stored, targets)
        return fit_klr(source.problem(), self.C, self.form, self.limits, start, source)

    def _sample_choice(self, stored: StoredRows, training: TrainingSet) -> KernelChoice:
        """The learner needs a sample only. The points' order within a class is a shuffle."""
        if not is_learned(self.choice.gamma):
            return self.choice
        points = np.arange(0, len(training.rows), -(-len(training.rows) // _LEARNED_ROWS))
        return self.learn(*_points_of(stored, training, points)[1:])

    def _fit_distinct_rows(self, stored: StoredRows, training: TrainingSet) -> Fit:
        """With a component for every point the model is exact. The repeats stay where they are."""
        rows, X, targets = _points_of(stored, training, np.arange(len(training.rows)))
        fit = self._fit_exact(X, targets, None)
        expansion = cast(KernelExpansion, fit.model.function)
        expansion.support = rows[expansion.support]
        return replace(fit, attributes=fit.attributes | {"shape_fit_": stored.shape})


def _points_of(
    stored: StoredRows, training: TrainingSet, points: Integers
) -> tuple[Integers, Rows, Targets]:
    """Fetch these points in the caller's order: their row numbers, their rows and their targets."""
    points = points[np.argsort(training.rows[points])]
    rows = training.rows[points].astype(np.intp)
    targets = replace(
        training.targets,
        labels=training.targets.labels[rows],
        sample_weights=training.sample_weights[points],
    )
    return rows, stored.take(rows), targets
