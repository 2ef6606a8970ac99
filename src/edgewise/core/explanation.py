"""The result for one graph, node or link."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor

from edgewise.core.export import as_mask, pyg_explanation
from edgewise.core.question import Level, Question
from edgewise.errors import InputError
from edgewise.graph import AnyData, EdgeType
from edgewise.graph.schema import read

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from edgewise.pictures.sheet import Picture

Kind = TypeVar("Kind")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation:
    """Which edges made the model answer as it did. Tensors are on the CPU.

    In a heterogeneous graph, nodes and edges are numbered type after type, as `to_homogeneous()` numbers
    them, so that all types share one ranking. `edges_by_type` and `nodes_by_type` translate back.
    """

    edge_ids: Tensor
    """The columns of `edge_index` that were scored: all for a graph, those in reach for a node or link."""
    edge_scores: Tensor
    """Higher matters more. Both directions of an undirected edge have the same score."""
    edge_sides: Tensor
    """1 for the first column of an undirected edge, -1 for its reverse, and 0 for a column that stands alone."""
    node_ids: Tensor
    node_scores: Tensor
    """The highest score among a node's edges; for a node without edges, no more than any other node's."""
    subgraph: Tensor
    """The columns of `edge_index` that form the explanation."""
    sufficient: bool
    """The model, given only `subgraph`, makes the same prediction."""
    necessary: bool
    """The model, given all but `subgraph`, changes its prediction."""
    prediction: int | float
    """The class; for a multi-label model, whether label `target` is on; for regression, the value."""
    target: int
    """The class or output column that was explained."""
    value: float
    value_kept: float
    value_removed: float
    """The probability of what was explained, or the regression value: on the whole instance, on only
    `subgraph`, and on all but `subgraph`."""
    feature_scores: dict[str, Tensor] | None
    """With `features=True`: for each feature attribute, one score per column."""
    unusual_scores: Tensor | None = None
    """From the default method, given `background`: for each of `edge_ids`, the chance that it was planted."""
    suspects: Tensor | None = None
    """Likewise: the columns that are unusual and decide the prediction. Empty if no such edges do."""
    prediction_without_suspects: int | float | None = None
    method: str
    path: str
    """How the scores came about: through soft "masks", or "deletion" alone. Some baselines instead use
    "perturbation", "attention", a "surrogate" or "activations"."""
    index: int | tuple[int, ...]
    """The graph's position in the call, the node, or the two ends of the link."""
    level: Level
    question: Question
    """The options that fix what sufficient and necessary mean here, with the task filled in."""
    graphs: Sequence[AnyData] = field(repr=False)
    """The caller's graphs, not a copy."""

    @property
    def task(self) -> str | None:
        return self.question.task

    @property
    def graph(self) -> AnyData:
        """The graph that the numbers refer to."""
        return self.graphs[self.index if self.level.name == "graph" and isinstance(self.index, int) else 0]

    def edges_by_type(self, ids: Tensor | None = None) -> dict[EdgeType, tuple[Tensor, Tensor]]:
        """For each relation, the columns of its own `edge_index` and their scores: all, or those in `ids`."""
        chosen = slice(None) if ids is None else torch.isin(self.edge_ids, ids)
        return _by_type(read(self.graph, "graph").edge_counts, self.edge_ids[chosen], self.edge_scores[chosen])

    def nodes_by_type(self) -> dict[str, tuple[Tensor, Tensor]]:
        """For each node type, its own node numbers and their scores."""
        return _by_type(read(self.graph, "graph").node_counts, self.node_ids, self.node_scores)

    def to_pyg(self) -> Any:
        """PyG's `Explanation` or `HeteroExplanation`: the graph with `edge_mask`, `node_mask` and `in_subgraph`."""
        stores = read(self.graph, "graph")
        nodes, edges = sum(stores.node_counts.values()), sum(stores.edge_counts.values())
        return pyg_explanation(
            self.graph,
            {"node_mask": as_mask(self.node_ids, self.node_scores, nodes, self.edge_scores)[:, None]},
            {
                "edge_mask": as_mask(self.edge_ids, self.edge_scores, edges),
                "in_subgraph": torch.isin(torch.arange(edges), self.subgraph),
            },
        )

    # pandas, NetworkX, RDKit and Matplotlib load on first use, as `explain` needs none of them.

    def to_frame(self) -> "pd.DataFrame":
        """A row per scored edge, an undirected one once, indexed by its first column of `edge_index`.

        The columns are `source` and `target` (from the graph's `node_names`, or else numbers), `score`,
        `in_subgraph` and, if known, `unusual` and `suspect`. Molecules add `source_atom` and `target_atom`;
        heterogeneous graphs add `source_type`, `relation` and `target_type`.
        """
        from edgewise.core.tables import frame

        return frame(self)

    def to_networkx(self) -> "nx.Graph":
        """The scored nodes and edges, with the values of `to_frame`: directed or a multigraph only if need be."""
        from edgewise.core.tables import network

        return network(self)

    def plot(
        self, *others: "Explanation", classes: Sequence[str] | None = None, most_edges: int | None = None
    ) -> "Picture":
        """A Matplotlib figure: `found[0].plot().savefig("why.svg")`. A graph with `smiles` is drawn as a molecule.

        Args:
            others: More explanations to draw beside this one, on the same colour scale.
            classes: The names of the classes; for a multi-label or regression model, of its outputs.
            most_edges: How many edges of a graph to draw, the most important first; at most 500. By default
                all of up to 120, and otherwise 30. A molecule is always drawn whole.
        """
        from edgewise.core.scenes import captioned
        from edgewise.core.wording import Names
        from edgewise.pictures.sheet import MOST_PANELS, draw

        if not all(isinstance(other, Explanation) for other in others):
            raise InputError("plot takes further explanations one by one, and options by name: plot(*found[1:3]).")
        if len(others) >= MOST_PANELS:
            raise InputError(f"A picture holds at most {MOST_PANELS} explanations. For more, write a report.")
        return draw([captioned(one, Names(classes)) for one in (self, *others)], most_edges)

    def _repr_png_(self) -> bytes:
        return self.plot()._repr_png_()

    def __repr__(self) -> str:
        prediction = f"{self.prediction:.4g}" if isinstance(self.prediction, float) else self.prediction
        label = f"label={self.target}, " if self.task == "multilabel" else ""
        suspects = "" if self.suspects is None else f", suspects={len(self.suspects)} columns"
        return (
            f"Explanation({self.level.name}={self.index}, method={self.method!r}, task={self.task!r}, {label}"
            f"prediction={prediction}, subgraph={len(self.subgraph)} of {len(self.edge_ids)} columns, "
            f"sufficient={self.sufficient}, necessary={self.necessary}{suspects})"
        )


def _by_type(counts: dict[Kind, int], ids: Tensor, scores: Tensor) -> dict[Kind, tuple[Tensor, Tensor]]:
    parts, first = {}, 0
    for kind, count in counts.items():
        inside = (ids >= first) & (ids < first + count)
        parts[kind], first = (ids[inside] - first, scores[inside]), first + count
    return parts
