"""Scores in the form that PyG's explanation tools take."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import explain

from edgewise.graph import AnyData
from edgewise.graph.schema import EDGE, NODE, read


def highest(ids: Tensor, scores: Tensor, size: int) -> Tensor:
    """Each item's highest score, and NaN where it has none."""
    return scores.new_full((size,), torch.nan).scatter_reduce(0, ids, scores, "amax", include_self=False)


def as_mask(ids: Tensor, scores: Tensor, size: int, like: Tensor | None = None) -> Tensor:
    """One weight from 0 to 1 per item, in the order of the scores, and 0 where there is no score.

    PyG multiplies by masks, so scores outside that range are rescaled. Nodes take the scale of their edges'
    scores, `like`, as PyG drops the edges of a node whose weight is 0.
    """
    span = torch.cat([scores, scores.new_tensor([0, 1]), *([] if like is None else [like])])
    low, high = span.aminmax()
    return highest(ids, (scores - low) / (high - low), size).nan_to_num()


def pyg_explanation(graph: AnyData, nodes: dict[str, Tensor], edges: dict[str, Tensor]) -> Any:
    """A PyG explanation of `graph` with these attributes, each given for all types in one tensor."""
    stores = read(graph, "graph")
    result = explain.Explanation() if NODE in stores.nodes else explain.HeteroExplanation()
    owned = (value for store in graph.stores for value in store.values() if isinstance(value, Tensor))
    device = next(owned, torch.empty(0)).device
    groups: list[tuple[Any, ...]] = [
        (nodes, stores.node_counts, stores.nodes),
        (edges, stores.edge_counts, stores.edges),
    ]
    for extra, counts, given in groups:
        for place, kind in enumerate(counts):
            store = result if kind in (NODE, EDGE) else result[kind]
            # The graph's own masks, such as train_mask, would pass for explanations.
            store.update({k: v for k, v in given[kind].items() if not k.startswith("_") and not k.endswith("_mask")})
            store.update({name: values.split([*counts.values()])[place].to(device) for name, values in extra.items()})
    return result
