"""How many threads and how much memory a call may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from fastklr._affinity import claim_cores

_MEGABYTE = 1 << 20
_SMALL_CACHE = 64 * _MEGABYTE
_MAX_THREADS = 1024
_MEMBERSHIP = "/proc/self/cgroup"
_MOUNT = "/sys/fs/cgroup"


class _MemoryFiles(NamedTuple):
    limits: tuple[str, ...]
    usage: str
    cached: tuple[str, ...]
    """Lines of memory.stat. They leave out shared memory and tmpfs, which cannot be dropped."""
    unwritten: tuple[str, ...]


_MEMORY_FILES = {
    1: _MemoryFiles(
        ("memory.limit_in_bytes",),
        "memory.usage_in_bytes",
        ("total_inactive_file", "total_active_file"),
        ("total_dirty", "total_writeback"),
    ),
    2: _MemoryFiles(
        ("memory.max", "memory.high"),  # above the second, the kernel throttles the process
        "memory.current",
        ("inactive_file", "active_file"),
        ("file_dirty", "file_writeback"),
    ),
}


@cache
def _cores() -> int:
    """The cores that the machine, the first affinity and the cgroup quota allow.

    joblib knows this too, but importing it takes longer than a small command.
    """
    return min([claim_cores(), *_cgroup_quotas()])


def _default_threads() -> int:
    threads = min(_cores(), claim_cores())
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(threads, int(limit) or threads) if limit.isdecimal() else threads


def thread_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``: None and -1 are every usable core, -2 all but one, and so on."""
    if n_jobs == 1:
        return 1
    default = _default_threads()  # which also frees the workers from a pinned caller's core
    if n_jobs is None:
        return default
    return min(n_jobs, _MAX_THREADS) if n_jobs > 0 else max(default + 1 + n_jobs, 1)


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


def _cgroup_headroom(membership: str = _MEMBERSHIP, mount: str = _MOUNT) -> Iterator[int]:
    """Yield what each enclosing cgroup still allows; clean page cache counts as free."""
    for version, folder in _cgroups("memory", membership, mount):
        files = _MEMORY_FILES[version]
        limits = [int(word) for word in _words(folder, *files.limits) if word != "max"]
        usage = _words(folder, files.usage)
        if limits and usage:
            words = _words(folder, "memory.stat")
            statistics = dict(zip(words[::2], map(int, words[1::2]), strict=False))
            cached = sum(statistics.get(name, 0) for name in files.cached)
            unwritten = sum(statistics.get(name, 0) for name in files.unwritten)
            yield min(limits) - int(usage[0]) + max(cached - unwritten, 0)


def _cgroup_quotas(membership: str = _MEMBERSHIP, mount: str = _MOUNT) -> Iterator[int]:
    """Yield the cores that each enclosing cgroup allows, rounded up."""
    files = {1: ("cpu.cfs_quota_us", "cpu.cfs_period_us"), 2: ("cpu.max",)}
    for version, folder in _cgroups("cpu", membership, mount):
        with suppress(ValueError):  # no such group here, or its limit is "max"
            quota, period = map(int, _words(folder, *files[version]))
            if quota > 0:
                yield -(-quota // period)


def _cgroups(controller: str, membership: str, mount: str) -> Iterator[tuple[int, str]]:
    """Yield the version and the folder of this process's cgroups, from the inside out."""
    for line in _text(membership).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        version, root = (1, os.path.join(mount, controller)) if controllers else (2, mount)
        parts = [part for part in name.split("/") if part]
        for depth in range(len(parts), -1, -1):
            yield version, os.path.join(root, *parts[:depth])


def _words(folder: str, *names: str) -> list[str]:
    return [word for name in names for word in _text(os.path.join(folder, name)).split()]


def _text(path: str) -> str:
    """Empty if the file cannot be read."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
