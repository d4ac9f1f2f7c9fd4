"""One column of typed values, read so that it gives what its text in a CSV file would give."""

import datetime
import re
from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Floats
from fastklr._tables.cells import Distinct
from fastklr._tables.dates import seconds_of

_BLOCK = 16384
"""Values converted at a time, so that the temporary arrays stay in the cache."""
_REMEMBERED = 100_000
"""Objects whose text is kept: enough for every second of a day, or every day of a lifetime."""
_POWERS = np.array([float(10**n) for n in range(23)])
"""The powers of ten that a float64 holds exactly."""
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class TypedArray:
    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None
    """Empty cells, beside any None, NaN or NaT among the values."""
    is_categorical: bool = False

    def checked(self, where: str) -> Self:
        """Refuse what is no cell of a table, and give objects a NumPy type where they share one."""
        values = self.values
        if values.ndim != 1 or values.dtype.kind == "V":
            raise _nested(where, "an array")
        if values.dtype.kind not in "OT":
            types = {values.dtype.type}
        else:
            values = values.astype(object, copy=False)
            if self.missing is not None:
                values = np.where(self.missing, np.array(None), values)
            types = set(map(type, values.tolist()))
        for kind in types:
            if issubclass(kind, complex | np.complexfloating):
                raise ValueError(f"Complex data not supported: {where} has complex numbers.")
            is_nested = issubclass(kind, Collection) and not issubclass(kind, str | bytes)
            if is_nested or not issubclass(kind, Hashable):
                raise _nested(where, f"a {kind.__name__}")
        if values.dtype.kind != "O":
            return self
        blank = {kind for kind in types if kind.__name__ in ("NoneType", "NAType", "NaTType")}
        types -= blank
        if not all(map(_is_numeric, types)):
            return replace(self, values=values, missing=None)
        missing = np.array([type(it) in blank for it in values.tolist()], bool) if blank else None
        if missing is not None:
            values = np.where(missing, 0, values)
        dtype: type = np.float32 if types == {np.float32} else np.float64
        if all(issubclass(kind, Integral) for kind in types):
            dtype = np.int64
        with suppress(OverflowError):  # Numbers that are too large are read from their text.
            values = values.astype(dtype)
        return replace(self, values=values, missing=missing)

    def take(self, rows: slice | list[int]) -> Self:
        missing = None if self.missing is None else self.missing[rows]
        return replace(self, values=self.values[rows], missing=missing)

    def numbers(self) -> Floats | None:
        """Durations are in seconds. The result may share the input's memory."""
        kind = self.values.dtype.kind
        if kind == "m":
            return self._blanked(seconds_of(self.values))
        if kind == "f" and self.values.itemsize < 8:
            return self._blanked(_widened(self.values))
        if kind in "iuf":
            return self._blanked(np.ascontiguousarray(self.values, np.float64))
        return None

    def dates(self) -> Floats | None:
        return self._blanked(seconds_of(self.values)) if self.values.dtype.kind == "M" else None

    def _blanked(self, values: Floats) -> Floats:
        return values if self.missing is None else np.where(self.missing, np.nan, values)

    @cached_property
    def distinct(self) -> Distinct:
        if self.values.dtype.kind in "biufmM":
            unique, codes = np.unique(self.values, return_inverse=True)
            cells = list(map(_text, unique))
        else:
            text = lru_cache(_REMEMBERED, typed=True)(_mixed_text)
            texts = [it if type(it) is str else text(it) for it in self.values.tolist()]
            cells, codes = Distinct.of(texts)  # type: ignore[assignment]
        if self.missing is None:
            return Distinct(cells, codes)
        used, codes = np.unique(np.where(self.missing, len(cells), codes), return_inverse=True)
        merged = Distinct.of(np.array([*cells, ""], object)[used].tolist())
        return Distinct(merged.cells, merged.codes[codes])


def _is_numeric(kind: type) -> bool:
    return issubclass(kind, Real | Decimal) and not issubclass(kind, bool | np.timedelta64)


def _nested(where: str, found: str) -> TypeError:
    return TypeError(
        f"{where} has {found} in a cell, but each cell of the argument must be a string, a "
        "number, a date or empty. Give each part a column of its own."
    )


def _text(value: Any) -> str:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, float | np.floating | Decimal):
        return "" if value != value else "0" if value == 0 else str(value).removesuffix(".0")
    if isinstance(value, np.datetime64):
        return "" if np.isnat(value) else str(np.datetime_as_string(value, unit="auto"))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, datetime.timedelta):
        value = np.timedelta64(value)
    if isinstance(value, np.timedelta64):
        return _text(seconds_of(np.array([value]))[0])
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _mixed_text(value: Any) -> str:
    """Among strings, a zero after the number 1.234 shows that its point is no thousands mark."""
    text = _text(value)
    is_doubtful = not isinstance(value, str | bytes) and _LIKE_THOUSANDS.fullmatch(text)
    return text + "0" if is_doubtful else text


def _rounded(values: Floats, decimals: NDArray[np.intp]) -> Floats:
    """Scaling a whole number by an exact power of ten rounds just as parsing the decimal does."""
    scale = _POWERS[np.abs(decimals)]
    small: Floats = np.rint(values * scale) / scale
    if decimals.min() >= 0:
        return small
    return np.where(decimals >= 0, small, np.rint(values / scale) * scale)


def _widened(values: NDArray[Any]) -> Floats:
    """The float64 of each value's shortest decimal, which is what a CSV file holds of a float32.

    Each is rounded to 6, 7, 8 and 9 digits, and the first that rounds back to it is taken.
    """
    if values.itemsize < 4:
        unique, codes = np.unique(values, return_inverse=True)
        return unique.astype(str).astype(np.float64)[codes]
    result = np.empty(len(values))
    for start in range(0, len(values), _BLOCK):
        narrow = np.ascontiguousarray(values[start : start + _BLOCK])
        wide = narrow.astype(np.float64)
        with np.errstate(all="ignore"):
            exponent = np.floor(np.log10(np.abs(wide)))
            # The rest go through their text: the powers of ten run out, or at 2**87 the shortest
            # decimal is not the nearest one of its length.
            is_ordinary = (exponent >= -14) & (exponent <= 24)
            decimals = np.where(is_ordinary, 8 - exponent, 3).astype(np.intp)
            best = _rounded(wide, decimals)
            for fewer in (1, 2, 3):
                shorter = _rounded(wide, decimals - fewer)
                best = np.where(shorter.astype(np.float32) == narrow, shorter, best)
        rest = np.flatnonzero(~is_ordinary & np.isfinite(exponent))
        best[rest] = narrow[rest].astype(str).astype(np.float64)
        result[start : start + _BLOCK] = best
    return result
