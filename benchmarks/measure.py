"""Timing and peak memory of the current process."""

import contextlib
import re
import resource
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path


def seconds(action: Callable[[], object]) -> float:
    """Time one call."""
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def repeated(
    trial: Callable[[], float], limit: int, budget: float, earlier: Sequence[float] = ()
) -> list[float]:
    """Collect the times that ``trial`` returns: ``limit`` at most, until they sum to ``budget``.

    A first trial also pays for memory that was never touched, which would count against the slow
    contenders alone. So there is a second, unless the first takes many times the budget.
    """
    times = list(earlier) or [trial()]
    while len(times) < limit and sum(times) < budget * (8 if len(times) == 1 else 1):
        times.append(trial())
    return times


def reset_peak_memory() -> None:
    """Lower the peak to the present level. Only Linux can; elsewhere earlier peaks remain."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_memory_mb() -> float:
    """Return the largest resident size since the last reset."""
    if sys.platform == "linux":
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
