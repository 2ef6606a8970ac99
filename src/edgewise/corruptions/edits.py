"""Edits to a union of graphs, and the PyG graphs that result."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from edgewise.graph import AnyData, Graphs
from edgewise.graph.adding import add_players
from edgewise.graph.schema import NODE, VALUES, Store, read
from edgewise.graph.unpack import adjacency_matrix


@dataclass(frozen=True)
class Edits:
    removed: Tensor
    """One flag per player."""
    templates: Tensor
    ends: Tensor
    """New edge i runs from node `ends[0, i]` to `ends[1, i]`, and is otherwise a copy of `templates[i]`."""

    def apply(self, graphs: Graphs) -> tuple[Graphs, Tensor]:
        """The edited union, and a flag on each of its new columns."""
        grown, before = add_players(graphs, self.templates, self.ends)
        stays = (before < 0) | ~self.removed[before]
        return grown.keep(stays), (before < 0)[grown.player][stays[grown.player]]


def write_edits(graphs: Graphs, edits: Edits) -> Iterator[AnyData]:
    """A copy of each source graph with the edits made and recorded.

    New columns come last, but the edges of an adjacency matrix are numbered row by row.
    """
    schema, (edited, added) = graphs.schema, edits.apply(graphs)
    gone = graphs.keep(edits.removed)
    for source, (index, rows, new), (lost, _, _) in zip(
        graphs.sources, _by_relation(edited, added), _by_relation(gone, gone.edge_ids)
    ):
        assert source is not None
        result, stores, first = source.clone(), read(source, "graph"), 0
        for number, kind in enumerate(schema.edge_types):
            old, store = stores.edges[kind], result[kind] if schema.heterogeneous else result
            order: Tensor | slice = slice(None)
            if "edge_index" not in store:
                order = (index[number][1] * len(graphs.nodes) + index[number][0]).argsort()
            device, columns = old["edge_index"].device, rows[number][order] - first
            ends, flags = index[number][:, order].to(device), new[number][order].to(device)
            values = _edge_values(old, schema.edge_columns[kind], columns)
            values |= {"edge_added": flags, "removed_edge_index": lost[number].to(device)}
            if "edge_truth" in values:
                values["edge_truth"] = values["edge_truth"].masked_fill(flags, 0)
            entries = values.pop(VALUES, values.get("edge_weight"))
            if kind in schema.matrices:
                key, layout = schema.matrices[kind]
                values[key] = adjacency_matrix(ends, entries, old[key].shape, layout)
            if "edge_index" in store:
                values["edge_index"] = ends
            for key, value in values.items():
                store[key] = value
            first += stores.edge_counts[kind]
        if not schema.heterogeneous and "x" not in result:  # PyG might count the nodes from the edges that are left
            result.num_nodes = stores.node_counts[NODE]
        yield result


def _edge_values(store: Store, known: Collection[str], columns: Tensor) -> dict[str, Any]:
    """These rows of each edge attribute: the `known` ones, and by their names, lists and those of only some graphs."""
    count, values = store["edge_index"].size(1), dict[str, Any]()
    for key, value in store.items():
        named = key.startswith("edge_") and not key.startswith(("edge_index", "edge_label"))
        if isinstance(value, Tensor) and (key in known or (named and value.shape[:1] == (count,))):
            values[key] = value[columns]
        elif isinstance(value, list) and named and len(value) == count:
            values[key] = [value[column] for column in columns.tolist()]
    return values


def _by_relation(graphs: Graphs, extra: Tensor) -> Iterator[tuple[list[Tensor], ...]]:
    """For each instance, by relation: its own `edge_index`, the caller's column numbers, and `extra`."""
    types = len(graphs.schema.edge_types)
    block, order = (graphs.edge_batch * types + graphs.edges.kind).sort(stable=True)
    counts = block.bincount(minlength=len(graphs) * types).tolist()
    kinds = graphs.batch * len(graphs.nodes.columns) + graphs.nodes.kind
    local = torch.arange(len(kinds)) - torch.searchsorted(kinds, kinds)
    parts = [values[..., order].split(counts, -1) for values in (local[graphs.edge_index], graphs.edge_ids, extra)]
    for first in range(0, len(counts), types):
        yield tuple(
            [piece.clone(memory_format=torch.contiguous_format) for piece in part[first : first + types]]
            for part in parts
        )
