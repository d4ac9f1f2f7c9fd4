"""Reading and writing a model in any of the three formats, without scikit-learn."""

from io import BufferedReader

from fastklr._checks import require
from fastklr._files import liblinear, libsvm
from fastklr._files.peer_text import warn_if_unfinished
from fastklr._files.saved import CUT, INCONSISTENT, SavedModel, check_saved
from fastklr._files.streams import FilePath, atomic_output, open_input

_PEERS = {"libsvm": libsvm, "liblinear": liblinear}
_HEAD_BYTES = 32
_BLOCK_BYTES = 1 << 18


def write_model(
    saved: SavedModel, path: FilePath, format: str = "fastklr", in_place: bool = False
) -> None:
    """The file appears whole or not at all. `in_place` is for `atomic_output`."""
    if format not in ("fastklr", *_PEERS):
        raise ValueError(f"format must be 'fastklr', 'libsvm' or 'liblinear'. Got {format!r}.")
    with atomic_output(path, in_place) as file:
        try:
            if format == "fastklr":
                from fastklr._files import native

                native.write(saved, file)
            else:
                require(saved.preprocessing is None, "it has no place for a table's preprocessing")
                _PEERS[format].write(saved, file)
        except ValueError as error:
            raise ValueError(f"The {format} format cannot hold this model: {error}.") from None


def read_model(path: FilePath, first_index: int | None = None) -> SavedModel:
    """The content tells the format. `first_index` is for `libsvm.read`."""
    with open_input(path) as file:
        try:
            return _read(file, path, first_index)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None


def _read(file: BufferedReader, path: FilePath, first_index: int | None) -> SavedModel:
    head = file.read(_HEAD_BYTES)
    require(head, f"{CUT}: it is empty")
    key = "".join(head.decode("utf-8-sig", "replace").split()[:1])
    if key not in (*libsvm.KEYS, *liblinear.KEYS):
        from fastklr._files import native

        if native.is_native(head):
            return native.read(head, file)
        is_cut = len(head) < _HEAD_BYTES and any(
            first.startswith(key) for first in ("svm_type", "solver_type")
        )
        raise ValueError(
            CUT if is_cut else "not a model file of fastklr, LIBSVM or LIBLINEAR, or a corrupt one"
        )
    text = bytearray(head)
    while block := file.read(_BLOCK_BYTES):
        text += block
        require(len(text) < 2**31, "a model file of LIBSVM or LIBLINEAR must be under 2 GiB")
    saved = (
        liblinear.read(text) if b"solver_type" in text[:4096] else libsvm.read(text, first_index)
    )
    try:
        check_saved(saved)
    except ValueError as error:
        raise ValueError(f"{INCONSISTENT}: {error}") from None
    warn_if_unfinished(text, path)
    return saved
