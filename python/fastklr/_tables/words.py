"""Free text as words: tf-idf weights, and the linear scores that stand for a text in a model."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from fastklr import _core
from fastklr._arrays import Csr, Floats
from fastklr._models.linear import LinearFunction

MAX_TERMS = 100_000
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""
_TOKEN = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|[!?$€£%\U0001f300-\U0001faff]")


def terms_of(text: str) -> list[str]:
    """Words and pairs of neighbours. In a script without spaces, each character is a word."""
    words = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
    return words + list(map(" ".join, pairwise(words)))


@dataclass(frozen=True, eq=False)
class TermWeights:
    terms: list[str]
    rarities: Floats
    """The inverse document frequency of each."""

    @classmethod
    def learn(cls, texts: Iterable[str]) -> Self:
        """Keep the commonest terms among those that occur in two different texts or more."""
        distinct = set(texts)
        counts = Counter(term for text in distinct for term in set(terms_of(text)))
        shared = sorted((-count, term) for term, count in counts.items() if count > 1)[:MAX_TERMS]
        frequencies = -np.array([count for count, _ in shared], np.float64)
        return cls(
            [term for _, term in shared], 1 + np.log((1 + len(distinct)) / (1 + frequencies))
        )

    def rows(self, texts: Sequence[str]) -> Csr:
        """A row of length 1 for each text, with (1 + log count) · rarity for each of its terms."""
        places, width = self._places, len(self.terms)
        found = [[places[term] for term in terms_of(text) if term in places] for text in texts]
        owners = np.repeat(np.arange(len(texts)), list(map(len, found)))
        terms = np.fromiter((term for each in found for term in each), np.int64, len(owners))
        entries, counts = np.unique(owners * width + terms, return_counts=True)
        owners, terms = np.divmod(entries, max(width, 1))
        values = (1 + np.log(counts)) * self.rarities[terms]
        values /= np.sqrt(np.bincount(owners, np.square(values)))[owners]
        offsets = np.searchsorted(owners, np.arange(len(texts) + 1))
        return Csr(values, terms, offsets, (len(texts), width))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: place for place, term in enumerate(self.terms)}


@dataclass(frozen=True, eq=False)
class WordModel:
    weights: TermWeights
    function: LinearFunction

    def scores(self, texts: Sequence[str]) -> Floats:
        """A row for each text."""
        return self.function.scores(self.weights.rows(texts), _core.Run(1))
