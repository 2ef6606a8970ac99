"""Signs of life on standard error. A log file gets a plain line now and then, in place of a bar."""

from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.status import Status

Chunk = TypeVar("Chunk", bound=Sized)


def status(text: str) -> Status:
    return Console(stderr=True).status(text)


def counted(chunks: Iterable[Chunk], text: str, total: int, done: int = 0) -> Iterator[Chunk]:
    """The chunks, counting the items in each once the caller is through with it."""
    console = Console(stderr=True, highlight=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        row = bar.add_task(text, total=total, completed=done)
        for chunk in chunks:
            yield chunk
            before, done = done, done + len(chunk)
            bar.update(row, completed=done)
            if not console.is_terminal and done < total and 10 * done // total > 10 * before // total:
                console.print(f"{text}: {done:,} of {total:,}")
