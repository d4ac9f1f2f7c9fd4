"""The categories of a text column, or the classes of a target."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fastklr._arrays import Integers
from fastklr._tables.cells import caseless_key, exact_key, loose_key, quoted


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    """Each as it was most often typed."""

    @classmethod
    def learn(cls, counts: Counter[str], letter_case: str, where: str, notes: list[str]) -> Self:
        """Merge the spellings of each word. `letter_case` is "keep", "ignore" or "auto"."""
        spellings = _merge(counts, exact_key)
        groups = [group for group in _group(spellings, caseless_key) if len(group) > 1]
        if letter_case == "auto" and _are_codes(spellings, groups):
            notes.append(
                f"In {where}, took {quoted(groups[0])} for different codes; "
                "--letter-case ignore merges them."
            )
        elif groups and letter_case != "keep":
            notes.append(
                f"In {where}, took {quoted(groups[0])} for one value; "
                "--letter-case keep tells them apart."
            )
            spellings = _merge(spellings, caseless_key)
        return cls([word for word, _ in spellings.most_common()])

    def positions(self, cells: Sequence[str], loosely: bool = True) -> Integers:
        """The word that each cell is, or else the nearest spelling; -1 for none.

        `loosely` lets an empty cell match None or NA, which pandas reads as one.
        """
        known = {cell: self._position(cell, loosely) for cell in set(cells)}
        return np.fromiter(map(known.__getitem__, cells), np.intp, len(cells))

    def _position(self, cell: str, loosely: bool) -> int:
        for key, places in self._indexes:
            if (place := places.get(key(cell))) is not None and (loosely or key(cell)):
                return place
        return -1

    @cached_property
    def _indexes(self) -> list[tuple[Callable[[str], str], dict[str, int]]]:
        backwards = list(enumerate(self.words))[::-1]  # so that the earlier word wins
        return [
            (key, {key(word): place for place, word in backwards})
            for key in (str, exact_key, caseless_key, loose_key)
        ]


def _group(counts: Counter[str], key: Callable[[str], str]) -> Iterable[list[str]]:
    """Each group starts with its commonest member."""
    groups = defaultdict(list)
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        groups[key(word)].append(word)
    return groups.values()


def _merge(counts: Counter[str], key: Callable[[str], str]) -> Counter[str]:
    return Counter(
        {group[0].strip(): sum(counts[word] for word in group) for group in _group(counts, key)}
    )


def _are_codes(counts: Counter[str], groups: list[list[str]]) -> bool:
    """In a and A, or Aa and AA, the case is meant, provided that both are common."""
    return all(len(word) <= 2 for word in counts) and any(
        counts[second] >= max(3, counts[first] / 10) for first, second, *_ in groups
    )
