"""Any edgewise method as the algorithm of PyG's `Explainer`."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.explain import ExplainerAlgorithm

from edgewise.api import explain
from edgewise.core import Explanation
from edgewise.core.export import as_mask, highest, pyg_explanation
from edgewise.errors import InputError, UnsupportedError, unknown
from edgewise.graph import AnyData, EdgeType
from edgewise.graph.schema import NODE, read
from edgewise.graph.splitting import Part, split_by
from edgewise.interop.pyg_inputs import Inputs
from edgewise.methods import resolve
from edgewise.parts.method import Method

_TASKS = {"multiclass_classification": "multiclass", "binary_classification": "binary", "regression": "regression"}
_RETURNS = {"raw": "logits", "probs": "probabilities", "log_probs": "log_probabilities"}
_FROM_PYG = ("model", "graphs", "nodes", "links", "method", "features")


class PyGAlgorithm(ExplainerAlgorithm):
    """`Explainer(model, algorithm=PyGAlgorithm("vinfor"), ...)`. Options go to `explain`.

    On a heterogeneous graph, `kind` is the node type or the edge type that the model's output is about.
    Masks hold the scores, brought within 0 and 1 if they are not. The result also has the scores as they are
    (`edge_score`, and `node_score` or `feature_score`), `in_subgraph`, a flag per edge, and `sufficient` and
    `necessary`, a flag per explained index. Of several nodes or links, an edge gets its highest score.
    """

    def __init__(self, method: str | Method | None = None, kind: str | EdgeType | None = None, **options: Any) -> None:
        super().__init__()
        known = [name for name in inspect.signature(explain).parameters if name not in _FROM_PYG]
        if wrong := [name for name in options if name not in known]:
            raise unknown("option", wrong[0], known)
        self.method, self.kind, self.options = resolve(method), kind, options

    def supports(self) -> bool:
        """Raises instead of returning False, which PyG would report without a reason."""
        if self._node_mask == "attributes":
            raise UnsupportedError(
                "edgewise scores nodes and feature columns, and not each feature of each node: use "
                "node_mask_type='object', 'common_attributes' or None."
            )
        if self._phenomenon and (self.model_config.mode.value == "regression" or "target" in self.options):
            raise UnsupportedError(
                "For regression, and with target=, edgewise explains the model's own output: use "
                "explanation_type='model'."
            )
        return True

    @property
    def _node_mask(self) -> str | None:
        return getattr(self.explainer_config.node_mask_type, "value", None)

    @property
    def _phenomenon(self) -> bool:
        return self.explainer_config.explanation_type.value == "phenomenon"

    def forward(
        self, model: nn.Module, x: Any, edge_index: Any, *, target: Tensor, index: Any = None, **kwargs: Any
    ) -> Any:
        config, level = self.model_config, self.model_config.task_level.value
        inputs = Inputs(model, x, edge_index, kwargs, level == "graph")
        graph, kind = inputs.graph, self._kind(inputs.graph, level, target)
        options: dict[str, Any] = {
            "method": self.method,
            "task": _TASKS[config.mode.value],
            "returns": _RETURNS[config.return_type.value],
            "features": self._node_mask == "common_attributes",
            "forward": partial(inputs.call, kind=kind),
        } | self.options
        parts = split_by(graph) if level == "graph" else []
        if level == "edge":
            places = inputs.links(kind)
        else:
            places = torch.arange(len(parts) or (graph[kind] if kind else graph).num_nodes)

        def run(rows: Tensor, **wanted: Any) -> list[Explanation]:
            if parts:
                found = explain(model, [parts[row].graph for row in rows], **options, **wanted)
                return [_in_batch(one, parts[row]) for one, row in zip(found, rows)]
            chosen: Any = (kind, places[rows].tolist()) if kind else places[rows].tolist()
            return explain(model, graph, **options | wanted | {"nodes" if level == "node" else "links": chosen})

        rows = _rows(index, len(places), level)
        found = _by_class(run, rows, _classes(target, len(places), rows, level)) if self._phenomenon else run(rows)
        result = self._merge(graph, found)
        for store in result.edge_stores if inputs.edges != "edge_index" else ():
            store["num_edges"] = len(store.edge_score)  # PyG puts the matrix in edge_index, and then cannot count
        return result

    def _kind(self, graph: AnyData, level: str, target: Tensor) -> Any:
        if level == "graph" or not isinstance(graph, HeteroData):
            return None
        fitting = [kind for kind, store in graph.node_items() if (store.num_nodes,) == target.shape[:1]]
        if self.kind is None and level == "node" and len(fitting) == 1:
            return fitting[0]
        if self.kind is None:
            raise InputError(f"Say which {level} type the model's output is about: PyGAlgorithm(method, kind=...).")
        if level == "node" and self.kind not in graph.node_types:
            raise unknown("node type", self.kind, graph.node_types)
        if level == "edge" and not isinstance(self.kind, tuple):
            raise InputError(f"At edge level, kind is (source type, relation, target type), not {self.kind!r}.")
        return self.kind

    def _merge(self, graph: AnyData, found: list[Explanation]) -> Any:
        def joined(name: str) -> Tensor:
            return torch.cat([getattr(one, name) for one in found])

        stores = read(graph, "graph")
        edge_count, node_count = sum(stores.edge_counts.values()), sum(stores.node_counts.values())
        scored = joined("edge_ids"), joined("edge_scores"), edge_count
        edges = {
            "edge_score": highest(*scored),
            "in_subgraph": torch.isin(torch.arange(edge_count), joined("subgraph")),
        }
        nodes = {}
        if self.explainer_config.edge_mask_type is not None:
            edges["edge_mask"] = as_mask(*scored)
        if self._node_mask == "object":
            scored = joined("node_ids"), joined("node_scores"), node_count
            nodes = {"node_score": highest(*scored), "node_mask": as_mask(*scored, joined("edge_scores"))[:, None]}
        result = pyg_explanation(graph, nodes, edges)
        if self._node_mask == "common_attributes":
            _add_features(result, [kind for kind, store in stores.nodes.items() if "x" in store], found)
        result.sufficient = torch.tensor([one.sufficient for one in found])
        result.necessary = torch.tensor([one.necessary for one in found])
        return result


def _rows(index: Any, count: int, level: str) -> Tensor:
    """The rows of the model's output that `index` picks."""
    try:
        rows = torch.arange(count)[slice(None) if index is None else torch.as_tensor(index).cpu()].view(-1)
    except (IndexError, TypeError) as error:
        raise InputError(f"index must pick among the {count} {level}s, numbered from 0: {error}") from None
    if not len(rows):
        raise InputError(f"index picks no {level}.")
    return rows


def _classes(target: Tensor, count: int, rows: Tensor, level: str) -> Tensor:
    if target.numel() != count:
        raise InputError(f"target must have a class for each of the {count} {level}s, not {target.numel()} entries.")
    classes = target.cpu().reshape(-1)[rows]
    if (classes != classes.long()).any():
        raise InputError("target must hold the numbers of classes.")
    return classes.long()


def _by_class(run: Callable[..., list[Explanation]], rows: Tensor, classes: Tensor) -> list[Explanation]:
    """`explain` takes one target a call."""
    groups = {wanted: iter(run(rows[classes == wanted], target=wanted)) for wanted in classes.unique().tolist()}
    return [next(groups[wanted]) for wanted in classes.tolist()]


def _in_batch(one: Explanation, part: Part) -> Explanation:
    """The explanation of a part, in the numbering of the whole batch."""
    edges, nodes = part.edge_ids, part.node_ids
    return replace(one, edge_ids=edges[one.edge_ids], subgraph=edges[one.subgraph], node_ids=nodes[one.node_ids])


def _add_features(result: Any, kinds: list[str], found: list[Explanation]) -> None:
    """One row per node type: the mean score of each column of `x`. The masks of all types share one scale."""
    if not kinds:
        raise InputError("node_mask_type='common_attributes' scores the columns of x, and there is no x.")
    keys = ["x" if kind == NODE else f"{kind}.x" for kind in kinds]
    scores = [torch.stack([(one.feature_scores or {})[key] for one in found]).mean(0) for key in keys]
    widths = [len(row) for row in scores]
    masks = as_mask(torch.arange(sum(widths)), torch.cat(scores), sum(widths)).split(widths)
    for kind, score, mask in zip(kinds, scores, masks):
        store = result if kind == NODE else result[kind]
        store.feature_score, store.node_mask = score[None].to(store.x.device), mask[None].to(store.x.device)
