"""Writes results.json, results.md and results.png, and reads results back."""

import json
from importlib.util import find_spec
from pathlib import Path

from .ratios import grouped, started
from .spec import Record
from .suites import SUITES
from .tables import case_table, pass_table, ratio_table, result_table

_KEY = """\
Fit and Batch (the whole test set) are the best of their repeats, and One row is a median. First fit
is the first repeat, which also pays for memory that the process has never touched. Peak MB
is resident memory above the level just before the fit; Process MB is all of it. KKT (the largest
violation over class pairs), Gap (relative) and Objective are recomputed in float64 outside the
solver. A ratio marked ≥ is a lower bound, because a rival timed out."""

_PASS_KEY = """\
Passes counts the kernel entries used, in whole passes. Batch sgemm is the speed of prediction on
wide data, as a share of the machine's sgemm speed."""


def read_runs(path: Path) -> list[Record]:
    """Return the runs in a results.json, or raise ``ValueError`` if it is something else."""
    try:
        runs = json.loads(path.read_text(encoding="utf-8"))["runs"]
        markdown(runs)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a results.json of this benchmark") from error
    return runs


def write_json(runs: list[Record], directory: Path) -> None:
    """Write the raw measurements."""
    text = json.dumps({"runs": runs}, indent=1, default=str)
    (directory / "results.json").write_text(text + "\n", encoding="utf-8")


def write_report(runs: list[Record], directory: Path) -> None:
    """Write all three files."""
    write_json(runs, directory)
    text = markdown(runs)
    if find_spec("matplotlib"):
        from .chart import draw

        caption = "\n".join(line for run in runs for line in _provenance(run)[:3])
        draw(_records(runs), caption.replace("`", ""), directory / "results.png")
        text += "\n![Fit times](results.png)\n"
    else:
        text += "\nThere is no chart, because matplotlib is not installed.\n"
    (directory / "results.md").write_text(text, encoding="utf-8")


def markdown(runs: list[Record]) -> str:
    """Render the report."""
    parts = ["# Benchmark results"]
    parts += ["\n".join(f"- {line}" for line in _provenance(run)) for run in runs]
    parts.append(_KEY)
    for name, records in grouped(_records(runs), "suite").items():
        suite, passes = SUITES[name], pass_table(records)
        parts += [
            f"## {name}",
            suite.description,
            "\n".join(f"- {line}" for line in problems(records)),
            case_table(records),
            ratio_table(records, suite.comparisons),
            result_table(records),
            passes and f"{passes}\n\n{_PASS_KEY}",
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def problems(records: list[Record]) -> list[str]:
    """Name everything that did not run to its end, one line for each cause."""
    lines = []
    for record in records:
        if record["status"] != "ok":
            subject = f"{record['contender']} on {record['case']}"
            if record["status"] == "not installed":
                subject = record["contender"]
            elif "data" not in record:
                subject = record["case"]
            lines.append(f"{subject}: {record['status']} ({record['note']})")
    return list(dict.fromkeys(lines))


def _records(runs: list[Record]) -> list[Record]:
    """Merge runs. A later record replaces an earlier one, unless it was skipped."""
    merged: dict[tuple[str, str, str], Record] = {}
    for run in runs:
        for record in run["results"]:
            key = record["suite"], record["case"], record["contender"]
            if key not in merged or started(record):
                merged[key] = record | {"hardware": run["hardware"]}
    return list(merged.values())


def _provenance(run: Record) -> list[str]:
    machine = run["hardware"]
    settings = "".join(f", {name}={value}" for name, value in machine["environment"].items())
    builds = {
        record["contender"]: ", ".join(f"{key} {value}" for key, value in record["build"].items())
        for record in run["results"]
        if "build" in record and record["contender"] in ("fastklr", "fastklr-avx2")
    }
    return [
        f"Command: `{run['command']}`, on {run['date']}",
        f"Hardware: {machine['cpu']}, {machine['cores']} cores, {machine['memory_gb']:.0f} GB, "
        f"{machine['system']}; sgemm {machine['sgemm_gflops']:.0f} GFLOP/s ({machine['blas']}), "
        f"memory {machine['bandwidth_gbs']:.0f} GB/s{settings}",
        "Versions: " + ", ".join(f"{name} {version}" for name, version in run["versions"].items()),
        *(f"Build of {name}: {build}" for name, build in builds.items()),
    ]
