"""The numbers that are read off a column. Each can become a feature."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastklr._arrays import Floats
from fastklr._tables.kinds import Categories, Dates, FreeText, Numbers
from fastklr._tables.words import WordModel

DAY = 86_400.0
WEEK, YEAR = 7 * DAY, 365.2425 * DAY
_FIRST_MONDAY = 4 * DAY


class Measure(NamedTuple):
    suffix: str
    """Follows the column's name in the feature's."""
    period: float = 0.0
    """In seconds, if it repeats."""


VALUE, EMPTY = Measure(""), Measure(" is empty")
NUMBER_MEASURES = (VALUE, EMPTY)
DATE_MEASURES = (
    VALUE,
    EMPTY,
    Measure(": time of day, sine", DAY),
    Measure(": time of day, cosine", DAY),
    Measure(": time of week", WEEK),
    Measure(": day of month", YEAR / 12),
    Measure(": time of year, sine", YEAR),
    Measure(": time of year, cosine", YEAR),
)
"""Model files refer to these by position, so new ones go at the end."""


@dataclass(frozen=True, eq=False)
class ColumnReader:
    kind: Numbers | Dates | Categories | FreeText
    lookup: Floats | None = None
    """For a category with many values: a row of measures for each, and one for the unseen."""
    words: WordModel | None = None

    @property
    def name(self) -> str:
        return self.kind.name

    @property
    def measures(self) -> tuple[Measure, ...]:
        if self.words is not None:
            return _numbered(": word score", len(self.words.function.intercepts))
        if self.lookup is not None:
            return (Measure(": frequency"), *_numbered(": mean target", self.lookup.shape[1] - 1))
        if isinstance(self.kind, Categories):
            return ()
        return DATE_MEASURES if isinstance(self.kind, Dates) else NUMBER_MEASURES

    def measure(self, values: Any) -> list[Floats]:
        """From what `read_columns` gave to each of the `measures`, which is NaN where unknown."""
        if self.words is not None:
            return list(self.words.scores(values).T)
        if self.lookup is not None:
            return list(self.lookup[values].T)
        if isinstance(self.kind, Categories):
            return []
        own = [values, np.isnan(values).astype(np.float64)]
        return own + _cycles(values) if isinstance(self.kind, Dates) else own


def _numbered(suffix: str, count: int) -> tuple[Measure, ...]:
    return tuple(Measure(suffix + f" {number + 1}" * (count > 1)) for number in range(count))


def _cycles(seconds: Floats) -> list[Floats]:
    days = np.floor(np.nan_to_num(seconds) / DAY).astype("datetime64[D]")
    of_month = (days - days.astype("datetime64[M]")).astype(np.float64) + 0 * seconds

    def circle(period: float) -> list[Floats]:
        # Rounding makes the sines of mirrored angles equal, as they should be.
        angles = 2 * np.pi * (seconds % period) / period
        return [np.sin(angles).round(9), np.cos(angles).round(9)]

    return [*circle(DAY), (seconds - _FIRST_MONDAY) % WEEK / DAY, of_month, *circle(YEAR)]
