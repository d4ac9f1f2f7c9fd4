"""KLR on a local Dask cluster: its overhead, a model of its scaling, and a fit beyond memory."""

import argparse
import datetime
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import fastklr
import fastklr.dask
from fastklr import _core

from .measure import peak_memory_mb, reset_peak_memory, seconds

WORKERS = 2
MODELLED_WORKERS = (2, 4, 8, 16, 32, 64)
NETWORK_BYTES_PER_SECOND = 1.25e9  # 10 Gbit/s
LARGEST_RATIO = 1.4
SHORTEST_FIT_SECONDS = 30


@dataclass(frozen=True)
class ExactCase:
    rows: int = 125_000
    features: int = 64
    C: float = 10.0
    cache_mb: int = 2000
    """For each worker; the local fit gets the sum."""


@dataclass(frozen=True)
class ParquetCase:
    rows: int = 1_200_000
    features: int = 128
    components: int = 300
    worker_mb: int = 500


@dataclass(frozen=True)
class ExactResult:
    local: fastklr.KernelLogisticRegression
    model: fastklr.dask.KernelLogisticRegression
    local_seconds: float
    seconds: float
    empty_rounds: dict[int, float]
    """Seconds for a round of so many tasks that do nothing."""


@dataclass(frozen=True)
class ParquetResult:
    model: fastklr.dask.KernelLogisticRegression
    seconds: float
    data_bytes: int
    memory_limit: int
    client_growth: float
    worker_peak: float
    accuracy: float


@contextmanager
def start_cluster(worker_mb: int) -> Iterator[Client]:
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": worker_mb * 10**6}
    with (
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def draw(rows: int, features: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian rows, in which four wide columns decide the label."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features))
    y = np.sin(X[:, :4]).sum(axis=1) + X[:, 0] * X[:, 1] + 0.3 * rng.standard_normal(rows) > 0
    X[:, :4] *= np.sqrt(features) / 2
    return X, y


def fit_exact(case: ExactCase) -> ExactResult:
    X, y = draw(case.rows, case.features, 0)
    options = {"C": case.C, "n_jobs": WORKERS}
    local = fastklr.KernelLogisticRegression(cache_size=WORKERS * case.cache_mb, **options)
    model = fastklr.dask.KernelLogisticRegression(cache_size=case.cache_mb, **options)
    # A virtual machine is slow to provide a page for the first time, which would burden one side.
    np.ones(min(WORKERS * case.cache_mb * 10**6, 2 * case.rows**2), np.uint8)
    local_seconds = seconds(lambda: local.fit(X, y))
    with start_cluster(2 * case.cache_mb + 1000) as client:
        parts = np.array_split(X, 16)
        blocks = zip(client.scatter(parts), parts, strict=True)
        lazy = da.concatenate([da.from_delayed(block, part.shape, float) for block, part in blocks])
        cluster_seconds = seconds(lambda: model.fit(lazy, y))
        empty_rounds = {tasks: _empty_round(client, tasks) for tasks in MODELLED_WORKERS}
    return ExactResult(local, model, local_seconds, cluster_seconds, empty_rounds)


def _empty_round(client: Client, tasks: int) -> float:
    homes = (list(client.nthreads()) * tasks)[:tasks]

    def run() -> None:
        client.gather([client.submit(int, pure=False, workers=[home]) for home in homes])

    return float(np.median([seconds(run) for _ in range(5)]))


def fit_parquet(case: ParquetCase, folder: Path) -> ParquetResult:
    """Write the files one by one, and fit on them. The scheduler is in the client's process."""
    names, rows = [f"x{j}" for j in range(case.features)], 1_000_000 // case.features
    for part, first in enumerate(range(0, case.rows, rows)):
        X, y = draw(min(rows, case.rows - first), case.features, part + 1)
        frame = pd.DataFrame(X, columns=names).assign(label=y)
        frame.to_parquet(folder / f"{part:05}.parquet", compression=None, use_dictionary=False)
    model = fastklr.dask.KernelLogisticRegression(n_components=case.components)
    with start_cluster(case.worker_mb) as client:
        table = dd.read_parquet(folder)
        reset_peak_memory()
        before, start = peak_memory_mb(), time.perf_counter()
        model.fit(table[names], table["label"])
        elapsed, growth = time.perf_counter() - start, peak_memory_mb() - before
        worker_peak = max(client.run(peak_memory_mb).values())
    X, y = draw(5000, case.features, 0)
    return ParquetResult(
        model,
        elapsed,
        data_bytes=case.rows * case.features * 8,
        memory_limit=WORKERS * case.worker_mb * 10**6,
        client_growth=growth * 2**20,
        worker_peak=worker_peak * 2**20,
        accuracy=model.score(pd.DataFrame(X, columns=names), y),
    )


def _table(*rows: Sequence[object]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"


def _traffic_rows(model: fastklr.dask.KernelLogisticRegression) -> list[tuple[str, str]]:
    traffic, passes = model.traffic_, model.n_passes_
    moved, waited = traffic["bytes_sent"] + traffic["bytes_received"], traffic["scheduling_seconds"]
    return [
        ("Passes over the kernel matrix", f"{passes:.1f}, in {traffic['rounds']} rounds of tasks"),
        ("Bytes moved per pass", _megabytes(moved / passes)),
        ("Scheduling and transfer time per pass", f"{1e3 * waited / passes:.0f} ms"),
        ("Workers' time per pass", f"{1e3 * traffic['compute_seconds'] / passes:,.0f} ms"),
        ("Workers lost", str(traffic["recoveries"])),
    ]


def overhead_section(case: ExactCase, result: ExactResult) -> str:
    ratio = result.seconds / result.local_seconds
    verdict = "met" if ratio <= LARGEST_RATIO else "missed"
    if result.local_seconds < SHORTEST_FIT_SECONDS:
        verdict = f"not judged, as the fit took under {SHORTEST_FIT_SECONDS} s; raise --rows"
    difference = abs(result.model.objective_ / result.local.objective_ - 1)
    table = _table(
        ("Measure", "Value"),
        ("Two local threads", f"{result.local_seconds:.1f} s"),
        ("Two one-thread workers", f"{result.seconds:.1f} s"),
        ("Ratio", f"{ratio:.2f} (target {LARGEST_RATIO} at most: {verdict})"),
        ("Relative difference of the objectives", f"{difference:.1e} (tol {result.model.tol:g})"),
        *_traffic_rows(result.model),
    )
    return (
        f"## Workers against threads\n\nAn exact fit on {case.rows:,} generated rows of "
        f"{case.features} features, with C = {case.C:g} and {WORKERS * case.cache_mb:,} MB of "
        "cache in all. The cluster's time includes gathering the rows and sending them to each "
        f"worker once; the bytes per pass do not.\n\n{table}"
    )


def scaling_section(case: ExactCase, result: ExactResult) -> str:
    traffic = result.model.traffic_
    moved, rounds = traffic["bytes_sent"] + traffic["bytes_received"], traffic["rounds"]
    serial = result.seconds - traffic["compute_seconds"] - traffic["scheduling_seconds"]
    transfer = max(
        traffic["scheduling_seconds"] - rounds * result.empty_rounds[WORKERS],
        moved / NETWORK_BYTES_PER_SECOND,
    )

    def footprint(workers: int) -> int:
        shares = ((i / workers, (i + 1) / workers) for i in range(workers))
        return sum(end - begin for s in shares for begin, end in _core.touched_ranges(s, case.rows))

    def line(workers: int, scale: int) -> tuple[float, ...]:
        return (
            traffic["compute_seconds"] * scale**2 * WORKERS / workers,
            rounds * result.empty_rounds[workers],
            transfer * scale * footprint(workers) / footprint(WORKERS),
            serial * scale,
        )

    rows = [
        (
            f"{case.rows * scale:,}",
            workers,
            *(f"{part:,.1f} s" for part in (*line(workers, scale), sum(line(workers, scale)))),
            f"{sum(line(WORKERS, scale)) / sum(line(workers, scale)):.1f}",
        )
        for scale in (1, 10)
        for workers in MODELLED_WORKERS
    ]
    header = ("Rows", "Workers", "Kernel", "Scheduling", "Transfer", "Client", "Total", "Speed-up")
    return (
        "## Scaling: a model, not a measurement\n\nThe fit above, with the same passes "
        "and the same share of the matrix cached. Kernel time goes as rows² / workers. Scheduling "
        "is the measured time of a round of that many empty tasks, on two workers. Transfers go "
        f"through the scheduler at {moved / transfer / 1e6:,.0f} MB/s (as measured on loopback, "
        "and at most 10 Gbit/s), and grow with the parts of a vector that the shares touch. The "
        "client's own work, mostly the preconditioner, is taken to grow as the rows.\n\n"
        f"{_table(header, *rows)}"
    )


def parquet_section(case: ParquetCase, result: ParquetResult) -> str:
    table = _table(
        ("Measure", "Value"),
        ("Data", _megabytes(result.data_bytes)),
        ("Memory limit of both workers together", _megabytes(result.memory_limit)),
        ("Largest peak of a worker", _megabytes(result.worker_peak)),
        ("Growth of the client and the scheduler", _megabytes(result.client_growth)),
        ("Fit, with reading", f"{result.seconds:.1f} s"),
        ("Duality gap", f"{result.model.duality_gap_:.1e}"),
        ("Test accuracy", f"{result.accuracy:.3f}"),
        *_traffic_rows(result.model),
    )
    return (
        f"## Parquet files\n\nA fit with n_components = {case.components} on {case.rows:,} "
        f"generated rows of {case.features} features. The workers' scratch files may be in the "
        f"system's file cache, which is not counted.\n\n{table}"
    )


def _provenance(arguments: Sequence[str]) -> str:
    from .machine import hardware  # the workers import this module, and need none of the peers

    machine = hardware()
    versions = (f"{package.__name__} {package.__version__}" for package in (fastklr, dask, np))
    return (
        "# Cluster benchmark\n\n"
        f"- Command: `{' '.join(['python -m benchmarks.cluster', *arguments])}`, on "
        f"{datetime.date.today()}\n"
        f"- Hardware: {machine['cpu']}, {machine['cores']} cores, {machine['memory_gb']:.0f} GB, "
        f"{machine['system']}; the cluster is on loopback\n"
        f"- Versions: {', '.join(versions)}"
    )


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small cases, to check that it runs")
    parser.add_argument("--rows", type=int, help="rows of the exact fit")
    parser.add_argument(
        "--output", type=Path, default=Path("benchmark-results/cluster.md"), help="the report"
    )
    options = parser.parse_args(arguments)
    if options.rows is not None and options.rows < 100:
        parser.error("--rows must be at least 100")
    exact = ExactCase(options.rows or (15_000 if options.quick else ExactCase.rows))
    parquet = ParquetCase(40_000, components=100) if options.quick else ParquetCase()

    with tempfile.TemporaryDirectory() as folder:  # first, as freed memory would hide its growth
        stored = fit_parquet(parquet, Path(folder))
    timed = fit_exact(exact)
    sections = [
        _provenance(["--quick"] * options.quick + ["--rows", str(exact.rows)] * bool(options.rows)),
        overhead_section(exact, timed),
        scaling_section(exact, timed),
        parquet_section(parquet, stored),
    ]
    report = "\n\n".join(sections) + "\n"
    print(report)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(report, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
