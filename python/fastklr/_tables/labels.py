"""The classes of a target column, kept as they were typed."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Integers
from fastklr._fitting.targets import MAX_CLASSES
from fastklr._tables.cells import NO_VALUE, counted, is_number, quoted, whole_number
from fastklr._tables.vocabulary import Vocabulary

_MANY = 20
_RARE = 5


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
    kind = "a continuous quantity" if all(map(is_number, words[:20])) else "names or IDs"
    remedy = "If they are classes, and some repeat, add --many-classes."
    if len(words) > MAX_CLASSES:
        remedy = f"The limit is {MAX_CLASSES:,} classes."
    return ValueError(
        f"There are {len(words):,} different values in {where}, such as {quoted(words[:3])}: "
        f"that looks like {kind}, but fit predicts classes. Is it the right --target? {remedy}"
    )
