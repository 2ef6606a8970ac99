"""What a cell explains: graphs, or nodes of one graph."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch_geometric.data import Data


@dataclass(frozen=True, eq=False)
class Instances:
    graphs: list[Data]
    nodes: list[int] | None = None

    def __len__(self) -> int:
        return len(self.graphs if self.nodes is None else self.nodes)

    def take(self, places: list[int]) -> Self:
        if self.nodes is None:
            return replace(self, graphs=[self.graphs[place] for place in places])
        return replace(self, nodes=[self.nodes[place] for place in places])

    def sample(self, count: int | None, seed: int) -> Self:
        """Instances in a random order, so that the first of them are a random sample too."""
        return self.take(np.random.default_rng(seed).permutation(len(self))[:count].tolist())

    def bare(self) -> list[Data]:
        """The graphs as a method may see them: without labels, ground truth or records of corruption."""
        return [Data(x=graph.x, edge_index=graph.edge_index, edge_attr=graph.edge_attr) for graph in self.graphs]

    def renumbered(self) -> Self:
        """The same instances, with each graph's nodes in a random order."""
        generator, graphs, nodes = torch.Generator().manual_seed(0), [], self.nodes
        for graph in self.graphs:
            number = torch.randperm(graph.num_nodes, generator=generator)
            graphs.append(graph.subgraph(number.argsort()))
        return replace(self, graphs=graphs, nodes=nodes and number[nodes].tolist())
