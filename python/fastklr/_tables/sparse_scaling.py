"""From the rows of a sparse file to a model's features."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastklr._arrays import Csr, Floats, Integers, Rows, on_features
from fastklr._files.numbering import FeatureCount, uses_index_zero


@dataclass(frozen=True, eq=False)
class SparseScaling:
    """Keeps the features in use, and divides each by a scale.

    It does not centre them: that would fill the matrix, and would change neither a distance nor
    a linear model, whose intercept is not penalised.
    """

    used: Integers
    """The indices as the file writes them."""
    scales: Floats
    width: FeatureCount
    """That of the training file, as `load_svmlight` gives it."""

    @classmethod
    def learn(cls, X: Csr) -> Self:
        """Take the standard deviation, unless a feature is mostly 0.

        That of a rare word is tiny, and would make it outweigh all else. So those features take
        half the root mean square of their non-zeros; the two rules agree where half are 0.
        """
        rows, stored = X.shape[0], X.data != 0
        used, features, counts = np.unique(
            X.indices[stored], return_inverse=True, return_counts=True
        )
        largest = np.zeros(len(used))
        np.maximum.at(largest, features, np.abs(X.data[stored]))
        values = X.data[stored] / largest[features]
        means = np.bincount(features, values) / rows
        squares = np.bincount(features, (values - means[features]) ** 2)
        deviations = np.sqrt((squares + (rows - counts) * means**2) / rows)
        sizes = np.sqrt(np.bincount(features, values**2) / counts)
        scales = largest * np.where(2 * counts >= rows, deviations, sizes / 2)
        first = 0 if uses_index_zero(X) else 1
        return cls(used[scales > 0], scales[scales > 0], FeatureCount(X.shape[1] - first, first))

    @property
    def feature_names(self) -> list[str]:
        return [str(index) for index in self.used]

    def encode_dense(self, X: Floats) -> Floats:
        """For rows that are `width` wide."""
        return np.asarray(X[:, self.used - self.width.first_index] / self.scales)

    def encode(self, X: Csr) -> Rows:
        kept = on_features(X, self.used)
        values = kept.data / self.scales[kept.indices]
        if 2 * len(values) < kept.shape[0] * kept.shape[1]:
            indices, offsets = (np.asarray(part, np.int64) for part in (kept.indices, kept.indptr))
            return Csr(values, indices, offsets, kept.shape)
        return replace(kept, data=values).toarray()
