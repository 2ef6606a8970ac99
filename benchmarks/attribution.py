"""Quality of the attribution methods, and speed beside PyG's: python benchmarks/attribution.py

PyG's explainers need Captum and pgmpy. They take graphs one by one, so they are timed on a few of every size.
"""

import copy
import math
import warnings
from collections.abc import Callable
from itertools import accumulate

import pandas as pd
import pgmpy.estimators  # noqa: F401 (PyG would import it late, while being timed)
import torch
from common import Setting, ba_3motifs, mutagenicity, seconds, show
from torch import Tensor, nn
from torch_geometric import explain as pyg
from torch_geometric.contrib.explain import PGMExplainer
from torch_geometric.data import Data

import edgewise as ew
from edgewise.core import Problem, Question
from edgewise.parts.batches import Batches

STEPS, SAMPLES, EPOCHS = 50, 100, 30
"""PyG's defaults for integrated gradients and PGM-Explainer, and the epochs of its PGExplainer example."""
CANDIDATES, TRAINING_GRAPHS, JUDGED = 0.2, 1000, 60
MODEL = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}


class WithBonds(nn.Module):
    """PyG's PGM-Explainer forgets keyword arguments in its first round, so this holds `edge_attr` for it."""

    def __init__(self, model: nn.Module, edge_attr: Tensor) -> None:
        super().__init__()
        self.model, self.edge_attr = model, edge_attr

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.model(x, edge_index, self.edge_attr)


def pyg_integrated_gradients(model: nn.Module, graphs: list[Data]) -> None:
    algorithm = pyg.CaptumExplainer("IntegratedGradients", n_steps=STEPS, method="riemann_middle")
    explainer = pyg.Explainer(model, algorithm, "model", MODEL, edge_mask_type="object")
    for graph in graphs:
        explainer(graph.x, graph.edge_index, edge_attr=graph.edge_attr)


@torch.no_grad()
def pyg_pgm(model: nn.Module, graphs: list[Data]) -> None:
    for graph in graphs:
        candidates = math.ceil(CANDIDATES * graph.num_nodes)
        algorithm = PGMExplainer(perturbation_mode="zero", num_samples=SAMPLES, max_subgraph_size=candidates)
        explainer = pyg.Explainer(WithBonds(model, graph.edge_attr), algorithm, "model", MODEL, node_mask_type="object")
        explainer(graph.x, graph.edge_index)


def pyg_pgexplainer(model: nn.Module, graphs: list[Data]) -> None:
    algorithm = pyg.PGExplainer(EPOCHS)
    pyg.Explainer(model, algorithm, "phenomenon", MODEL, edge_mask_type="object")
    with torch.no_grad():
        targets = [model(graph.x, graph.edge_index, graph.edge_attr).argmax(1) for graph in graphs]
    for epoch in range(EPOCHS):
        for graph, target in zip(graphs, targets):
            algorithm.train(epoch, model, graph.x, graph.edge_index, target=target, edge_attr=graph.edge_attr)


def quality(setting: Setting, graphs: list[Data]) -> pd.DataFrame:
    variants = [ew.GradCAM(layer=True), ew.IntegratedGradients(squared=True)]
    runs = [
        ew.explain(setting.model, graphs[:JUDGED], method=method, background=setting.train, budget=0.3)
        for method in ["grad", "gradcam", "ig", *variants, "attention", "eigsearch", "shapley", "pgm"]
    ]
    return ew.evaluate(setting.model, graphs[:JUDGED], {found[0].method: found for found in runs})[["AUC", "F_NS"]]


def speed(setting: Setting) -> pd.DataFrame:
    model, train, _, test = setting
    train = train[:TRAINING_GRAPHS]
    # PGExplainer counts steps, not epochs: find how many it takes to see as many graphs as PyG does.
    batches = Batches(Problem(model, train, Question()), ew.PGExplainer.batch_edges, seed=0)
    seen = accumulate(map(len, batches))
    steps = next(step for step, graphs in enumerate(seen, 1) if graphs >= EPOCHS * len(train))
    ig = ew.IntegratedGradients(steps=STEPS)
    pgm = ew.PGMExplainer(samples=SAMPLES, perturb="zero", candidates=CANDIDATES)

    def row(ours: Callable[[], object], theirs: Callable[..., None], graphs: list[Data], few: int) -> dict[str, float]:
        by_size = sorted(graphs, key=lambda graph: graph.num_nodes)
        stride = len(graphs) // few
        sample, peer = by_size[stride // 2 :: stride], copy.deepcopy(model)
        slow, fast = seconds(lambda: theirs(peer, sample)) / len(sample), seconds(ours) / len(graphs)
        return {"PyG, ms a graph": 1000 * slow, "edgewise, ms a graph": 1000 * fast, "Times faster": slow / fast}

    rows = {
        f"Integrated gradients, {STEPS} steps": row(
            lambda: ew.explain(model, test, method=ig), pyg_integrated_gradients, test, 25
        ),
        f"PGM-Explainer, 2 rounds of {SAMPLES} samples": row(
            lambda: ew.explain(model, test, method=pgm), pyg_pgm, test, 20
        ),
        f"PGExplainer's training, {EPOCHS} epochs": row(
            lambda: ew.PGExplainer(steps=steps).fit(model, train), pyg_pgexplainer, train, 25
        ),
    }
    return pd.DataFrame(rows).T.rename_axis("Work")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # pgmpy warns at each of PyG's tests
    molecules, motifs = mutagenicity(), ba_3motifs()
    mutagens = [graph for graph in molecules.test if graph.y == 0 and graph.edge_truth.any()]
    table = quality(molecules, mutagens).add_prefix("Mutagenicity ")
    show(table.join(quality(motifs, motifs.test)[["AUC"]].add_prefix("BA-3Motifs ")).rename_axis("Method"))
    show(speed(molecules), digits=1)
