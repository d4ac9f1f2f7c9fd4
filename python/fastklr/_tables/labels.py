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

_MOST_FRACTIONS = 20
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


def learn_labels(cells: Sequence[str], where: str, letter_case: str, notes: list[str]) -> Labels:
    counts = Counter(cells)
    if len(counts) > 10 * MAX_CLASSES:
        raise _not_classes(where, list(counts))
    blank = {cell for cell in counts if is_unlabelled(cell)}
    if not all(is_number(cell) for cell in counts.keys() - blank):
        blank -= {"NA", "Na"}  # among words they are more likely North America, or sodium
    unlabelled = sum(counts.pop(cell) for cell in blank)
    words = Vocabulary.learn(counts, letter_case, where, notes).words
    if len(words) < 2:
        found = f"only the class {quoted(words)}" if words else "no labels"
        raise ValueError(f"There is {found} in {where}, and a classifier needs 2 classes or more.")
    classes = _values(words)
    order = np.argsort(classes)
    typed = [words[n] for n in order]
    positions = Vocabulary(typed).positions(cells)
    if blank:
        positions[[cell in blank for cell in cells]] = -1
        notes.append(
            f"Left out {counted(unlabelled, 'row')} without a label ({quoted(sorted(blank))})."
        )
    _check_sizes(typed, np.bincount(positions[positions >= 0]), where, notes)
    return Labels(typed, classes[order], positions)


def _values(words: list[str]) -> NDArray[Any]:
    wholes = [whole_number(word) for word in words]
    if None not in wholes:
        return np.array(wholes, np.int64)
    if sorted(word.lower() for word in words) == ["false", "true"]:
        return np.array([word.lower() == "true" for word in words])
    return np.array(words, object)


def _check_sizes(typed: list[str], sizes: Integers, where: str, notes: list[str]) -> None:
    fractions = sum(is_number(word) and not word.lstrip("+-").isdecimal() for word in typed)
    fractions *= any(whole_number(word) is None for word in typed)
    crowded = len(typed) > 50 and sizes.sum() < 3 * len(typed)
    mostly_single = 2 * np.count_nonzero(sizes == 1) > sizes.sum()
    if len(typed) > MAX_CLASSES or fractions > _MOST_FRACTIONS or crowded or mostly_single:
        raise _not_classes(where, typed)
    if rare := [word for word, size in zip(typed, sizes, strict=True) if size < _RARE]:
        notes.append(
            f"Fewer than {_RARE} rows have the label {quoted(rare)}: too few to learn or to "
            "cross-validate well. Is it mistyped?"
        )


def _not_classes(where: str, words: list[str]) -> ValueError:
    kind = "a continuous quantity" if all(map(is_number, words[:20])) else "names or IDs"
    return ValueError(
        f"There are {len(words):,} different values in {where}, such as {quoted(words[:3])}: "
        f"that looks like {kind}, and fit predicts classes (at most {MAX_CLASSES:,}, of several "
        "rows each). Name the column of classes in --target."
    )
