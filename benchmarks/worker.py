"""Runs one contender on one case, in a process of its own, and leaves the outcome in a file."""

import faulthandler
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .contenders import CONTENDERS
from .contenders.base import Adapter
from .measure import peak_memory_mb, repeated, reset_peak_memory, seconds
from .spec import Params, Split

OUTCOME = "outcome.pickle"
_WARM_UP_ROWS_PER_CLASS = 10


@dataclass(frozen=True)
class Job:
    """What to run, and how often. ``budget`` is the seconds after which repeats stop."""

    contender: str
    params: Params
    data: Path
    directory: Path
    repeats: int
    budget: float
    timeout: float

    @contextmanager
    def deadline(self, phase: str) -> Iterator[None]:
        """End the process, even inside native code, if the block outlasts the timeout."""
        with (self.directory / f"{phase}.timeout").open("w") as file:
            faulthandler.dump_traceback_later(self.timeout, exit=True, file=file)
            try:
                yield
            finally:
                faulthandler.cancel_dump_traceback_later()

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
    members = (np.flatnonzero(data.y == c)[:_WARM_UP_ROWS_PER_CLASS] for c in np.unique(data.y))
    rows = np.concatenate(list(members))
    smaller = {"n_components": len(rows) // 2} if "n_components" in job.params else {}
    adapter = job.adapter(**smaller)
    adapter.fit(adapter.convert(data.X[rows], data.y[rows]), data.y[rows])
    adapter.predict(adapter.convert(data.X[rows]))


def _fit(job: Job, data: Split) -> tuple[Adapter, dict[str, Any]]:
    """Time fresh fits. Memory is the first one's, as later ones may reuse its pages."""
    adapter = job.adapter()
    rows = adapter.convert(data.X, data.y)
    peaks = []

    def trial() -> float:
        adapter.model = adapter.build()
        reset_peak_memory()
        before = peak_memory_mb()
        with job.deadline("fit"):
            elapsed = seconds(lambda: adapter.fit(rows, data.y))
        peaks.append((before, peak_memory_mb()))
        return elapsed

    times = repeated(trial, job.repeats, job.budget)
    before, peak = peaks[0]
    measured = {"fit_s": min(times), "fit_times": times, "peak_mb": peak - before}
    return adapter, measured | {"process_mb": peak} | adapter.details()


def _predict(job: Job, data: Split, adapter: Adapter) -> dict[str, Any]:
    """Time the whole test set (best run) and single rows (median over different rows)."""
    rows = adapter.convert(data.X_test)
    result: dict[str, Any] = {}

    def batch() -> float:
        with job.deadline("predict"):
            return seconds(lambda: result.update(predictions=adapter.predict(rows)))

    result["predict_s"] = min(repeated(batch, job.repeats, job.budget / 4))
    singles = (adapter.convert(data.X_test[i : i + 1]) for i in range(len(data.y_test)))

    def single() -> float:
        row = next(singles)
        return seconds(lambda: adapter.predict(row))

    with job.deadline("predict"):
        result["one_row_s"] = float(np.median(repeated(single, min(len(data.y_test), 100), 0.1)))
        result["probabilities"] = adapter.probabilities(rows)
    return result


def run(job: Job) -> None:
    """Measure, saving after the fit so that a failure in prediction does not lose it."""
    data = read_pickle(job.data)
    _warm_up(job, data)
    adapter, outcome = _fit(job, data)
    outcome["solution"] = adapter.solution()
    write_pickle(job.directory / OUTCOME, outcome)
    write_pickle(job.directory / OUTCOME, outcome | _predict(job, data, adapter))


if __name__ == "__main__":
    run(read_pickle(Path(sys.argv[1])))
