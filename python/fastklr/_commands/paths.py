"""Checks of an output path, made before the work that would fill it."""

import errno
import os
import stat
from contextlib import suppress


def check_output(path: str, *inputs: str) -> None:
    """Refuse a path that cannot be written, or that is one of the `inputs` by any name."""
    written = _regular_file(path, 1)
    for source in inputs:
        read = _regular_file(source, 0)
        if written and read and os.path.samestat(written, read):
            name = "the standard input" if source == "-" else source
            raise ValueError(f"The output would overwrite the input, {name}. Name another file.")
    if path == "-":
        return
    folder = os.path.dirname(os.path.realpath(path))
    if not path or os.path.isdir(path) or path.endswith(("/", os.sep)):
        raise ValueError(f"{path!r} is a folder. Name a file to write.")
    if not os.path.exists(path) and not os.path.isdir(folder):
        raise ValueError(f"Cannot write {path}: the folder {folder} does not exist.")
    is_device = os.path.exists(path) and not written
    needed = [path] * os.path.exists(path) + [folder] * (not is_device)
    if not all(os.access(each, os.W_OK) for each in needed):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)


def _regular_file(path: str, standard_stream: int) -> os.stat_result | None:
    with suppress(OSError):
        status = os.stat(standard_stream if path == "-" else path)
        if stat.S_ISREG(status.st_mode):
            return status
    return None
