"""Prepares each case's data once and races its contenders, one process after another."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from .contenders import CONTENDERS, is_own
from .isolation import ERRORS, run_isolated
from .scoring import describe, score
from .spec import Case, MissingDataError, Record, Sources, Split
from .suites import SUITES
from .worker import OUTCOME, Job, read_pickle, write_pickle


@dataclass(frozen=True)
class Entry:
    """One case of a suite, with the contenders chosen for it."""

    suite: str
    case: Case
    contenders: tuple[str, ...]

    def record(self, contender: str) -> Record:
        """Return the fields that say what a record is of."""
        case = self.case
        record = {"suite": self.suite, "case": case.name, "params": case.params}
        return record | {"contender": contender, "grown_from": case.grown_from}


@dataclass(frozen=True)
class Settings:
    """The options that apply to every race. ``None`` leaves the choice to the suite."""

    sources: Sources
    quick: bool
    repeats: int | None
    timeout: float | None


def races(entries: Iterable[Entry], settings: Settings) -> Iterator[tuple[Entry, Iterable[Record]]]:
    """Yield each entry with its records, to be consumed in turn. Neighbours share their data."""
    for load, group in groupby(entries, lambda entry: entry.case.load):
        try:
            data = load(settings.sources)
        except (MissingDataError, OSError, EOFError, ValueError) as error:
            status = "missing data" if isinstance(error, MissingDataError) else "unreadable data"
            failure = {"status": status, "note": _without_paths(str(error))}
            for entry in group:
                yield entry, [entry.record(name) | failure for name in entry.contenders]
            continue
        with tempfile.TemporaryDirectory(prefix="fastklr-benchmark-") as directory:
            data_file = Path(directory, "data.pickle")
            write_pickle(data_file, data)
            for entry in group:
                yield entry, _race(entry, settings, data, data_file)


def _race(entry: Entry, settings: Settings, data: Split, data_file: Path) -> Iterator[Record]:
    """Yield a record for each contender, whether or not it could run."""
    suite, params = SUITES[entry.suite], entry.case.params
    sizes, timeout = describe(data, params), settings.timeout or suite.timeout
    budget = math.inf if settings.repeats else suite.budget / (10 if settings.quick else 1)
    records: list[Record] = []
    predictions: list[np.ndarray] = []
    for name in filter(None, (suite.reference, *entry.contenders)):
        is_reference = name == suite.reference
        cut = suite.cutoff and not settings.timeout and not is_own(name)
        job = Job(
            contender=name,
            params=params,
            data=data_file,
            directory=Path(tempfile.mkdtemp(dir=data_file.parent)),
            repeats=1 if is_reference else settings.repeats or suite.repeats,
            budget=budget,
            timeout=timeout,
            fit_timeout=min(timeout, suite.cutoff.seconds(records)) if cut else timeout,
            optimum=records[0].get("objective") if suite.reference and records else None,
            survey=suite.survey,
        )
        if suite.reference and records and job.optimum is None:
            outcome = {"status": "skipped", "note": "the optimum is not known"}
        else:
            outcome = _run(job, data, is_reference)
        if suite.compares_predictions and outcome["status"] == "ok":
            predictions.append(read_pickle(job.directory / OUTCOME)["predictions"])
            if len(predictions) > 1:
                outcome["difference"] = float(np.abs(predictions[-1] - predictions[0]).max())
        records.append(entry.record(name) | {"data": sizes} | outcome)
        yield records[-1]


def _run(job: Job, data: Split, certify: bool) -> Record:
    if missing := CONTENDERS[job.contender].missing():
        return {"status": "not installed", "note": f"needs {missing}"}

    status, outcome = run_isolated(job), job.directory / OUTCOME
    record = score(read_pickle(outcome), data, job.params, certify) if outcome.exists() else {}
    if status == 0 and "gave_up" in record:
        note = f"{record['excess']:.1e} above the optimum"
        return record | {"status": "gave up", "note": note}
    if status == 0:
        return record | {"status": "ok"}
    if phase := job.expired_phase():
        limit = job.limit(phase)
        note = f"{phase} exceeded {limit:g} s"
        return record | {"status": "timeout", "note": note, "exceeded": {f"{phase}_s": limit}}
    if status < 0:
        return record | {"status": "crashed", "note": f"ended by signal {-status}"}
    printed = (job.directory / ERRORS).read_text("utf-8", "replace")
    lines = printed.strip().splitlines() or [f"exit status {status}"]
    return record | {"status": "crashed", "note": _without_paths(lines[-1])}


def _without_paths(message: str) -> str:
    """Cut absolute paths down to their last part, so that a report can be published."""
    return re.sub(r"(?<![\w.])/(?:[^\s/]+/)+", "", message)
