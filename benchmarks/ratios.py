"""Ratios between contenders, which become lower bounds where a rival timed out or gave up."""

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
    return record["status"] in ("ok", "timeout", "crashed", "gave up")


def reading(record: Record, metric: str) -> tuple[float, bool] | None:
    """Return a measurement and whether it is only the time at which the contender stopped."""
    if metric in record:
        return record[metric], False
    limit = (record.get("exceeded", {}) | record.get("gave_up", {})).get(metric)
    return None if limit is None else (limit, True)


def sides(comparison: Comparison, records: list[Record]) -> tuple[Record, Record] | None:
    """Return the subject and its best rival in one case. Rivals that gave up rank last."""
    metric = comparison.metric
    own = [r for r in records if r["contender"] == comparison.subject and r.get(metric)]
    rivals = [r for r in records if r["contender"] in comparison.rivals and reading(r, metric)]
    if not own or not rivals:
        return None
    return own[0], min(rivals, key=lambda r: ("gave_up" in r, reading(r, metric)))


def ratio(comparison: Comparison, records: list[Record]) -> Ratio | None:
    """Evaluate a comparison on the records of one case."""
    if not (pair := sides(comparison, records)):
        return None
    value, at_least = reading(pair[1], comparison.metric)
    return Ratio(value / pair[0][comparison.metric], at_least) if value else None


def mean_ratio(ratios: list[Ratio]) -> Ratio:
    """Return the geometric mean, which is a bound if any term is."""
    return Ratio(geometric_mean(r.value for r in ratios), any(r.at_least for r in ratios))


def max_ratio(ratios: list[Ratio]) -> Ratio:
    """Return the largest ratio, which is a bound if any term is."""
    return Ratio(max(r.value for r in ratios), any(r.at_least for r in ratios))
