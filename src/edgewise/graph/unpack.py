"""From a union back to the PyG batch that a model takes."""

from collections.abc import Collection
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, HeteroData

from edgewise.graph.graphs import Graphs
from edgewise.graph.schema import EDGE, HIDDEN, MATRICES, NODE, VALUES, AnyData


def unpack(
    graphs: Graphs,
    names: Collection[str] | None = None,
    dtype: torch.dtype | None = None,
    sparse: bool = True,
    batched: bool = True,
    defer: bool = False,
) -> AnyData:
    """A batch of copies, which a model may overwrite.

    It has the attributes in `names`, or all, with floats cast to `dtype`. With `sparse=False`, an
    `edge_index` stands in for each sparse adjacency matrix, as PyG's layers take either. With `batched=False`,
    a union of one becomes a plain graph. `defer` is that of `Table.lend`.
    """
    schema = graphs.schema
    names = None if names is None else {*names, VALUES}
    stores: dict[Any, dict[str, Any]] = {None: {}}
    for key, value in next(graphs.wholes.gather(names)).items():
        stores[None][key] = value.flatten(0, 1) if value.dim() > 1 else value

    for kind, (node_type, store) in enumerate(zip(schema.node_types, graphs.nodes.lend(names, defer))):
        batch = graphs.batch[graphs.nodes.of_kind(kind)].clone()
        ptr = torch.searchsorted(batch, torch.arange(len(graphs) + 1, device=batch.device))
        stores[node_type] = {**store, "num_nodes": len(batch), **({"batch": batch, "ptr": ptr} if batched else {})}

    edge_index = graphs.nodes.numbering()[graphs.edge_index] if schema.heterogeneous else graphs.edge_index
    for kind, (edge_type, store) in enumerate(zip(schema.edge_types, graphs.edges.gather(names))):
        index = store["edge_index"] = edge_index[:, graphs.edges.of_kind(kind)].clone()
        values = store.pop(VALUES, store.get("edge_weight"))
        if edge_type in schema.matrices:
            key, layout = schema.matrices[edge_type]
            shape = stores[edge_type[2]]["num_nodes"], stores[edge_type[0]]["num_nodes"]
            store[key] = adjacency_matrix(index, values, shape, layout) if sparse or layout == torch.strided else index
        stores[edge_type] = store

    if not schema.heterogeneous:
        stores = {None: stores[None] | stores[NODE] | stores[EDGE]}
    if len(graphs) == 1 and graphs.sources[0] is not None:
        _add_the_rest(stores, graphs.sources[0], names, graphs.device)
    base = HeteroData if schema.heterogeneous else Data
    data = _empty_batch(base) if batched else base()
    for owner, store in stores.items():
        target = data if owner is None else data[owner]
        for key, value in store.items():
            floating = dtype is not None and isinstance(value, Tensor) and value.is_floating_point()
            setattr(target, key, value.to(dtype) if floating else value)
    if schema.heterogeneous:
        data._num_graphs = len(graphs)  # a homogeneous batch reads this off its `ptr`
    return data


def _empty_batch(base: Any) -> AnyData:
    """`Batch(_base_cls=base)`, which would spend as long on inspecting signatures as a small model on its pass."""
    batch: AnyData = object.__new__(_batch_class(base))
    base.__init__(batch)
    return batch


@cache
def _batch_class(base: type[AnyData]) -> type[AnyData]:
    return type(Batch(_base_cls=base))


def adjacency_matrix(index: Tensor, values: Tensor | None, shape: tuple[int, int], layout: torch.layout) -> Tensor:
    """Rows are targets, as in PyG's `adj_t` and in `adj @ x`."""
    values = torch.ones(index.size(1), device=index.device) if values is None else values
    if layout == torch.strided:
        flat = values.new_zeros(shape[0] * shape[1])
        return flat.index_add_(0, index[1] * shape[1] + index[0], values).view(shape)
    matrix = torch.sparse_coo_tensor(index.flip(0), values, shape, check_invariants=False).coalesce()
    return matrix.to_sparse(layout=layout)


def _add_the_rest(
    stores: dict[Any, dict[str, Any]], source: AnyData, names: Collection[str] | None, device: torch.device
) -> None:
    """Attributes that cannot be batched, such as text, reach a model only when it sees a graph alone."""
    typed = [*source.node_items(), *source.edge_items()] if isinstance(source, HeteroData) else []
    for owner, store in [(None, source.stores[0]), *typed]:
        for key, value in store.items():
            wanted = (names is None or key in names) and key not in HIDDEN and key not in MATRICES
            if wanted and key not in stores.setdefault(owner, {}):
                stores[owner][key] = value.detach().to(device, copy=True) if isinstance(value, Tensor) else value
