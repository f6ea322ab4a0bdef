"""What the harness says on stderr while the user waits."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, steps: int | None = None) -> Iterator[Callable[[], None]]:
    """Say what is under way, with a bar on a terminal. Call the result after each step."""
    # Only a cold cache needs rich, and every job imports this module.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    announce(title)
    console = Console(stderr=True)
    hidden = not console.is_terminal
    columns = (BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task(title, total=steps)
        yield lambda: bar.advance(task)
