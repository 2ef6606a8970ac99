"""Work on the graphs of a call a shard at a time, on workers that see only their shard."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from edgewise.errors import UnsupportedError
from edgewise.graph import AnyData, GraphList
from edgewise.workers import Pool, in_order

Result = TypeVar("Result")


class Held(Sequence[AnyData]):
    """Stands for all graphs, at their own positions, and holds those of one shard."""

    def __init__(self, count: int) -> None:
        self.count_all = count
        self.graphs: dict[int, AnyData] = {}

    def __len__(self) -> int:
        return self.count_all

    def __getitem__(self, index: Any) -> Any:
        if index not in self.graphs:
            raise UnsupportedError(
                "A worker holds only the graphs that it explains. A method whose `score` reads others must return "
                "True from `scores_with_background`."
            )
        return self.graphs[index]


def hollow(listed: GraphList) -> GraphList:
    """A copy that knows the graphs' layout and sizes, and holds none of them."""
    other = copy.copy(listed)
    other.graphs = Held(len(listed))
    return other


def stream(
    pool: Pool, work: Callable[[list[int]], Result], shards: Iterable[list[int]], graphs: Sequence[AnyData], held: Any
) -> Iterator[tuple[int, Result]]:
    """`pool.map(work, shards)`, where `work` reads its graphs from `held`.

    If that is a `Held`, each shard takes its `graphs` along. Otherwise it is what all shards share.
    """
    if not isinstance(held, Held):
        return pool.map(work, shards)
    return pool.map(partial(_holding, held, work), ((ids, [graphs[i] for i in ids]) for ids in shards))


def _holding(held: Held, work: Callable[[list[int]], Result], shard: tuple[list[int], list[AnyData]]) -> Result:
    held.graphs = dict(zip(*shard))
    return work(shard[0])


def joined(parts: Iterable[tuple[int, list[Result]]]) -> list[Result]:
    """The results of all shards, in the order of the input."""
    return [one for part in in_order(parts) for one in part]
