"""Edge AUC of every method on fresh models, and of the default method's parts.

python benchmarks/default_ranking.py design|held-out [METHOD ...]
python benchmarks/default_ranking.py ablation
"""

import sys
from itertools import product
from typing import Any

import pandas as pd
import torch
from common import show
from motifs import task
from sklearn.metrics import roc_auc_score
from torch_geometric.utils import k_hop_subgraph

import edgewise as ew

POOLS = {"GIN": "add", "GCN": "mean", "SAGE": "max", "GAT": "mean", "Transformer": "add"}
FOUR = ["GIN", "GCN", "SAGE", "GAT"]
CASES = {
    "design": [*product(["benzene", "benzene+", "fluoride-carbonyl", "amide", "sulfonyl"], FOUR)],
    "held-out": [*product(["nitrile", "acid", "pyridine"], POOLS)],
}
NODE_SETS = ["BA-Shapes", "Tree-Cycles", "Tree-Grid"]
SAMPLE = {"subgraphx": 10, "shapley": 40}


def auc(name: str, layer: str, method: Any) -> float:
    """Pooled over the test instances. For a node, over the edges within three hops."""
    model, graphs, options = task(name, layer, None if name in NODE_SETS else POOLS[layer])
    if isinstance(method, str) and method in SAMPLE:
        graphs = graphs[: SAMPLE[method]]
    truths, scores = [], []
    for one in ew.explain(model, graphs, method=method, search=False, **options):
        graph = one.graph
        near = k_hop_subgraph(one.index, 3, graph.edge_index)[3] if "nodes" in options else slice(None)
        dense = one.edge_scores.min().repeat(graph.num_edges).index_put((one.edge_ids,), one.edge_scores)
        truths.append(graph.edge_truth[near])
        scores.append(dense[near])
    return roc_auc_score(torch.cat(truths), torch.cat(scores))


def table(methods: dict[str, Any], cases: list[tuple[str, str]]) -> pd.DataFrame:
    rows = {label: {case: auc(*case, method) for case in cases} for label, method in methods.items()}
    return pd.DataFrame(rows).rename_axis(["data", "layer"])


def summary(found: pd.DataFrame) -> pd.DataFrame:
    return found.groupby("data", sort=False).mean().T.assign(mean=found.mean()).rename_axis("method")


if sys.argv[1] in CASES:
    found = table({name: name for name in sys.argv[2:] or ew.METHODS}, CASES[sys.argv[1]])
    show(summary(found).sort_values("mean", ascending=False))
    show(found.iloc[:, 0].unstack(sort=False))
else:
    parts = {f"without {part}": ew.Edgewise(**{part: 0}) for part in ("reliance", "agreement", "effect")}
    cases = [*product(["benzene", "fluoride-carbonyl", "amide"], FOUR)]
    cases += product(["BA-3Motifs", *NODE_SETS], ["GIN", "GCN"])
    show(summary(table({"edgewise": None, **parts, "random": "random"}, cases)), digits=3)
