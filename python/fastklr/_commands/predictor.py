"""A model file applied to a data file, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from fastklr import _core
from fastklr._arrays import Floats, Integers, Rows
from fastklr._commands.sources import Source, number_text
from fastklr._files.model_file import read_model
from fastklr._files.numbering import first_index_of, numbered_as_trained, renumber
from fastklr._files.saved import SavedModel
from fastklr._models.expansion import KernelExpansion
from fastklr._models.model import Link, winners
from fastklr._models.widths import match_widths
from fastklr._tables.cells import clean, counted
from fastklr._tables.encoding import Gaps, NumberColumn, SparseScaling, TableEncoding
from fastklr._tables.preprocessing import Preprocessing
from fastklr._tables.reader import TableReader
from fastklr._tables.table import Table, find_columns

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
            return cls(saved, Preprocessing.from_plain(saved.preprocessing, saved.model, width))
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

    def batches(
        self, source: Source, run: _core.Run, extra: Sequence[str | None]
    ) -> Iterator[Batch]:
        """`extra` names columns to pass on; None stands for the target."""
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
        width = scaling.width if scaling else self.saved.attributes["n_features_in_"]
        function, pieces = self.saved.model.function, source.sparse_pieces()
        # With a precomputed kernel, index 0 holds the row's serial number.
        if not isinstance(function, KernelExpansion) or function.kernel.is_built_in:
            advice = "Add --first-index 0 or --first-index 1."
            pieces = numbered_as_trained(pieces, width, source.name, advice, source.first_index)
        for X, labels in pieces:
            typed = list(map(number_text, labels.tolist())) if extra else []
            truth = Table.of_labels(source.name, typed) if extra else None
            yield scaling.encode(X) if scaling else renumber(X, first_index_of(width)), truth

    def _table_rows(
        self, source: Source, extra: Sequence[str | None]
    ) -> Iterator[tuple[Rows, Table | None]]:
        scaling = self.preprocessing and self.preprocessing.encoding
        reader, encoding, names = self._open_table(source, extra)
        places = encoding.locate(names, source.name)
        wanted = [encoding.target if name is None else name for name in extra]
        others = find_columns(wanted, names, source.name, encoding.names)
        gaps = Gaps()
        for piece in reader.pieces():
            piece = replace(piece, names=names)
            X = encoding.encode(piece, places, gaps)
            if isinstance(scaling, SparseScaling):
                X = scaling.encode_dense(X)
            yield X, piece.select(others) if others else None
        self.notes.extend(reader.notes + gaps.notes())

    def _open_table(
        self, source: Source, extra: Sequence[str | None]
    ) -> tuple[TableReader, TableEncoding, list[str]]:
        """Return the names that the model knows the file's columns by, too."""
        encoding = self.preprocessing and self.preprocessing.encoding
        named = [name for name in extra if name is not None]
        if not isinstance(encoding, TableEncoding):
            features = [clean(name) for name in self.saved.attributes.get("feature_names_in_", ())]
            reader = source.table(features + named)
            width = encoding.width if encoding else self.saved.attributes["n_features_in_"]
            features = features if reader.layout.has_header else []
            return reader, _bare_numbers(reader, width, features, extra), reader.layout.names
        reader = source.table(encoding.names if encoding.has_header else ())
        layout = reader.layout
        if layout.separator == encoding.separator:
            reader.notation.assumed = encoding.decimal
        if layout.has_header and encoding.has_header:
            return reader, encoding, layout.names
        if encoding.has_header and source.given.header is None:
            raise ValueError(
                f"{source.name} has no header that names the model's columns. If they are in the "
                "order of the training file, add --no-header."
            )
        return reader, encoding, encoding.names_by_position(len(layout.names), source.name)


def _bare_numbers(
    reader: TableReader, width: int, features: list[str], extra: Sequence[str | None]
) -> TableEncoding:
    """For a model without an encoding: its features by name, or else all columns in order."""
    names = [name for name in reader.layout.names if name]
    named = [names[n] for n in find_columns(list(filter(None, extra)), names, reader.source)]
    if not features:
        features = names if len(names) == width else [name for name in names if name not in named]
        spare = len(features) - width
        if spare not in (0, 1):
            raise ValueError(
                f"{reader.source} has {counted(len(features), 'column')}, but the model takes "
                f"{width}, which the target may follow."
            )
        features = features[:width]
    used = set(find_columns(features, names, reader.source))
    rest = [name for n, name in enumerate(names) if n not in used]
    if None in extra and not rest:
        raise ValueError(f"{reader.source} has the model's columns only, and none for the target.")
    return TableEncoding([NumberColumn(name) for name in features], "".join(rest[-1:]), names)
