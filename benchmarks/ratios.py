"""Ratios between contenders, which become lower bounds where a rival timed out."""

from collections.abc import Iterable
from statistics import geometric_mean
from typing import NamedTuple

from .spec import Comparison, Record


class Ratio(NamedTuple):
    """A ratio, or with ``at_least`` a lower bound on one."""

    value: float
    at_least: bool

    def __str__(self) -> str:
        digits = 0 if self.value >= 100 else 1 if self.value >= 10 else 2
        return f"{'≥ ' if self.at_least else ''}{self.value:.{digits}f}"


def grouped(records: Iterable[Record], key: str) -> dict[str, list[Record]]:
    """Group records by one field, in order of first appearance."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(record[key], []).append(record)
    return groups


def started(record: Record) -> bool:
    """Tell a contender that ran, however it ended, from one that was skipped."""
    return record["status"] in ("ok", "timeout", "crashed")


def reading(record: Record, metric: str) -> tuple[float, bool] | None:
    """Return a measurement and whether it is only the timeout that was exceeded."""
    if metric in record:
        return record[metric], False
    limit = record.get("exceeded", {}).get(metric)
    return None if limit is None else (limit, True)


def ratio(comparison: Comparison, records: list[Record]) -> Ratio | None:
    """Evaluate a comparison on the records of one case."""
    by_name = {record["contender"]: record for record in records}
    own = by_name.get(comparison.subject, {}).get(comparison.metric)
    readings = (reading(by_name.get(name, {}), comparison.metric) for name in comparison.rivals)
    best = min(filter(None, readings), default=None)
    return Ratio(best[0] / own, best[1]) if own and best and best[0] else None


def mean_ratio(ratios: list[Ratio]) -> Ratio:
    """Return the geometric mean, which is a bound if any term is."""
    return Ratio(geometric_mean(r.value for r in ratios), any(r.at_least for r in ratios))


def max_ratio(ratios: list[Ratio]) -> Ratio:
    """Return the largest ratio, which is a bound if any term is."""
    return Ratio(max(r.value for r in ratios), any(r.at_least for r in ratios))
