"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, shown: bool) -> Iterator[Callable[[float], None] | None]:
    """Yield a function that takes the fraction done, or None if there is to be no bar."""
    if not shown:
        yield None
        return
    from tqdm.auto import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1000, desc=title, bar_format=layout, miniters=0) as bar:

        def show(fraction: float) -> None:
            bar.update(min(round(1000 * fraction), 1000) - bar.n)

        yield show
        show(1.0)
