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
    def learn(
        cls,
        counts: Counter[str],
        letter_case: str,
        where: str,
        notes: list[str],
        has_options: bool = True,
    ) -> Self:
        """Merge the spellings of each word. `letter_case` is "keep", "ignore" or "auto".

        The commonest word comes first, and ties are in order of spelling. The notes recommend
        the command's options only if `has_options`.
        """
        spellings = _merge(counts, exact_key)
        groups = [group for group in _group(spellings, caseless_key) if len(group) > 1]
        if letter_case == "auto" and _are_codes(spellings, groups):
            advice = "; --letter-case ignore merges them" if has_options else ""
            notes.append(f"In {where}, took {quoted(groups[0])} for different codes{advice}.")
        elif groups and letter_case != "keep":
            advice = "; --letter-case keep tells them apart" if has_options else ""
            notes.append(f"In {where}, took {quoted(groups[0])} for one value{advice}.")
            spellings = _merge(spellings, caseless_key)
        return cls(_commonest_first(spellings))

    def positions(self, cells: Sequence[str], loosely: bool = True) -> Integers:
        """The word that each cell is, or else the nearest spelling; -1 for none.

        `loosely` lets an empty cell match None or NA, which pandas reads as one.
        """
        known = {cell: self._position(cell, loosely) for cell in set(cells)}
        return np.fromiter(map(known.__getitem__, cells), np.intp, len(cells))

    def _position(self, cell: str, loosely: bool) -> int:
        for key in (str, exact_key, caseless_key, loose_key):
            if key not in self._indexes:
                backwards = reversed(list(enumerate(self.words)))  # so that the earlier word wins
                self._indexes[key] = {key(word): place for place, word in backwards}
            if (place := self._indexes[key].get(key(cell))) is not None and (loosely or key(cell)):
                return place
        return -1

    @cached_property
    def _indexes(self) -> dict[Callable[[str], str], dict[str, int]]:
        """The words' positions under each key, built when a cell first needs that key."""
        return {}


def _commonest_first(counts: Counter[str]) -> list[str]:
    return sorted(sorted(counts), key=counts.__getitem__, reverse=True)


def _group(counts: Counter[str], key: Callable[[str], str]) -> Iterable[list[str]]:
    """Each group starts with its commonest member."""
    groups = defaultdict(list)
    for word in _commonest_first(counts):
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
