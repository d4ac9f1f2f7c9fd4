"""Runs one contender on one case, in a process of its own, and leaves the outcome in a file."""

import faulthandler
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from .contenders import CONTENDERS
from .contenders.base import Adapter
from .linear_optimality import linear_objective
from .measure import peak_memory_mb, repeated, reset_peak_memory, seconds
from .spec import REGRESSORS, TABLE_MODELS, Params, Record, Split
from .tolerance import CLOSE_ENOUGH, Attempt, loosest

OUTCOME = "outcome.pickle"
_WARM_UP_ROWS_PER_CLASS = 10


@dataclass(frozen=True)
class Job:
    """What to run, and how often."""

    contender: str
    params: Params
    data: Path
    directory: Path
    repeats: int
    budget: float  # Seconds after which repeats stop.
    timeout: float
    fit_timeout: float
    optimum: float | None  # If given, the tolerance is the loosest that comes close to it.
    survey: bool

    def limit(self, phase: str) -> float:
        """Return the seconds that one call of a phase may take."""
        return self.fit_timeout if phase == "fit" else self.timeout

    @contextmanager
    def deadline(self, phase: str) -> Iterator[None]:
        """End the process, even inside native code, if the block outlasts its limit."""
        with (self.directory / f"{phase}.timeout").open("w") as file:
            faulthandler.dump_traceback_later(self.limit(phase), exit=True, file=file)
            try:
                yield
            finally:
                faulthandler.cancel_dump_traceback_later()

    def timed(self, phase: str, action: Callable[[], object]) -> float:
        """Time one call under its deadline."""
        with self.deadline(phase):
            return seconds(action)

    def best(self, phase: str, action: Callable[[], object]) -> float:
        """Return the best time of a call other than the fit."""
        return min(repeated(partial(self.timed, phase, action), self.repeats, self.budget / 4))

    def expired_phase(self) -> str | None:
        """Name the phase whose deadline ended the process, if any."""
        expired = (path.stem for path in self.directory.glob("*.timeout") if path.stat().st_size)
        return next(expired, None)

    def adapter(self, **overrides: Any) -> Adapter:
        """Build the contender's unfitted model."""
        contender = CONTENDERS[self.contender]
        return contender.adapter(self.params | contender.params | overrides)


def write_pickle(path: Path, value: Any) -> None:
    """Hand a value to another process."""
    with path.open("wb") as file:
        pickle.dump(value, file, protocol=5)


def read_pickle(path: Path) -> Any:
    """Read what ``write_pickle`` wrote."""
    with path.open("rb") as file:
        return pickle.load(file)


def _warm_up(job: Job, data: Split) -> None:
    """Load the library's code and start its threads."""
    groups = data.y > np.median(data.y) if job.params["model"] in REGRESSORS else data.y
    members = (np.flatnonzero(groups == c)[:_WARM_UP_ROWS_PER_CLASS] for c in np.unique(groups))
    rows = np.concatenate(list(members))
    smaller = {"n_components": len(rows) // 2} if "n_components" in job.params else {}
    adapter = job.adapter(**smaller)
    X = data.X.iloc[rows] if job.params["model"] in TABLE_MODELS else data.X[rows]
    adapter.fit(adapter.convert(X, data.y[rows]), data.y[rows])
    adapter.predict(adapter.convert(X))


class _Fits:
    """Times fresh fits of one adapter, and keeps their largest use of memory."""

    def __init__(self, job: Job, data: Split, adapter: Adapter) -> None:
        self._job, self._data, self._adapter = job, data, adapter
        self._rows = adapter.convert(data.X, data.y)
        self._memory: Record = {}
        with job.deadline("pilot"):
            adapter.pilot(self._rows, data.y)

    def measure(self) -> Record:
        """Return the times and memory, and leave the adapter fitted."""
        job, adapter = self._job, self._adapter
        if job.optimum is None:
            times = repeated(self._trial, job.repeats, job.budget)
            return {"fit_s": min(times), "fit_times": times} | self._memory
        found = loosest(self._attempt, adapter.loosest_tol)
        adapter.params["tol"], adapter.model = found.tol, found.model
        record = {"tol": found.tol, "excess": found.excess} | self._memory
        if not found.excess <= CLOSE_ENOUGH:
            return record | {"gave_up": {"fit_s": found.seconds}}
        times = repeated(self._trial, job.repeats, job.budget, [found.seconds])
        return record | {"fit_s": min(times)}

    def _trial(self) -> float:
        adapter = self._adapter
        adapter.model = adapter.build()
        reset_peak_memory()
        before = peak_memory_mb()
        elapsed = self._job.timed("fit", lambda: adapter.fit(self._rows, self._data.y))
        peak = peak_memory_mb()
        if adapter.in_process and peak - before > self._memory.get("peak_mb", -1):
            self._memory = {"peak_mb": peak - before, "process_mb": peak}
        return elapsed

    def _attempt(self, tol: float) -> Attempt:
        adapter, (X, y, *_) = self._adapter, self._data
        adapter.params["tol"] = tol
        elapsed = self._trial()
        with threadpool_limits(1):  # Idle BLAS threads spin, and would slow the next fit.
            objective = linear_objective(X, y, **adapter.solution(), params=self._job.params)
        excess = objective / self._job.optimum - 1
        return Attempt(tol, elapsed, excess, adapter.at_limit(), adapter.model)


def _predict(job: Job, data: Split, adapter: Adapter) -> Iterator[dict[str, Any]]:
    """Time the whole test set (best run), single rows (median) and a survey's other calls."""
    rows = adapter.convert(data.X_test)
    result: dict[str, Any] = {}
    elapsed = job.best("predict", lambda: result.update(predictions=adapter.predict(rows)))
    yield result | {"predict_s": elapsed}

    singles = (adapter.convert(data.X_test[i : i + 1]) for i in range(len(data.y_test)))

    def single() -> float:
        row = next(singles)
        return seconds(lambda: adapter.predict(row))

    with job.deadline("one_row"):
        if adapter.in_process:
            yield {"one_row_s": float(np.median(repeated(single, min(len(data.y_test), 100), 0.1)))}
    if job.survey:
        for name, call in adapter.other_calls(rows).items():
            yield {f"{name}_s": job.best(name, call)}
    else:
        with job.deadline("predict"):
            yield {"probabilities": adapter.probabilities(rows)}


def run(job: Job) -> None:
    """Measure, saving after each part so that a later failure does not lose it."""
    data = read_pickle(job.data)
    adapter = job.adapter()
    if adapter.warms_up:
        _warm_up(job, data)
    outcome = _Fits(job, data, adapter).measure() | adapter.details()
    outcome["solution"] = None if job.survey else adapter.solution()
    write_pickle(job.directory / OUTCOME, outcome)
    for part in _predict(job, data, adapter) if adapter.predicts else ():
        outcome |= part
        write_pickle(job.directory / OUTCOME, outcome)
