"""A progress bar on stderr for work that can be counted."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import Progress


@contextlib.contextmanager
def counting(work: str, total: int) -> Iterator[Callable[[int], object]]:
    """Gives the function that adds to the count. Where stderr is no terminal, only the work is named."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    console.print(f"{work}: {total:,} pictures.")
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)
        yield lambda count: bar.advance(task, count)
