"""What the model files of LIBSVM and LIBLINEAR share: `key values` lines, then rows."""

import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastklr._arrays import Csr, Floats, Integers
from fastklr._checks import require
from fastklr._files.saved import CORRUPT, CUT, INCONSISTENT, SavedModel
from fastklr._files.sparse_text import parse_rows
from fastklr._files.streams import FilePath
from fastklr._models.model import Link, Model

# By the rule of succession, a whole row breaks a pattern of this many under 1 time in 10.
_ROWS_FOR_A_PATTERN = 10


def _is_unfinished(text: bytes | bytearray) -> bool:
    return bool(text[text.rfind(b"\n") + 1 :].strip()) and not text.endswith(b"\r")


def warn_if_unfinished(text: bytes | bytearray, path: FilePath) -> None:
    """For a file that passes all checks: a cut inside its last number would pass them too."""
    if _is_unfinished(text):
        warnings.warn(
            f"{path} lacks its last newline. It is read as it stands, so check that its last "
            "line is whole.",
            stacklevel=2,
        )


class PeerFile:
    """A file's header, up to the line `last_key`, and the rows after it."""

    def __init__(self, text: bytearray, keys: Collection[str], last_key: str) -> None:
        self._last_key, self._is_unfinished = last_key, _is_unfinished(text)
        self._text, self._position, self._line = text, 0, 1
        self._fields: dict[str, list[str]] = {}
        while (words := self._next_line()) != [last_key]:
            if words:
                where = f"{CORRUPT}: line {self._line - 1}"
                require(words[0] in keys, f"{where} starts with {words[0][:40]!r}, not with a key")
                require(words[0] not in self._fields, f"{where} repeats {words[0]}")
                self._fields[words[0]] = words[1:]

    def __contains__(self, key: str) -> bool:
        return key in self._fields

    def word(self, key: str, choices: Collection[str]) -> str:
        (word,) = self._words(key, 1)
        require(word in choices, f"{INCONSISTENT}: {word[:40]!r} is not a known {key}")
        return word

    def numbers(self, key: str, count: int) -> Floats:
        words = self._words(key, count)
        try:
            numbers = np.array(words, np.float64)
        except ValueError:
            raise ValueError(f"{CORRUPT}: {key} has a value that is not a number") from None
        require(np.isfinite(numbers).all(), f"{INCONSISTENT}: {key} has NaN or infinity")
        return numbers

    def integers(self, key: str, count: int, lowest: int = 0) -> Integers:
        numbers = self.numbers(key, count)
        require(
            ((numbers % 1 == 0) & (numbers >= lowest) & (numbers < 2**31)).all(),
            f"{INCONSISTENT}: {key} must hold whole numbers from {lowest} to {2**31 - 1}",
        )
        return numbers.astype(np.int64)

    def number(self, key: str) -> float:
        return float(self.numbers(key, 1)[0])

    def integer(self, key: str, lowest: int = 0) -> int:
        return int(self.integers(key, 1, lowest)[0])

    def labels(self, count: int) -> Integers:
        labels = self.integers("label", count, -(2**31))
        require(len(set(labels.tolist())) == count, f"{INCONSISTENT}: a label is listed twice")
        return labels

    def rows(self, count: int, numbers: int) -> tuple[Csr, Floats]:
        """The features of the `count` rows, and the `numbers` that come before them."""
        try:
            X, leading, _ = parse_rows(
                memoryview(self._text)[self._position :], numbers, self._line
            )
        except ValueError as error:
            raise ValueError(f"{CUT if self._is_unfinished else CORRUPT}: {error}") from None
        cause = CUT if len(leading) < count else INCONSISTENT
        require(len(leading) == count, f"{cause}: it has {len(leading):,} rows, not {count:,}")
        if self._is_unfinished and count > _ROWS_FOR_A_PATTERN:
            *sizes, last = np.diff(X.indptr).tolist()
            is_short = last < min(sizes) == max(sizes)
            require(not is_short, f"{CUT}: its last line is unfinished, and shorter than the rest")
        return X, leading

    def _next_line(self) -> list[str]:
        end = self._text.find(b"\n", self._position)
        if end < 0:
            end = len(self._text)
            rest = self._text[self._position :].strip()
            require(rest == self._last_key.encode(), f"{CUT}: it ends in its header")
        line = self._text[self._position : end]
        self._position, self._line = end + 1, self._line + 1
        return line.decode("utf-8-sig", "replace").split()

    def _words(self, key: str, count: int) -> list[str]:
        require(key in self._fields, f"{INCONSISTENT}: it lacks {key}")
        words = self._fields[key]
        require(len(words) == count, f"{INCONSISTENT}: {key} has {len(words)} values, not {count}")
        return words


def format_header(fields: Iterable[tuple[str, Any]], last_key: str) -> bytes:
    """Floats get the shortest text that reads back exactly."""
    lines = (
        " ".join([key, *(str(value).removesuffix(".0") for value in np.ravel(values).tolist())])
        for key, values in fields
    )
    return "\n".join([*lines, last_key, ""]).encode()


def integer_labels(labels: NDArray[Any]) -> Integers:
    """Refuse the labels that the peers would silently truncate."""
    for label in labels.tolist():
        if not (isinstance(label, int | float) and label % 1 == 0 and -(2**31) <= label < 2**31):
            raise ValueError(
                "LIBSVM's and LIBLINEAR's class labels are 32-bit integers, and "
                f"{label!r} is not one"
            )
    return labels.astype(np.int64)


def require_one_target(model: Model) -> None:
    targets = len(model.function.intercepts) if model.link == Link.VALUE else 1
    require(targets == 1, f"its regressions have one target, and this one has {targets}")


def label_order(saved: SavedModel) -> Integers:
    """The positions in `classes` of the labels as a peer's file lists them.

    A model from such a file or from a drop-in command has its own order. Otherwise the second of
    two classes comes first, so that a score keeps its sign and 0 predicts the same.
    """
    classes = saved.model.classes
    labels = saved.attributes.get("_label_order_")
    if isinstance(labels, np.ndarray) and np.array_equal(np.sort(labels), classes):
        return np.searchsorted(classes, labels)
    return np.array([1, 0]) if len(classes) == 2 else np.arange(len(classes))
