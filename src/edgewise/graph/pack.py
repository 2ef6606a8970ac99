"""From PyG graphs to a union, checking their values on the way."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from edgewise.errors import InputError
from edgewise.graph import segments
from edgewise.graph.graphs import Graphs
from edgewise.graph.pairing import pair_labels
from edgewise.graph.schema import EDGE_FEATURES, NODE_FEATURES, VALUES, AnyData, Schema, Store, read
from edgewise.graph.table import Table


def pack(graphs: Sequence[AnyData], names: Sequence[str], schema: Schema, needed: Collection[str]) -> Graphs:
    """The union of `graphs`, on the CPU. Errors call them by `names`."""
    parts = [read(graph, name) for graph, name in zip(graphs, names)]
    node_counts = torch.tensor([[part.node_counts[k] for k in schema.node_types] for part in parts])
    edge_counts = torch.tensor([[part.edge_counts[k] for k in schema.edge_types] for part in parts]).long()
    node_columns = [(schema.node_columns[k], [part.nodes[k] for part in parts]) for k in schema.node_types]
    edge_columns = [(schema.edge_columns[k], [part.edges[k] for part in parts]) for k in schema.edge_types]
    nodes, batch = _table(node_counts, node_columns)
    edges, edge_batch = _table(edge_counts, edge_columns)
    used = {*NODE_FEATURES, *EDGE_FEATURES, VALUES, *needed} - {"y"}
    _check_finite(nodes, batch, names, used, "node")
    _check_finite(edges, edge_batch, names, used, "edge")

    listed = [part.edges[k]["edge_index"].as_subclass(Tensor) for part in parts for k in schema.edge_types]
    local = _join(listed, torch.empty(2, 0, dtype=torch.long), dim=1)
    ends = torch.tensor(schema.ends, dtype=torch.long).view(-1, 2)
    block = (edge_batch * len(schema.node_types) + ends[edges.kind].T).contiguous()
    sizes = node_counts.flatten()
    if (wrong := ((local < 0) | (local >= sizes[block])).nonzero()).numel():
        side, column = wrong[wrong[:, 1].argmin()].tolist()
        relation = f" of {schema.edge_types[int(edges.kind[column])]}" if schema.heterogeneous else ""
        raise InputError(
            f"{names[int(edge_batch[column])]}: edge_index{relation} is out of range. It refers to node "
            f"{int(local[side, column])}, but there are {int(sizes[block[side, column]])} nodes, numbered from 0."
        )
    edge_index = local + segments.starts(sizes)[block]

    wholes = {k: _join([part.whole[k][None] for part in parts], v) for k, v in schema.graph_columns.items()}
    instances = torch.arange(len(parts))
    return Graphs(
        schema=schema,
        nodes=nodes,
        edges=edges,
        wholes=Table(torch.zeros_like(instances), instances, (wholes,)),
        edge_index=edge_index,
        batch=batch,
        pair=pair_labels(edge_index, batch, edges.kind, schema),
        node_ids=segments.positions(batch, node_counts.sum(1)),
        edge_ids=segments.positions(edge_batch, edge_counts.sum(1)),
        roots=torch.empty(len(parts), 0, dtype=torch.long),
        sources=tuple(graphs),
    )


def _join(tensors: list[Tensor], blank: Tensor, dim: int = 0) -> Tensor:
    """Concatenate in the dtype of `blank`. One large graph's tensors are used as they are."""
    if not tensors:
        return blank
    joined = tensors[0] if len(tensors) == 1 else torch.cat([tensor.cpu() for tensor in tensors], dim)
    dtype = torch.promote_types(blank.dtype, joined.dtype)
    return joined.detach().to_dense().to("cpu", dtype)


def _table(counts: Tensor, types: list[tuple[dict[str, Tensor], list[Store]]]) -> tuple[Table, Tensor]:
    """The items of graphs that have `counts[graph, type]` of each type, and each item's graph."""
    block = torch.repeat_interleave(counts.flatten())
    row = segments.positions(block, counts.flatten()) + (counts.cumsum(0) - counts).flatten()[block]
    columns = tuple(
        {k: _join([s[k] for s, size in zip(stores, sizes) if size], blank) for k, blank in blanks.items()}
        for (blanks, stores), sizes in zip(types, counts.T.tolist())
    )
    width = max(len(types), 1)
    return Table(block % width, row, columns), block // width


def _check_finite(table: Table, graph: Tensor, names: Sequence[str], used: set[str], item: str) -> None:
    for kind, columns in enumerate(table.columns):
        for key in used.intersection(columns):
            values = columns[key]
            # A finite sum clears a large matrix without a temporary of its size.
            if values.is_floating_point() and not values.sum().isfinite() and not values.isfinite().all():
                row = int((~values.isfinite()).nonzero()[0, 0])
                owners = graph[table.kind == kind]
                place = row - int((owners < owners[row]).sum())
                cause = "NaN" if values[row].isnan().any() else "an infinite value"
                raise InputError(f"{names[int(owners[row])]}: {key} holds {cause} at {item} {place}.")
