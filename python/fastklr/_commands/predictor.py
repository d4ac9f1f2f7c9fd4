"""A model file applied to a data file, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows, on_features
from fastklr._commands.matching import match_columns
from fastklr._commands.sources import Source, number_text
from fastklr._files.model_file import read_model
from fastklr._files.numbering import first_index_of, numbered_as_trained, renumber
from fastklr._files.saved import SavedModel
from fastklr._models.expansion import KernelExpansion
from fastklr._models.model import Link, winners
from fastklr._models.widths import match_widths
from fastklr._tables.encoding import TableEncoding
from fastklr._tables.kinds import Gaps
from fastklr._tables.preprocessing import Preprocessing
from fastklr._tables.sparse_scaling import SparseScaling
from fastklr._tables.stored import from_plain
from fastklr._tables.table import Table

_VALUES_PER_BATCH = 1 << 20


@dataclass(frozen=True)
class Batch:
    decisions: Floats
    extra: Table | None
    """The columns that were asked for beside the model's own. A sparse file has its labels."""

    @property
    def positions(self) -> Integers:
        """The predicted classes."""
        return winners(self.decisions)


@dataclass(frozen=True)
class Predictor:
    saved: SavedModel
    preprocessing: Preprocessing | None
    notes: list[str] = field(default_factory=list)
    """About the data; complete once its batches are read."""

    @classmethod
    def read(cls, path: str) -> Self:
        saved = read_model(path)
        if saved.preprocessing is None:
            return cls(saved, None)
        width = saved.attributes["n_features_in_"]
        try:
            return cls(saved, from_plain(saved.preprocessing, saved.model, width))
        except ValueError as error:
            raise ValueError(f"{path}: the model file is inconsistent: {error}") from error

    @property
    def labels(self) -> list[str]:
        """Each class as text; none for a regressor."""
        if self.preprocessing:
            return self.preprocessing.labels
        if self.saved.model.link == Link.OUTLIER:
            return ["-1", "1"]
        classes = self.saved.model.classes.tolist()
        return [number_text(each) if isinstance(each, float) else str(each) for each in classes]

    @property
    def outputs(self) -> int:
        """The number of targets, which only kernel ridge can have several of."""
        model = self.saved.model
        return len(model.function.intercepts) if model.link == Link.VALUE else 1

    def batches(
        self, source: Source, run: _core.Run, extra: Sequence[str | None]
    ) -> Iterator[Batch]:
        """`extra` names columns to pass on; None stands for a target."""
        read = self._sparse_rows if source.is_sparse else self._table_rows
        size = max(_VALUES_PER_BATCH // max(len(self.labels), 1), 64)
        for X, others in read(source, extra):
            model, X = match_widths(self.saved.model, X)
            for first in range(0, X.shape[0], size):
                part = slice(first, first + size)
                rows = X if X.shape[0] <= size else X[part]
                decisions = model.decisions(rows, run)
                yield Batch(decisions, others and others.part(part))

    def _sparse_rows(
        self, source: Source, extra: Sequence[str | None]
    ) -> Iterator[tuple[Rows, Table | None]]:
        scaling = self.preprocessing and self.preprocessing.encoding
        if isinstance(scaling, TableEncoding):
            raise ValueError(f"{source.name} is in the sparse format, but the model takes a table.")
        if any(extra):
            raise ValueError(f"{source.name} is in the sparse format, which has no named columns.")
        if len(extra) > 1:
            raise ValueError(
                f"{source.name} has one label in a row, but the model predicts {len(extra)}."
            )
        width = scaling.width if scaling else self.saved.attributes["n_features_in_"]
        function, pieces = self.saved.model.function, source.sparse_pieces()
        # With a precomputed kernel, index 0 holds the row's serial number.
        if not isinstance(function, KernelExpansion) or function.kernel.is_built_in:
            advice = "Add --first-index 0 or --first-index 1."
            pieces = numbered_as_trained(pieces, width, source.name, advice, source.first_index)
        for X, labels in pieces:
            typed = list(map(number_text, labels.tolist())) if extra else []
            truth = Table.of_labels(source.name, typed) if extra else None
            rows = scaling.encode(X) if scaling else renumber(X, first_index_of(width))
            if isinstance(function, KernelExpansion) and np.ndim(function.kernel.gamma):
                # A feature that training never saw has no gamma, and so adds to no distance.
                rows = on_features(rows, np.arange(function.vectors.shape[1]))
            yield rows, truth

    def _table_rows(
        self, source: Source, extra: Sequence[str | None]
    ) -> Iterator[tuple[Rows, Table | None]]:
        own = self.preprocessing.encoding if self.preprocessing else None
        reader, encoding, names, places, others = match_columns(
            source, own, self.saved.attributes, self.outputs, extra
        )
        gaps = Gaps()
        for piece in reader.pieces():
            piece = replace(piece, names=names)
            X = encoding.encode(piece, places, gaps)
            if isinstance(own, SparseScaling):
                X = own.encode_dense(X)
            yield X, piece.select(others) if others else None
        self.notes.extend(reader.notes + gaps.notes())
