"""Dates and times in their usual spellings, as seconds since 1970.

A column has few shapes, where a shape is a cell with each digit replaced by 0. Each shape is
matched once, and NumPy then reads its fields from all cells of that shape together. Names of
months and days are English, whatever the locale.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats, Integers
from fastklr._tables.cells import Distinct, is_missing, quoted
from fastklr._tables.table import Table

_MONTHS = ("january", "february", "march", "april", "may", "june", "july", "august", "september",
           "october", "november", "december")  # fmt: skip
_MONTH_NUMBERS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTHS, 1) for spelling in (name, name[:3])
}
_ZONE_HOURS = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3,
               "jst": 9, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6,
               "pst": -8, "pdt": -7}  # fmt: skip
_FIRST_SHORT_YEAR = 69
"""As in POSIX, 69 is 1969 and 68 is 2068."""
_MONTHLY_YEARS = (1600, 2200)
"""Without a day or a month's name, other years are fractions or codes: 1/4000, 4711-03."""
_DATE_SHARE = 0.75
"""If more of the different cells are dates, the rest are errors. Few codes are dates by chance."""
_LONGEST = 80
"""Longer than any spelling below, so that free text is turned away at once."""

_NAME = rf"(?P<name>{'|'.join(_MONTH_NUMBERS)})\.?"
_DAY = r"(?P<day>00?)(?:st|nd|rd|th|\.)?"
_YEAR = r"'?(?P<year>0000|00)"
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? +)?"
_CLOCK = (
    r"(?P<hour>00?)(?=:| ?[ap]\.?m)"
    r"(?::(?P<minute>00)(?::(?P<second>00)(?:[.,](?P<fraction>0{1,9})0*)?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
)
_COMPACT_CLOCK = (
    r"(?P<hour>00)(?:(?P<minute>00)(?:(?P<second>00)(?:[.,](?P<fraction>0{1,9})0*)?)?)?"
)
_ZONE = (
    rf"(?: ?(?P<zone>{'|'.join(_ZONE_HOURS)}))?"
    r"(?: ?(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?(?: utc)?)?"
)
_DAYS = (
    r"(?P<year>0000)(?P<mark>[-/.])(?P<month>00?)(?P=mark)(?P<day>00?)",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)",
    # With points and a short year, both parts need two digits: 1.2.10 is a version number.
    rf"(?!(?:0\.00?|00\.0)\.00(?!0))(?P<left>00?)(?P<mark>[-/.])(?P<right>00?)(?P=mark){_YEAR}",
    rf"{_DAY}(?: of |[-/ ]*){_NAME}[-/, ]*{_YEAR}",
    rf"{_NAME}[-/ ]*{_DAY}[-/, ]+{_YEAR}",
    rf"(?P<year>0000)[-/ ]{_NAME}[-/ ]{_DAY}",
)
_SPELLINGS = (
    *(rf"{_WEEKDAY}{day}(?:(?:t|,? +(?:at |- )?|[:_]){_CLOCK}{_ZONE})?" for day in _DAYS),
    *(rf"{day}t{_COMPACT_CLOCK}{_ZONE}" for day in _DAYS[:2]),
    rf"{_WEEKDAY}{_NAME} +{_DAY} {_CLOCK}{_ZONE} (?P<year>0000)",
    r"(?P<year>0000)[-/](?P<month>00)",
    r"(?P<month>00?)/(?P<year>0000)",
    r"(?P<month>00)-(?P<year>0000)",
    rf"{_NAME}[-/, ]*(?P<year>0000)",
    rf"{_NAME}(?:-| ?')(?P<year>00)",
    rf"(?P<year>0000)[-/ ]{_NAME}",
    # Without a date, 10:00-12:00 is a range and not a time with an offset.
    rf"(?!.*-){_CLOCK}{_ZONE}",
)
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_PLACEHOLDERS = ("nat", "0000-00-00", "0000-00-00 00:00:00")
"""What NumPy and MySQL write for no date."""


def seconds_of(values: NDArray[Any]) -> Floats:
    """For datetime64 or timedelta64. It rounds as the reading of their text does."""
    whole = values.astype(f"{values.dtype.kind}8[s]")
    nanoseconds = (values - whole).astype("m8[ns]").astype(np.int64)
    return np.where(np.isnat(values), np.nan, whole.astype(np.int64) + nanoseconds / 1e9)


@dataclass(frozen=True)
class Readings:
    """What each cell means under either order of day and month; NaN where it is no date."""

    day_first: Floats
    month_first: Floats
    empty: NDArray[np.bool_]
    parts: Integers
    """Of shape (2, cells): the 31 and 1 of 31/01/2024, and 0 for other spellings."""
    is_clock: NDArray[np.bool_]
    """Whether it has the shape of a time of day alone."""

    @classmethod
    def of(cls, cells: Sequence[str]) -> Self:
        size = len(cells)
        seconds, parts = np.full((2, size), np.nan), np.zeros((2, size), np.int64)
        empty, is_clock = np.zeros(size, bool), np.zeros(size, bool)
        text = "\0".join(cells)
        if text.count("\0") >= size:
            text = "\0".join(cell.replace("\0", "\ufffd") for cell in cells)
        # Each character becomes one byte, and those outside ASCII become "?".
        data = text.replace("\xa0", " ").replace("\u202f", " ").encode("ascii", "replace")
        characters = np.frombuffer(data, np.uint8)
        starts = np.concatenate([[0], np.flatnonzero(characters == 0) + 1])
        shapes = Distinct.of(data.translate(_ZEROS).lower().decode().split("\0")[:size])
        order = np.argsort(shapes.codes, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(shapes.codes)))
        for shape, rows in zip(shapes.cells, groups, strict=False):
            if match := _match(shape):
                fields = _Fields(match, characters, starts[rows])
                seconds[:, rows] = fields.seconds()
                parts[:, rows] = fields.number("left"), fields.number("right")
                is_clock[rows] = not fields.text("year")
        for row in np.flatnonzero(np.isnan(seconds).all(axis=0)).tolist():
            empty[row] = is_missing(cells[row]) or cells[row].strip().lower() in _PLACEHOLDERS
        return cls(seconds[0], seconds[1], empty, parts, is_clock)

    @property
    def unreadable(self) -> NDArray[np.bool_]:
        return np.asarray(np.isnan(self.day_first) & np.isnan(self.month_first) & ~self.empty)

    @property
    def ambiguous(self) -> NDArray[np.bool_]:
        return np.asarray(np.abs(self.day_first - self.month_first) > 0)

    def proves(self, day_first: bool) -> NDArray[np.bool_]:
        """The cells that are dates in this order only."""
        return np.asarray(
            (np.isnan(self.day_first) != day_first) & (np.isnan(self.month_first) == day_first)
        )

    def monthly_order(self, among: NDArray[np.bool_]) -> bool | None:
        """Whether the day is first, if just one of the two parts is always 1."""
        left, right = (self.parts[:, among & (self.parts[0] > 0)] == 1).all(axis=1)
        return None if left == right else bool(left)

    def seconds(self, day_first: bool | None) -> Floats:
        """The order matters only to ambiguous cells."""
        chosen = self.day_first if day_first else self.month_first
        return np.where(np.isnan(chosen), np.fmax(self.day_first, self.month_first), chosen)


class DateCells:
    """A column of dates as text. Masks are over its different cells."""

    def __init__(self, table: Table, at: int, column: Distinct) -> None:
        self._table, self._at, self._column = table, at, column
        self.readings = Readings.of(column.cells)

    def first(self, mask: NDArray[np.bool_]) -> str:
        """The place and text of the first such cell, for a message."""
        cells, codes = self._column
        row = int(mask[codes].argmax())
        return f"{self._table.place(row, self._at)}: {quoted([cells[codes[row]]])}"

    def proven_order(self, among: NDArray[np.bool_]) -> bool | None:
        day, month = (self.readings.proves(order) & among for order in (True, False))
        if day.any() and month.any():
            raise ValueError(
                f"{self.first(day)} has the day first, but {self.first(month)} has the month "
                "first. Write all dates in one order, best as 2024-01-31."
            )
        return True if day.any() else False if month.any() else None

    def seconds(self, day_first: bool | None, advice: str = "") -> Floats:
        readings = self.readings
        if (unreadable := readings.unreadable).any():
            raise ValueError(
                f"{self.first(unreadable)} is not a date or time. Correct or empty the "
                f"cell{advice}."
            )
        dated = ~readings.is_clock & ~readings.empty
        if readings.is_clock.any() and dated.any():
            raise ValueError(
                f"{self.first(readings.is_clock)} is a time of day alone, but {self.first(dated)} "
                "has a date. Give all cells a date, or none."
            )
        if (ambiguous := readings.ambiguous).any():
            proven = self.proven_order(~readings.empty)
            if proven is None and day_first is None:
                raise ValueError(
                    f"{self.first(ambiguous)} could have the day or the month first. Write the "
                    "dates as 2024-01-31."
                )
            if proven is not None and day_first == (not proven):
                raise ValueError(
                    f"{self.first(readings.proves(proven))} has day and month in the other order "
                    f"than the training data, so {self.first(ambiguous)} could be either. Write "
                    "the dates as 2024-01-31."
                )
            day_first = proven if day_first is None else day_first
        return readings.seconds(day_first)[self._column.codes]


def are_dates(cells: list[str]) -> bool:
    """True also if only most are dates, so that the others get an error."""
    readings = Readings.of(cells)
    unreadable, filled = readings.unreadable, np.count_nonzero(~readings.empty)
    # 45:30 shows that the cells are minutes and seconds, and 20240131 may be just a number.
    if (unreadable & readings.is_clock).any() or all(it.strip().isdecimal() for it in cells):
        return False
    return bool(unreadable.sum() < (1 - _DATE_SHARE) * filled) and not _are_year_ranges(cells)


def _are_year_ranges(cells: Sequence[str]) -> bool:
    """Whether all are like the season 2010-11, which alone could be November 2010."""
    matches = (re.fullmatch(r"(\d{4})[-/](\d\d)", cell.strip()) for cell in cells)
    return all(it and (int(it[1]) + 1) % 100 == int(it[2]) for it in matches)


def _match(shape: str) -> re.Match[str] | None:
    if len(shape) > _LONGEST or "0" not in shape:
        return None
    return next(filter(None, (pattern.fullmatch(shape) for pattern in _patterns())), None)


@cache
def _patterns() -> list[re.Pattern[str]]:
    """Compiled on first use, which keeps that time out of the command's start-up."""
    return [re.compile(rf"\s*{spelling}\s*") for spelling in _SPELLINGS]


@dataclass(frozen=True)
class _Fields:
    """The cells of one shape, which begin at `starts` among the `characters`."""

    match: re.Match[str]
    characters: NDArray[np.uint8]
    starts: Integers

    def text(self, field: str) -> str:
        return self.match.groupdict().get(field) or ""

    def number(self, field: str, default: int = 0) -> NDArray[np.int64]:
        if not self.text(field):
            return np.full(len(self.starts), default, np.int64)
        values = np.zeros(len(self.starts), np.int64)
        for offset in range(*self.match.span(field)):
            values *= 10
            values += self.characters[offset:][self.starts] - ord("0")
        return values

    def seconds(self) -> Floats:
        """Two rows: with the day first, and with the month first."""
        if self.text("left"):
            left, right = self.number("left"), self.number("right")
            days = [self._days(right, left), self._days(left, right)]
        elif self.text("year"):
            month = self.number("month", _MONTH_NUMBERS.get(self.text("name"), 0))
            days = [self._days(month, self.number("day", 1))] * 2
        else:
            days = [np.zeros(len(self.starts))] * 2
        whole = 86400 * np.array(days) + self._clock()
        if not self.text("year") and (self.text("zone") or self.text("sign")):
            whole %= 86400
        nanoseconds = self.number("fraction") * 10 ** (9 - len(self.text("fraction")))
        return np.asarray(whole + nanoseconds / 1e9)

    def _days(self, month: Integers, day: Integers) -> Floats:
        year = self.number("year")
        if len(self.text("year")) == 2:
            year += np.where(year < _FIRST_SHORT_YEAR, 2000, 1900)
        months = (12 * (year - 1970) + month - 1).astype("M8[M]")
        first, following = (
            (months + np.timedelta64(later, "M")).astype("M8[D]").astype(np.int64)
            for later in (0, 1)
        )
        valid = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        if not any(map(self.text, ("day", "left", "name"))):
            valid &= (year >= _MONTHLY_YEARS[0]) & (year <= _MONTHLY_YEARS[1])
        return np.where(valid, first + day - 1, np.nan)

    def _clock(self) -> Floats:
        """Whole seconds since midnight, in UTC if there is a zone."""
        hour, minute, second = (self.number(field) for field in ("hour", "minute", "second"))
        valid = (minute < 60) & (second <= 60)
        if half := self.text("half"):
            valid &= hour <= 12
            hour = hour % 12 + (12 if half == "p" else 0)
        valid &= (hour < 24) | ((hour == 24) & (minute + second == 0))
        zone_hour, zone_minute = self.number("zone_hour"), self.number("zone_minute")
        valid &= (zone_hour < 24) & (zone_minute < 60)
        offset = (60 * zone_hour + zone_minute) * (-1 if self.text("sign") == "-" else 1)
        offset += 60 * _ZONE_HOURS.get(self.text("zone"), 0)
        return np.where(valid, 3600 * hour + 60 * (minute - offset) + second, np.nan)
