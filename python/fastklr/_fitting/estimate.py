"""Telling the user, before it starts, that a fit by Newton's method will be long."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastklr import _core
from fastklr._fitting.limits import Limits

_LONG_FIT_SECONDS = 60.0
_RESTRICTED_PASSES = 25
"""Typical on the benchmarks, with those in float64 counted twice."""


class LongFitWarning(UserWarning):
    """A fit is expected to take over a minute."""


class Workload(NamedTuple):
    rows: int
    classes: int
    components: int | None
    fits: float = 1.0
    """How many times as long as one fit on all rows the whole takes."""
    C: float = 30.0

    @property
    def entries(self) -> float:
        """Of the kernel, over all passes."""
        if self.components is not None and self.components < self.rows:
            return self.fits * _RESTRICTED_PASSES * self.rows * self.components
        passes = 12 + 6 * math.log10(max(self.C, 1.0))
        return self.fits * passes * self.rows**2 / 2


def output_count(classes: int) -> int:
    return classes if classes > 2 else 1


def announce(operator: _core.Kernel, work: Workload, limits: Limits) -> Limits:
    """Time a small pass, scale it up, and warn if that is long. The result warns no more."""
    outputs = output_count(work.classes)
    modelled = work.entries * (operator.entry_cost + 0.03 * outputs) * 1e-9
    if not limits.is_announced and modelled > _LONG_FIT_SECONDS / 10:
        sample = min(operator.size, 4096 if operator.entry_cost < 10 else 1024)
        _, seconds = operator.timed_passes(np.ones((outputs, sample)), 0, 3, limits.run())
        estimate = min(seconds) * work.entries / (sample**2 / 2)
        if estimate > _LONG_FIT_SECONDS:
            warnings.warn(_message(work, estimate), LongFitWarning, stacklevel=7)
    return replace(limits, is_announced=True)


def _message(work: Workload, seconds: float) -> str:
    minutes = f"will take roughly {seconds / 60:,.{1 if seconds < 180 else 0}f} minutes"
    if work.components is not None:
        return f"A fit on {work.rows:,} rows {minutes}. A lower n_components makes it quicker."
    return (
        f"An exact fit on {work.rows:,} rows {minutes}. For a much quicker model on a subset of "
        "the rows, set n_components, for example to 2000."
    )
