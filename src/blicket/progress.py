"""A bar on standard error, for a wait that is made of several pieces of work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Told the name of a piece of work, and the share of it that is done. All pieces count alike.
Progress = Callable[[str, float], None]


def unwatched(name: str, share: float) -> None:
    """The `Progress` of work that has no bar."""


def shows_progress(wanted: bool | None) -> bool:
    """Unless the user has said, a bar shows in a terminal or a notebook."""
    return (sys.stderr.isatty() or "ipykernel" in sys.modules) if wanted is None else wanted


@contextmanager
def progress_bar(title: str, wanted: bool | None) -> Iterator[Progress]:
    if not shows_progress(wanted):
        yield unwatched
        return
    from rich import console, progress

    shares: dict[str, float] = {}
    columns = *progress.Progress.get_default_columns()[:3], progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True)) as bar:
        task = bar.add_task(title, total=None)

        def report(name: str, share: float) -> None:
            shares[name] = share
            bar.update(task, completed=sum(list(shares.values())), total=len(shares))

        yield report
