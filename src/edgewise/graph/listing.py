"""The caller's graphs as a checked, indexable collection that is packed a chunk at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.loader import DataLoader

from edgewise.errors import InputError
from edgewise.graph.graphs import Graphs
from edgewise.graph.pack import pack
from edgewise.graph.schema import AnyData, Stores, read, survey

_CHECKED_AT_ONCE = 2**17
Item = TypeVar("Item")


def runs(items: Iterable[Item], size_of: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    """Cut `items` into runs whose sizes add up to at most `limit`. A larger item runs alone."""
    run: list[Item] = []
    load = 0
    for item in items:
        size = size_of(item)
        if run and load + size > limit:
            yield run
            run, load = [], 0
        run.append(item)
        load += size
    if run:
        yield run


class GraphList:
    """A Data, Batch, list or Dataset, checked in full before any work starts.

    `needed` names the attributes that the model reads, and `noun` is what errors call a graph.
    """

    def __init__(self, graphs: Any, needed: Collection[str] = (), noun: str = "graph") -> None:
        self.graphs, self.needed, self.noun = as_sequence(graphs), needed, noun
        self.sizes: list[int] = []
        self.schema = survey(self._measured(), needed)
        for _ in self.chunks(range(len(self)), _CHECKED_AT_ONCE) if len(self) > 1 else ():
            pass  # packing checks the values

    def _measured(self) -> Iterator[tuple[str, Stores]]:
        for index in range(len(self)):
            stores = read(self.graphs[index], self.name(index))
            self.sizes.append(max(sum(stores.node_counts.values()), sum(stores.edge_counts.values())))
            yield self.name(index), stores

    def __len__(self) -> int:
        return len(self.graphs)

    def name(self, index: int) -> str:
        return f"{self.noun} {index}"

    def take(self, ids: Sequence[int]) -> Graphs:
        return pack([self.graphs[i] for i in ids], [self.name(i) for i in ids], self.schema, self.needed)

    def chunks(self, ids: Sequence[int], limit: int) -> Iterator[tuple[list[int], Graphs]]:
        """Unions of about `limit` edges each, with the numbers of their graphs."""
        for run in runs(ids, self.sizes.__getitem__, limit):
            yield run, self.take(run)


def as_sequence(graphs: Any) -> Sequence[AnyData]:
    """Single graphs, by number. A data set stays lazy."""
    if isinstance(graphs, Batch):
        return graphs.to_data_list()
    if isinstance(graphs, Data | HeteroData):
        return [graphs]
    if isinstance(graphs, DataLoader):
        raise InputError("Pass the loader's graphs (loader.dataset), not the loader: edgewise batches them itself.")
    if isinstance(graphs, str | dict) or not (isinstance(graphs, Iterable) or hasattr(graphs, "__getitem__")):
        raise InputError(f"Expected a Data, Batch, list or Dataset of graphs, not a {type(graphs).__name__}.")
    lazy = hasattr(graphs, "__getitem__") and hasattr(graphs, "__len__") and not isinstance(graphs, list)
    return graphs if lazy else list(graphs)
