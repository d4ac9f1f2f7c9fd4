"""Times one pass of the KLR solver's block cache against the machine's limits.

Run it as ``python -m benchmarks.passes``. A pass multiplies the kernel matrix by one vector, and
uses each entry of one triangle twice.
"""

import numpy as np

from fastklr import _core

from .machine import hardware

_SHAPES = ((20_000, 8), (20_000, 22), (20_000, 123), (15_000, 784), (8_000, 3_000))


def pass_seconds(rows: int, features: int, threads: int) -> tuple[float, float]:
    """Return the best time of a pass that computes its entries, and of one that reads them."""
    X = np.random.default_rng(0).standard_normal((rows, features))
    run = _core.Run(threads)
    function = _core.KernelFunction(_core.KernelType.rbf, 1 / features, 0, 0.0, False, [])
    kernel = _core.Kernel.of_features(_core.Matrix.dense(X), np.arange(rows), function, True, run)
    vector = np.ones((1, rows))
    _, computed = kernel.timed_passes(vector, 0, 3, run)
    _, cached = kernel.timed_passes(vector, 4 * rows * rows, 6, run)
    return min(computed), min(cached[1:])


def main() -> None:
    """Print a Markdown table."""
    machine = hardware()
    sgemm, bandwidth = machine["sgemm_gflops"] * 1e9, machine["bandwidth_gbs"] * 1e9
    print(f"Limits: sgemm {sgemm / 1e9:.0f} GFLOP/s, memory {bandwidth / 1e9:.0f} GB/s.\n")
    print("| Rows × features | Computed | Entries/s | Of sgemm | Cached | Of bandwidth |")
    print("| --- | --: | --: | --: | --: | --: |")
    for rows, features in _SHAPES:
        computed, cached = pass_seconds(rows, features, machine["cores"])
        entries = rows * rows / 2
        print(
            f"| {rows:,} × {features:,} | {computed * 1e3:.0f} ms "
            f"| {entries / computed / 1e9:.2f} G | {2 * features * entries / computed / sgemm:.0%} "
            f"| {cached * 1e3:.1f} ms | {4 * entries / cached / bandwidth:.0%} |"
        )


if __name__ == "__main__":
    main()
