"""The hardware, its measured limits, and the versions in use."""

import contextlib
import os
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from .contenders import CONTENDERS
from .measure import repeated, seconds
from .spec import Record

_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENBLAS_CORETYPE", "FASTKLR_SIMD")


def versions() -> dict[str, str]:
    """Return the versions of Python and of each contender's package."""
    found = {"Python": platform.python_version()}
    for package in sorted({"scipy", *(c.package for c in CONTENDERS.values() if c.module)}):
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            found[package] = "not installed"
    for package in (c.package for c in CONTENDERS.values() if not c.module):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            query = ["dpkg-query", "--show", "--showformat=${Version}", package]
            found[package] = subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL)
    return found


def hardware() -> Record:
    """Describe the machine, and measure its sgemm speed and memory bandwidth."""
    cpu = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, IndexError):
        cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    blas = (pool for pool in threadpool_info() if pool["user_api"] == "blas")
    kernels = {f"{pool['internal_api']} {pool.get('architecture', '')}".strip() for pool in blas}
    square, tall = np.ones((2048, 2048), np.float32), np.ones((16384, 8192), np.float32)
    sgemm = min(repeated(lambda: seconds(lambda: square @ square), 8, 0.3))
    sweep = min(repeated(lambda: seconds(lambda: tall @ tall[0]), 8, 0.3))
    return {
        "cpu": cpu,
        "cores": len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count(),
        "memory_gb": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30,
        "system": f"{platform.system()} {platform.machine()}",
        "blas": ", ".join(sorted(kernels)),
        "sgemm_gflops": 2 * len(square) ** 3 / sgemm / 1e9,
        "bandwidth_gbs": tall.nbytes / sweep / 1e9,
        "environment": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
    }
