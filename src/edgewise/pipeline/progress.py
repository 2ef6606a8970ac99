"""Signs of life on standard error. A log file gets a plain line now and then, in place of a bar."""

import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.status import Status

Chunk = TypeVar("Chunk", bound=Sized)
_SECONDS_PER_LINE = 10


def status(text: str) -> Status:
    return Console(stderr=True).status(text)


def counted(chunks: Iterable[Chunk], text: str, total: int, done: int = 0) -> Iterator[Chunk]:
    """The chunks, counting the items in each once the caller is through with it."""
    console = Console(stderr=True, highlight=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        row = bar.add_task(text, total=total, completed=done)
        told = time.monotonic()
        for chunk in chunks:
            yield chunk
            done += len(chunk)
            bar.update(row, completed=done)
            if not console.is_terminal and done < total and time.monotonic() > told + _SECONDS_PER_LINE:
                told = time.monotonic()
                console.print(f"{text}: {done:,} of {total:,}")
