"""How PyG and Captum do the jobs that edgewise does."""

import copy
import math
from typing import Any

import pgmpy.estimators  # noqa: F401 (PyG would import it late, while being timed)
import torch
from torch import Tensor, nn
from torch_geometric import explain as pyg
from torch_geometric.contrib.explain import PGMExplainer
from torch_geometric.data import Batch, Data

STEPS, SAMPLES, EPOCHS = 50, 100, 30
"""PyG's defaults for integrated gradients and PGM-Explainer, and the epochs of its PGExplainer example."""
CANDIDATES = 0.2
MODEL = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}


class WithBonds(nn.Module):
    """PyG's PGM-Explainer forgets keyword arguments in its first round, so this holds `edge_attr` for it."""

    def __init__(self, model: nn.Module, edge_attr: Tensor) -> None:
        super().__init__()
        self.model, self.edge_attr = model, edge_attr

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.model(x, edge_index, self.edge_attr)


def explainer_of(model: nn.Module, algorithm: Any, level: str = "graph") -> pyg.Explainer:
    config = MODEL | {"task_level": level}
    return pyg.Explainer(copy.deepcopy(model), algorithm, "model", config, edge_mask_type="object")


def one_by_one(explainer: pyg.Explainer, graphs: list[Data]) -> list[pyg.Explanation]:
    return [explainer(graph.x, graph.edge_index, edge_attr=graph.edge_attr) for graph in graphs]


def batched(explainer: pyg.Explainer, batch: Batch) -> None:
    explainer(batch.x, batch.edge_index, edge_attr=batch.edge_attr, batch=batch.batch)


@torch.no_grad()
def pgm(model: nn.Module, graphs: list[Data]) -> None:
    for graph in graphs:
        candidates = math.ceil(CANDIDATES * graph.num_nodes)
        algorithm = PGMExplainer(perturbation_mode="zero", num_samples=SAMPLES, max_subgraph_size=candidates)
        explainer = pyg.Explainer(WithBonds(model, graph.edge_attr), algorithm, "model", MODEL, node_mask_type="object")
        explainer(graph.x, graph.edge_index)


def pgexplainer(model: nn.Module, graphs: list[Data]) -> None:
    algorithm = pyg.PGExplainer(EPOCHS)
    pyg.Explainer(model, algorithm, "phenomenon", MODEL, edge_mask_type="object")
    with torch.no_grad():
        targets = [model(graph.x, graph.edge_index, graph.edge_attr).argmax(1) for graph in graphs]
    for epoch in range(EPOCHS):
        for graph, target in zip(graphs, targets):
            algorithm.train(epoch, model, graph.x, graph.edge_index, target=target, edge_attr=graph.edge_attr)
