"""What a command needs of its process, so that no output is left unfinished in silence."""

import os
import signal
import sys


def take_over_process() -> None:
    # An exception, unlike SIGTERM's default action, removes a half-written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if sys.stdout is None:  # It is closed. A read-only stand-in makes any output an error.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    elif sys.__stdout__ is not None and sys.stdout is sys.__stdout__:
        # Under PYTHONUNBUFFERED, Python ignores a short write. A buffer retries it, or raises.
        sys.stdout = os.fdopen(
            sys.stdout.fileno(),
            "w",
            buffering=1,
            encoding=sys.stdout.encoding,
            errors="backslashreplace",
            closefd=False,
        )


def abandon_output() -> None:
    """After an error, drop what cannot be written, or Python would try again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
