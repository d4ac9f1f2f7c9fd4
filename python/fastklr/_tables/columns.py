"""Deciding what each column of a training table holds, and learning its encoding."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastklr._arrays import Floats
from fastklr._tables.cells import (
    clean,
    counted,
    is_missing,
    is_number,
    quantity,
    quoted,
    resembles_number,
    simple_numbers,
    whole_number,
)
from fastklr._tables.encoding import NumberColumn, TextColumn
from fastklr._tables.table import Table, find_columns
from fastklr._tables.vocabulary import Vocabulary

MAX_CATEGORIES = 1000
_FEW_VALUES = 12
_SAMPLE = 2000
_ID_NAME = re.compile(
    r"(?i:(.*[\s_.-])?id|id[\s_.-].*|index|idx|row|(row[\s_]?)?(no\.?|nr\.?|number)|#|unnamed: 0)"
    r"|.*[a-z]I[dD]"
)
_ADVICE = ", or name the column in --text or --ignore"


@dataclass(frozen=True)
class Roles:
    """What the user has said about the columns."""

    ignore: Sequence[str] = ()
    text: Sequence[str] = ()
    number: Sequence[str] = ()
    letter_case: str = "auto"


def learn_columns(
    table: Table, target: int, roles: Roles, notes: list[str]
) -> list[NumberColumn | TextColumn]:
    """Encode all columns but the target and those that can say nothing about a new row."""
    ignored, texts, numbers = (
        set(find_columns(list(dict.fromkeys(names)), table.names, table.source))
        for names in (roles.ignore, roles.text, roles.number)
    )
    for at in (ignored | texts) & numbers | ignored & texts | (ignored | numbers) & {target}:
        raise ValueError(f"The options give column {table.names[at]!r} two roles.")
    learnt: dict[int, NumberColumn | TextColumn] = {}
    units: dict[int, str] = {}
    left_out: dict[str, list[str]] = {}

    def keep(at: int, outcome: NumberColumn | TextColumn | str) -> None:
        if isinstance(outcome, str):
            left_out.setdefault(outcome, []).append(table.names[at])
        else:
            learnt[at] = outcome

    for at, name in enumerate(table.names):
        if at == target or at in ignored:
            continue
        cells = table.columns[at]
        if not name:
            _check_unnamed(table, at, notes)
        elif at in numbers or (at not in texts and _holds_numbers(name, cells, notes)):
            units[at] = _unit(cells)
        else:
            keep(at, _text_column(name, cells, at in texts, roles.letter_case, notes))
    for (at, unit), values in zip(units.items(), table.numbers(units, _ADVICE), strict=True):
        keep(at, _number_column(table.names[at], unit, values, at in numbers))
    omissions = [f"Left out {quoted(names, 8)}: {reason}." for reason, names in left_out.items()]
    if not learnt:
        raise ValueError(" ".join([f"{table.source} has no column to predict from.", *omissions]))
    notes.extend(omissions)
    return [learnt[at] for at in sorted(learnt)]


def _check_unnamed(table: Table, at: int, notes: list[str]) -> None:
    cells = table.columns[at]
    row = next((row for row, cell in enumerate(cells) if cell.strip()), None)
    if row is not None and at > 0:
        raise ValueError(
            f"{table.source}: column {at + 1} has no name, but has {quoted([cells[row]])} on line "
            f"{table.lines[row]}. Name it in the header, or give the header's line in --header."
        )
    if row is not None:
        notes.append("Left out the first column: it has no name, so it labels the rows.")


def _sample(cells: Sequence[str]) -> Counter[str]:
    """Evenly spaced cells among those with a value."""
    missing = {cell for cell, _ in Counter(cells).most_common(20) if is_missing(cell)}
    filled = [cell for cell in cells if cell not in missing] if missing else cells
    counts = Counter(filled[:: len(filled) // _SAMPLE + 1])
    return Counter({cell: count for cell, count in counts.items() if not is_missing(cell)})


def _holds_numbers(name: str, cells: Sequence[str], notes: list[str]) -> bool:
    """True also if only some cells are numbers, so that the others get an error."""
    if simple_numbers(cells, ".") is not None:
        return True
    counts = _sample(cells)
    numeric = {cell for cell in counts if resembles_number(cell)}
    share = sum(counts[cell] for cell in numeric)
    if 2 * share < counts.total() and 2 * len(numeric) <= len(counts):
        return False
    odd = [cell for cell in counts if not is_number(cell)]
    if not odd or _unit(cells):
        return True
    # Grades such as 1, 2, 3+ or 1st, 2nd: a few words, each too common to be a slip.
    bare = [cell for cell in counts if cell not in odd]
    graded = (
        len(counts) <= _FEW_VALUES
        and all(whole_number(cell) is not None for cell in bare)
        and min(counts[cell] for cell in odd) >= (3 if bare else 1)
    )
    if graded and bare:
        notes.append(f"Took column {name!r} for text, as it has {quoted(odd, 3)} among numbers.")
    return not graded


def _unit(cells: Sequence[str]) -> str:
    """The unit that most cells have, if none has another."""
    if simple_numbers(cells[:_SAMPLE], ".") is not None and any(cells[:_SAMPLE]):
        return ""
    units: Counter[str] = Counter()
    counts = _sample(cells)
    for cell, count in counts.items():
        if (found := quantity(cell, ".") or quantity(cell, ",")) and found.unit:
            units[found.unit] += count
    return next(iter(units)) if len(units) == 1 and 4 * units.total() > 3 * counts.total() else ""


def _number_column(name: str, unit: str, values: Floats, forced: bool) -> NumberColumn | str:
    """The encoding, or the reason to have none."""
    known = values[~np.isnan(values)]
    if not len(known):
        return "all cells are empty"
    if known.min() == known.max():
        return "there is only one value"
    is_id = _ID_NAME.fullmatch(name) and not (known % 1).any()
    if is_id and not forced and len(np.unique(known)) == len(values):
        return "the values identify the rows (--number keeps such a column)"
    size = 2.0 ** (np.frexp(np.abs(known).max())[1] - 1)  # so that squares stay in range
    fill = float(np.median(known / size))
    filled = np.where(np.isnan(values), fill, values / size)
    centre, scale = float(filled.mean()), float(filled.std())
    return NumberColumn(name, unit, float(fill * size), float(centre * size), float(scale * size))


def _text_column(
    name: str, cells: Sequence[str], forced: bool, letter_case: str, notes: list[str]
) -> TextColumn | str:
    """The encoding, or the reason to have none."""
    counts = Counter(cells)
    filled = len(cells) - sum(count for cell, count in counts.most_common(20) if not clean(cell))
    once = sum(count == 1 for count in counts.values())
    if not forced and filled and (once >= filled >= 5 or (once > 20 and 2 * once > filled)):
        return "most values occur once, like names, IDs or dates (--text keeps such a column)"
    words = Vocabulary.learn(counts, letter_case, f"column {name!r}", notes).words
    if len(words) < 2:
        return "there is only one value"
    if len(words) > MAX_CATEGORIES:
        notes.append(
            f"Column {name!r} has {counted(len(words), 'value')}; the commonest "
            f"{MAX_CATEGORIES:,} became categories."
        )
    return TextColumn(name, Vocabulary(words[:MAX_CATEGORIES]))
