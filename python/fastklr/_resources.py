"""How many threads and how much memory a call may use."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_MEGABYTE = 1 << 20
_SMALL_CACHE = 64 * _MEGABYTE
_MAX_THREADS = 1024


@cache
def _cores() -> int:
    """The cores that the machine and the cgroup quota allow."""
    from joblib import cpu_count

    return int(cpu_count())


def _default_threads() -> int:
    threads = _cores()
    if hasattr(os, "sched_getaffinity"):
        threads = min(threads, len(os.sched_getaffinity(0)))
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(threads, int(limit) or threads) if limit.isdecimal() else threads


def thread_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``: None and -1 are every usable core, -2 all but one, and so on."""
    if n_jobs is None:
        return _default_threads()
    return min(n_jobs, _MAX_THREADS) if n_jobs > 0 else max(_default_threads() + 1 + n_jobs, 1)


def cache_bytes(cache_size: float | str, rows: int) -> int:
    """Resolve ``cache_size`` for a problem with this many rows."""
    if not isinstance(cache_size, str):
        return int(min(float(cache_size) * _MEGABYTE, 2.0**60))
    if 16 * rows * rows <= _SMALL_CACHE:
        return _SMALL_CACHE
    # A worker that has been given a share of the cores takes that share of the memory.
    share = _available_bytes() // 2 * _default_threads() // _cores()
    # A power of two, so that small changes in free memory change nothing.
    return 1 << max(share.bit_length() - 1, 20)


def _available_bytes() -> int:
    import psutil

    limits = [psutil.virtual_memory().available, *_cgroup_headroom()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
    return max(int(min(limits)), 0)


def _cgroup_headroom(
    membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """Yield what each enclosing cgroup still allows; file pages that it can drop count as free."""
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        if not controllers:
            root, files = mount, ("memory.max", "memory.current", "inactive_file")
        elif "memory" in controllers.split(","):
            root = mount / "memory"
            files = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
        else:
            continue
        group = Path(name.lstrip("/"))
        for folder in (root / part for part in (group, *group.parents)):
            try:
                limit, used = (int((folder / file).read_text()) for file in files[:2])
                statistics = (folder / "memory.stat").read_text().split()
                yield limit - used + int(statistics[statistics.index(files[2]) + 1])
            except (OSError, ValueError):  # no such group here, or its limit is "max"
                continue
