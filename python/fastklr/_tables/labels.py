"""Whether a target column has classes, and if so the classes as they were typed."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Integers
from fastklr._fitting.targets import MAX_CLASSES
from fastklr._tables import contents
from fastklr._tables.cells import (
    NO_VALUE,
    Distinct,
    counted,
    exact_key,
    is_number,
    quoted,
    whole_number,
)
from fastklr._tables.vocabulary import Vocabulary

_MANY = 20
_RARE = 5
_UNEVEN = 4
"""The ratio of the commonest value's rows to the rarest's from which a histogram has a shape."""
_SMOOTH = 0.5
"""The correlation of neighbouring values' counts; 21 unrelated counts seldom reach it."""


class Labels(NamedTuple):
    typed: list[str]
    """For each class."""
    classes: NDArray[Any]
    """Sorted. They are integers or booleans where a CSV reader would make them so."""
    positions: Integers
    """For each row, its class; -1 where it has no label."""


def is_unlabelled(cell: str) -> bool:
    """For a cell that names no class."""
    return cell.strip().lower() in NO_VALUE


def sample_of(column: Distinct) -> Counter[str]:
    """The cells that tell a column's unit and kind."""
    return contents.sample(column.cells, np.bincount(column.codes, minlength=len(column.cells)))


def is_measurement(name: str, cells: Sequence[str]) -> bool:
    """Whether a target has numbers that measure or count, and do not merely name classes."""
    sample = sample_of(Distinct.of(cells))
    if len(sample) < 2 or contents.is_id_name(name) or not contents.are_numbers(name, sample, []):
        return False
    counts: Counter[str] = Counter()
    for cell, count in sample.items():
        counts[exact_key(cell)] += count
    words, sizes = list(counts), np.array(list(counts.values()))
    if all(map(str.isdecimal, words)) and any(word[0] == "0" != word for word in words):
        return False  # codes such as 007
    if len(words) > MAX_CLASSES or not _resemble_classes(words, sizes):
        return True
    if len(words) <= _MANY:
        return False
    values = _values(words)
    return values.dtype == object or _are_counts(np.sort(values), sizes[np.argsort(values)])


def _are_counts(values: Integers, sizes: Integers) -> bool:
    """Whether many whole numbers, in order, are counts or ages and not the codes of classes."""
    steps = np.diff(values)
    if np.median(steps) > steps.min():  # codes are scattered, and measurements fill their range
        return False
    if values[0] not in (0, 1) or steps.min() > 1:
        return True
    # Classes are numbered from 0 or 1 too, but their sizes do not rise and fall with the number.
    deviations = np.sqrt(sizes) - np.sqrt(sizes).mean()
    is_smooth = deviations[1:] @ deviations[:-1] > _SMOOTH * (deviations @ deviations)
    return bool(is_smooth and sizes.max() >= _UNEVEN * sizes.min())


def learn_labels(
    cells: Sequence[str], where: str, letter_case: str, are_classes: bool, notes: list[str]
) -> Labels:
    """Unless `are_classes` says otherwise, refuse what looks like measurements or IDs."""
    counts = Counter(cells)
    if len(counts) > 10 * MAX_CLASSES:
        raise _not_classes(where, list(counts))
    blank = {cell for cell in counts if is_unlabelled(cell)}
    if not all(is_number(cell) for cell in counts.keys() - blank):
        blank -= {"NA", "Na"}  # among words they are more likely North America, or sodium
    unlabelled = sum(counts.pop(cell) for cell in blank)
    words = Vocabulary.learn(counts, letter_case, where, notes).words
    if len(words) < 2:
        found = f"is only one class, {quoted(words)}," if words else "are no labels"
        raise ValueError(f"There {found} in {where}, and a classifier needs 2 classes or more.")
    classes = _values(words)
    order = np.argsort(classes)
    typed = [words[n] for n in order]
    positions = Vocabulary(typed).positions(cells)
    if blank:
        positions[[cell in blank for cell in cells]] = -1
        notes.append(
            f"Left out {counted(unlabelled, 'row')} without a label ({quoted(sorted(blank))})."
        )
    sizes = np.bincount(positions[positions >= 0])
    accepted = sizes.max() > 1 and (are_classes or _resemble_classes(typed, sizes))
    if len(typed) > MAX_CLASSES or not accepted:
        raise _not_classes(where, typed)
    if rare := [word for word, size in zip(typed, sizes, strict=True) if size < _RARE]:
        notes.append(
            f"Fewer than {_RARE} rows have the label {quoted(rare)}: too few to learn or to "
            "cross-validate well. Is it mistyped?"
        )
    return Labels(typed, classes[order], positions)


def _values(words: list[str]) -> NDArray[Any]:
    wholes = [whole_number(word) for word in words]
    if None not in wholes:
        return np.array(wholes, np.int64)
    if sorted(word.lower() for word in words) == ["false", "true"]:
        return np.array([word.lower() == "true" for word in words])
    return np.array(words, object)


def _resemble_classes(typed: list[str], sizes: Integers) -> bool:
    if 2 * np.count_nonzero(sizes == 1) > sizes.sum():
        return False
    if len(typed) <= _MANY or not all(map(is_number, typed)):
        return True
    # Classes are numbered without fractions, and seldom with wide gaps or many that are rare.
    wholes = [number for number in map(whole_number, typed) if number is not None]
    if len(wholes) < len(typed):
        return all(word.isdecimal() for word in typed)  # codes such as 007
    return 4 * int((sizes < _RARE).sum()) <= len(typed) or (
        min(wholes) in (0, 1) and max(wholes) - min(wholes) < len(typed)
    )


def _not_classes(where: str, words: list[str]) -> ValueError:
    are_numbers = all(map(is_number, words[:20]))
    remedy = "If they are classes, and some repeat, add --many-classes."
    if len(words) > MAX_CLASSES:
        remedy = f"The limit is {MAX_CLASSES:,} classes."
    return ValueError(
        f"There are {len(words):,} different values in {where}, such as {quoted(words[:3])}: "
        f"that looks like {'a continuous quantity' if are_numbers else 'names or IDs'}, and not "
        f"like classes. Is it the right --target? {remedy}"
        + " To predict them as numbers, use --task regression."
        * are_numbers
    )
