"""One way to run a function over many items: in this process, in local worker processes, or on a Dask cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

from edgewise.errors import InputError

Workers = int | str | None
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Pool:
    _run: Callable[[Callable[[Any], Any], Iterable[Any]], Generator[tuple[int, Any], None, None]]
    _cleanup: ExitStack

    @property
    def is_here(self) -> bool:
        """Whether the work runs in this process, with nothing to send."""
        return self._run is _here

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[int, Result]]:
        """Each item's position and result, once, as they finish. Items are drawn only as workers have room.

        `function` goes to each worker once, so bind to it what all items share: `partial(work, model)`. An item
        whose worker dies runs again. What `function` raises or warns of is raised or warned of here.
        """
        return self._cleanup.enter_context(closing(self._run(function, items)))


def in_order(numbered: Iterable[tuple[int, Result]]) -> Iterator[Result]:
    """The results of `Pool.map` in the order of the items, each as soon as those before it are there."""
    early: dict[int, Result] = {}
    due = 0
    for position, result in numbered:
        early[position] = result
        while due in early:
            yield early.pop(due)
            due += 1


def checked_workers(workers: object) -> int | str:
    """A number of local processes, where 1 is this one, or a scheduler's address."""
    if isinstance(workers, str) and ":" in workers:
        return workers
    if workers is None:
        return 1
    if isinstance(workers, Integral) and not isinstance(workers, bool) and int(workers) > 0:
        return int(workers)
    raise InputError(
        f"workers must be a number of processes, or a Dask scheduler's address such as tcp://host:8786, "
        f"not {workers!r}."
    )


@contextmanager
def executor(workers: Workers = None) -> Iterator[Pool]:
    """A pool of `workers`. Leaving the block stops whatever still runs."""
    workers = checked_workers(workers)
    with ExitStack() as cleanup:
        if isinstance(workers, str):
            from edgewise.workers import cluster

            yield Pool(partial(cluster.run, cleanup.enter_context(cluster.connect(workers))), cleanup)
        elif workers > 1:
            from edgewise.workers import local

            yield Pool(partial(local.run, workers), cleanup)
        else:
            yield Pool(_here, cleanup)


def _here(function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[tuple[int, Result], None, None]:
    for position, item in enumerate(items):
        yield position, function(item)
