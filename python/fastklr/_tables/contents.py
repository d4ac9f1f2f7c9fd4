"""Telling from a column's cells whether they are numbers, free text or identifiers.

Nothing here depends on the order of the rows.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fastklr._arrays import Integers
from fastklr._tables.cells import (
    is_missing,
    is_multiplier,
    is_number,
    quantity,
    quoted,
    resembles_number,
    whole_number,
)
from fastklr._tables.words import UNSPACED

_SAMPLE = 2000
"""Different cells that decide a kind. Shares among them are then right to about 1%."""
_FEW_GRADES = 12
"""Enough for school years and rating scales."""
_FEWEST_MEANT = 3
"""One or two odd cells may be slips, and more are a pattern."""
_CODE_SHARE = 0.02
"""Among numbers, rarer cells with letters are taken for slips however many they are."""
_PHRASE_WORDS = 3
"""The mean number of words from which cells are phrases. Names and labels mostly have two."""
_NAME_WORDS = 5
"""Capitalised cells that are shorter on average are names, even with titles and middle names."""
_RECURRING_SHARE = 0.25
"""Of the words. It is over a half in a few dozen English sentences, and near 0 in random keys."""

_ID_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid|identifier|key|pk)|id .*|index|idx|row|#|unnamed: \d+|level 0"
    r"|index level \d+|serial|(tele)?phone|mobile|ssn|(s|sl|sr|seq)? ?(no|nr|number)"
    r"|(.* )?(row|record|case|serial|customer|client|user|member|account|patient|subject|employee"
    r"|student|passenger|order|invoice|ticket|booking|transaction|policy|loan|item|product|sample"
    r"|phone|ref|reference) ?(id|no|nr|num|number|code|#)"
)
_CODE = re.compile(r"(?![a-z]+ |[A-Z][a-z]+ )(?=.*\d)(?=.*[A-Za-z])[\w ./#-]+")
_VERSION = re.compile(r"\d+\.\d\d?(\.\d+)+")
_LETTER_SUFFIX = re.compile(r"\d{4,}([A-Z]{1,2})")
_WORD = re.compile(rf"[{UNSPACED}]{{2}}|(?<!\S)[^\w\s]*[^\W\d_][^\s{UNSPACED}]*(?!\S)")
"""In a script without spaces, two characters count as a word."""


def sample(cells: Sequence[str], counts: Integers) -> Counter[str]:
    """Some of the different cells that have a value, chosen by their hashes, with their counts."""
    chosen = np.flatnonzero(counts)
    if len(chosen) > _SAMPLE:
        encoded = (cell.encode(errors="replace") for cell in cells)
        hashes = np.fromiter(map(zlib.crc32, encoded), np.uint32, len(cells))[chosen]
        chosen = chosen[hashes <= np.partition(hashes, _SAMPLE)[_SAMPLE]]
    pairs = sorted((cells[at], int(counts[at])) for at in chosen.tolist())
    return Counter({cell: count for cell, count in pairs if not is_missing(cell)})


def is_id_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.-]+", " ", name)
    return bool(_ID_NAME.fullmatch(words.strip().lower()))


def are_numbers(name: str, counts: Counter[str], notes: list[str]) -> bool:
    """True also if only some cells are numbers, so that the others get an error."""
    numeric = {cell for cell in counts if resembles_number(cell)}
    share = sum(counts[cell] for cell in numeric)
    if 2 * share < counts.total() and 2 * len(numeric) <= len(counts):
        return False
    odd = [cell for cell in counts if not is_number(cell)]
    if not odd or unit_of(counts):
        return True
    bare = counts.keys() - odd
    if is_id_name(name) or _are_codes(odd, list(bare)):
        return False
    if all(map(_VERSION.fullmatch, odd)) and sum(counts[cell] for cell in odd) >= max(
        _FEWEST_MEANT, _CODE_SHARE * counts.total()
    ):
        return False
    # Grades such as 1, 2, 3+ or 1st, 2nd: a few words, each too common to be a slip.
    graded = (
        len(counts) <= _FEW_GRADES
        and all(whole_number(cell) is not None for cell in bare)
        and min(counts[cell] for cell in odd) >= (_FEWEST_MEANT if bare else 1)
    )
    if graded and bare:
        notes.append(f"Took column {name!r} for text, as it has {quoted(odd, 3)} among numbers.")
    return not graded


def _are_codes(odd: list[str], bare: list[str]) -> bool:
    """Whether cells such as QR7041 or 7041B show that the digits beside them are codes too."""
    codes = 0
    for cell in map(str.strip, odd):
        if suffix := _LETTER_SUFFIX.fullmatch(cell):
            codes += not is_multiplier(suffix[1])
        else:
            codes += bool(_CODE.fullmatch(cell)) and not resembles_number(cell)
    enough = max(_FEWEST_MEANT, _CODE_SHARE * (len(odd) + len(bare)))
    return codes >= enough and all(cell.strip().isalnum() for cell in bare)


def unit_of(counts: Counter[str]) -> str:
    """The unit that most cells have, if none has another."""
    units: Counter[str] = Counter()
    for cell, count in counts.items():
        if (found := quantity(cell, ".") or quantity(cell, ",")) and found.unit:
            units[found.unit] += count
    return next(iter(units)) if len(units) == 1 and 4 * units.total() > 3 * counts.total() else ""


def phrase_length(cells: Sequence[str]) -> float:
    """The mean number of words if these different cells are phrases whose words recur; else 0."""
    words = [_WORD.findall(cell) for cell in cells]
    length = sum(map(len, words)) / max(len(cells), 1)
    if length < _PHRASE_WORDS:
        return 0
    capitalised = sum(word.istitle() for it in words for word in it)
    if length < _NAME_WORDS and 4 * capitalised > 3 * length * len(cells):
        return 0
    uses = Counter(word for it in words for word in {word.casefold() for word in it})
    recurring = sum(count for count in uses.values() if count > 1)
    return length if recurring >= _RECURRING_SHARE * uses.total() else 0
