"""A remedy for the malloc settings of Dask's workers."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_FIRST_MMAP_THRESHOLD, _LAST_MMAP_THRESHOLD = 128 << 10, 32 << 20  # between which glibc adapts


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Let malloc reuse freed blocks, as it does by default, and give them back at the end.

    Dask sets MALLOC_TRIM_THRESHOLD_, with which glibc maps fresh pages for every block of 128 KB or
    more. Tiles take and free such blocks all the time, and would be up to three times slower.
    """
    trim_threshold = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim_threshold.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _LAST_MMAP_THRESHOLD)
    libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LAST_MMAP_THRESHOLD)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_THRESHOLD, _FIRST_MMAP_THRESHOLD)
        libc.mallopt(_M_TRIM_THRESHOLD, int(trim_threshold))
        libc.malloc_trim(0)
