"""What steers a solver."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from fastklr import _core
from fastklr._arrays import Floats

NO_STEP_LIMIT = 2**63
_LARGEST_COST = 1e100


@dataclass(frozen=True)
class Limits:
    tolerance: float
    threads: int
    max_steps: int = NO_STEP_LIMIT
    cache_size: float | str = "auto"
    seed: int = 0
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""
    progress: Callable[[float], None] | None = None
    is_announced: bool = False
    """Whether the whole job's time has been estimated, so that its parts need not warn."""

    def run(self) -> _core.Run:
        """For a solver that starts now."""
        return _core.Run(self.threads, self.deadline - time.monotonic(), self.progress)


def check_costs(C: float, weights: Floats) -> None:
    """Refuse products of C and positive weights that a solver's float64 could not carry."""
    C = 1.0 if math.isinf(C) else float(C)
    smallest, largest = C * float(weights.min()), C * float(weights.max())
    if largest > _LARGEST_COST or smallest < 1e-250:
        raise ValueError(
            "C times a row's weight must be 0 or lie between 1e-250 and 1e100, but it runs "
            f"from {smallest:.3g} to {largest:.3g}."
        )


def portion(limits: Limits, start: float, end: float) -> Limits:
    """For work that covers this part of the progress."""
    report = limits.progress
    if report is None:
        return limits
    return replace(limits, progress=lambda fraction: report(start + fraction * (end - start)))


def within_share(limits: Limits, share: float) -> Limits:
    """For work that starts now, and may take this share of the progress and of the time left."""
    now = time.monotonic()
    return replace(portion(limits, 0, share), deadline=now + share * (limits.deadline - now))
