"""Scores in the form that PyG's explanation tools take."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import explain

from edgewise.graph import AnyData
from edgewise.graph.schema import EDGE, NODE, read


def as_mask(ids: Tensor, scores: Tensor, size: int) -> Tensor:
    """One weight from 0 to 1 per item, in the order of the scores, and 0 where there is no score.

    PyG multiplies by masks, so scores outside that range are rescaled.
    """
    low, high = (min(float(scores.min()), 0), max(float(scores.max()), 1)) if len(scores) else (0, 1)
    return torch.zeros(size).scatter_reduce(0, ids, (scores - low) / (high - low), "amax")


def pyg_explanation(graph: AnyData, nodes: dict[str, Tensor], edges: dict[str, Tensor]) -> Any:
    """A PyG explanation of `graph` with these attributes, each given for all types in one tensor."""
    stores = read(graph, "graph")
    result = explain.Explanation() if NODE in stores.nodes else explain.HeteroExplanation()
    groups: list[tuple[Any, ...]] = [
        (nodes, stores.node_counts, stores.nodes),
        (edges, stores.edge_counts, stores.edges),
    ]
    for extra, counts, given in groups:
        for place, kind in enumerate(counts):
            store = result if kind in (NODE, EDGE) else result[kind]
            own = {name: values.split([*counts.values()])[place] for name, values in extra.items()}
            device = next(iter(stores.edges.values()))["edge_index"].device
            store.update({k: v for k, v in given[kind].items() if not k.startswith("_") and not k.endswith("_mask")})
            store.update({name: values.to(device) for name, values in own.items()})
    return result
