"""What the text of a cell means: nothing, a number or a category."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from fastklr._arrays import Floats, Integers
from fastklr._files.sparse_text import parse_rows

NO_VALUE = frozenset(
    ("", "?", "na", "n/a", "n.a.", "nan", "<na>", "null", "\\n", "#n/a", "#div/0!", "#value!",
     "#ref!", "#num!", "#name?", "#null!")
)  # fmt: skip
"""In lower case."""
NO_NUMBER = NO_VALUE | {"none", "-", "--", "–", "—", "."}
TRUTH_VALUES = {"false": "0", "true": "1"}

_CURRENCY = "[$€£¥₹₩₽]"
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>[-+]?)(?P<before>{_CURRENCY}?) ?(?P<late_sign>-?)"
        rf"(?P<digits>(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?)"
        rf" ?(?P<after>{_CURRENCY}|%|°?[^\W\d_]{{1,8}}(?:/[^\W\d_]{{1,3}})?(?:\^\d)?|°|)"
    )
    for mark, group in (".,", ",.")
}
# A mark is decimal unless it could be the one in 1,234; a repeated mark shows that the other is.
_PROOFS = {
    mark: re.compile(
        rf"[{mark}](?:(?=\d)(?!\d{{3}}(?![\deE]))|(?<=\d{{4}}.)\d|(?<!\d.)\d|(?<=0.)(?<!\d0.)\d"
        rf"|(?<=[{group} '’]\d{{3}}.)\d)"
    )
    for mark, group in (".,", ",.")
}
_GROUPS = {".": re.compile(r",\d{3},\d"), ",": re.compile(r"\.\d{3}\.\d")}
_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(?:\.0*)?")
_ODD_NUMBER = re.compile(
    r"(?i:inf(inity)?)|\d+(,\d{2,3})+(\.\d+)?|\D{0,12}(\d+[.,]\d+)\D{0,20}|[A-Z]{3} -?[\d.,]+"
)
_DURATION = re.compile(r"(-?\d{1,9}) days?,? \+?(\d\d?):(\d\d):(\d\d)(?:\.(\d{1,9}))?")
_SIGNS = {ord("−"): "-"} | {ord(sign): f"^{n}" for n, sign in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}  # 10² ≠ 102
_DECORATION = " ()<>=≤≥~≈*+-'\"!?"
_OPEN_END = re.compile(r"^(?:[<>]=?|[≤≥]) ?|(?<=[^-+]) ?\+$")
_MULTIPLIERS = frozenset(
    ("k", "K", "M", "MM", "B", "G", "T", "mn", "bn", "Mn", "Bn", "mil", "mln", "Mio", "Mrd", "Tsd",
     "thousand", "million", "billion", "lakh", "crore", "万", "億", "亿", "%")
)  # fmt: skip


class Quantity(NamedTuple):
    value: float
    unit: str


class Distinct(NamedTuple):
    """A column as its different cells, so that each is read once."""

    cells: list[str]
    codes: Integers
    """For each row, the position of its cell."""

    @classmethod
    def of(cls, cells: Sequence[str]) -> Self:
        positions: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))
        return cls(list(positions), codes)

    def expanded(self) -> list[str]:
        cells: list[str] = np.array(self.cells, object)[self.codes].tolist()
        return cells


def clean(cell: str) -> str:
    """Remove the differences that a reader cannot see."""
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def _plain(cell: str) -> str:
    if cell.isascii():
        return cell.strip()
    return unicodedata.normalize("NFKC", cell.translate(_SIGNS)).strip()


def is_missing(cell: str) -> bool:
    return _plain(cell).lower() in NO_NUMBER


def quantity(cell: str, mark: str) -> Quantity | None:
    """Read -1,234.5, $12 or 3 kg, with `mark` as the decimal mark.

    A duration as pandas writes it, 2 days 03:00:00, is a bare number of seconds.
    """
    match = _NUMBERS[mark].fullmatch(_plain(cell))
    if match is None and (duration := _DURATION.fullmatch(cell.strip())):
        days, hours, minutes, seconds = map(int, duration.groups()[:4])
        whole = 86400 * days + 3600 * hours + 60 * minutes + seconds
        return Quantity(whole + int((duration[5] or "").ljust(9, "0")) / 1e9, "")
    if match is None or (match["sign"] and match["late_sign"]):
        return None
    digits = re.sub(rf"[^\d{mark}eE+-]", "", match["digits"]).replace(mark, ".")
    value = float(match["sign"] + match["late_sign"] + digits)
    return Quantity(value, match["before"] + match["after"])


def is_number(cell: str) -> bool:
    """Whether it is a bare number, under either decimal mark."""
    return any(found and not found.unit for found in (quantity(cell, mark) for mark in ".,"))


def resembles_number(cell: str) -> bool:
    """Also true of <5, (12.5), 3 kg, USD 9.50 and 1,23,456."""
    core = _plain(cell).strip(_DECORATION)
    return bool(_ODD_NUMBER.fullmatch(core)) or any(quantity(core, mark) for mark in ".,")


def whole_number(cell: str) -> int | None:
    """The value of 7, +7 or 7.0. Codes such as 007 have none."""
    match = _WHOLE.fullmatch(_plain(cell))
    return int(match[1]) if match else None


def proven_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these numbers cannot be read without."""
    text = "\n".join(cells)
    text = text if text.isascii() else _plain(text)
    present = {mark for mark in ".," if mark in text}
    proven = {mark for mark in present if _PROOFS[mark].search(text)}
    return proven or {mark for mark in ".," if present - {mark} and _GROUPS[mark].search(text)}


def simple_numbers(cells: Sequence[str], mark: str) -> Floats | None:
    """The quick way, for a column of bare numbers and empty cells (NaN); else None."""
    text = "\n".join(cells)
    if "_" in text or (mark == "," and "." in text):  # float() would take 1_0 and 1.234
        return None
    if mark == ",":
        text, cells = text.replace(",", "."), [cell.replace(",", ".") for cell in cells]
    # The core's reader of labels is several times faster than float(), and skips empty lines.
    if text.isascii() and not any(sign in text for sign in "#:\r"):
        with suppress(ValueError):
            _, labels, breaks = parse_rows(text.encode())
            filled = (
                slice(None) if len(labels) == len(cells) else np.fromiter(map(bool, cells), bool)
            )
            values = np.full(len(cells), np.nan)
            if breaks == len(cells) - 1 and len(labels) == len(values[filled]):
                values[filled] = labels[:, 0]
                return values
    if not all(cells):
        cells = [cell or "nan" for cell in cells]
    try:
        values = np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def is_multiplier(unit: str) -> bool:
    """Whether a bare number is ambiguous in this unit: beside 1.2K, 500 may mean 0.5K or 500K."""
    return unit in _MULTIPLIERS or bool(re.fullmatch(rf"{_CURRENCY}[^\W\d]+", unit))


def number(cell: str, mark: str, unit: str) -> float:
    """NaN if the cell is empty, and infinity if it is anything but a number in this unit.

    An open-ended value, such as >20 or 20+, counts as its bound.
    """
    try:
        if not unit and "_" not in cell and (mark == "." or "." not in cell):
            return float(cell.replace(mark, "."))
    except ValueError:
        pass
    if is_missing(cell):
        return math.nan
    found = quantity(cell, mark) or quantity(_OPEN_END.sub("", _plain(cell)), mark)
    if found is None or found.unit not in (unit, ""):
        return math.inf
    is_ambiguous = found.unit != unit and found.value != 0 and is_multiplier(unit)
    return math.inf if is_ambiguous else found.value


def exact_key(cell: str) -> str:
    """Equal for cells that surely name one category."""
    whole = whole_number(cell)
    return clean(cell) if whole is None else str(whole)


def caseless_key(cell: str) -> str:
    key = exact_key(_plain(cell)).casefold().replace("’", "'").replace("–", "-")
    return key.removesuffix(".") or key


def loose_key(cell: str) -> str:
    """Also equal for cells that a spreadsheet or pandas would turn into one value."""
    if is_missing(cell):
        return ""
    cell = TRUTH_VALUES.get(cell.strip().lower(), cell)
    values = (quantity(cell, mark) for mark in ".,")
    return next((repr(it.value) for it in values if it and not it.unit), caseless_key(cell))


def name_key(name: str) -> str:
    """Equal for petal_width, PetalWidth and Petal width."""
    return re.sub(r"[\s_-]", "", _plain(name).casefold())


def quoted(texts: Iterable[str], most: int = 5) -> str:
    """A short list for a message."""
    shown = [repr(text if len(text) <= 40 else text[:37] + "...") for text in texts]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}" + ("" if amount == 1 else "es" if noun.endswith("s") else "s")
