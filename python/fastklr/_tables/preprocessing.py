"""What a model of a table is saved with. `stored.py` has its form in the file."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from fastklr._tables.encoding import TableEncoding
from fastklr._tables.sparse_scaling import SparseScaling
from fastklr._tables.vocabulary import Vocabulary


@dataclass(frozen=True)
class Validation:
    """The scores on held-out folds, by name; None where there is none."""

    scores: dict[str, float | None]
    baselines: dict[str, float | None]
    """Those of the class shares, or of the mean."""
    folds: int
    rows: int


class Owner(NamedTuple):
    """The table estimator around a saved model."""

    estimator: str
    parameters: dict[str, Any]
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Preprocessing:
    encoding: TableEncoding | SparseScaling
    labels: list[str]
    """Each class as it was typed."""
    rows: int
    validation: Validation
    owner: Owner | None = None

    def __repr__(self) -> str:
        return f"<{len(self.encoding.feature_names)} features>"

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.labels)
