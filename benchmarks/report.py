"""Writes a report as NAME.json, NAME.md and NAME.png, and reads results back."""

import json
from importlib.util import find_spec
from pathlib import Path

from .contenders import is_own
from .ratios import grouped, started
from .spec import Record, Suite
from .suites import SUITES
from .tables import (
    baseline_tables,
    case_table,
    pass_table,
    ranking_tables,
    ratio_table,
    result_table,
    scale_table,
)

_KEY = """\
Fit and Batch (the whole test set) are the best of their repeats, and One row is a median. First fit
is the first repeat, which also pays for memory that the process has never touched. Peak MB
is resident memory above the level just before the fit; Process MB is all of it. KKT (the largest
violation over class pairs), Gap (relative) and Objective are recomputed in float64 outside the
solver. A ratio marked ≥ is a lower bound, because a rival timed out or gave up."""

_PASS_KEY = """\
Passes counts the kernel entries used, in whole passes. Batch sgemm is the speed of prediction on
wide data, as a share of the machine's sgemm speed; products of bytes can exceed it."""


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


def write_json(runs: list[Record], directory: Path, name: str = "results") -> None:
    """Write the raw measurements."""
    text = json.dumps({"runs": runs}, indent=1, default=str)
    (directory / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def write_report(runs: list[Record], directory: Path, name: str = "results") -> None:
    """Write the raw measurements, the tables and the chart. A survey has too many cases to draw."""
    write_json(runs, directory, name)
    text = markdown(runs)
    drawn = [record for record in _records(runs) if not SUITES[record["suite"]].survey]
    if drawn and find_spec("matplotlib"):
        from .chart import draw

        caption = "\n".join(line for run in runs for line in _provenance(run)[:3])
        draw(drawn, caption.replace("`", ""), directory / f"{name}.png")
        text += f"\n![Fit times]({name}.png)\n"
    elif drawn:
        text += "\nThere is no chart, because matplotlib is not installed.\n"
    (directory / f"{name}.md").write_text(text, encoding="utf-8")


def publish(runs: list[Record], directory: Path) -> None:
    """Write a report for each suite that ran, keeping the published records that did not rerun."""
    for name in grouped(filter(started, _records(runs)), "suite"):
        raw = directory / f"{name}.json"
        history = [*(read_runs(raw) if raw.exists() else []), *runs]
        latest = _latest(history).values()
        cases = {case.name for case in SUITES[name].cases}
        if SUITES[name].find_cases:  # Its cases depend on the data directory, so none is stale.
            cases = {r["case"] for r, _ in latest} - {c.name for c in SUITES[name].quick_cases}
        kept = {id(r) for r, _ in latest if r["suite"] == name and r["case"] in cases}
        history = [
            run | {"results": [r for r in run["results"] if id(r) in kept]} for run in history
        ]
        if kept:
            write_report([run for run in history if run["results"]], directory, name)
    _write_index(directory)


def _write_index(directory: Path) -> None:
    lines = ["# Benchmark results", "", "| Suite | Subject |", "| --- | --- |"]
    lines += [
        f"| [{name}]({name}.md) | {suite.description.split('. ')[0].rstrip('.')} |"
        for name, suite in SUITES.items()
        if (directory / f"{name}.md").exists()
    ]
    (directory / "index.md").write_text("\n".join(lines) + "\n", encoding="utf-8")


def markdown(runs: list[Record]) -> str:
    """Render the report."""
    suites = grouped(_records(runs), "suite")
    alone = len(suites) == 1
    parts = [f"# Benchmark results: {next(iter(suites))}" if alone else "# Benchmark results"]
    parts += ["\n".join(f"- {line}" for line in _provenance(run)) for run in runs]
    parts.append(_KEY)
    for name, records in suites.items():
        parts += ["" if alone else f"## {name}", *_section(SUITES[name], records)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(suite: Suite, records: list[Record]) -> list[str]:
    if suite.survey:  # Its cutoffs are routine, and show in the ranking.
        faults = [r for r in records if is_own(r["contender"]) or r["status"] != "timeout"]
        tables = [ranking_tables(records, suite.comparisons), scale_table(records)]
    elif suite.baselines:
        faults = records
        tables = [baseline_tables(records, suite.baselines), case_table(records)]
    else:
        faults, passes = records, pass_table(records)
        tables = [
            case_table(records),
            ratio_table(records, suite.comparisons),
            result_table(records),
            scale_table(records),
            passes and f"{passes}\n\n{_PASS_KEY}",
        ]
    return [suite.description, "\n".join(f"- {line}" for line in problems(faults)), *tables]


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


def _latest(runs: list[Record]) -> dict[tuple[str, str, str], tuple[Record, Record]]:
    """Pair records with their runs. A later one replaces an earlier one, unless it was skipped."""
    merged: dict[tuple[str, str, str], tuple[Record, Record]] = {}
    for run in runs:
        for record in run["results"]:
            key = record["suite"], record["case"], record["contender"]
            if key not in merged or started(record):
                merged[key] = record, run
    return merged


def _records(runs: list[Record]) -> list[Record]:
    return [record | {"hardware": run["hardware"]} for record, run in _latest(runs).values()]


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
