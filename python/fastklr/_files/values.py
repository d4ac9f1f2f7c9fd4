"""Plain values as JSON, with the contents of arrays kept apart. See docs/file-formats.md."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastklr import _core
from fastklr._arrays import Csr
from fastklr._checks import require
from fastklr._files.numbering import FeatureCount

ALIGNMENT = 64
_DTYPE = re.compile(r"\|b1|\|[iu]1|<[iuf][248]|(<U|\|S)[1-9]\d{0,7}|<[Mm]8\[\w+\]")


class Encoder:
    """Raises TypeError for a value that is not plain."""

    def __init__(self) -> None:
        self.blocks: list[NDArray[np.uint8]] = []
        """The bytes of the arrays so far, and the padding between them."""

    def encode(self, value: Any) -> Any:
        match value:
            case np.ma.MaskedArray():
                return {"masked": self.encode([value.data, np.ma.getmaskarray(value)])}
            case np.ndarray() if value.dtype == object:
                return {"objects": [value.shape, self.encode(list(value.flat))]}
            case np.ndarray():
                return {"array": self._store(value)}
            case np.str_() | np.bytes_():
                return self.encode(value.item())
            case np.generic():
                return {"scalar": self._store(np.asarray(value))}
            case FeatureCount():
                return {"feature_count": [int(value), value.first_index]}
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case bytes():
                return {"bytes": value.hex()}
            case list():
                return [self.encode(item) for item in value]
            case tuple():
                return {"tuple": self.encode(list(value))}
            case dict():
                return {"dict": [self.encode(list(item)) for item in value.items()]}
        if isinstance(value, Csr) or getattr(value, "format", None) == "csr":
            if not isinstance(value, Csr):  # SciPy allows unsorted and spare entries
                value = value.copy()
                value.sum_duplicates()
                value.prune()
            shape = [int(size) for size in value.shape]
            return {"csr": self.encode([value.data, value.indices, value.indptr, shape])}
        raise TypeError(f"it has a {type(value).__name__}, which is not a plain value")

    def _store(self, array: NDArray[Any]) -> list[Any]:
        dtype = array.dtype.newbyteorder("<")
        if not _DTYPE.fullmatch(dtype.str):
            raise TypeError(f"it has an array of type {array.dtype}")
        content = np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8)
        self.blocks += [content, np.zeros(-len(content) % ALIGNMENT, np.uint8)]
        return [dtype.str, array.shape]


class Decoder:
    """Arrays are views of `data`, one after another, so no claimed size costs memory."""

    def __init__(self, data: NDArray[np.uint8]) -> None:
        self.unread = data

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return [self.decode(item) for item in value]
            case None | bool() | int() | float() | str():
                return value
            case {"array": [str(dtype), list(shape)]}:
                return self._take(dtype, shape)
            case {"scalar": [str(dtype), []]}:
                return self._take(dtype, [])[()]
            case {"objects": [list(shape), list(items)]}:
                return np.fromiter(self.decode(items), object, len(items)).reshape(shape)
            case {"masked": [_, _] as parts}:
                data, mask = self.decode(parts)
                require(data.shape == mask.shape, "a mask has the wrong shape")
                return np.ma.MaskedArray(data, mask)
            case {"csr": [_, _, _, [int(), int()]] as parts}:
                return _checked_csr(*self.decode(parts))
            case {"feature_count": [int(count), 0 | 1 as first_index]}:
                return FeatureCount(count, int(first_index))
            case {"float": "inf" | "-inf" | "nan" as word}:
                return float(word)
            case {"bytes": str(digits)}:
                return bytes.fromhex(digits)
            case {"tuple": list(items)}:
                return tuple(self.decode(items))
            case {"dict": list(items)}:
                return dict(self.decode(items))
        raise ValueError(f"{str(value)[:40]} is not a value")

    def _take(self, name: str, shape: list[Any]) -> NDArray[Any]:
        require(_DTYPE.fullmatch(name), f"{name[:40]!r} is not a type of array")
        require(
            len(shape) <= 32 and all(isinstance(n, int) and 0 <= n < 2**63 for n in shape),
            "an array has an impossible shape",
        )
        dtype = np.dtype(name)
        size = math.prod(shape) * dtype.itemsize
        require(size <= len(self.unread), "an array is larger than the file")
        content = self.unread[:size]
        self.unread = self.unread[size + -size % ALIGNMENT :]
        if dtype.kind in "bU":  # NumPy trusts these to be 0 or 1, and code points
            unit, largest = ("u1", 1) if dtype.kind == "b" else ("<u4", 0x10FFFF)
            require(content.view(unit).max(initial=0) <= largest, "an array has impossible values")
        return content.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _checked_csr(data: Any, indices: Any, indptr: Any, shape: list[int]) -> Csr:
    for array, kinds in ((data, "f"), (indices, "iu"), (indptr, "iu")):
        require(
            type(array) is np.ndarray and array.ndim == 1 and array.dtype.kind in kinds,
            "a sparse matrix has an array of the wrong type",
        )
    require(all(0 <= size < 2**31 for size in shape), "a sparse matrix has an impossible shape")
    matrix = _core.Matrix.csr(data, indices, indptr, *shape)  # checks every offset and index
    require(
        matrix.is_canonical and indptr[0] == 0 and indptr[-1] == len(data),
        "a sparse matrix has indices out of order",
    )
    return Csr(data, indices, indptr, (shape[0], shape[1]))
