"""Any edgewise method as the algorithm of PyG's `Explainer`."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data, HeteroData
from torch_geometric.explain import ExplainerAlgorithm

from edgewise.api import explain
from edgewise.core import Explanation
from edgewise.core.calling import LINKS
from edgewise.core.export import as_mask, pyg_explanation
from edgewise.errors import InputError
from edgewise.graph import AnyData, EdgeType, GraphList
from edgewise.graph.schema import MATRICES
from edgewise.graph.splitting import split_by
from edgewise.methods import resolve
from edgewise.parts.method import Method

_TASKS = {"multiclass_classification": "multiclass", "binary_classification": "binary", "regression": "regression"}
_RETURNS = {"raw": "logits", "probs": "probabilities", "log_probs": "log_probabilities"}


class PyGAlgorithm(ExplainerAlgorithm):
    """`Explainer(model, algorithm=PyGAlgorithm("vinfor"), ...)`. Options go to `explain`.

    On a heterogeneous graph, `kind` is the node type or the edge type that the model's output is about.
    Besides its masks, the result has `in_subgraph`, a flag per edge, and `sufficient` and `necessary`, a flag
    per explained index. Where several nodes or links are explained at once, an edge gets its highest score.
    """

    def __init__(self, method: str | Method | None = None, kind: str | EdgeType | None = None, **options: Any) -> None:
        super().__init__()
        self.method, self.kind, self.options = resolve(method), kind, options

    def supports(self) -> bool:
        if self._node_mask == "attributes":
            raise InputError("edgewise scores nodes and columns: use node_mask_type='object' or 'common_attributes'.")
        if self._phenomenon and self.model_config.mode.value == "regression":
            raise InputError("For regression, edgewise explains the model's own value: use explanation_type='model'.")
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
        graph, config = _as_graph(x, edge_index, kwargs), self.model_config
        level = config.task_level.value
        if isinstance(graph, HeteroData) and level != "graph" and self.kind is None:
            raise InputError(f"Say which {level} type the model's output is about: PyGAlgorithm(method, kind=...).")
        if level == "edge" and LINKS not in kwargs:
            raise InputError(f"At edge level, pass the links to the explainer as {LINKS}=.")
        rows = torch.arange(len(target) if target.dim() else 1)
        rows = rows if index is None else rows[torch.as_tensor(index).cpu()].view(-1)
        parts = split_by(graph) if level == "graph" else None
        options = {
            "method": self.method,
            "task": _TASKS[config.mode.value],
            "returns": _RETURNS[config.return_type.value],
            "features": self._node_mask == "common_attributes",
            "forward": lambda twin, data: _call(twin, data, kwargs, self.kind),
        } | self.options

        def run(chosen: Tensor, **wanted: Any) -> list[Explanation]:
            if parts is not None:
                return explain(model, [parts[row].graph for row in chosen.tolist()], **options | wanted)
            places = chosen if level == "node" else kwargs[LINKS].view(2, -1).T[chosen].tolist()
            asked = {"nodes" if level == "node" else "links": (self.kind, places) if self.kind else places}
            return explain(model, graph, **asked, **options | wanted)

        if self._phenomenon:
            classes, by_row = target.cpu().view(-1)[rows], {}
            for wanted in classes.unique().tolist():
                by_row |= dict(zip(rows[classes == wanted].tolist(), run(rows[classes == wanted], target=int(wanted))))
            found = [by_row[row] for row in rows.tolist()]
        else:
            found = run(rows)
        return self._merge(graph, found, parts and [parts[row] for row in rows.tolist()])

    def _merge(self, graph: AnyData, found: list[Explanation], parts: Any) -> Any:
        def joined(name: str, numbers: str | None = None) -> Tensor:
            values = [getattr(one, name) for one in found]
            return torch.cat([getattr(p, numbers)[v] for p, v in zip(parts, values)] if parts and numbers else values)

        whole = GraphList(graph).take([0])
        edges = {"in_subgraph": torch.isin(whole.edge_ids, joined("subgraph", "edge_ids"))}
        nodes = {}
        if self.explainer_config.edge_mask_type is not None:
            edges["edge_mask"] = as_mask(joined("edge_ids", "edge_ids"), joined("edge_scores"), len(whole.edges))
        if self._node_mask == "object":
            nodes["node_mask"] = as_mask(joined("node_ids", "node_ids"), joined("node_scores"), len(whole.nodes))[
                :, None
            ]
        result = pyg_explanation(graph, nodes, edges)
        if self._node_mask == "common_attributes":
            typed = result.node_items() if isinstance(graph, HeteroData) else [("", result)]
            for kind, store in typed:
                scores = torch.stack([(one.feature_scores or {})[f"{kind}.x" if kind else "x"] for one in found]).mean(
                    0
                )
                store.node_mask = as_mask(torch.arange(len(scores)), scores, len(scores))[None].to(store.x.device)
        result.sufficient = torch.tensor([one.sufficient for one in found])
        result.necessary = torch.tensor([one.necessary for one in found])
        return result


def _as_graph(x: Any, edge_index: Any, kwargs: dict[str, Any]) -> AnyData:
    if not isinstance(edge_index, dict):
        key = "edge_index" if edge_index.layout == torch.strided else MATRICES[0]
        return Data(x=x, **{key: edge_index}, **{k: v for k, v in kwargs.items() if isinstance(v, Tensor)})
    graph = HeteroData()
    for name, value in {"x": x, "edge_index": edge_index, **kwargs}.items():
        if isinstance(value, dict):
            graph.set_value_dict(name.removesuffix("_dict"), value)
    return graph


def _call(model: nn.Module, data: AnyData, given: dict[str, Any], kind: Any) -> Any:
    """Call the model as PyG would, with this batch's attributes in place of the given ones."""
    typed = isinstance(data, HeteroData)

    def current(name: str, value: Any) -> Any:
        if name == LINKS and kind:
            return data[kind][LINKS]
        if name in ("batch_size", "num_graphs"):
            return data.num_graphs
        if typed:
            return data.collect(name.removesuffix("_dict")) if isinstance(value, dict) else value
        return data.stores[0].get(name, value) if isinstance(value, Tensor) else value

    inputs = (
        (data.x_dict, data.edge_index_dict) if typed else (data.x, data.stores[0].get(MATRICES[0], data.edge_index))
    )
    return model(*inputs, **{name: current(name, value) for name, value in given.items()})
