"""Finding a model's columns, and others that were asked for, among those of a table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fastklr._commands.sources import Source
from fastklr._tables.cells import clean, counted
from fastklr._tables.encoding import Number, TableEncoding
from fastklr._tables.kinds import Numbers
from fastklr._tables.measures import ColumnReader
from fastklr._tables.reader import TableReader
from fastklr._tables.sparse_scaling import SparseScaling
from fastklr._tables.table import find_columns


class Match(NamedTuple):
    reader: TableReader
    encoding: TableEncoding
    names: list[str]
    """What the model calls the file's columns."""
    places: list[int]
    """Of the encoding's columns."""
    others: list[int]
    """Of the extra columns."""


def match_columns(
    source: Source,
    encoding: TableEncoding | SparseScaling | None,
    attributes: dict[str, Any],
    targets: int,
    extra: Sequence[str | None],
) -> Match:
    """`extra` names other columns to find; None stands for a target."""
    if not isinstance(encoding, TableEncoding):
        width = encoding.width if encoding else attributes["n_features_in_"]
        features = [clean(name) for name in attributes.get("feature_names_in_", ())]
        return _match_numbers(source, width, features, targets, extra)
    reader = source.table(encoding.names if encoding.has_header else ())
    layout, names = reader.layout, reader.layout.names
    if layout.separator == encoding.separator:
        reader.notation.assumed = encoding.decimal
    if encoding.has_header and not layout.has_header and source.given.header is None:
        raise ValueError(
            f"{source.name} has no header that names the model's columns. If they are in the "
            "order of the training file, add --no-header."
        )
    if not (layout.has_header and encoding.has_header):
        if not encoding.target or encoding.target not in encoding.names:  # it was fitted in Python
            inputs = _in_order(reader, len(encoding.names), targets, extra)
            places = [inputs[encoding.names.index(column.name)] for column in encoding.columns]
            return Match(reader, encoding, names, places, _others(reader, inputs, extra))
        names = _training_names(encoding, len(names), source.name)
    places = encoding.locate(names, source.name)
    if None in extra and not encoding.target:
        inputs = [*places, *(at for at, name in enumerate(names) if name in encoding.names)]
        return Match(reader, encoding, names, places, _others(reader, inputs, extra))
    wanted = [encoding.target if name is None else name for name in extra]
    others = find_columns(wanted, names, source.name, encoding.names)
    return Match(reader, encoding, names, places, others)


def _training_names(encoding: TableEncoding, width: int, source: str) -> list[str]:
    names = encoding.names_by_position(width)
    if names is None:
        raise ValueError(
            f"{source} has {counted(width, 'column')}, but the training file had "
            f"{len(encoding.names)}, with the target."
        )
    return names


def _match_numbers(
    source: Source, width: int, features: list[str], targets: int, extra: Sequence[str | None]
) -> Match:
    """For a model without an encoding: its features by name, or else in order."""
    reader = source.table([*features, *filter(None, extra)])
    names = reader.layout.names
    if features and reader.layout.has_header:
        places = find_columns(features, names, source.name)
    else:
        places = _in_order(reader, width, targets, extra)
    columns = [ColumnReader(Numbers(names[at])) for at in places]
    encoding = TableEncoding(columns, list(map(Number, range(width))), "", names)
    return Match(reader, encoding, names, places, _others(reader, places, extra))


def _in_order(
    reader: TableReader, width: int, targets: int, extra: Sequence[str | None]
) -> list[int]:
    """The places of a model's unnamed columns: the first, apart from those that `extra` names."""
    names = reader.layout.names
    places = [at for at, name in enumerate(names) if name]
    if len(places) != width:
        named = find_columns(list(filter(None, extra)), names, reader.source)
        places = [at for at in places if at not in named]
    if not 0 <= len(places) - width <= targets:
        raise ValueError(
            f"{reader.source} has {counted(len(places), 'column')}, but the model takes "
            f"{width}, which the target may follow."
        )
    return places[:width]


def _others(reader: TableReader, inputs: list[int], extra: Sequence[str | None]) -> list[int]:
    """Targets without a name are the last columns that are no inputs."""
    names, taken = reader.layout.names, set(inputs)
    if None not in extra:
        return find_columns([name or "" for name in extra], names, reader.source)
    rest = [at for at, name in enumerate(names) if name and at not in taken]
    if len(rest) < len(extra):
        found = f"only {len(rest)} for {len(extra)} targets" if rest else "none for the target"
        raise ValueError(f"{reader.source} has the model's columns, and {found}.")
    return rest[-len(extra) :]
