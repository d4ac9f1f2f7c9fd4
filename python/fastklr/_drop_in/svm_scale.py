"""fastklr-svm-scale, which stands in for LIBSVM's svm-scale."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fastklr._arrays import Csr, Floats, Integers
from fastklr._checks import require
from fastklr._drop_in.command import Arguments, Command, Option, number, warn
from fastklr._files.numbering import compact_columns
from fastklr._files.peer_text import warn_if_unfinished
from fastklr._files.sparse_text import read_rows, write_rows
from fastklr._files.streams import atomic_output, check_output, open_input

_OPTIONS = {
    "l": Option("the lower end of each feature", -1, number()),
    "u": Option("the upper end of each feature", 1, number()),
    "y": Option("scale the labels too, to this lower and upper end", (), number()),
    "s": Option("save the ranges to this file", None, str),
    "r": Option("restore the ranges from this file", None, str),
}
_ENTRIES_PER_BATCH = 1 << 18


class Scaling(NamedTuple):
    """Linear maps, which take each of `lows` to `lower` and of `highs` to `upper`."""

    lower: float
    upper: float
    indices: Integers
    """The features that are not constant, in order; for the labels, just 0."""
    lows: Floats
    highs: Floats

    @classmethod
    def of_features(cls, X: Csr, lower: float, upper: float) -> Self:
        indices, places = compact_columns(X)
        has_zeros = np.bincount(places, minlength=len(indices)) < X.shape[0]
        lows, highs = np.where(has_zeros, 0, np.inf), np.where(has_zeros, 0, -np.inf)
        np.minimum.at(lows, places, X.data)
        np.maximum.at(highs, places, X.data)
        varies = lows < highs
        return cls(lower, upper, indices[varies], lows[varies], highs[varies])

    def apply(self, values: Floats, places: Any) -> Floats:
        """`places` are the values' positions in `indices`."""
        low, high = self.lows[places], self.highs[places]
        with np.errstate(all="ignore"):
            inner = self.lower + (self.upper - self.lower) * (values - low) / (high - low)
        scaled = np.where(values == low, self.lower, np.where(values == high, self.upper, inner))
        require(np.isfinite(scaled).all(), "a scaled value is infinite; is its range empty?")
        return scaled


def main(words: Sequence[str] | None = None) -> int:
    return Command("fastklr-svm-scale", "data_file", _OPTIONS, _scale).run(words)


def _scale(arguments: Arguments) -> None:
    options, (path,) = arguments
    require(not (options["s"] and options["r"]), "-s and -r cannot be used together")
    require(options["l"] < options["u"], "-l must be below -u")
    require(not options["y"] or options["y"][0] < options["y"][1], "-y must be a rising range")
    if options["s"]:
        check_output(options["s"], path, in_place=True)
    X, y = read_rows(path)
    features, labels = Scaling.of_features(X, options["l"], options["u"]), None
    if options["y"]:
        lower, upper = options["y"]
        labels = Scaling(lower, upper, np.zeros(1, int), y.min(keepdims=True), y.max(keepdims=True))
    if options["r"]:
        varying = features.indices
        features, restored = _read_ranges(options["r"])
        labels = restored or labels
        if len(unknown := varying[~np.isin(varying, features.indices)]):
            warn(
                f"{len(unknown)} of the features, such as index {unknown[0]}, are not in "
                f"{options['r']}, and are left out"
            )
    if options["s"]:
        _write_ranges(options["s"], features, labels)
    written = _write_scaled(X, labels.apply(y, 0) if labels else y, features)
    if written > 2 * len(X.data) and features.lower != 0:
        warn(f"scaling turns {len(X.data)} values into {written}; -l 0 keeps sparse data sparse")


def _write_scaled(X: Csr, y: Floats, scaling: Scaling) -> int:
    """Return the number of entries written."""
    count = len(scaling.indices)
    of_zeros = scaling.apply(np.zeros(count), slice(None))
    filled = np.flatnonzero(of_zeros)  # the features that are written even where they are absent
    step = max(_ENTRIES_PER_BATCH // (len(filled) + len(X.data) // len(y) + 1), 1)
    written, width = 0, int(scaling.indices.max(initial=0)) + 1
    padded = np.pad(scaling.indices, (0, 1), constant_values=-1)
    for first in range(0, len(y), step):
        part = X[first : first + step]
        rows = np.arange(part.shape[0])
        places = np.searchsorted(scaling.indices, part.indices)
        known = padded[places] == part.indices
        # A key numbers a (row, feature). Given values come first, so they win over the zeros.
        given = (part.entry_rows() * count + places)[known]
        absent = (rows[:, np.newaxis] * count + filled).ravel()
        keys, sources = np.unique(np.concatenate([given, absent]), return_index=True)
        values = scaling.apply(part.data[known], places[known])
        values = np.append(values, np.tile(of_zeros[filled], len(rows)))[sources]
        indptr = np.append(np.searchsorted(keys, rows * count), len(keys))
        scaled = Csr(values, scaling.indices[keys % max(count, 1)], indptr, (len(rows), width))
        write_rows(sys.stdout.buffer, y[first : first + step, np.newaxis], scaled, digits=(17, 6))
        written += int(np.count_nonzero(values))
    return written


def _write_ranges(path: str, features: Scaling, labels: Scaling | None) -> None:
    with atomic_output(path, in_place=True) as file:
        for name, scaling in ((b"y\n", labels), (b"x\n", features)):
            if scaling is not None:
                file.write(name)
                table = np.column_stack([scaling.indices, scaling.lows, scaling.highs])
                ends = np.array([[scaling.lower, scaling.upper]], np.float64)
                for numbers in (ends, table[:, 1:] if scaling is labels else table):
                    write_rows(file, numbers, digits=(17, 17), trailing_blank=False)


def _read_ranges(path: str) -> tuple[Scaling, Scaling | None]:
    """Those of the features, and those of the labels if it has them."""
    with open_input(path) as file:
        text = file.read()
    words, labels = text.decode("utf-8-sig", "replace").split(), None
    try:
        if words[:1] == ["y"]:
            labels, words = _parse_ranges([*words[1:3], "0", *words[3:5]]), words[5:]
        require(words[:1] == ["x"], "it lacks the line 'x'")
        features = _parse_ranges(words[1:])
    except ValueError as error:
        raise ValueError(f"{path} is not a range file of svm-scale: {error}") from None
    warn_if_unfinished(text, path)
    varies = features.lows != features.highs
    return Scaling(*features[:2], *(array[varies] for array in features[2:])), labels


def _parse_ranges(words: list[str]) -> Scaling:
    numbers = np.array(words, np.float64)
    require(len(numbers) % 3 == 2, "a line lacks a number, or it is cut short")
    require(np.isfinite(numbers).all(), "it has NaN or infinity")
    table = numbers[2:].reshape(-1, 3)
    indices, lows, highs = table[np.argsort(table[:, 0])].T
    require(
        ((indices % 1 == 0) & (indices >= 0) & (indices < 2**31 - 1)).all()
        and np.diff(indices).all(),
        "an index is repeated or out of range",
    )
    require((lows <= highs).all(), "a maximum is below its minimum, or it is cut short")
    return Scaling(float(numbers[0]), float(numbers[1]), indices.astype(np.intp), lows, highs)
