"""Prepares each case once and races its contenders, one subprocess after another."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .contenders import CONTENDERS
from .scoring import describe, score
from .spec import Case, MissingDataError, Record, Sources, Split
from .suites import SUITES
from .worker import OUTCOME, Job, read_pickle, write_pickle

_MAX_REPEATS = 5
_REPEAT_BUDGET_S = 1.5


@dataclass(frozen=True)
class Entry:
    """One case of a suite, with the contenders chosen for it."""

    suite: str
    case: Case
    contenders: tuple[str, ...]


@dataclass(frozen=True)
class Settings:
    """The options that apply to every race. ``None`` leaves the choice to the suite."""

    sources: Sources
    quick: bool
    repeats: int | None
    timeout: float | None


def race(entry: Entry, settings: Settings) -> Iterator[Record]:
    """Yield a record for each contender, whether or not it could run."""
    common: Record = {"suite": entry.suite, "case": entry.case.name, "params": entry.case.params}
    try:
        data = entry.case.load(settings.sources)
    except (MissingDataError, OSError, EOFError, ValueError) as error:
        status = "missing data" if isinstance(error, MissingDataError) else "unreadable data"
        for name in entry.contenders:
            yield common | {"contender": name, "status": status, "note": _without_paths(str(error))}
        return

    common["data"] = describe(data)
    budget = _REPEAT_BUDGET_S / 10 if settings.quick else _REPEAT_BUDGET_S
    with tempfile.TemporaryDirectory(prefix="fastklr-benchmark-") as directory:
        data_file = Path(directory, "data.pickle")
        write_pickle(data_file, data)
        for name in entry.contenders:
            job = Job(
                contender=name,
                params=entry.case.params,
                data=data_file,
                directory=Path(directory, name),
                repeats=settings.repeats or _MAX_REPEATS,
                budget=float("inf") if settings.repeats else budget,
                timeout=settings.timeout or SUITES[entry.suite].timeout,
            )
            yield common | {"contender": name} | _run(job, data)


def _run(job: Job, data: Split) -> Record:
    contender = CONTENDERS[job.contender]
    if not contender.installed():
        return {"status": "not installed", "note": f"needs the package {contender.package}"}

    job.directory.mkdir()
    job_file, outcome_file = job.directory / "job.pickle", job.directory / OUTCOME
    write_pickle(job_file, job)
    process = subprocess.run(
        [sys.executable, "-m", f"{__package__}.worker", job_file],
        cwd=Path(__file__).resolve().parent.parent,
        env=os.environ | contender.environment,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    record = score(read_pickle(outcome_file), data, job.params) if outcome_file.exists() else {}
    if process.returncode == 0:
        return record | {"status": "ok"}
    if phase := job.expired_phase():
        note = f"{phase} exceeded {job.timeout:g} s"
        return record | {"status": "timeout", "note": note, "exceeded": {f"{phase}_s": job.timeout}}
    if process.returncode < 0:
        return record | {"status": "crashed", "note": f"ended by signal {-process.returncode}"}
    lines = process.stderr.strip().splitlines() or [f"exit status {process.returncode}"]
    return record | {"status": "crashed", "note": _without_paths(lines[-1])}


def _without_paths(message: str) -> str:
    """Cut absolute paths down to their last part, so that a report can be published."""
    return re.sub(r"(?<![\w.])/(?:[^\s/]+/)+", "", message)
