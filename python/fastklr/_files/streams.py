"""Opening files: input that may be compressed, and output that appears whole or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from io import BufferedReader
from typing import BinaryIO, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]

_DECOMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_OPEN_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
_COPY_BYTES = 1 << 20


@contextmanager
def open_input(path: FilePath) -> Iterator[BufferedReader]:
    """Open a file, a pipe or "-", the standard input; gzip, bzip2 and xz are known by content."""
    with open(0 if path == "-" else os.fspath(path), "rb", closefd=path != "-") as file:
        head = file.peek(6)
        module = next((m for magic, m in _DECOMPRESSORS.items() if head.startswith(magic)), None)
        if module is None:
            yield file
            return
        import lzma
        import zlib

        try:
            with import_module(module).open(file) as stream:
                yield stream
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if getattr(error, "errno", None):  # from the system, not from the decompressor
                raise
            raise ValueError(f"{path}: the compressed data is cut or corrupt ({error})") from error


@contextmanager
def atomic_output(path: FilePath, in_place: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path` and rename on success. Devices and pipes are written to directly.

    With `in_place`, the finished output is copied into an existing file instead. Its hard links,
    its owner and any program that holds it open then stay with it.
    """
    path = os.fspath(path)
    mode = os.stat(path).st_mode if os.path.exists(path) else None
    if _is_stream(path):
        sys.stdout.flush()
        with open(path, "ab") as stream:
            yield stream
        return
    if mode is not None and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if in_place and mode is not None:
        from tempfile import TemporaryFile

        with TemporaryFile(dir=folder if os.access(folder, os.W_OK) else None) as draft:
            yield draft
            _overwrite(path, draft)
        return
    temporary = os.path.join(folder, f".fastklr-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if mode is not None:
                os.chmod(temporary, stat.S_IMODE(mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.remove(temporary)
        if isinstance(error, OSError) and error.filename == temporary:
            raise OSError(error.errno, error.strerror, path) from None
        raise


def _overwrite(path: str, draft: BinaryIO) -> None:
    """Make the file a copy of `draft`. A full disk or Ctrl-C leaves it either old or new."""
    old_size, size = os.path.getsize(path), draft.seek(0, os.SEEK_END)

    def copy(start: int, end: int) -> None:
        with open(os.open(path, os.O_WRONLY | getattr(os, "O_BINARY", 0)), "wb") as file:
            file.seek(draft.seek(start))
            for offset in range(start, end, _COPY_BYTES):
                file.write(draft.read(min(_COPY_BYTES, end - offset)))
            file.truncate(size)

    shared = min(old_size, size)
    if size > old_size:
        try:  # The part that needs new space goes first, as it can be taken back.
            copy(old_size, size)
        except BaseException:
            os.truncate(path, old_size)
            raise
    try:
        copy(0, shared)
    except (KeyboardInterrupt, SystemExit):  # The old content is gone, so the new is finished.
        copy(0, shared)
        raise


def check_output(path: str, *inputs: str, in_place: bool = False) -> None:
    """Refuse, before any long work, a path that cannot be written or is one of the `inputs`."""
    written = _regular_file(path, 1)
    for source in inputs:
        read = _regular_file(source, 0)
        if written and read and os.path.samestat(written, read):
            name = "- (the standard input)" if source == "-" else source
            raise ValueError(
                f"The output would overwrite the input: under the name {name} it is an input too. "
                "Name another file."
            )
    if path == "-":
        return
    folder = os.path.dirname(os.path.realpath(path))
    if not path or os.path.isdir(path) or path.endswith(("/", os.sep)):
        raise ValueError(f"{path!r} is a folder. Name a file to write.")
    if not os.path.exists(path) and not os.path.isdir(folder):
        raise ValueError(f"Cannot write {path}: its folder does not exist ({folder}).")
    exists = os.path.exists(path)
    needed = [path] * exists + [folder] * (not (_is_stream(path) or (in_place and exists)))
    if not all(os.access(each, os.W_OK) for each in needed):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)


def _regular_file(path: str, standard_stream: int) -> os.stat_result | None:
    with suppress(OSError):
        status = os.stat(standard_stream if path == "-" else path)
        if stat.S_ISREG(status.st_mode):
            return status
    return None


def _is_stream(path: str) -> bool:
    """Whether it is a device, a pipe or an open descriptor, which no file may replace."""
    return path.startswith(_OPEN_DESCRIPTORS) or (os.path.exists(path) and not os.path.isfile(path))
