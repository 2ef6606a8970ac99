"""What a collection of PyG graphs holds: its types, and which attributes belong to nodes and to edges."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from edgewise.errors import InputError

AnyData: TypeAlias = Data | HeteroData
EdgeType: TypeAlias = tuple[str, str, str]
Store: TypeAlias = Mapping[str, Any]

NODE, EDGE = "", ("", "", "")
"""The one node type and the one edge type of a homogeneous graph."""
NODE_FEATURES = ("x", "z", "pos")
EDGE_FEATURES = ("edge_attr", "edge_weight", "edge_type")
MATRICES = ("adj_t", "adj")
VALUES = "_values"
"""The edge attribute that holds the entries of an adjacency matrix."""
HIDDEN = frozenset({"edge_truth", "edge_added", "removed_edge_index"})
"""Answers, which neither a model nor a method may see."""
_STRUCTURE = HIDDEN | {"edge_index", "num_nodes", "batch", "ptr", *MATRICES}
_LARGEST_GRAPH_ATTRIBUTE = 2**14  # each crop carries a copy


@dataclass
class Schema:
    """The layout that the graphs of one call share."""

    node_types: tuple[str, ...]
    edge_types: tuple[EdgeType, ...]
    matrices: dict[EdgeType, tuple[str, torch.layout]]
    """The name and layout of each relation that is given as an adjacency matrix."""
    node_columns: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    edge_columns: dict[EdgeType, dict[str, Tensor]] = field(default_factory=dict)
    graph_columns: dict[str, Tensor] = field(default_factory=dict)
    """With the two above: each attribute's name, and a tensor without rows that has its width and dtype."""

    @property
    def heterogeneous(self) -> bool:
        return self.node_types != (NODE,)

    @property
    def ends(self) -> list[tuple[int, int]]:
        """The numbers of each relation's source and target node type."""
        return [(self.node_types.index(s), self.node_types.index(t)) for s, _, t in self.edge_types]

    def layout(self) -> list[tuple[object, list[tuple[str, list[int]]]]]:
        """Each type with the widths of its features. A model can take any graphs that agree in this."""
        return [
            (kind, [(k, [*columns[k].shape[1:]]) for k in NODE_FEATURES + EDGE_FEATURES if k in columns])
            for kind, columns in (*self.node_columns.items(), *self.edge_columns.items())
        ]

    def describe(self) -> str:
        """The features and their widths, for error messages."""
        parts = [
            f"{_label(owner, name)} of shape [{', '.join([rows, *map(str, blank.shape[1:])])}], {blank.dtype}"
            for rows, group in (("nodes", self.node_columns), ("edges", self.edge_columns))
            for owner, columns in group.items()
            for name, blank in columns.items()
            if name in NODE_FEATURES + EDGE_FEATURES
        ]
        return "; ".join(parts) or "no features"


@dataclass(frozen=True)
class Stores:
    """One graph's attributes by type, with every adjacency as an `edge_index`."""

    nodes: dict[str, Store]
    edges: dict[EdgeType, Store]
    whole: Store
    node_counts: dict[str, int]
    edge_counts: dict[EdgeType, int]


def read(graph: AnyData, name: str) -> Stores:
    """Look inside a graph without changing it. `name` is what errors call it."""
    if isinstance(graph, Data):
        whole = graph.to_dict()
        nodes, edges, stores = {NODE: whole}, {EDGE: whole}, {NODE: graph}
    elif isinstance(graph, HeteroData):
        whole, stores = graph.stores[0].to_dict(), dict(graph.node_items())
        nodes = {kind: store.to_dict() for kind, store in stores.items()}
        edges = {k: store.to_dict() for k, store in graph.edge_items() if {"edge_index", *MATRICES} & {*store}}
    else:
        raise InputError(f"{name} is a {type(graph).__name__}, not a PyTorch Geometric Data or HeteroData.")
    edges = {kind: _with_edge_index(store, f"{name}: ", kind) for kind, store in edges.items()}
    node_counts = {kind: store.num_nodes or 0 for kind, store in stores.items()}
    if not any(node_counts.values()):
        raise InputError(f"{name} has no nodes.")
    return Stores(nodes, edges, whole, node_counts, {k: s["edge_index"].size(1) for k, s in edges.items()})


def _with_edge_index(store: Store, prefix: str, kind: EdgeType) -> Store:
    index = store.get("edge_index")
    if index is None and (key := next((k for k in MATRICES if k in store), None)):
        if not isinstance(store[key], Tensor) or store[key].dim() != 2:
            raise InputError(f"{prefix}{_label(kind, key)} must be a dense or sparse torch.Tensor with 2 axes.")
        matrix = store[key].to_sparse_coo().coalesce()
        return {**store, "edge_index": matrix.indices().flip(0), VALUES: matrix.values()}
    if index is None or (isinstance(index, Tensor) and index.numel() == 0):
        return {**store, "edge_index": torch.empty(2, 0, dtype=torch.long)}
    if not isinstance(index, Tensor) or index.dim() != 2 or len(index) != 2 or index.is_floating_point():
        found = f"{index.dtype} {list(index.shape)}" if isinstance(index, Tensor) else type(index).__name__
        raise InputError(f"{prefix}{_label(kind, 'edge_index')} must be an integer tensor [2, edges], not {found}.")
    return store


def survey(graphs: Iterable[tuple[str, Stores]], needed: Collection[str]) -> Schema:
    """The layout of named graphs. The standard features and those in `needed` must fit in every one."""
    schema, first = None, ""
    for name, graph in graphs:
        if schema is None:
            schema, first = _empty_schema(graph, name), name
            nodes = {k: _Columns(k, "node", {*NODE_FEATURES}, needed) for k in schema.node_types}
            edges = {k: _Columns(k, "edge", {*EDGE_FEATURES, VALUES}, needed) for k in schema.edge_types}
            wholes = {k: v.detach() for k, v in graph.whole.items() if _may_be_whole(k, v)}
        if graph.nodes.keys() != nodes.keys() or graph.edges.keys() != edges.keys():
            raise InputError(f"{name} has other node or edge types than {first}.")
        for node_type, columns in nodes.items():
            columns.narrow(graph.nodes[node_type], graph.node_counts[node_type], name)
        for edge_type, columns in edges.items():
            columns.narrow(graph.edges[edge_type], graph.edge_counts[edge_type], name)
        wholes = {k: v for k, v in wholes.items() if getattr(graph.whole.get(k), "shape", None) == v.shape}
    if schema is None:
        raise InputError("There are no graphs.")
    schema.node_columns = {kind: columns.blanks for kind, columns in nodes.items()}
    schema.edge_columns = {kind: columns.blanks for kind, columns in edges.items()}
    if not schema.heterogeneous:
        _settle(schema.node_columns[NODE], schema.edge_columns[EDGE], wholes)
    schema.graph_columns = {k: v.new_empty(0, *v.shape, device="cpu") for k, v in wholes.items()}
    return schema


def _empty_schema(graph: Stores, name: str) -> Schema:
    for kind in graph.edges:
        if missing := {kind[0], kind[2]} - graph.nodes.keys():
            raise InputError(f"{name} has edges of type {kind} but no nodes of type {missing.pop()!r}.")
    matrices = {
        kind: (key, store[key].layout)
        for kind, store in graph.edges.items()
        for key in MATRICES
        if isinstance(store.get(key), Tensor)
    }
    return Schema(tuple(graph.nodes), tuple(graph.edges), matrices)


def _may_be_whole(key: str, value: object) -> bool:
    if key in _STRUCTURE or key in NODE_FEATURES or "index" in key or key.startswith(("edge_", "face")):
        return False
    return isinstance(value, Tensor) and value.numel() <= _LARGEST_GRAPH_ATTRIBUTE


def _settle(nodes: dict[str, Tensor], edges: dict[str, Tensor], wholes: dict[str, Tensor]) -> None:
    """Give each attribute of a homogeneous graph one level. Where sizes fit several, the name decides."""
    for key in [*nodes.keys() & edges.keys()]:
        del (nodes if any(word in key for word in ("edge", "bond", "weight", VALUES)) else edges)[key]
    for key in [*wholes.keys() & (nodes.keys() | edges.keys())]:
        del wholes[key]


class _Columns:
    """The attributes that have had one row per node (or per edge) in every graph so far."""

    def __init__(self, owner: str | EdgeType, level: str, standard: set[str], needed: Collection[str]) -> None:
        self.owner, self.level = owner, level
        self.strict = standard | {key for key in needed if key.startswith(f"{level}_")}
        self.strict -= {"edge_label", "edge_label_index"}
        self.foreign = NODE_FEATURES if level == "edge" else (*EDGE_FEATURES, VALUES)
        self.blanks: dict[str, Tensor] = {}
        self.model = ""  # the first graph with rows, which the others must match

    def narrow(self, store: Store, rows: int, name: str) -> None:
        if not self.model:
            self._adopt(store)
            self.model = name if rows else ""
        if not rows:  # people leave out the features of no edges, or save them in any shape
            return
        if surplus := self.strict.intersection(store) - self.blanks.keys() - _STRUCTURE:
            key = surplus.pop()
            cause = f"is missing from {self.model}" if isinstance(store[key], Tensor) else "is not a tensor"
            raise InputError(f"{name}: {_label(self.owner, key)} {cause}.")
        for key, blank in [*self.blanks.items()]:
            if fault := self._fault(store.get(key), blank, rows):
                if key in self.strict:
                    raise InputError(f"{name}: {_label(self.owner, key)} {fault}.")
                del self.blanks[key]

    def _adopt(self, store: Store) -> None:
        self.blanks = {
            key: torch.empty(0, *value.shape[1:], dtype=value.dtype)
            for key, value in store.items()
            if isinstance(value, Tensor) and key not in _STRUCTURE and key not in self.foreign
            if "edge_index" not in key and not key.startswith("edge_label")
        }

    def _fault(self, value: object, blank: Tensor, rows: int) -> str:
        if not isinstance(value, Tensor):
            return f"is missing, but {self.model} has it"
        shape = value.shape
        if shape[:1] != (rows,):
            return f"has shape {list(shape)}, but there are {rows} {self.level}s"
        if shape[1:] != blank.shape[1:]:
            return f"has width {_width(value)}, but {self.model} has width {_width(blank)}"
        return ""


def _width(value: Tensor) -> str:
    return " x ".join(map(str, value.shape[1:])) or "1 (one axis)"


def _label(owner: str | EdgeType, key: str) -> str:
    return key if owner in (NODE, EDGE) else f"{key} of {owner!r}"
