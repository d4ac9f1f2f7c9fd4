"""Text for people: results go to the standard output, and all else to the standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from fastklr._progress import progress_bar

_SECONDS_BETWEEN_LINES = 5.0


def printable(text: str) -> str:
    """Escape line breaks and terminal codes, which may have come from a file."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def show(lines: Iterable[str]) -> None:
    print("\n".join(map(printable, lines)), flush=True)


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def warn_beside_bar(message: str) -> None:
    """A progress bar on the terminal makes way for the line."""
    from tqdm import tqdm

    with tqdm.external_write_mode(sys.stderr, nolock=True):
        tell(f"fastklr: warning: {message}")


def decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}" if not 0 < abs(value) < 1e-3 else f"{value:.2e}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table whose first column is set to the left, and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in cells
    ]


@contextmanager
def progress(title: str, shown: bool) -> Iterator[Callable[[float], None] | None]:
    """A bar on a terminal, and in a log a line now and then."""
    if not shown or sys.stderr.isatty():
        with progress_bar(title, shown) as update:
            yield update
        return
    due = 0.0

    def log(fraction: float) -> None:
        nonlocal due
        if fraction < 1 and time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            tell(f"{title}: {fraction:.0%}")

    log(0.0)
    yield log
    tell(f"{title}: 100%")
