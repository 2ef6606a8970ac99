"""Take apart a graph that someone batched by hand, with a `batch` vector."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from edgewise.errors import InputError
from edgewise.graph.listing import GraphList
from edgewise.graph.schema import AnyData, read
from edgewise.graph.unpack import unpack


@dataclass(frozen=True)
class Part:
    graph: AnyData
    node_ids: Tensor
    edge_ids: Tensor
    """With `node_ids`: the numbers that the part's nodes and edges have in the whole."""


def split_by(graph: AnyData) -> list[Part]:
    """One part per value of `batch`, or the graph itself if it has no such vector.

    A graph-level attribute with a row per part is shared out among them.
    """
    whole, stores = GraphList(graph).take([0]), read(graph, "graph 0").nodes.values()
    if not all(isinstance(store.get("batch"), Tensor) for store in stores):
        return [Part(graph, whole.node_ids, whole.edge_ids)]
    owner = torch.cat([store["batch"].cpu().flatten() for store in stores])
    if len(owner) != len(whole.nodes):
        raise InputError(f"batch has {len(owner)} entries, but there are {len(whole.nodes)} nodes.")
    if (owner[whole.edge_index[0]] != owner[whole.edge_index[1]]).any():
        raise InputError("An edge joins two graphs of the batch.")
    count = int(owner.max()) + 1
    members = [
        keys.argsort(stable=True).split(keys.bincount(minlength=count).tolist())
        for keys in (owner, owner[whole.edge_index[0]])
    ]
    parts: list[Part] = []
    for nodes, edges in zip(*members):
        part = whole.with_edges(edges)
        index = torch.searchsorted(nodes, part.edge_index)
        part = replace(part, nodes=whole.nodes[nodes], batch=whole.batch[nodes], edge_index=index, sources=(None,))
        single = unpack(part, batched=False)
        for key, blank in whole.schema.graph_columns.items():
            if blank.shape[1:2] == (count,):
                single[key] = single[key][len(parts), None]
        parts.append(Part(single, nodes, edges))
    return parts
